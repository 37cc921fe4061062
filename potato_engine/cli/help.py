"""Help that names what to type, and no Python type."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _without_types(parameters: list[Any], ctx: Any) -> list[Any]:
    """Hide the types, for which Typer has no setting. A version that lacks `display_type_rich` is left alone."""
    for parameter in (each for each in parameters if hasattr(each, "display_type_rich")):
        if not isinstance(parameter, TyperOption):
            parameter.display_type_rich = lambda ctx: None
        elif parameter.is_flag:
            parameter.metavar = ""
        elif parameter.metavar is None and "|" not in str(parameter.display_type_rich(ctx)):
            parameter.metavar = str(parameter.name).upper()
    return parameters


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx), ctx)


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx), ctx)
