"""Cheap sources first: a tier answers only the items that the tiers before it passed on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.scoring.ranking import Record, usable_score
from potato_engine.sources.base import Answers

NEVER = 1e300
"""The floor of a tier that takes no item, but whose answers count beside a later tier's."""


class Tier(Record):
    source: str
    floor: float | None
    """It takes the items whose score is at least this; with None, all that have a score."""
    scale: object = None
    """Unused. Stored plans have the key."""


class Cascade(Record):
    """Which items reach each tier."""

    kind: Literal["cascade"] = "cascade"
    tiers: tuple[Tier, ...]
    skipped: tuple[str, ...]
    """The tiers that are not asked, since they earned no threshold."""

    def _routes(self, sources: Mapping[str, Answers]) -> Iterator[tuple[Mask, Floats]]:
        """For each tier, the rows that reach it, and the scores of those that it takes."""
        left = np.ones_like(sources[self.tiers[0].source].asked)
        for tier in self.tiers:
            answers = sources[tier.source]
            score = usable_score(answers)
            taken = left & (score >= (-np.inf if tier.floor is None else tier.floor))
            yield left, np.where(taken, score, np.nan)
            left = left & answers.asked & ~taken

    def needs(self, sources: Mapping[str, Answers]) -> dict[str, Mask]:
        return {tier.source: rows for tier, (rows, _) in zip(self.tiers, self._routes(sources), strict=True)}

    def reached(self, sources: Mapping[str, Answers]) -> dict[str, Answers]:
        """Each tier's answers on the rows that reach it. What else it has answered may change, and must not count."""
        return {
            name: replace(sources[name], label=np.where(rows, sources[name].label, np.nan))
            for name, rows in self.needs(sources).items()
        }
