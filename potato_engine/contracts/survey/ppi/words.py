"""A rate contract's findings, as its report holds them and as people read them."""

from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict, cast

import numpy as np

from potato_engine.contracts.base import ReportTable, Words
from potato_engine.contracts.survey.ppi.findings import RateFigure, RateFindings
from potato_engine.contracts.survey.ppi.judge import Estimator, RateVerdict
from potato_engine.contracts.words import EACH_BY_ITSELF, POPULATION, covered, scope_note, untold_note, whose
from potato_engine.stats.kernels.interval import About, Interval
from potato_engine.stats.kernels.lines import Scope
from potato_engine.text import quoted

SCOPES = {"pool": "the whole pool", "group": "each group", "difference": "the difference"}


class Span(TypedDict):
    estimate: float
    low: float
    high: float


class Estimate(Span):
    machine_only: float
    people_only: Span | None
    conditional: bool
    about: About
    population: NotRequired[Span]
    proved: NotRequired[bool]
    difference: NotRequired[bool]
    includes_zero: NotRequired[bool]


class NamedEstimate(Estimate):
    name: str


class GateFigures(TypedDict):
    name: str
    low: float
    high: float
    passed: bool


class RateFigures(TypedDict):
    about: About
    unit: Literal["rating", "share"]
    estimates: dict[str, Estimate]
    groups: dict[str, dict[str, Estimate]]
    differences: dict[str, Estimate]
    intervals: list[NamedEstimate]
    gates: list[GateFigures]
    tables: list[ReportTable]
    provisional: bool
    labels_read: int
    labels_planned: int


def rate_words(verdict: RateVerdict) -> Words:
    words = RateWording(verdict.findings)
    if verdict.regrouped:
        return Words("The groups are no longer those that were tested.", (), words.figures())
    start = "As amended: " if verdict.tested else ""
    return Words(start + words.claim(verdict.alpha), list(assumptions(verdict.estimator)), words.figures())


def blank_figures(about: About, is_rating: bool) -> RateFigures:
    return {
        "about": about,
        "unit": "rating" if is_rating else "share",
        "estimates": {},
        "groups": {},
        "differences": {},
        "intervals": [],
        "gates": [],
        "tables": [],
        "provisional": True,
        "labels_read": 0,
        "labels_planned": 0,
    }


class RateWording:
    def __init__(self, findings: RateFindings) -> None:
        self.findings, self.settings, self.is_mean = findings, findings.settings, findings.is_mean

    @property
    def headline(self) -> list[RateFigure]:
        """What the claim quotes: the difference or the whole pool, by the labels that the machine gave most."""
        grouped = self.findings.promised[0].scope == "group"
        figures = (
            [each for each in self.findings.figures if each.scope == "pool"] if grouped else self.findings.promised
        )
        return sorted(figures, key=lambda each: -each.machine_only)

    def _in_points(self, figure: Interval) -> bool:
        return isinstance(figure, RateFigure) and figure.scope == "difference"

    def number(self, value: float, *, points: bool = False) -> str:
        if points:
            return ("+" if value > 0 else "") + self.number(value).removesuffix("%")
        if self.findings.is_rating:
            return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.3g}"
        return f"{value:.1%}" if abs(value) >= 0.01 or not value else f"{100 * value:.2g}%"

    def _with_unit(self, value: float, figure: Interval) -> str:
        text = self.number(value, points=self._in_points(figure))
        return f"{text} points" if self._in_points(figure) and not self.findings.is_rating else text

    def promised(self, value: float) -> str:
        """A value of a figure that the gates are about."""
        return self._with_unit(value, self.findings.promised[0])

    def span(self, figure: Interval) -> str:
        return f"{self._with_unit(figure.estimate, figure)} ({self._ends(figure, figure)})"

    def _ends(self, figure: Interval, limits: Interval) -> str:
        points = self._in_points(figure)
        text = f"{self.number(limits.low, points=points)} to {self.number(limits.high, points=points)}"
        return f"{text}, which includes 0" if points and limits.low <= 0 <= limits.high else text

    def claim(self, alpha: float) -> str:
        """One sentence, however many labels and groups there are. For the pool, a second has the wider intervals."""
        figures, level = self.headline, f"{100 * self.settings.confidence:.6g}% confidence"
        shown = figures if len(figures) <= 3 else figures[:2]
        parts = [self._named(each, self.span(each)) for each in shown]
        if len(shown) < len(figures):
            parts.append(f"{len(figures) - len(shown):,} other classes")
        mean = "mean value" if getattr(self.settings, "values", None) else "mean rating"
        subject = mean if self.is_mean else "shares" if len(figures) > 1 else "share"
        subject = f"{whose(self.findings.annotators).capitalize()} {subject}"
        subject += f" of {covered(self.findings.about, self.findings.items)}"
        if figures[0].scope == "difference":
            subject += ", for {} {} minus {}".format(self.findings.grouping, *map(quoted, figures[0].groups))
        text = f"{subject}, with {level}{' each' if len(figures) > 1 else ''}: {', '.join(parts)}"
        if self.findings.gates:
            verb = "shows" if all(gate.passed for gate in self.findings.gates) else "has not shown"
            where = " in every group" if self.findings.promised[0].scope == "group" else ""
            text += f"; an {self._test} test at α = {alpha:.3g} {verb} it to be {self.gate_terms}{where}"
        text += "." if self.findings.complete else " (provisional)."
        wider = [self._named(each, self._ends(each, each.population)) for each in shown if each.population]
        return f"{text} Of {POPULATION}: {', '.join(wider)}." if wider else text

    def _named(self, figure: RateFigure, text: str) -> str:
        return text if self.is_mean else f"{quoted(figure.target)} {text}"

    @property
    def gate_terms(self) -> str:
        limits = (("at least", self.settings.at_least), ("at most", self.settings.at_most))
        percent = " points" if self._in_points(self.findings.promised[0]) else "%"
        unit, scale = ("", 1) if self.findings.is_rating else (percent, 100)
        return " and ".join(f"{words} {scale * limit:.6g}{unit}" for words, limit in limits if limit is not None)

    def _estimate(self, figure: RateFigure) -> Estimate:
        found: Estimate = {
            "estimate": figure.estimate,
            "low": figure.low,
            "high": figure.high,
            "machine_only": figure.machine_only,
            "people_only": _span(figure.people_only) if figure.people_only else None,
            "conditional": figure.conditional,
            "about": figure.about,
        }
        if figure.population:
            found["population"] = _span(figure.population)
        found["proved"] = figure.proved
        if self._in_points(figure):
            found["difference"], found["includes_zero"] = True, figure.low <= 0 <= figure.high
        return found

    @property
    def _test(self) -> str:
        return "exact" if self.findings.exact_gates else "approximate"

    def figures(self) -> RateFigures:
        findings, report = self.findings, blank_figures(self.findings.about, self.findings.is_rating)
        report["intervals"] = [cast(NamedEstimate, {"name": f.name, **self._estimate(f)}) for f in findings.figures]
        for figure in findings.figures if findings.promised[0].scope != "pool" else findings.promised:
            if figure.scope == "group":
                report["groups"].setdefault(figure.groups[0], {})[figure.target] = self._estimate(figure)
            else:
                report["estimates" if figure.scope == "pool" else "differences"][figure.target] = self._estimate(figure)
        if findings.gates:
            rows = [
                [gate.name, *map(self.promised, (gate.low, gate.high)), "passed" if gate.passed else "not passed"]
                for gate in findings.gates
            ]
            columns = ["figure", f"{self._test} lower bound", f"{self._test} upper bound", "gate"]
            report["tables"].append({"title": f"Gate: {self.gate_terms}", "columns": columns, "rows": rows})
        report["gates"] = [{"name": g.name, "low": g.low, "high": g.high, "passed": g.passed} for g in findings.gates]
        report["provisional"] = not findings.complete
        report["labels_read"], report["labels_planned"] = findings.labels_read, findings.labels_planned
        return report


