"""An amount within a range."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from potato_engine.answers.base import AnswerType
from potato_engine.answers.spelling import loose
from potato_engine.arrays import Floats, Mask

NEAR = 0.05
"""Sources' numbers this close, as a share of their range, speak for each other. It only affects the ranking."""


class Number(AnswerType):
    scale = "number"
    level = "interval"
    numeric = True

    def encode(self, text: str) -> float | None:
        number, (low, high) = loose(text), self.rating_bounds
        return number + 0.0 if isinstance(number, float) and low <= number <= high else None

    def decode(self, code: float) -> str:
        return f"{code:.15g}"

    @property
    def expectation(self) -> str:
        return "a number from {:g} to {:g}".format(*self.rating_bounds)

    @property
    def obstacle(self) -> str:
        return "" if self.bounds else "is a number with no range. Give one, as in min_value: 0 and max_value: 10."

    @property
    def fault(self) -> str:
        return "" if self._span > 0 else "a number needs its range, as in min_value: 0 and max_value: 10."

    @property
    def _span(self) -> float:
        return self.rating_bounds[1] - self.rating_bounds[0]

    def loss(self, first: Floats, second: Floats) -> Floats:
        return np.abs(first - second) / self._span

    def reach(self, tolerance: float | None) -> float:
        return tolerance * self._span if tolerance else 0.0

    def margin(self, tolerance: float | None) -> str:
        return f"{self.reach(tolerance):,.12g}" if tolerance else ""

    def is_wrong(self, answers: Floats, truth: Floats, tolerance: float | None) -> Mask:
        # A label is stored with 15 digits, and an answer may have more.
        rounding = 5e-15 * np.abs(answers)
        return ~(np.abs(answers - truth) <= self.reach(tolerance) * (1 + 1e-9) + rounding)

    def supports(self, first: Floats, second: Floats, near: float) -> Mask:
        return self.loss(first, second) <= near

    def settle(self, votes: Sequence[float], unknown: int) -> float:
        return math.nan if unknown else self.merge(votes)

    def merge(self, votes: Sequence[float]) -> float:
        return statistics.median(votes)
