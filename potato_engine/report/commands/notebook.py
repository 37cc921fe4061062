"""Results that a notebook shows as tables and plots. To a program they are plain dictionaries, lists and tuples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import yaml

from potato_engine.blocks import Block, Grid, Paragraph, Plot
from potato_engine.engine.summary import Summary
from potato_engine.report.certificate import Certificate
from potato_engine.report.commands.results import simulation_blocks
from potato_engine.report.content import svg
from potato_engine.report.content.document import make_document
from potato_engine.report.content.plots import plots_of
from potato_engine.report.formats.text import status_blocks
from potato_engine.report.phrases import cut, figure, share

if TYPE_CHECKING:
    from potato_engine.engine.commands.simulate import Simulation
    from potato_engine.engine.output.review import Disagreement

Result = TypeVar("Result")

_ROWS = 50
_CHARACTERS = 1_000


class _Shown:
    blocks: Callable[[], Iterable[Block]]

    def _repr_html_(self) -> str:
        from potato_engine.report.formats.page import render_template

        return render_template("notebook.html", blocks=self.blocks())

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[object]]:
        """A copy or a pickle is the plain value."""
        plain = type(self).__bases__[-1]
        return plain, (plain(self),)


class _Dict(_Shown, dict[str, Any]): ...


class _List(_Shown, list[Any]): ...


class _Tuple(_Shown, tuple[Any, ...]): ...


for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_multi_representer(_Shown, lambda dumper, value: dumper.represent_data(type(value).__bases__[-1](value)))


def shown(result: Result, blocks: Callable[..., Iterable[Block]], *more: object) -> Result:
    """A copy of a result that a notebook shows as `blocks(result, *more)`."""
    kinds: dict[type, Any] = {dict: _Dict, list: _List, tuple: _Tuple}
    made = kinds[type(result)](result)
    made.blocks = partial(blocks, result, *more)
    return cast(Result, made)


def status(summary: Summary, config_path: Path) -> Iterator[Block]:
    *first, last = status_blocks(summary, config_path)
    yield from first
    yield from (plot for contract in summary["contracts"] for plot in plots_of(contract))
    yield last


def imported(result: tuple[Any, Summary], config_path: Path) -> Iterator[Block]:
    yield result[0].block()
    yield from status(result[1], config_path)


def certificate(made: Certificate) -> Iterator[Block]:
    document = make_document(made)
    yield Paragraph(document.title, document.verdict)
    for title, blocks in document.chapters():
        yield Paragraph(title, "")
        yield from blocks
    yield Paragraph("", document.footer)


def simulation(result: "Simulation") -> Iterator[Block]:
    yield from simulation_blocks(result)
    columns = ("state", "coverage", "true_error", "false_claim")
    runs = [
        {"seed": run["seed"], "human_labels": run["human_labels"], "contract": each["id"]}
        | {name: each[name] for name in columns if name in each}
        for run in result["runs"]
        for each in run["contracts"]
    ]
    for found in zip(*(run["contracts"] for run in result["runs"]), strict=True):
        kept = [each for each in found if each.get("coverage") and each.get("true_error") is not None]
        if kept:
            yield _runs_plot(kept[0]["id"], [(each["coverage"], each["true_error"]) for each in kept])
    yield from _records(runs, "Runs", 10)


def _runs_plot(name: str, points: Sequence[tuple[float, float]]) -> Plot:
    x, y = svg.Axis.around(0, 1), svg.Axis.around(0, max(0.01, *(error for _, error in points)), 170, 20)
    marks = [
        *svg.levels(y, share),
        *svg.axis(x, y.start + 18, share),
        *(svg.dot(x(coverage), y(error), svg.BLUE) for coverage, error in points),
    ]
    title = f"{name}: each run's true error, against the share of the pool that it kept"
    return Plot(title, svg.picture(y.start + 26, title, marks))


def review(found: "Sequence[Disagreement]") -> Iterator[Block]:
    if not found:
        yield Paragraph("", "There is no disagreement to show. The items of an open test stay hidden.")
    rows = [
        {"id": each.id, "item": "\n".join(each.fields.values()), "question": each.question, "people": each.label}
        | {"answer": each.answer, "confidence": each.confidence, "source": each.source}
        for each in found
    ]
    yield from _records(rows)


def _records(rows: Sequence[Mapping[str, object]], title: str = "", most: int = _ROWS) -> Iterator[Block]:
    if names := list(dict.fromkeys(name for row in rows for name in row)):
        cells = [[cut(figure(row.get(name)), _CHARACTERS) for name in names] for row in rows[:most]]
        yield Grid(title, [name.replace("_", " ") for name in names], cells)
    if len(rows) > most:
        yield Paragraph("", f"These are the first {most} of {len(rows):,}.")
