"""The `metrics` contract: its planner, sample, judge and advice, joined for the engine."""

from collections.abc import Mapping

import numpy as np

from potato_engine.arrays import Mask
from potato_engine.config.contracts.metrics import Metrics
from potato_engine.contracts.base import (
    Figures,
    Givens,
    Method,
    Stratified,
    UnplannableError,
    Words,
)
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.survey.fixed import FixedContract, FixedTest, prefixes, readable
from potato_engine.contracts.survey.metrics import advice, planner, words
from potato_engine.contracts.survey.metrics.judge import MetricsVerdict, gated
from potato_engine.contracts.survey.metrics.plan import Items, MetricsCounts, MetricsPlan, sources_of
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence


class MetricsContract(FixedContract[Metrics, MetricsPlan, MetricsCounts, MetricsVerdict]):
    plan_type = MetricsPlan
    counts_type = MetricsCounts
    method = (
        "People labelled a random sample, blind to the machine's answers. Each metric was estimated by weighting the "
        "sample within strata of those answers. Intervals come from a stratified Bayesian bootstrap (Rubin, 1981), "
        "with each limit allowing for one unseen item of the worst kind, after Fay and Feuer (1997)."
    )
    citations = (
        "Rubin (1981). The Bayesian bootstrap. Annals of Statistics. doi:10.1214/aos/1176345338.",
        "Fay and Feuer (1997). Confidence intervals for directly standardized rates: a method based on the gamma "
        "distribution. Statistics in Medicine 16, 791–801.",
    )

    def needs(self, inputs: Inputs, givens: Givens) -> Mapping[str, Mask]:
        return {name: np.ones(len(inputs.pool), dtype=bool) for name in sources_of(self.settings, inputs)}

    def plan(self, inputs: Inputs, givens: Givens) -> MetricsPlan:
        sources = sources_of(self.settings, inputs)
        try:
            gates = list(gated(self.settings, self.question, sources))
        except ValueError as error:
            raise UnplannableError(str(error)) from error
        about = self.settings.about or "population"
        items = Items(inputs, sources, planner.rows_for(about, givens))
        cuts = planner.cuts(items, givens, gated=bool(gates))
        return items.plan(cuts, givens.alpha, givens.own_rows is not None, about)

    def planned_labels(self, plan: MetricsPlan) -> int:
        return sum(stratum.labels for stratum in plan.strata)

    def open(self, plan: MetricsPlan, inputs: Inputs, sample: Sample) -> FixedTest[MetricsCounts, MetricsVerdict]:
        items = Items(inputs, plan.sources, np.flatnonzero(sample.fresh | (not plan.left_out)))
        if items.plan(plan.strata, plan.alpha, sample.own, plan.about) != plan:
            raise ValueError("the plan does not describe this pool")
        stratum = items.stratum(plan.strata)
        drawn = prefixes(items.among(sample.order), stratum, np.array([each.labels for each in plan.strata]))
        rows, of_pool = items.rows[drawn], np.full(len(inputs.pool), -1)
        of_pool[items.rows] = stratum

        def count(evidence: Evidence) -> MetricsCounts:
            read = drawn[readable(evidence.labelled[rows], stratum[drawn])]
            return items.counts(read, stratum, sample.weights, evidence)

        return FixedTest(
            Stratified(of_pool, rows),
            rows,
            sample.own,
            count,
            lambda counts: advice.shortfall(self.judge(plan, counts, plan.alpha)),
            lambda verdict, truth: advice.against(verdict, items.answers, truth[items.rows]),
        )

    def judge(self, plan: MetricsPlan, counts: MetricsCounts, alpha: float) -> MetricsVerdict:
        return MetricsVerdict(self.settings, self.question, plan, counts, alpha)

    def words(self, verdict: MetricsVerdict) -> Words:
        return words.MetricsWording(verdict).words()

    def described(self, verdict: MetricsVerdict) -> Method:
        scope = "They are about the population that the pool was drawn from, so the strata's sizes were redrawn too."
        if verdict.plan.about == "pool":
            scope = (
                "They are about the pool. Those of accuracy and precision over at most two strata are hypergeometric."
            )
        return Method(f"{self.method} {scope}", self.citations)

    def blank_figures(self) -> Figures:
        return words.blank_figures(self.settings.about or "population")
