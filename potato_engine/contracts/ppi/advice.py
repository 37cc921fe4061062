"""What more labels would bring, and how a simulated run compares with the truth. Nothing is certified on this."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from potato_engine.arrays import Floats, Ints
from potato_engine.contracts.base import Advice, UnplannableError
from potato_engine.contracts.ppi.findings import Figure, Findings, Gate, holds
from potato_engine.contracts.ppi.judge import Estimator
from potato_engine.contracts.ppi.plan import Estimand, Plan
from potato_engine.contracts.ppi.wording import Wording
from potato_engine.stats.interval import About
from potato_engine.text import counted

_POWER = 1.5
"""A margin this many times the bound's own passes about four times in five."""


def check_reach(estimand: Estimand, plan: Plan) -> None:
    """Refuse a gate that a sample without one bad label would still not pass."""
    settings = estimand.settings
    if not settings.gated or settings.difference:
        return
    least, most = estimand.bounds
    at_most, at_least = settings.at_most, settings.at_least
    room = min(math.inf if at_most is None else at_most - least, math.inf if at_least is None else most - at_least)
    group, size, labels = np.array([(each.group, each.size, each.labels) for each in plan.regions]).T
    size, labels = np.bincount(group, size), np.bincount(group, labels)
    bad = np.floor(room / (most - least) * size) + 1
    # A sample misses all `bad` items with probability at least (1 − n / (size − bad + 1)) ** bad.
    needed = np.ceil(np.maximum(size - bad + 1, 0) * (1 - plan.alpha ** (1 / bad)))
    remedy = "Raise budgets.human_labels or loosen the gate."
    if settings.speaks_of == "population" and 0 < room < most - least:
        # In a population, the chance is at least (1 − room) ** n.
        needed = np.full(len(size), math.ceil(math.log(plan.alpha) / math.log1p(-room / (most - least))))
        remedy = (
            remedy if (needed <= size).all() else "That is more than there are items: add some, or loosen the gate."
        )
    if (labels < needed).any():
        raise UnplannableError(
            f"The gate needs at least {needed.sum():,.0f} labels{', spread over the groups,' * (len(size) > 1)} "
            f"even if none counts against it, and the sample has {labels.sum():,.0f}. {remedy}",
            int(needed.sum()),
            larger_budget=bool((needed <= size).all()),
        )


def unfinished(lacking: int, planned: int, left: int, own_sample: bool, warning: str) -> Advice:
    if left <= 0 or own_sample:
        remedy = "Import their labels." if own_sample else "Raise budgets.human_labels."
        message = f"{lacking:,} of the {planned:,} items in the sample are unlabelled. {remedy}"
        return Advice(True, message, lacking, lacking)
    message = f"{counted(lacking, 'more label')}."
    if lacking < planned:
        message += " Until then, provisional intervals can use only some of the labels that are in."
    return Advice(False, f"{message} {warning}".strip(), lacking, lacking, lacking)


def remedy_for(ratio: float, read: int, items: int, about: About) -> tuple[str, int]:
    """What would make a margin `ratio` times smaller, and the labels in all that it takes (0 if none would do)."""
    # For the pool, variance falls with 1/n − 1/N. For its population it falls about with 1/n + 1/N.
    known = 1 / items if about == "pool" else -1 / items
    inverse = max(1 / read - known, 0) / ratio**2 + known
    if about == "population" and math.isinf(ratio):
        return "The estimate is on the limit, so more labels are unlikely to pass it.", 0
    if about == "population" and inverse < 1 / items:
        return (
            f"These items are too few to show that of all like them. About {math.ceil(items * ratio**2):,} items and "
            f"{math.ceil(read * ratio**2):,} labels would do: add items, raise any budget and start a new test.",
            0,
        )
    if (labels := math.ceil(1 / inverse - 1e-6)) <= read:
        return "More labels would not help: have another person take the items that were skipped.", 0
    return f"About {labels:,} labels in all would do: raise budgets.human_labels and start a new test.", labels


def shortfall(findings: Findings) -> tuple[str, int]:
    """The reason, and the labels in all that a new test would likely need (0 if none would do)."""
    words = Wording(findings)
    if findings.obstacle:
        return findings.obstacle, 0
    for figure, gate in zip(findings.promised, findings.gates, strict=False):
        if not gate.passed and not holds(findings.settings, figure.estimate, figure.estimate):
            return (
                f"{figure.name} is {words.span(figure)}, and the gate is {words.gate_terms}. "
                "More labels are unlikely to pass it.",
                0,
            )
    misses = [_gate_miss(findings, *pair) for pair in zip(findings.promised, findings.gates, strict=False)]
    for figure in findings.too_wide:
        width, limit = figure.high - figure.low, findings.settings.max_width or math.inf
        reason = f"The interval for {figure.name} is {width:.3g} wide, and max_width is {limit:g}."
        misses.append((1.05 * width / limit, reason))
    ratio, reason = max(misses)
    remedy, labels = remedy_for(ratio, findings.labels_read, findings.items, findings.about)
    return f"{reason} {remedy}", labels


def _gate_miss(findings: Findings, figure: Figure, gate: Gate) -> tuple[float, str]:
    """How many times too far the bound lies from the estimate."""
    if gate.passed:
        return 0.0, ""
    words = Wording(findings)
    at_most, at_least = findings.settings.at_most, findings.settings.at_least
    above = at_most is not None and gate.high > at_most
    bound, limit = (gate.high, at_most or 0.0) if above else (gate.low, at_least or 0.0)
    reason = (
        f"{figure.name} is about {words.promised(figure.estimate)}, but could be {words.promised(bound)}, "
        f"and the gate is {words.gate_terms}."
    )
    return too_far(figure.estimate, bound, limit), reason


def too_far(estimate: float, bound: float, limit: float) -> float:
    """How many times smaller a gate's margin must be to pass; infinite if the estimate is on the limit."""
    return _POWER * abs(bound - estimate) / gap if (gap := abs(limit - estimate)) > 1e-9 else math.inf


class Truth(TypedDict):
    true_values: dict[str, float]
    covered: dict[str, bool]
    false_claim: bool
    """About the gate, or without one about the first interval in the claim."""


def against(findings: Findings, values: Sequence[float]) -> Truth:
    true = dict(zip((each.name for each in findings.figures), values, strict=True))
    covered = {each.name: each.low - 1e-9 <= true[each.name] <= each.high + 1e-9 for each in findings.figures}
    gates_hold = all(holds(findings.settings, true[gate.name], true[gate.name]) for gate in findings.gates)
    right = gates_hold if findings.gates else covered[Wording(findings).headline[0].name]
    return {"true_values": true, "covered": covered, "false_claim": findings.met and not right}


def true_values(estimator: Estimator, labels: Floats, region: Ints) -> list[float]:
    """The value of each figure, from the true labels and the region of every unit."""
    estimand, values, found = estimator.estimand, estimator.estimand.values(labels), []
    known, values = ~np.isnan(values.sum(axis=1)), np.nan_to_num(values)
    for line in estimator.lines:
        weights = line.contrast[region]
        for side in (weights > 0, weights < 0):
            weights[side] *= known[side] * side.sum() / max(known[side].sum(), 1)
        if estimand.each_label:
            found += np.bincount(values[:, 0].astype(np.int64), weights, len(estimand.names)).tolist()
        else:
            found.append(float(weights @ values @ line.mix))
    return found
