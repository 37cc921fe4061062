"""The command that asks a further question of the labels in hand."""

from typing import Annotated

import typer

from potato_engine.cli.core import ConfigPath, Format, FormatOption, open_project, show
from potato_engine.errors import LabelError
from potato_engine.text import quoted

Several = list[str] | None


def estimate(
    config: ConfigPath,
    schema: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if several have contracts.")] = None,
    label: Annotated[
        Several, typer.Option(metavar="NAME", help="The label whose share you want. Repeat it to count several as one.")
    ] = None,
    by: Annotated[Several, typer.Option(metavar="COLUMN", help="Give each group's figure too. Repeatable.")] = None,
    difference: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Add group A's figure minus group B's.")
    ] = None,
    mean: Annotated[bool, typer.Option("--mean", help="The mean rating, in place of shares.")] = False,
    value: Annotated[
        Several, typer.Option(metavar="LABEL=NUMBER", help="For a win rate or other mean. Repeat it for each label.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(metavar="SHARE", help="The default is the contract's.")] = None,
    about: Annotated[
        str | None, typer.Option(metavar="pool|population", help="These items alone, or all like them. As in ppi.")
    ] = None,
    output_format: FormatOption = Format.text,
) -> None:
    """Estimate another share, mean or difference from the labels in hand. Exploratory; spends nothing.

    Example: label estimate config.yaml --label negative --by channel
    """
    from potato_engine.report.commands.estimates import estimate_blocks

    values = dict(map(_label_and_number, value)) if value else None
    found = open_project(config).estimate(
        schema, label=label, by=by, difference=difference, mean=mean, values=values, confidence=confidence, about=about
    )
    show(estimate_blocks(found), found, output_format)


def _label_and_number(text: str) -> tuple[str, float]:
    from potato_engine.answers.spelling import as_number

    label, _, number = text.rpartition("=")
    if not label or (value := as_number(number.strip())) is None:
        raise LabelError(f"--value is {quoted(text)}. Write a label and its number, as in --value tie=0.5.")
    return label, value
