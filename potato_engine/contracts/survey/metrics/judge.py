"""Trusted: from a `metrics` plan and its counts to intervals and gates. Nothing here sees the pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from potato_engine.answers.question import Question
from potato_engine.config.contracts.metrics import DIFFERENCE, PER_CLASS, Limit, Metrics
from potato_engine.contracts.base import Verdict
from potato_engine.contracts.survey.metrics.plan import MetricsCounts, MetricsPlan, scale_of
from potato_engine.spelling import suggest
from potato_engine.stats.kernels.interval import tail
from potato_engine.stats.kernels.quality import LEAST_LABELS, MOST_CLASSES, Figure, Key, Quality
from potato_engine.stats.kernels.resampling import LabelledSample
from potato_engine.text import quoted

_MOST_PAIRED = 4
"""With more sources, each is compared only with the first."""


@dataclass(frozen=True)
class MetricGate:
    key: Key
    limit: Limit
    bounds: Figure
    """Each is one-sided, at the test's level."""

    def holds(self, value: float) -> bool:
        gap = value - self.limit.value
        return (gap if self.limit.side == "at_least" else -gap) >= -1e-12

    @property
    def bound(self) -> float:
        return self.bounds.low if self.limit.side == "at_least" else self.bounds.high

    @property
    def passed(self) -> bool:
        return self.bounds.estimate is not None and self.holds(self.bound)


def judge_keys(settings: Metrics, question: Question, source: int = 0) -> dict[str, Key]:
    flag = settings.flag(question)
    return {} if flag is None else {"tpr": Key("recall", source, flag), "fpr": Key("miss_rate", source, 1 - flag)}


def gated(settings: Metrics, question: Question, sources: list[str]) -> Iterator[tuple[Key, Limit]]:
    """Raises ValueError, with the remedy, for a gate on a figure that there will not be."""
    scale = scale_of(question)
    for limit in settings.limits():
        figure, of = limit.figure.removesuffix(DIFFERENCE), limit.of
        if figure in (*PER_CLASS, "macro_f1") and not scale.each_class:
            raise ValueError(f"With more than {MOST_CLASSES} classes there is no {figure}. Gate accuracy or kappa.")
        if figure in PER_CLASS:
            codes = range(scale.classes) if of is None else [int(question.type.encode(of) or 0)]
            yield from ((Key(figure, label=code), limit) for code in codes)
        elif figure == limit.figure:
            yield judge_keys(settings, question).get(figure, Key(figure)), limit
        elif others := [index for index, name in enumerate(sources) if index and of in (None, name)]:
            yield from ((Key(figure, minus=other), limit) for other in others)
        else:
            remedy = suggest(of, sources[1:]) if of and sources[1:] else "Add a second source."
            raise ValueError(f"{limit.figure} needs another source to subtract from {quoted(sources[0])}. {remedy}")


class MetricsVerdict(Verdict):
    """All that a plan and its counts show. Raises ValueError if the counts cannot come from the plan."""

    def __init__(
        self, settings: Metrics, question: Question, plan: MetricsPlan, counts: MetricsCounts, alpha: float
    ) -> None:
        self.settings, self.question, self.plan, self.counts, self.alpha = settings, question, plan, counts, alpha
        self.scale = scale_of(question)
        sizes, self.planned = np.array([(each.size, each.labels) for each in plan.strata], dtype=np.float64).T
        rows = len(counts.stratum)
        if {len(counts.label), len(counts.weight), len(counts.count)} != {rows} or any(
            stratum >= len(sizes) for stratum in counts.stratum
        ):
            raise ValueError("the counts do not fit the plan")
        self.sample = LabelledSample(
            sizes,
            np.array(counts.stratum, dtype=np.int64),
            np.array(counts.answers, dtype=np.float64).reshape(rows, len(plan.sources)),
            *(np.array(column, dtype=np.float64) for column in (counts.label, counts.weight, counts.count)),
        )
        self._check()
        self.complete = np.array_equal(self.sample.labels, self.planned)

    def _check(self) -> None:
        sample, classes = self.sample, self.scale.classes
        codes = np.append(sample.answers, sample.label)
        least, most = (0, classes - 1) if classes else self.scale.ends
        if (
            (sample.labels > self.planned).any()
            or (self.planned > sample.sizes).any()
            or ((codes < least) | (codes > most) | ((codes % 1 > 0) & bool(classes))).any()
            or (sample.weighted and not self.plan.own_sample)
            or self.settings.about not in (None, self.plan.about)
            or self.settings.source not in (None, self.plan.sources[0])
            or any(len(each.said) != len(self.plan.sources) for each in self.plan.strata)
            or any(classes and sum(n for _, n in said) != each.size for each in self.plan.strata for said in each.said)
        ):
            raise ValueError("the counts do not fit the plan")

    @property
    def enough(self) -> bool:
        """Whether the labels in hand can give an interval."""
        labels, sizes = self.sample.labels, self.sample.sizes
        return bool((labels >= np.minimum(sizes, 2)).all() and labels.sum() >= min(sizes.sum(), LEAST_LABELS))

    def _at(self, alpha: float) -> Quality:
        said, agreed = zip(*((each.said, each.agreed) for each in self.plan.strata), strict=True)
        return Quality(self.sample, said, agreed, self.scale, alpha, self.plan.about)

    @cached_property
    def quality(self) -> Quality:
        return self._at(tail(self.settings.confidence))

    @cached_property
    def differences(self) -> list[Key]:
        sources = len(self.plan.sources)
        pairs = [pair for pair in combinations(range(sources), 2) if sources <= _MOST_PAIRED or not pair[0]]
        return [Key(figure, first, minus=second) for first, second in pairs for figure in self.scale.overall]

    @cached_property
    def gates(self) -> list[MetricGate]:
        """Every gate must pass, so each may use the whole α (an intersection-union test)."""
        tested, wanted = self._at(self.alpha), gated(self.settings, self.question, self.plan.sources)
        return [MetricGate(key, limit, tested.figure(key)) for key, limit in wanted if self.enough]

    @property
    def met(self) -> bool:
        defined = self.enough and self.quality.figure(Key(self.scale.overall[0])).estimate is not None
        return self.complete and defined and all(gate.passed for gate in self.gates)
