"""Format 1 ranked answers by other rules, and its ladders said nothing of the labels seen before the test."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Mask
from potato_engine.contracts.keep.contract import SelectiveRiskContract
from potato_engine.contracts.keep.judge import LadderPlan
from potato_engine.scoring.cascade import Cascade, Tier
from potato_engine.scoring.machine import Machine
from potato_engine.scoring.pooling import Pooled
from potato_engine.scoring.ranking import Ranking, Record, Scale
from potato_engine.scoring.scorer import Scorer, Single, typical_in
from potato_engine.sources.base import Answers
from potato_engine.tables.pool import Pool

_WORDS_WEIGHT = 0.05


class _Pooled(Pooled):
    lift: float = 0.0
    """Added to the support for any answer that was given."""
    biases: tuple[float, ...] = ()
    """Added to the support for each class."""

    def _raised(self, support: Floats, labels: Floats) -> Floats:
        support = support + self.lift
        return support + np.array(self.biases)[np.nan_to_num(labels).astype(np.int64)] if self.biases else support

    def needs(self, sources: Mapping[str, Answers]) -> dict[str, Mask]:
        return {voter.source: np.ones_like(sources[voter.source].asked) for voter in self.voters}


class _Tier(Tier):
    scale: Scale


class _Cascade(Cascade):
    tiers: tuple[_Tier, ...]

    def rank(self, question: Question, sources: Mapping[str, Answers]) -> Ranking:
        """Rank the answers by tier, then by that tier's confidence."""
        size, names = len(sources[self.tiers[0].source].label), list(sources)
        label, score, confidence = np.full((3, size), np.nan)
        source = np.zeros(size, dtype=np.int64)
        for place, (tier, (_, scores)) in enumerate(zip(self.tiers, self._routes(sources), strict=True)):
            rows, answers = ~np.isnan(scores), sources[tier.source]
            label[rows], confidence[rows] = answers.label[rows], answers.confidence[rows]
            score[rows], source[rows] = tier.scale(scores[rows]) - 2 * place, names.index(tier.source)
        used = {*self.skipped, *(tier.source for tier in self.tiers)}
        groups = {index: name for index, name in enumerate(names) if name in used}
        return Ranking(label, score, confidence, source, (source, groups))


class _Distilled(Record):
    """The word model, which nudges a ranking."""

    column: str
    scale: Scale
    word_scale: Scale


class _Scorer(Scorer):
    answers: Annotated[Single | _Pooled | _Cascade, Field(discriminator="kind")]  # type: ignore[assignment]
    words: _Distilled | None = None  # type: ignore[assignment]

    def rank_afresh(self, pool: Pool, machine: Machine, home: tuple[Pool, Floats] | None) -> Ranking:
        ranking = self.answers.rank(machine.question, machine.sources)
        if (words := self.words) is None:
            return ranking
        typical = typical_in(words.column, pool, ranking.label, home)
        score = (words.scale(ranking.score) + _WORDS_WEIGHT * words.word_scale(typical)).round(9)
        return Ranking(ranking.label, score, score, ranking.source)


class LadderPlan1(LadderPlan):
    states_seen = False
    rule: _Scorer


class LadderContract1(SelectiveRiskContract):
    plan_type = LadderPlan1
