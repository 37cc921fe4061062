"""Trusted: how far a model's probabilities are from a sample's votes, and the verdict on that."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from potato_engine.arrays import Floats, Ints
from potato_engine.config.contracts.panel import Distributional
from potato_engine.contracts.panel.judge import Panel, PanelPlan
from potato_engine.guarantee.state import Verdict
from potato_engine.guarantee.votes import Evidence
from potato_engine.sources.base import Answers
from potato_engine.stats.label_distribution import (
    DistributionFit,
    Metric,
    Rivals,
    Splits,
    metric_for,
    normalised,
    one_hot,
    published,
)

# Under the root of `squared`, a margin of 0.15 is only 0.0225.
DEFAULT_MARGIN = {"jensen_shannon": 0.05, "total_variation": 0.05, "squared": 0.15}

_Value = Annotated[float, Field(ge=-2, le=1)]


class DistributionPlan(PanelPlan):
    metric: Literal["jensen_shannon", "squared"] = "jensen_shannon"
    """The distance, unless the settings name another: they are stored alike with `jensen_shannon` and with none."""


class Score(BaseModel):
    """Means over the items, before any root is taken."""

    labeller: str
    distance: float
    beside_people: float
    """The distance when it is measured in the same way as the ceiling."""
    squared: float
    """The squared distance, whatever the metric, since only this never rewards overconfidence."""


class DistributionCounts(BaseModel):
    """All is empty until the sample is complete."""

    votes: int = 0
    """How many votes were read on each item."""
    lone_items: int = 0
    """The items of a user's own sample that have fewer than two votes."""
    distances: tuple[_Value, ...] = ()
    """The model's distance from the votes on each item, sorted."""
    excesses: tuple[_Value, ...] = ()
    """The model's distance less people's own on each item, sorted."""
    ceiling: float = 0.0
    scores: tuple[Score, ...] = ()
    """The scores of the certified model, any others, its top label alone, and the constant."""
    rivals: Rivals | None = None


class DistributionPanel(Panel[DistributionCounts]):
    settings: Distributional
    plan: DistributionPlan

    @property
    def _classes(self) -> int:
        return len(self.machine.question.labels)

    def count(self, evidence: Evidence) -> DistributionCounts:
        rows, votes = self.rows(evidence), self.plan.votes
        if self.lacking(evidence, rows).any():
            return DistributionCounts()
        given = [[vote.label for vote in evidence.votes.get(row, ())] for row in rows.tolist()]
        if lone := sum(len(each) < 2 for each in given):
            return DistributionCounts(lone_items=lone)
        if self.own and self.settings.votes is None:
            # The same number on each item: further votes may have been sought because people disagreed.
            votes = min(map(len, given))
        splits = Splits(self._counted(given, votes), metric_of(self.settings, self.plan, votes), self.sample.seed)
        labellers = [(name, self._probabilities(answers, rows)) for name, answers in self.models(rows).items()]
        labellers.append(("top label only", one_hot(self.certified.label[rows], self._classes)))
        labellers.append(("one split for all items", splits.constant()))
        distances, (ours, theirs) = splits.distances(labellers[0][1]), splits.beside_people(labellers[0][1])
        return DistributionCounts(
            votes=votes,
            distances=published(distances),
            excesses=published(ours - theirs),
            ceiling=round(theirs.mean(), 9),
            scores=tuple(_score(name, model, splits) for name, model in labellers),
            rivals=self._rivals(splits, rows) if self.plan.thorough else None,
        )

    def _rivals(self, splits: Splits, rows: Ints) -> Rivals:
        # In the pool's order, so that the sums do not depend on the draw.
        pool = np.arange(len(self.certified.label)) if self.own else np.sort(self.order)
        return splits.rivals(self._probabilities(self.certified, pool), np.searchsorted(pool, rows))

    def _counted(self, given: list[list[float]], votes: int) -> Ints:
        """Items by labels. The last column is for "can't tell", and for the votes that a closed sample lacks."""
        codes = np.array([(each + [math.nan] * votes)[:votes] for each in given])
        counts = np.zeros((len(given), self._classes + 1), np.int64)
        np.add.at(counts, (np.arange(len(given))[:, None], np.nan_to_num(codes, nan=self._classes).astype(np.int64)), 1)
        return counts

    def _probabilities(self, answers: Answers, rows: Ints) -> Floats:
        """An answer that comes with no probabilities is taken to be sure."""
        sure = one_hot(answers.label[rows], self._classes)
        if answers.probabilities is None:
            return sure
        given = normalised(answers.probabilities[rows])
        return np.where(np.isnan(given), sure, given)


