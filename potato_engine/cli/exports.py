"""The commands that write final labels."""

from pathlib import Path
from typing import Annotated

import typer

from potato_engine.cli.core import ConfigPath, Verbatim, open_project, progress_bar, show

OutPath = Annotated[
    Path, typer.Argument(metavar="OUT", help="A .csv, .tsv, .json, .jsonl, .parquet or .xlsx file.", show_default=False)
]
KeepColumns = Annotated[bool, typer.Option("--keep-columns", help="Add the input's columns.")]


def export(
    config: ConfigPath,
    out: OutPath,
    keep_columns: KeepColumns = False,
    answers: Annotated[bool, typer.Option("--answers", help="Add every machine answer, vouched for or not.")] = False,
    design: Annotated[
        bool, typer.Option("--design", help="Add why each row was labelled, its stratum and its inclusion probability.")
    ] = False,
    verbatim: Verbatim = False,
) -> None:
    """Write every item with its label and where the label came from.

    Example: label export config.yaml labels.csv --keep-columns
    """
    from potato_engine.report.commands.results import export_blocks

    with open_project(config) as project:
        frame = project.export(out, keep_columns=keep_columns, verbatim=verbatim, answers=answers, design=design)
        show(export_blocks(frame, project.config, config, out, answers=answers, design=design))


def apply(
    config: ConfigPath,
    new_data: Annotated[Path, typer.Argument(metavar="NEW_DATA", help="New items, laid out like the pool.")],
    out: Annotated[Path | None, typer.Argument(metavar="[OUT]", help="The default is NEW_DATA.labels.csv.")] = None,
    keep_columns: KeepColumns = False,
    verbatim: Verbatim = False,
) -> None:
    """Label new items under the certified rule, assuming no drift, and draw some for a blind audit.

    Example: label apply config.yaml march.csv march-labels.csv
    """
    from potato_engine.report.commands.results import applied_blocks

    out = out or new_data.with_suffix(".labels.csv")
    with open_project(config) as project, progress_bar() as progress:
        applied = project.apply(new_data, out, keep_columns=keep_columns, verbatim=verbatim, progress=progress)
    show(applied_blocks(applied, config, out))