def _span(interval: Interval) -> Span:
    return {"estimate": interval.estimate, "low": interval.low, "high": interval.high}


def assumptions(estimator: Estimator) -> Iterator[str]:
    settings, plan, parts = estimator.settings, estimator.plan, [estimator, *filter(None, [estimator.whole])]
    about = estimator.about(estimator.lines[0])
    yield scope_note(about, estimator.counts.annotators)
    if about != estimator.about(estimator.lines[-1]):
        yield f"The difference between the groups is about {POPULATION}."
    if not settings.group_by:
        yield (
            f"Intervals for {POPULATION} take the {'pairs' if settings.pair_by else 'items'} as independent, and are "
            f"{'proved' if settings.exact else 'simulated'}. Clusters of alike items need group_by."
        )
    if len(estimator.lines) * len(estimator.estimand.names) > 1:
        yield EACH_BY_ITSELF
    yield from _coverage(estimator, {line.scope: each.proved(line) for each in parts for line in each.lines})
    if any(weight != 1 for weight in estimator.counts.weight):
        yield (
            "The sample has unequal weights, so even exact bounds assume that no item outside it had a smaller chance "
            "of being drawn than every item in it."
        )
    if settings.group_by:
        yield f"Clusters of {settings.group_by} count as independent. The allowance is approximate."
    if plan.left_out:
        yield f"The figures leave out the {plan.left_out:,} items that are in no pair."
    if unknown := max(int(each.count[np.isnan(each.values).any(axis=1)].sum()) for each in parts):
        yield untold_note(unknown)


def _coverage(estimator: Estimator, proved: dict[Scope, bool]) -> Iterator[str]:
    exact_for = " and ".join(SCOPES[scope] for scope, exact in proved.items() if exact)
    others = " and ".join(SCOPES[scope] for scope, exact in proved.items() if not exact)
    least = estimator.least_coverage
    if exact_for:
        yield f"The intervals for {exact_for} are exact: their coverage is proved at every sample size."
    if estimator.settings.method == "ppi++":
        yield "PPI++ intervals assume a large sample, and cover less than stated with few labels or small rates."
        if not least:
            yield "Where a PPI++ interval collapses, as with no variation in the sample, the default one is shown."
    elif others and least:
        yield f"The intervals are approximate: at 90%, simulated coverage averages 90% and can fall to {least:.0%}."
    elif others:
        yield (
            f"The intervals{f' for {others}' if exact_for else ''} are approximate: their coverage is not proved, but "
            "reached the stated confidence in simulations of the worst cases found."
        )
