"""One label from a list, with or without an order."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from potato_engine.answers.base import AnswerType
from potato_engine.answers.spelling import as_number, loose
from potato_engine.arrays import Floats
from potato_engine.spelling import suggest
from potato_engine.text import counted, listed, quoted


class Classes(AnswerType):
    scale = "nominal"

    def encode(self, text: str) -> float | None:
        exact = self._codes.get(text.strip())
        return self._loose_codes.get(loose(text)) if exact is None else exact

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {label: float(code) for code, label in enumerate(self.labels)}

    @cached_property
    def _loose_codes(self) -> dict[str | float, float]:
        """Labels such as `7` and `007`, which only their exact spelling tells apart, are left out."""
        uses = Counter(map(loose, self.labels))
        return {loose(label): code for label, code in self._codes.items() if uses[loose(label)] == 1}

    def decode(self, code: float) -> str:
        return self.labels[int(code)]

    @property
    def expectation(self) -> str:
        return f"one of {listed(self.labels)}"

    @property
    def fault(self) -> str:
        size = ", or a size, as in size: 5" if self.ordered else ""
        enough = len(self.labels) >= (1 if self.multiple else 2)
        return "" if enough else f"it needs at least two labels, as in labels: [yes, no]{size}."

    def _refusal(self, text: str) -> str:
        return f"{quoted(text)} is not a label of {self.name}. {suggest(text, self.labels)}"

    @property
    def is_rated(self) -> bool:
        return self.ordered or (len(self.labels) > 2 and None not in map(as_number, self.labels))

    def ratings(self, codes: Floats) -> Floats:
        """Numeric labels count as themselves, and others as 1, 2, 3…"""
        known = ~np.isnan(codes)
        return np.where(known, self._ratings[np.where(known, codes, 0).astype(np.int64)], np.nan)

    @cached_property
    def _ratings(self) -> Floats:
        numbers = [as_number(label) for label in self.labels]
        return np.arange(1.0, len(numbers) + 1) if None in numbers else np.array(numbers, dtype=np.float64)

    @cached_property
    def rating_bounds(self) -> tuple[float, float]:
        return float(self._ratings.min()), float(self._ratings.max())


class Rating(Classes):
    """One label from a list of steps, lowest first."""

    scale = "ordinal"
    level = "ordinal"

    def loss(self, first: Floats, second: Floats) -> Floats:
        return np.abs(first - second) / (len(self.labels) - 1)

    def reach(self, tolerance: float | None) -> float:
        return math.floor((tolerance or 0) * (len(self.labels) - 1) + 1e-9)

    def margin(self, tolerance: float | None) -> str:
        return counted(steps, "step") if (steps := int(self.reach(tolerance))) else ""
