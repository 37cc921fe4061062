"""Trusted: the plan and counts of a `metrics` test, and how they are taken from the pool."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Ints
from potato_engine.config.contracts.metrics import Metrics
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.survey.fixed import Positive, Stored, Whole
from potato_engine.errors import LabelError
from potato_engine.guarantee.votes import Evidence
from potato_engine.spelling import suggest
from potato_engine.stats.kernels import formulas
from potato_engine.stats.kernels.interval import About
from potato_engine.stats.kernels.quality import LabelScale, described, disputed
from potato_engine.stats.kernels.resampling import LabelledSample
from potato_engine.text import quoted


class MetricsCut(Stored):
    """All that a planner chooses: a part of the pool, and how much of it to read in the random order."""

    kinds: list[Whole]
    """The kinds of answer that it holds; see `Items.kind`."""
    floor: float | None
    """Its least `Items.score`. A later cut takes its items from earlier ones."""
    labels: Positive


class Stratum(MetricsCut):
    size: Positive
    said: list[list[tuple[float | None, Positive]]]
    """For each source, each answer that it gave here and how often. For numbers, only the least and the greatest."""
    agreed: bool
    """Whether the sources agree on every item."""


class MetricsPlan(Stored):
    alpha: float
    sources: Annotated[list[str], Field(min_length=1)]
    strata: Annotated[list[Stratum], Field(min_length=1)]
    own_sample: bool
    about: About = "pool"
    """Fixed with the plan. One that was stored without it is about the pool."""
    left_out: Whole = Field(0, exclude_if=lambda items: not items)
    """The items that people had seen before the test, where the answers may have been fitted to some of them."""


class People(Stored):
    """The first two labels of the items that have two, weighted to the pool. It has no interval."""

    items: Whole
    agreement: float | None = None
    kappa: float | None = None
    mae: float | None = None
    correlation: float | None = None


class MetricsCounts(Stored):
    """A table of the labels read, with one entry in each list for each distinct row."""

    stratum: list[Whole]
    answers: list[list[float | None]]
    """The code of each source's answer."""
    label: list[float | None]
    """None if nobody could tell."""
    weight: list[PositiveFloat]
    count: list[Positive]
    people: People
    annotators: Whole = 0
    """How many people gave the labels; 0 if that is not known."""


def scale_of(question: Question) -> LabelScale:
    if not question.type.is_rated:
        return LabelScale(len(question.labels))
    if not question.labels:
        return LabelScale(0, question.type.ratings, question.type.rating_bounds)
    ratings = question.type.ratings(np.arange(float(len(question.labels))))
    return LabelScale(len(ratings), question.type.ratings, (float(ratings.argmin()), float(ratings.argmax())))


def sources_of(settings: Metrics, inputs: Inputs) -> list[str]:
    """The one that the gates are about comes first."""
    known = list(dict.fromkeys([*inputs.machine.cascade, *inputs.machine.sources]))
    others = known if settings.compare_with is None else settings.compare_with
    if unknown := [name for name in others if name not in known]:
        cause = f"compare_with names {quoted(unknown[0])}, which is not a source of its schema."
        raise LabelError(f"contract {quoted(settings.id)}: {cause} {suggest(unknown[0], known)}")
    return list(dict.fromkeys([settings.source or known[0], *others]))


