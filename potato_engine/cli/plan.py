"""The command that says what human labels would buy."""

from typing import Annotated

import typer

from potato_engine.cli.core import ConfigPath, Format, FormatOption, open_project, show


def plan(
    config: ConfigPath,
    accuracy: Annotated[
        float | None, typer.Option(help="A guess at the share of answers that are right.", show_default=False)
    ] = None,
    output_format: FormatOption = Format.text,
) -> None:
    """Show what 100, 200, 400… human labels would certify, or what finishing would cost. Spends nothing.

    Example: label plan config.yaml --accuracy 0.85
    """

    from potato_engine.report.commands.results import forecast_blocks

    found = open_project(config).plan(accuracy)
    show(forecast_blocks(found), {"forecasts": found}, output_format)
