"""Trusted: the units that a plan reads in the random order, and their counts."""

from functools import cached_property

import numpy as np

from potato_engine.arrays import Floats, Ints
from potato_engine.contracts.base import Stratified
from potato_engine.contracts.survey.fixed import prefixes, readable
from potato_engine.contracts.survey.ppi.judge import Estimator
from potato_engine.contracts.survey.ppi.plan import RateCounts, RatePlan
from potato_engine.contracts.survey.ppi.sample import Units, units_of
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.stats.kernels.clusters import Members, cluster_inflation
from potato_engine.stats.kernels.interval import tail


class RateSample:
    estimator_type = Estimator
    unseen_clusters = 1
    """How many clusters of the worst kind the sample is taken to have missed."""

    def __init__(self, plan: RatePlan, units: Units, sample: Sample) -> None:
        self.plan, self.units, self.sample = plan, units, sample
        self.region = units.regions(plan, sample.own)
        self._split = np.array([region.split for region in plan.regions])
        self.drawn = prefixes(self._in_order(), self.region, np.array([each.labels for each in plan.regions]))
        self.rows: Ints = units.rows[self.drawn]
        self.whole = plan.whole and type(self)(plan.whole, units_of(units.estimand.whole, units.inputs), sample)

    @cached_property
    def all_rows(self) -> Ints:
        """Every row that is read, once."""
        if not self.whole:
            return self.rows.ravel()
        return np.concatenate([self.rows.ravel(), self.whole.rows[~np.isin(self.whole.rows, self.rows)]])

    @property
    def design(self) -> Stratified:
        stratum = np.full(self.units.pool_size, -1)
        stratum[self.units.rows] = self.region[:, None]
        return Stratified(stratum, self.rows.ravel())

    def _in_order(self) -> Ints:
        """A pair takes the place of its first item, so pairs too come in a uniform random order."""
        if not self.units.paired:
            return self.sample.order
        rows = self.units.rows
        unit = np.full(len(self.sample.fresh), -1)
        unit[rows[:, 0]] = np.where(np.isin(rows[:, 1], self.sample.order), np.arange(len(rows)), -1)
        ordered: Ints = unit[self.sample.order]
        return ordered[ordered >= 0]

    def count(self, evidence: Evidence) -> RateCounts:
        done, region = np.all(evidence.labelled[self.rows], axis=1), self.region[self.drawn]
        complete = readable(done, region)
        read = self.drawn[complete]
        table = self._table(read, region[complete], evidence.truth)
        merged = _counts(*np.unique(table, axis=0, return_counts=True))
        whole, annotators = self.whole and self.whole.count(evidence), evidence.annotators(self.all_rows)
        merged = merged.model_copy(update={"whole": whole, "annotators": annotators})
        if self.units.cluster is None:
            return merged
        one_by_one = _counts(table, np.ones(len(table), dtype=np.int64)).model_copy(update={"whole": whole})
        each = self.estimator_type(self.units.estimand, self.plan, one_by_one)
        pool = Members(self.units.cluster, self.region, np.where(self._split[self.region], self.units.said, -1))
        alpha = min(tail(self.units.estimand.settings.confidence), self.plan.alpha)
        unseen = self.unseen_clusters
        factors = [cluster_inflation(line.strata, line.contrast, pool, read, alpha, unseen) for line in each.lines]
        return merged.model_copy(update={"inflation": np.round(factors, 6).tolist()})

    def _table(self, read: Ints, region: Ints, truth: Floats) -> Floats:
        """A row for each unit: its region, answer, weight and labels, with infinity where nobody could tell."""
        units, rows = self.units, self.units.rows[read]
        # Only PPI++ reads a rating's own answer. Leaving it out elsewhere keeps the table short.
        rated = units.estimand.is_mean and units.estimand.settings.method == "ppi++"
        answer = units.filled[read, 0] if rated else np.where(self._split[region], units.said[read], -1)
        weight = np.ones(len(read)) if self.sample.weights is None else self.sample.weights[rows[:, 0]]
        labels = np.nan_to_num(units.estimand.values(truth[rows]), nan=np.inf)
        return np.column_stack([region, answer, weight, labels])


def _counts(table: Floats, count: Ints) -> RateCounts:
    return RateCounts(
        region=table[:, 0].astype(np.int64).tolist(),
        answer=table[:, 1].tolist(),
        weight=table[:, 2].tolist(),
        labels=[[None if value == np.inf else value for value in row] for row in table[:, 3:].tolist()],
        count=count.tolist(),
    )
