"""Several sources as one: each votes for its answer, with a weight that grows with its confidence."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from scipy import sparse

from potato_engine.answers.number import NEAR
from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Ints
from potato_engine.scoring.logit import fit_choices
from potato_engine.scoring.ranking import Ranking, Record, Scale, usable_score
from potato_engine.sources.base import Answers

MOST_CLASSES = 50
"""The most classes for which dev labels can tell which ones a model is bad at."""
_FITTED_ROWS = 10_000


class Voter(Record):
    source: str
    scale: Scale
    base: float
    """The weight of its least sure vote."""
    gain: float
    """What its surest vote weighs more."""

    @classmethod
    def of(cls, source: str, answers: Answers) -> Self:
        return cls(source=source, scale=Scale.of(usable_score(answers)), base=0.5, gain=3)

    @property
    def strength(self) -> float:
        """The weight of a middling vote."""
        return self.base + self.gain / 2

    def ranks(self, answers: Answers, rows: Ints | slice) -> Floats:
        """An answer with no confidence counts as the least sure."""
        return np.nan_to_num(self.scale(usable_score(answers, rows)))


class Pooled(Record):
    """The answer with the most support wins, and its score is its log-odds against the rest."""

    kind: Literal["pooled"] = "pooled"
    voters: tuple[Voter, ...]

    @classmethod
    def fit(cls, question: Question, sources: Mapping[str, Answers]) -> Self:
        """Weigh each source, with no human label, by the log-odds that it agrees with the vote of the others."""
        voters = [Voter.of(name, each) for name, each in sources.items()]
        if len(voters) == 1:
            return cls(voters=tuple(voters))
        size = len(next(iter(sources.values())).label)
        rows = np.arange(0, size, 1 + size // _FITTED_ROWS)
        labels, weights = cls(voters=tuple(voters))._votes(sources, rows)
        chance = np.log(max(len(question.labels), 2) - 1)
        for index, voter in enumerate(voters):
            others = np.delete(labels, index, axis=0)
            support = _support(question, others, np.delete(weights, index, axis=0))
            verdict = np.take_along_axis(others, support.argmax(axis=0)[None], axis=0)[0]
            both = ~np.isnan(verdict + labels[index])
            agrees = question.type.supports(verdict, labels[index], NEAR)[both, None].astype(np.float64)
            ranks = voter.ranks(sources[voter.source], rows)[both]
            features = sparse.csr_array(np.stack([np.ones_like(ranks), ranks], axis=1))
            base, gain = fit_choices(features, np.ones_like(agrees), agrees, np.array([0.5, 3]), np.full(2, 2.0))[0]
            # Models share their mistakes, so many votes say less than their sum.
            base, gain = np.maximum([base + chance, gain], [0.05, 0.2]) / len(voters) ** 0.8
            voters[index] = voter.model_copy(update={"base": round(float(base), 4), "gain": round(float(gain), 4)})
        return cls(voters=tuple(voters))

    def _votes(self, sources: Mapping[str, Answers], rows: Ints | slice) -> tuple[Floats, Floats]:
        """Sources by rows: the answers and their weights."""
        labels = np.array([sources[voter.source].label[rows] for voter in self.voters])
        return labels, np.array([v.base + v.gain * v.ranks(sources[v.source], rows) for v in self.voters])

    def _raised(self, support: Floats, labels: Floats) -> Floats:
        """The support for each answer, with whatever a stored plan adds to it."""
        return support

    def rank(self, question: Question, sources: Mapping[str, Answers]) -> Ranking:
        labels, weights = self._votes(sources, slice(None))
        support = self._raised(_support(question, labels, weights), labels)
        label = np.take_along_axis(labels, support.argmax(axis=0)[None], axis=0)[0]
        alike = question.type.supports(labels, label, NEAR)
        rival = np.where(alike, -np.inf, support).max(axis=0)
        confident = np.array([~np.isnan(sources[voter.source].score) for voter in self.voters])
        score = np.where((alike & confident).any(axis=0), support.max(axis=0) - np.logaddexp(rival, 0), np.nan).round(9)
        if question.option is not None:
            # The labels of a multi-label schema are kept together, so they need one ranking.
            ranks = np.mean([voter.ranks(sources[voter.source], slice(None)) for voter in self.voters], axis=0)
            score = np.where(confident.any(axis=0), ranks, np.nan).round(9)
        indices = np.array([list(sources).index(voter.source) for voter in self.voters])
        source = indices[np.where(labels == label, weights, -1).argmax(axis=0)]
        if len(self.voters) > 1:
            return Ranking(label, score, score, source)
        groups = label, dict(enumerate(question.labels))
        return Ranking(label, score, sources[self.voters[0].source].confidence, source, groups)


def _support(question: Question, labels: Floats, weights: Floats) -> Floats:
    """Sources by rows: the weight behind each source's answer. Minus infinity where it gave none."""
    support = np.array([(weights * question.type.supports(labels, each, NEAR)).sum(axis=0) for each in labels])
    return np.where(np.isnan(labels), -np.inf, support)
