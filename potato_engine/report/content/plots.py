"""The plots of a report."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from potato_engine.blocks import Plot
from potato_engine.report.content import svg
from potato_engine.report.content.figures import (
    LadderStep,
    basis_of,
    deciding,
    in_shares,
    interval_name,
    listed,
    steps_of,
)
from potato_engine.report.content.svg import BLUE, GREY, ORANGE, Axis
from potato_engine.report.phrases import percent

PLOTTED = 20
"""The most intervals in a plot, and the most classes that get one."""
_NAME = 48
"""The most letters of an interval's name that fit on a phone."""


def plots_of(contract: Mapping[str, Any]) -> list[Plot]:
    """Plots of a contract's `curve` and `intervals`, where it has them."""
    ladders = list(steps_of(contract).items())[:PLOTTED]
    intervals = [{**each, "name": interval_name(each)} for each in listed(contract, "intervals")]
    title = "Estimates and their intervals" + ("" if contract["state"] == "met" else " (not certified)")
    return [
        *(_ladder_plot(contract, name, steps) for name, steps in ladders),
        *interval_plot(title, intervals, shares=in_shares(contract), target=contract.get("target")),
    ]


def _ladder_plot(contract: Mapping[str, Any], name: str, steps: list[LadderStep]) -> Plot:
    test = basis_of(contract)
    assert test
    target = test["settings"]["error"]
    # With `scope: dataset` people label the rest, so the target is for the errors as a share of the whole output.
    whole = test["settings"].get("scope") == "dataset"
    found = [step.errors / step.labels * (step.coverage if whole else 1) for step in steps]
    bounds = [step.allowed / step.needed * (step.coverage if whole else 1) for step in steps]
    x, y = Axis.around(0, 1), Axis.around(0, min(1, max(*found, 1.2 * target)), 190, 20)
    marks, key = [], [(svg.sample(svg.dashes(0, 6, 100, 6)), f"target, {percent(target, 4)}")]
    if contract["state"] == "met" and (top := deciding(steps)).passed:
        marks.append(svg.shade(x(top.coverage), y.end, y.start - y.end, BLUE, 0.12))
        key.append((svg.sample(svg.shade(100, 0, 12, BLUE, 0.2)), f"kept, {percent(top.coverage)} of the pool"))
    marks += svg.levels(y, lambda tick: f"{percent(tick, 3)} wrong")
    marks += [*svg.axis(x, y.start + 18, percent), svg.text(50, y.start + 36, "share of the pool kept", "middle")]
    marks.append(svg.dashes(0, y(target), 100, y(target)))
    bound = [(x(step.coverage), y(each)) for step, each in zip(steps, bounds, strict=True)]
    bound = [(max(bound[0][0] - 2, 0), bound[0][1]), *bound, (min(bound[-1][0] + 2, 100), bound[-1][1])]
    marks += [svg.line(*start, *end, "currentColor", 1.25) for start, end in pairwise(bound)]
    for step, risk in zip(steps, found, strict=True):
        marks.append(_step_mark(x(step.coverage), y(risk), step.passed, f"{percent(step.coverage)}: {step.outcome}"))
    key.append((svg.sample(svg.line(0, 6, 100, 6, "currentColor", 1.25)), "bound: the most that a sample may show"))
    key += [
        (svg.sample(_step_mark(50, 6, passed)), "passed" if passed else "not passed")
        for passed in dict.fromkeys(step.passed for step in steps)
    ]
    title = "Wrong answers in the sample" + (f" where the machine said “{name}”" if name else "")
    title += ", as a share of the whole output" if whole else ""
    note = "Each dot tests keeping more answers, surest first. A sample can be lucky, so the bound is below the target."
    if not (last := steps[-1]).passed:
        note += f" At {percent(last.coverage)}: {last.outcome}."
    return Plot(title, svg.picture(y.start + 42, title, marks), key, note)


def _step_mark(x: float, y: float, passed: bool, note: str = "") -> str:
    return svg.dot(x, y, BLUE, note, radius=2) if passed else svg.dot(x, y, ORANGE, note, filled=False, radius=4.5)


def interval_plot(
    title: str, intervals: Sequence[Mapping[str, Any]], *, shares: bool, target: float | None = None
) -> Iterator[Plot]:
    """A plot with a row for each interval, unless there is none.

    Each has `name`, `estimate`, `low` and `high`, and may have `machine_only` and a `people_only` interval.
    """
    every = [each for each in intervals if None not in (each["low"], each["high"])]
    if not (rows := every[:PLOTTED]):
        return
    alone = [row["people_only"] for row in rows if row.get("people_only")]
    values = [span.get(key) for span in (*rows, *alone) for key in ("low", "estimate", "high", "machine_only")]
    known = [value for value in (*values, target) if value is not None]
    x, pitch = Axis.around(min(known), max(known)), 54 if alone else 40
    bottom = pitch * len(rows)
    marks = [svg.rule(x(tick), 0, x(tick), bottom) for tick in x.ticks()]
    marks += svg.axis(x, bottom + 16, lambda tick: percent(tick, 4) if shares else f"{tick:g}")
    key = [(svg.sample(*_span(0, 50, 100, 6, BLUE, 3)), "estimate and interval")]
    if target is not None:
        marks.append(svg.dashes(x(target), 0, x(target), bottom))
        key.append((svg.sample(svg.dashes(0, 6, 100, 6)), "target"))
    for number, row in enumerate(rows):
        top, name = pitch * number, row["name"]
        name = name if len(name) <= _NAME else f"{name[: _NAME // 2]}…{name[-_NAME // 2 :]}"
        marks.append(svg.text(0.5, top + 14, name, font_weight=600))
        for span, down, colour, width in ((row, 28, BLUE, 3), (row.get("people_only"), 41, GREY, 1.5)):
            if span:
                middle = None if span["estimate"] is None else x(span["estimate"])
                marks += _span(x(span["low"]), middle, x(span["high"]), top + down, colour, width)
        if row.get("machine_only") is not None:
            marks.append(svg.diamond(x(row["machine_only"]), top + 22))
    if alone:
        key.append((svg.sample(*_span(0, 50, 100, 6, GREY, 1.5)), "from people's labels alone"))
    if any(row.get("machine_only") is not None for row in rows):
        key.append((svg.sample(svg.diamond(50, 6)), "from the machine alone"))
    note = f"The first {len(rows)} of {len(every):,}." if len(every) > len(rows) else ""
    yield Plot(title, svg.picture(bottom + 22, title, marks), key, note)


def _span(low: float, middle: float | None, high: float, y: float, colour: str, width: float) -> list[str]:
    return [svg.line(low, y, high, y, colour, width), "" if middle is None else svg.dot(middle, y, colour)]
