"""One thing that is asked about every item, and how its labels are held as numbers."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.text import counted, fold

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?", re.IGNORECASE)
# 1,234 is left out: it may be a thousand or a fraction.
_DECIMAL_COMMA = re.compile(r"[+-]?(?:0,[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))")
_ESCAPE = re.compile("^'(?=[=@+-])")
"""As in `'+ve`, which keeps a spreadsheet from running the cell."""


def as_number(text: str) -> float | None:
    """The finite number that the text spells, if any."""
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def loose(text: str) -> str | float:
    """What is the same for every spelling of one label."""
    folded = _ESCAPE.sub("", fold(text).replace("−", "-"))
    folded = folded.removesuffix(".") or folded
    number = as_number(folded)
    return folded if number is None or abs(number) >= 2**53 else number


@dataclass(frozen=True)
class Question:
    """A schema, or one yes/no part of a multi-label schema.

    In arrays a label is a float: its index in `labels`, or the number itself on the `number` scale. NaN is no label.
    """

    name: str
    """The schema's name, or `<schema>:<option>`."""
    schema: str
    description: str
    scale: Literal["nominal", "ordinal", "number"]
    labels: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    """A description for each label, possibly empty."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest value on the `number` scale."""
    option: str | None = None
    """The label of a multi-label schema that this asks about. `labels` is then ("no", "yes")."""

    def encode(self, text: str) -> float | None:
        """The code of a label as a person or a file spells it, or None if it is not one."""
        if self.scale != "number":
            exact = self._codes.get(text.strip())
            return self._loose_codes.get(loose(text)) if exact is None else exact
        number = loose(text)
        low, high = self.rating_bounds
        return number + 0.0 if isinstance(number, float) and low <= number <= high else None

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {label: float(code) for code, label in enumerate(self.labels)}

    @cached_property
    def _loose_codes(self) -> dict[str | float, float]:
        """Labels such as `7` and `007`, which only their exact spelling tells apart, are left out."""
        uses = Counter(map(loose, self.labels))
        return {loose(label): code for label, code in self._codes.items() if uses[loose(label)] == 1}

    def decode(self, code: float) -> str:
        """The label's name, as the config spells it."""
        return f"{code:.15g}" if self.scale == "number" else self.labels[int(code)]

    def ratings(self, codes: Floats) -> Floats:
        """Codes as numbers to average: numeric labels count as themselves, others as 1, 2, 3…"""
        if self.scale == "number":
            return codes
        known = ~np.isnan(codes)
        return np.where(known, self._ratings[np.where(known, codes, 0).astype(np.int64)], np.nan)

    @cached_property
    def _ratings(self) -> Floats:
        numbers = [as_number(label) for label in self.labels]
        return np.arange(1.0, len(numbers) + 1) if None in numbers else np.array(numbers, dtype=np.float64)

    @cached_property
    def rating_bounds(self) -> tuple[float, float]:
        """The range of `ratings`."""
        if self.scale == "number":
            return self.bounds or (-math.inf, math.inf)
        return float(self._ratings.min()), float(self._ratings.max())

    def loss(self, first: Floats, second: Floats) -> Floats:
        """How far apart two labels are, from 0 to 1. NaN where either is missing."""
        gap = np.abs(first - second)
        if self.scale == "nominal":
            return np.minimum(gap, 1.0)
        return gap / self._span

    @property
    def _span(self) -> float:
        return self.bounds[1] - self.bounds[0] if self.bounds else len(self.labels) - 1

    def reach(self, tolerance: float | None) -> float:
        """A tolerance, which is a share of the scale, in the number's own units or in whole steps."""
        if not tolerance or self.scale == "nominal":
            return 0.0
        return tolerance * self._span if self.bounds else math.floor(tolerance * self._span + 1e-9)

    def leeway(self, tolerance: float | None) -> str:
        """The sentence that ends a claim, and gives its tolerance in the user's units. Empty without one."""
        if not (reach := self.reach(tolerance)):
            return ""
        amount = f"{reach:,.12g}" if self.bounds else counted(int(reach), "step")
        return f" An answer within {amount} of people's label counts as right."

    def is_wrong(self, answers: Floats, truth: Floats, tolerance: float | None) -> Mask:
        """The one meaning of wrong: missing, or further from people's label than the tolerance."""
        # A label is stored with 15 digits, and an answer may have more.
        rounding = 5e-15 * np.abs(answers)
        return ~(np.abs(answers - truth) <= self.reach(tolerance) * (1 + 1e-9) + rounding)
