"""A labeller against each annotator in turn, both scored by the other people who labelled the same item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import bdtr, bdtrc

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.stats.agreement import matches

Scoring: TypeAlias = Literal["accuracy", "neg_rmse"]

_COMMON_ANSWERS = 16


@dataclass(frozen=True)
class Comparison:
    """The model against one rival. The items that neither wins are ties."""

    items: int
    model_wins: int
    rival_wins: int

    def __post_init__(self) -> None:
        if min(self.model_wins, self.rival_wins, self.items - self.model_wins - self.rival_wins, self.items - 1) < 0:
            raise ValueError("a comparison needs items, and cannot have more wins than items")

    @property
    def advantage_probability(self) -> float:
        """The share of items on which the model does at least as well."""
        return 1 - self.rival_wins / self.items

    @property
    def rival_lead(self) -> float:
        return (self.rival_wins - self.model_wins) / self.items

    @property
    def sign_p_value(self) -> float:
        """Test the claim that the model wins no more often than the rival."""
        return float(bdtr(self.rival_wins, self.rival_wins + self.model_wins, 0.5))


@dataclass(frozen=True)
class Recall:
    """The items that most of the panel put in one class. The model is counted as one of the panel, so that neither
    it nor people are favoured by having chosen the items."""

    model_found: int
    votes: int
    people_found: int
    in_turn: Comparison
    """On these items, the model against one of their annotators, taken in turn. It wins if it alone gave the class."""

    def __post_init__(self) -> None:
        if not (0 <= self.model_found <= self.items <= self.votes and 0 <= self.people_found <= self.votes):
            raise ValueError("a class cannot be found more often than it was there")

    @property
    def items(self) -> int:
        return self.in_turn.items

    @property
    def model(self) -> float:
        return self.model_found / self.items

    @property
    def people(self) -> float:
        return self.people_found / self.votes

    @property
    def p_value(self) -> float:
        """Test the claim that a miss is no likelier to be the model's than any one person's."""
        missed = self.items - self.model_found
        return float(bdtrc(missed - 1, missed + self.votes - self.people_found, self.items / (self.items + self.votes)))


@dataclass(frozen=True)
class Votes:
    """Votes as flat arrays, with at least two on every item. A NaN value is "can't tell"."""

    items: Ints
    annotators: Ints
    values: Floats
    scoring: Scoring
    tolerance: float = 0.0
    """With `accuracy`, values this close match."""

    @cached_property
    def _given(self) -> Mask:
        return ~np.isnan(self.values)

    def _sum(self, values: Floats | Mask) -> Floats:
        """A total for each item."""
        return np.bincount(self.items, values).astype(np.float64)

    def _close(self, first: Floats, second: Floats) -> Mask:
        return np.abs(first - second) <= self.tolerance * (1 + 1e-9)

    def tested(self, least: int) -> Ints:
        """The annotators who gave at least so many labels, busiest first."""
        labels = np.bincount(self.annotators[self._given])
        return np.argsort(-labels, kind="stable")[: np.count_nonzero(labels >= max(least, 1))]

    def compare(self, answers: Floats, annotators: Ints) -> tuple[Comparison, ...]:
        """The labeller that gives each item these answers, against each of these annotators."""
        answer, known = answers[self.items], np.nan_to_num(self.values)
        if self.scoring == "accuracy":
            agrees = self._close(answer, self.values)
            lead = self._sum(agrees)[self.items] - agrees - matches(self.items, known, self.tolerance)
        else:
            # The nearer to the others' mean has the lower RMSE.
            rest = (self._sum(known)[self.items] - known) / (np.bincount(self.items)[self.items] - 1)
            lead = _nearer(answer, self.values, rest)
        won, lost = self._outcomes(lead, answer, self.values, self._sum(~self._given)[self.items] > 0)
        items, wins, losses = (np.bincount(self.annotators, each) for each in (None, won, lost))
        return tuple(Comparison(int(items[each]), int(wins[each]), int(losses[each])) for each in annotators)

    def hardest_constant(self, answers: Floats) -> tuple[float, Comparison]:
        """The one answer for every item that the model beats least clearly, both being scored by all the votes."""
        given = np.sort(self.values[self._given])
        constants = {*_commonest(given, _COMMON_ANSWERS), *_commonest(answers, 1), float(given[len(given) // 2])}
        comparisons = {
            constant: self._against(answers, np.full_like(answers, constant)) for constant in sorted(constants)
        }
        return max(comparisons.items(), key=lambda each: (each[1].sign_p_value, each[1].rival_lead))

    def recalls(self, answers: Floats) -> dict[float, Recall]:
        """The recall of each class that has items. An unknown vote counts for the class where that harms the model."""
        sizes, found = np.bincount(self.items), {}
        in_turn = np.argsort(self.items, kind="stable")[np.cumsum(sizes) - sizes + np.arange(len(sizes)) % sizes]
        for value in np.unique(self.values[self._given]).tolist():
            model, said, person = (
                answers == value,
                self._sum(self.values == value),
                (self.values == value) | ~self._given,
            )
            held = (said > 0) & (2 * np.where(model, said + 1, self._sum(person)) > sizes + 1)
            if held.any():
                ours, theirs = model[held], person[in_turn][held]
                turns = Comparison(len(ours), int(np.sum(ours > theirs)), int(np.sum(ours < theirs)))
                found[value] = Recall(
                    int(ours.sum()), int(sizes[held].sum()), int(self._sum(person)[held].sum()), turns
                )
        return found

    def _against(self, answers: Floats, rival: Floats) -> Comparison:
        if self.scoring == "accuracy":
            ours, theirs = (self._sum(self._close(each[self.items], self.values)) for each in (answers, rival))
            lead = ours - theirs
        else:
            lead = _nearer(answers, rival, self._sum(self.values) / np.bincount(self.items))
        won, lost = self._outcomes(lead, answers, rival, self._sum(~self._given) > 0)
        return Comparison(len(answers), int(won.sum()), int(lost.sum()))

    @staticmethod
    def _outcomes(lead: Floats, answer: Floats, rival: Floats, unsure: Mask) -> tuple[Mask, Mask]:
        """Wins and losses. With no answer, or a vote unknown, the model loses unless it said what its rival said."""
        doubtful = unsure | np.isnan(answer)
        return ~doubtful & (lead > 0), np.where(doubtful, answer != rival, lead < 0)


def _nearer(first: Floats, second: Floats, target: Floats) -> Floats:
    """Positive where the first is nearer to the target, and 0 where only rounding tells them apart."""
    near, far = np.abs(first - target), np.abs(second - target)
    return np.where(np.isclose(near, far, rtol=1e-9, atol=0), 0.0, far - near)


def _commonest(values: Floats, count: int) -> list[float]:
    distinct, uses = np.unique(values[~np.isnan(values)], return_counts=True)
    return [float(value) for value in distinct[np.argsort(-uses, kind="stable")[:count]]]
