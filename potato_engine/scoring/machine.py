"""Every source's answers to one question."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Mask
from potato_engine.scoring.pooling import Pooled
from potato_engine.sources.base import Answers

Made = TypeVar("Made")


class Read(NamedTuple):
    """What a scorer made of the items' texts, a value for each row."""

    typicality: Floats
    length: Floats


@dataclass(frozen=True)
class Machine:
    question: Question
    sources: Mapping[str, Answers]
    """Each source's answers by its id, in the config's order."""
    cascade: tuple[str, ...] = ()
    """The tiers, cheapest first. Without a cascade, all sources are pooled."""
    read: dict[str, Read] = field(default_factory=dict, compare=False, repr=False)
    """What was read of the texts, by column and sources. Snapshots and evidence store it, since the texts may go."""
    _made: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    def remember(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Do work that depends on these answers alone once, also for all the runs of a simulation."""
        if key not in self._made:
            self._made[key] = make()
        return cast(Made, self._made[key])

    def answers(self, source: str | None) -> Answers:
        """One source's answers, or with None the `overall` ones."""
        return self.overall if source is None else self.sources[source]

    def used(self, source: str | None) -> tuple[str, ...]:
        """The sources that a ranking reads: this one, or with None the cascade's tiers, or else all."""
        return (source,) if source else self.cascade or tuple(self.sources)

    def needs(self, source: str | None = None) -> dict[str, Mask]:
        """The rows that each source must answer for `answers`."""
        names = self.used(source)[: 1 if self.cascade else None]
        return {name: np.ones_like(self.sources[name].asked) for name in names}

    @cached_property
    def overall(self) -> Answers:
        """One answer for each row, made with no human label: the only source, the first tier, or all pooled."""
        if len(self.needs()) == 1:
            return self.sources[next(iter(self.needs()))]
        ranking = self.pooled.rank(self.question, self.sources)
        return Answers(
            label=ranking.label,
            score=ranking.score,
            confidence=(1 + np.tanh(ranking.score / 2)) / 2,
            asked=np.all([answers.asked for answers in self.sources.values()], axis=0),
            version={f"{n}: {key}": value for n, each in self.sources.items() for key, value in each.version.items()},
            probabilities=self._mean_probabilities(),
        )

    @cached_property
    def pooled(self) -> Pooled:
        """All sources as one, weighted with no human label."""
        return Pooled.fit(self.question, self.sources)

    def _mean_probabilities(self) -> Floats | None:
        """The mean of the sources' probabilities for each row or, if none gives any, the shares of their votes."""
        if not self.question.labels:
            return None
        given = [each.probabilities for each in self.sources.values() if each.probabilities is not None]
        total = np.zeros((len(next(iter(self.sources.values())).label), len(self.question.labels)))
        for probabilities in given:
            total += np.nan_to_num(probabilities)
        if not given:
            for answers in self.sources.values():
                rows = np.flatnonzero(~np.isnan(answers.label))
                total[rows, answers.label[rows].astype(np.int64)] += 1
        sums = total.sum(axis=1, keepdims=True)
        return np.asarray(total / np.where(sums > 0, sums, np.nan))
