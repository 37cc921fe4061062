"""Trusted: a rate after a few rows have changed. They are a stratum that people label whole."""

from dataclasses import replace

import numpy as np

from potato_engine.contracts.inputs import Side
from potato_engine.contracts.survey.ppi.judge import RateFigure, RateVerdict
from potato_engine.contracts.survey.ppi.plan import Estimand
from potato_engine.contracts.survey.ppi.sample import units_of
from potato_engine.guarantee.amending import TotalShift
from potato_engine.stats.kernels.interval import About, Interval


def _totals(estimand: Estimand, side: Side) -> dict[str, tuple[int, np.ndarray, np.ndarray]]:
    """Each group's size, and for each figure the least and the most that its changed rows add up to."""
    units, (least, most) = units_of(estimand, side.inputs), estimand.bounds
    rows = np.flatnonzero(side.changed)
    values = estimand.values(side.truth[rows])[:, None]
    unknown = np.isnan(values)
    if estimand.each_label:
        values = (values == np.arange(len(estimand.names))).astype(np.float64)
    low, high = np.where(unknown, least, values), np.where(unknown, most, values)
    sizes, group = np.bincount(units.group).tolist(), units.group[rows]
    return {
        name: (sizes[at], low[group == at].sum(0), high[group == at].sum(0)) for at, name in enumerate(units.groups)
    }


def shifts(estimand: Estimand, then: Side, now: Side) -> dict[str, list[TotalShift]]:
    before, after = _totals(estimand, then), _totals(estimand, now)
    nothing = 0, np.zeros(len(estimand.names)), np.zeros(len(estimand.names))
    found = {}
    for group in before | after:
        (rows_then, gone_low, gone_high), (rows_now, new_low, new_high) = (
            s.get(group, nothing) for s in (before, after)
        )
        moves = zip((new_low - gone_high).tolist(), (new_high - gone_low).tolist(), strict=True)
        found[group] = [TotalShift(rows_then, rows_now, *each) for each in moves]
    return found


def amended(verdict: RateVerdict, by_group: dict[str, list[TotalShift]]) -> RateVerdict:
    plan, estimand = verdict.estimator.plan, verdict.estimator.estimand
    least, most = estimand.bounds
    if sum(each[0].rows_then for each in by_group.values()) != sum(region.size for region in plan.regions):
        raise ValueError("the amendment is not of this test's pool")
    if list(by_group) != plan.groups or not all(each[0].rows_now for each in by_group.values()):
        return replace(verdict, regrouped=True, blocked=True)

    def shifted(figure: RateFigure, low: float, high: float) -> tuple[float, float]:
        at = list(estimand.names).index(figure.target)
        mine = [by_group[group][at] for group in figure.groups or by_group]
        if figure.scope == "difference":
            first, second = (each.change(least, most) for each in mine)
            return low + first[0] - second[1], high + first[1] - second[0]
        low, high = TotalShift(*map(sum, zip(*mine, strict=True))).moved(low, high)
        return max(low, least), min(high, most)

    def moved(figure: RateFigure, low: float, high: float, about: About) -> tuple[float, float]:
        """The changed rows are no random sample of the population, so they may only widen its limits."""
        below, above = shifted(figure, low, high)
        return (below, above) if about == "pool" else (min(low, below), max(high, above))

    figures = []
    for each in verdict.figures:
        estimate = sum(shifted(each, each.estimate, each.estimate)) / 2
        (low, high), wider = moved(each, each.low, each.high, each.about), each.population
        wider = wider and Interval(estimate, *moved(each, wider.low, wider.high, "population"))
        gate = each.gate and moved(each, *each.gate, each.about)
        figures.append(
            replace(each, estimate=estimate, low=low, high=high, people_only=None, population=wider, gate=gate)
        )
    items = sum(each[0].rows_now for each in by_group.values())
    # A test that was not met stays so, wherever the changed rows take its figures.
    return replace(verdict, figures=figures, items=items, amended=True, blocked=not verdict.met)