def _score(name: str, model: Floats, splits: Splits) -> Score:
    measured = splits.distances(model), splits.beside_people(model)[0], splits.distances(model, "squared")
    distance, beside_people, squared = (round(values.mean(), 9) for values in measured)
    return Score(labeller=name, distance=distance, beside_people=beside_people, squared=squared)


def metric_of(settings: Distributional, plan: DistributionPlan, votes: int) -> Metric:
    wanted = settings.metric or "jensen_shannon"
    return metric_for(votes, plan.metric if wanted == "jensen_shannon" else wanted)


def gates(settings: Distributional, metric: Metric) -> tuple[float | None, float | None]:
    """The limits on the distance, and on its excess over the ceiling."""
    distance, margin = settings.max_distance, settings.margin
    return distance, DEFAULT_MARGIN[metric] if distance is None and margin is None else margin


def _check(settings: Distributional, plan: DistributionPlan, counts: DistributionCounts) -> None:
    if not (len(counts.distances) == len(counts.excesses) == plan.items and counts.votes >= plan.votes):
        raise ValueError("the numbers of items and votes are not those that the plan calls for")
    if settings.votes not in (None, counts.votes):
        raise ValueError("the number of votes is not the contract's")
    if not counts.scores:
        raise ValueError("the models' scores are missing")
    if (counts.rivals is not None) != plan.thorough or not all(
        values is None or (len(values) == plan.items and max(values) <= 1) for values in counts.rivals or ()
    ):
        raise ValueError("the model must be compared with simpler labellers on every item")


def within(high: float, limit: float | None) -> bool:
    return limit is None or high <= limit


class DistributionVerdict(Verdict):
    """What a plan and its counts show. Raises ValueError if the counts cannot come from the plan."""

    def __init__(
        self, settings: Distributional, plan: DistributionPlan, counts: DistributionCounts, alpha: float
    ) -> None:
        self.settings, self.plan, self.counts, self.alpha = settings, plan, counts, alpha
        self.votes = counts.votes or plan.votes
        self.metric = metric_of(settings, plan, self.votes)
        self.max_distance, self.margin = gates(settings, self.metric)
        self.fit: DistributionFit | None = None
        """None until the sample is complete."""
        if counts.distances:
            _check(settings, plan, counts)
            distances, excesses = np.array(counts.distances), np.array(counts.excesses)
            constant = counts.scores[-1].distance
            self.fit = DistributionFit.of(self.metric, distances, excesses, counts.ceiling, constant, alpha)

    @property
    def p_values(self) -> dict[str, float | None]:
        """The p-values of the model against the simpler labellers."""
        if (rivals := self.counts.rivals) is None:
            return {}
        return {"top_label_p_value": rivals.top_label_p_value, "constant_p_value": rivals.constant_p_value}

    @property
    def met(self) -> bool:
        """Every part must pass, so each may use the whole α (an intersection-union test)."""
        return (
            self.fit is not None
            and within(self.fit.distance_high, self.max_distance)
            and within(self.fit.excess_high, self.margin)
            and all((p_value or 0) <= self.alpha for p_value in self.p_values.values())
        )