@dataclass(frozen=True)
class Items:
    """The part of the pool that a test is about, as the sources answered it. Arrays have a value for each of `rows`."""

    inputs: Inputs
    sources: Sequence[str]
    rows: Ints

    def among(self, rows: Ints) -> Ints:
        """The places in the arrays of those of these rows of the pool that the test is about."""
        place = np.full(len(self.inputs.pool), -1)
        place[self.rows] = np.arange(len(self.rows))
        return place[rows][place[rows] >= 0]

    @cached_property
    def scale(self) -> LabelScale:
        return scale_of(self.inputs.machine.question)

    @cached_property
    def answers(self) -> Floats:
        return np.column_stack([self.inputs.machine.sources[name].label[self.rows] for name in self.sources])

    @cached_property
    def kind(self) -> Ints:
        """0 where the first source gave no answer. Else 1, plus its label if each class has figures."""
        return np.nan_to_num(self.answers[:, 0] * self.scale.each_class + 1).astype(np.int64)

    @cached_property
    def score(self) -> Floats:
        """Low where errors are likelier: 0 where sources differ and else 1, or the only source's confidence."""
        if len(self.sources) > 1:
            return np.where(disputed(self.answers), 0.0, 1.0)
        score = self.inputs.machine.sources[self.sources[0]].score[self.rows]
        return np.asarray(np.fmax(score, -1e300).clip(max=1e300))

    def stratum(self, cuts: Sequence[MetricsCut]) -> Ints:
        found = np.full(len(self.kind), -1)
        for index, cut in enumerate(cuts):
            found[np.isin(self.kind, cut.kinds) & (self.score >= (-np.inf if cut.floor is None else cut.floor))] = index
        if found.min() < 0:
            raise ValueError("the plan leaves out a part of the pool")
        return found

    def plan(self, cuts: Sequence[MetricsCut], alpha: float, own_sample: bool, about: About) -> MetricsPlan:
        """Count what the cuts hold."""
        stratum, strata = self.stratum(cuts), []
        for index, cut in enumerate(cuts):
            inside = self.answers[stratum == index]
            said, agreed = described(inside, self.scale)
            chosen = cut.model_dump(include=set(MetricsCut.model_fields))
            strata.append(Stratum(**chosen, size=len(inside), said=said, agreed=agreed))
        return MetricsPlan(
            alpha=alpha,
            sources=list(self.sources),
            strata=strata,
            own_sample=own_sample,
            about=about,
            left_out=len(self.inputs.pool) - len(self.rows),
        )

    def counts(self, read: Ints, stratum: Ints, weights: Floats | None, evidence: Evidence) -> MetricsCounts:
        """`read` are places in the arrays, and `weights` are by row of the pool."""
        rows, sizes, place = self.rows[read], np.bincount(stratum), stratum[read]
        weight = np.ones(len(rows)) if weights is None else weights[rows]
        sample = LabelledSample.merged(sizes, place, self.answers[read], evidence.truth[rows], weight)
        stands_for = weight * sizes[place] / sample.sum(sample.weight)[place]
        return MetricsCounts(
            stratum=sample.stratum.tolist(),
            answers=[_listed(row) for row in sample.answers],
            label=_listed(sample.label),
            weight=sample.weight.tolist(),
            count=sample.count.astype(np.int64).tolist(),
            people=self._people(rows, stands_for, evidence),
            annotators=evidence.annotators(rows),
        )

    def _people(self, rows: Ints, weight: Floats, evidence: Evidence) -> People:
        votes = [[v.label for v in evidence.votes.get(row, ()) if not math.isnan(v.label)] for row in rows.tolist()]
        twice = np.array([len(each) > 1 for each in votes], dtype=bool)
        if not twice.any():
            return People(items=0)
        pairs, scale, weight = np.array([each[:2] for each in votes if len(each) > 1]), self.scale, weight[twice]
        # The second person takes the place of a source.
        sample = LabelledSample.whole(pairs[:, 1:], pairs[:, 0], weight)
        rated = formulas.rated(scale.ratings, scale.ends) if scale.ratings else ()
        wanted = dict(zip(("mae", "correlation"), rated, strict=False))
        if scale.classes:
            said = np.bincount(pairs[:, 1].astype(np.int64), weight, scale.classes) / weight.sum()
            wanted |= {"agreement": formulas.accuracy(), "kappa": formulas.kappa(said, many=True)}
        found = {name: sample.estimate(formula) for name, formula in wanted.items()}
        return People(items=len(pairs), **{name: value for name, value in found.items() if not math.isnan(value)})


def _listed(codes: Floats) -> list[float | None]:
    return [None if math.isnan(code) else code for code in codes.tolist()]
