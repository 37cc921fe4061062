"""A regression's findings, as its report holds them and as people read them."""

import math
from collections.abc import Iterator
from dataclasses import asdict

from potato_engine.config.question import Question
from potato_engine.config.regression import Regression
from potato_engine.contracts.base import Figures, Verdict
from potato_engine.contracts.ppi.wording import Table, whose
from potato_engine.contracts.regression.judge import RegressionCounts, RegressionPlan, coefficients
from potato_engine.stats.debiased import Coefficient
from potato_engine.text import listed, quoted

_QUOTED = 3


def blank_figures() -> Figures:
    return {"coefficients": {}, "intervals": [], "tables": [], "labels_read": 0, "labels_planned": 0}


def _span(each: Coefficient) -> str:
    return f"{each.estimate:.3g} ({each.low:.3g} to {each.high:.3g}{', includes 0' * (each.low <= 0 <= each.high)})"


def _subject(settings: Regression, question: Question, annotators: int) -> str:
    ones = " or ".join(quoted(question.decode(code)) for code in settings.codes(question))
    label = f"{whose(annotators)} {quoted(question.name)}{f' being {ones}' * bool(ones)}"
    if settings.outcome:
        return f"{settings.family} regression of {quoted(settings.outcome)}, with {label} as a predictor"
    return f"{settings.family} regression of {label}"


def verdict(settings: Regression, question: Question, plan: RegressionPlan, counts: RegressionCounts) -> Verdict:
    found, subject = coefficients(settings, plan, counts), _subject(settings, question, counts.annotators)
    figures = blank_figures() | {"labels_read": counts.labels, "labels_planned": plan.labels}
    if counts.fitted is None:
        return Verdict(False, f"The coefficients of a {subject}.", (), figures)
    slopes = list(found.items())[1:]
    parts = [f"{name} {_span(each)}" for name, each in slopes[:_QUOTED]]
    parts += [f"and {len(slopes) - _QUOTED} more"] * (len(slopes) > _QUOTED)
    unit = ", in log odds" * (settings.family == "logistic")
    claim = f"A {subject}{unit}, with {100 * settings.confidence:.6g}% confidence each: {', '.join(parts)}."
    figures |= {
        "coefficients": {name: asdict(each) for name, each in found.items()},
        "intervals": [{"name": name} | asdict(each) for name, each in [*slopes, *list(found.items())[:1]]],
        "tables": [_odds(found)] * (settings.family == "logistic"),
        "machine_weight": counts.fitted.trust,
        "found": f"People labelled {counts.labels:,} of the {plan.items:,} items, drawn at random. The machine's "
        f"answers on all of them were given a weight of {counts.fitted.trust:.2f}.",
    }
    return Verdict(True, claim, tuple(_assumptions(settings, plan, counts)), figures)


def _odds(found: dict[str, Coefficient]) -> Table:
    rows = [
        [name, *(f"{math.exp(min(value, 700)):.3g}" for value in (each.estimate, each.low, each.high))]
        for name, each in list(found.items())[1:]
    ]
    return {"title": "Odds ratios", "columns": ["of", "estimate", "low", "high"], "rows": rows}


def _assumptions(settings: Regression, plan: RegressionPlan, counts: RegressionCounts) -> Iterator[str]:
    units = f"clusters of {settings.group_by}" if settings.group_by else "items"
    yield (
        f"The coefficients are those that {whose(counts.annotators)} labels on every item would give, and show "
        f"association, not cause. The intervals take the pool's {units} as independent draws from a larger population."
    )
    yield "Each interval holds at the stated confidence by itself, not jointly with the others."
    yield "The intervals are approximate: their coverage is not proved, but was simulated on the worst cases found."
    if plan.baselines:
        yield f"The baselines are {listed(f'{name}={value}' for name, value in plan.baselines.items())}."
    if plan.left_out:
        yield f"The regression leaves out the {plan.left_out:,} items that lack a value of one of its columns."
    if counts.untold:
        yield f"Nobody could tell the label of {counts.untold:,} in the sample. They count at both extremes."
    if counts.weighted:
        yield "The intervals assume that no item outside the sample had a smaller chance than every item in it."
