"""The commands that only read: status, certificate and verify."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from potato_engine.cli.core import ConfigPath, Format, FormatOption, open_project, show_status, summary_of
from potato_engine.errors import LabelError

_GATE = "Gating"
Contracts = Annotated[
    list[str] | None,
    typer.Option("--contract", metavar="ID", help="Gate on this contract alone. Repeatable.", rich_help_panel=_GATE),
]
MinCoverage = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Fail if less of the pool is kept, such as 0.75.", rich_help_panel=_GATE),
]
Junit = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the checks as JUnit XML.", rich_help_panel=_GATE)
]
GithubSummary = Annotated[
    bool, typer.Option("--github-summary", help="Also write a GitHub Actions job summary.", rich_help_panel=_GATE)
]


class CertificateFormat(StrEnum):
    text = "text"
    json = "json"
    md = "md"
    html = "html"
    csv = "csv"
    tex = "tex"


def status(config: ConfigPath, output_format: FormatOption = Format.text) -> None:
    """Show each contract's state, the labels still needed, the budgets and the next command. Changes nothing.

    Example: label status config.yaml
    """
    from potato_engine.report.certificate import for_config

    summary = summary_of(config)
    if output_format is Format.json:
        print(json.dumps(for_config(summary, config), indent=2))
    else:
        show_status(summary, config)


def certificate(
    config: ConfigPath,
    output_format: Annotated[
        CertificateFormat | None, typer.Option("--format", help="The default is text, or what FILE ends in.")
    ] = None,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", metavar="FILE", help="Write it to a file. Repeatable.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Print all of the text, as a file always has it.")] = False,
    names: Annotated[bool, typer.Option("--names", help="Name the annotators instead of numbering them.")] = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Add to the JSON the ids, answers, labels and names for a full redraw.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print one line a contract.", rich_help_panel=_GATE)] = False,
    contracts: Contracts = None,
    min_coverage: MinCoverage = None,
    junit: Junit = None,
    github_summary: GithubSummary = False,
) -> None:
    """Show each claim with its question, evidence and limits. Exits 1 unless every contract is met.

    Example: label certificate config.yaml -o certificate.json -o certificate.html
    """
    from potato_engine.report import publish
    from potato_engine.report.certificate import make_certificate
    from potato_engine.report.formats.text import check_blocks, render_blocks
    from potato_engine.report.gate import gate

    styles = {path: output_format or publish.format_of(path) for path in output or ()}
    if evidence and "json" not in (output_format, *styles.values()):
        raise LabelError("--evidence goes into the JSON certificate. Add --format json, or --output certificate.json.")
    if evidence:
        made = open_project(config).certificate(evidence=True)
    else:
        made = make_certificate(summary_of(config), config, names=names)
    checks = gate(made["contracts"], contracts or (), min_coverage)
    failed = [check for check in checks if not check.passed]
    reports = {path: publish.render(made, style) for path, style in styles.items()}
    publish.write_reports(reports, checks, junit)
    if github_summary:
        publish.add_to_job_summary(checks, made)
    if output or quiet:
        typer.echo(render_blocks(check_blocks(checks)))
    else:
        typer.echo(publish.render(made, output_format or "text", full=full or names), nl=False)
        typer.echo(render_blocks(check_blocks(failed)), nl=bool(failed), err=True)
    raise typer.Exit(1 if failed else 0)


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A JSON certificate.", show_default=False)],
    labels: Annotated[
        Path | None, typer.Option(metavar="EXPORT", help="Also check that this file holds the certified labels.")
    ] = None,
    contracts: Contracts = None,
    min_coverage: MinCoverage = None,
    junit: Junit = None,
    github_summary: GithubSummary = False,
) -> None:
    """Recompute a JSON certificate, with no ledger or endpoint. Exits 1 if it was changed or a contract is not met.

    Example: label verify certificate.json --labels labels.csv
    """
    from potato_engine.report import publish
    from potato_engine.report import verify as checking
    from potato_engine.report.formats.text import check_blocks, render_blocks

    checks = checking.verify(file, labels, contracts or (), min_coverage)
    publish.write_reports({}, checks, junit, [file, *filter(None, [labels])])
    if github_summary:
        publish.add_to_job_summary(checks)
    typer.echo(render_blocks(check_blocks(checks)))
    if not all(check.passed for check in checks):
        raise typer.Exit(1)
    typer.echo(f"\n{checking.LIMITS}")
