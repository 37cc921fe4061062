"""A `selective_risk` ladder as a reader sees it: steps that each keep more answers, and have a bound to meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from potato_engine.report.content.figures import basis_of, listed
from potato_engine.report.phrases import percent


@dataclass(frozen=True)
class LadderStep:
    coverage: float
    labels: int
    errors: int
    passed: bool
    allowed: int
    """It passes with at most this many errors among `needed` labels."""
    needed: int

    @property
    def outcome(self) -> str:
        found = f"{self.errors:,} wrong of {self.labels:,} checked at random"
        bound = f"passing takes {self.needed:,} checked, with at most {self.allowed:,} wrong"
        return found if self.passed else f"{found}; {bound}"

    @property
    def region(self) -> str:
        return "all answers" if self.coverage == 1 else f"the surest {percent(self.coverage)} of the pool"


def steps_of(contract: Mapping[str, Any]) -> dict[str, list[LadderStep]]:
    """The steps that have read a label, by predicted class; under "" if the contract is not `per_class`."""
    test, curve = basis_of(contract), listed(contract, "curve")
    if not (test and curve):
        return {}
    found = {}
    for ladder in test["plan"]["ladders"]:
        name = "" if ladder["label"] is None else test["question"]["labels"][ladder["label"]]
        points = (point for point in curve if point.get("class", "") == name)
        pairs = zip(points, ladder["rungs"], strict=False)
        found[name] = [_step(point, rung["boundary"]) for point, rung in pairs if point["labels"]]
    return {name: steps for name, steps in found.items() if steps}


def deciding(steps: list[LadderStep]) -> LadderStep:
    """The step that the claim rests on, or else the one that stopped it."""
    return next((step for step in reversed(steps) if step.passed), steps[0])


def _step(point: Mapping[str, Any], boundary: str) -> LadderStep:
    """Its bound is the next look that it can still pass, or else the last."""
    looks = [tuple(map(int, look.split("/"))) for look in boundary.split()]
    within = (look for look in looks if point["errors"] <= look[0] and point["labels"] <= look[1])
    allowed, needed = next(within, looks[-1])
    return LadderStep(point["coverage"], point["labels"], point["errors"], point["passed"], allowed, needed)
