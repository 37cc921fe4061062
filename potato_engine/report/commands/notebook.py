"""Results that a notebook shows as tables and plots. To a program they are plain dictionaries, lists and tuples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import yaml

from potato_engine.engine.summary import Summary
from potato_engine.report.blocks import Block, Bullets, Facts, Grid, Lines, Paragraph, Plot
from potato_engine.report.certificate import Certificate
from potato_engine.report.commands.results import simulation_blocks
from potato_engine.report.content import svg
from potato_engine.report.content.document import make_document
from potato_engine.report.content.plots import plots_of
from potato_engine.report.formats.text import status_blocks
from potato_engine.report.phrases import figure, share

if TYPE_CHECKING:
    from potato_engine.engine.commands.simulate import Simulation
    from potato_engine.engine.output.review import Disagreement

Result = TypeVar("Result")
Parts = Iterator[Block]

_ROWS = 50
_CHARACTERS = 1_000


class _Shown:
    parts: Callable[[], Parts]

    def _repr_html_(self) -> str:
        from potato_engine.report.formats.page import render_for_notebook

        return render_for_notebook(self.parts())

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[object]]:
        """A copy or a pickle is the plain value."""
        plain = type(self).__bases__[-1]
        return plain, (plain(self),)


class _Dict(_Shown, dict[str, Any]): ...


class _List(_Shown, list[Any]): ...


class _Tuple(_Shown, tuple[Any, ...]): ...


for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_multi_representer(_Shown, lambda dumper, value: dumper.represent_data(type(value).__bases__[-1](value)))


def shown(result: Result, parts: Callable[..., Parts], *more: object) -> Result:
    """The same result, which a notebook shows as `parts(result, *more)`."""
    kinds: dict[type, Any] = {dict: _Dict, list: _List, tuple: _Tuple}
    made = kinds[type(result)](result)
    made.parts = partial(parts, result, *more)
    return cast(Result, made)


def status(summary: Summary, config_path: Path) -> Parts:
    *first, last = status_blocks(summary, config_path)
    yield from first
    yield from (plot for contract in summary["contracts"] for plot in plots_of(contract))
    yield last


def imported(result: tuple[Any, Summary], config_path: Path) -> Parts:
    yield Lines("", result[0].report().splitlines())
    yield from status(result[1], config_path)


def certificate(made: Certificate) -> Parts:
    document = make_document(made)
    yield Paragraph(document.title, document.verdict)
    for finding in document.findings:
        yield Paragraph(f"{finding.name}: {finding.state}", finding.claim)
        yield Facts("", [*finding.facts, *(("Limit", limit) for limit in finding.limits)])
    yield Bullets("Limits of every claim", document.limits)
    for section in document.sections:
        yield Paragraph(section.title, "")
        yield from section.blocks
    yield Paragraph("", document.footer)


def simulation(result: "Simulation") -> Parts:
    yield from simulation_blocks(result)
    columns = ("state", "coverage", "true_error", "false_claim")
    runs = [
        {"seed": run["seed"], "human_labels": run["human_labels"], "contract": each["id"]}
        | {name: each[name] for name in columns if name in each}
        for run in result["runs"]
        for each in run["contracts"]
    ]
    for name in dict.fromkeys(run["contract"] for run in runs):
        kept = [
            run for run in runs if run["contract"] == name and run.get("coverage") and run.get("true_error") is not None
        ]
        if kept:
            yield _runs_plot(str(name), cast(Any, [(run["coverage"], run["true_error"]) for run in kept]))
    yield from records(runs, "Runs", 10)


def _runs_plot(name: str, points: Sequence[tuple[float, float]]) -> Plot:
    x, y = svg.Axis.around(0, 1), svg.Axis.around(0, max(0.01, *(error for _, error in points)), 170, 20)
    marks = [
        *svg.levels(y, share),
        *svg.axis(x, y.start + 18, share),
        *(svg.dot(x(coverage), y(error), svg.BLUE) for coverage, error in points),
    ]
    title = f"{name}: each run's true error, against the share of the pool that it kept"
    return Plot(title, svg.picture(y.start + 26, title, marks))


def review(found: "Sequence[Disagreement]") -> Parts:
    if not found:
        yield Paragraph("", "There is no disagreement to show. The items of an open test stay hidden.")
    rows = [
        {"id": each.id, "item": "\n".join(each.fields.values()), "question": each.question, "people": each.label}
        | {"answer": each.answer, "confidence": each.confidence, "source": each.source}
        for each in found
    ]
    yield from records(rows)


def records(rows: Sequence[Mapping[str, object]], title: str = "", most: int = _ROWS) -> Parts:
    if names := list(dict.fromkeys(name for row in rows for name in row)):
        cells = [[_cell(row.get(name)) for name in names] for row in rows[:most]]
        yield Grid(title, [name.replace("_", " ") for name in names], cells)
    if len(rows) > most:
        yield Paragraph("", f"These are the first {most} of {len(rows):,}.")


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return figure(value)
    return value if len(value) <= _CHARACTERS else f"{value[:_CHARACTERS]}…"
