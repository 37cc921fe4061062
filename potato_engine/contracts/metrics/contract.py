"""The `metrics` contract: its planner, sample, judge and advice, joined for the engine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.config.metrics import Metrics
from potato_engine.contracts import prefixes
from potato_engine.contracts.base import Contract, Figures, Givens, Inputs, Method, Test, UnplannableError, Verdict
from potato_engine.contracts.fixed import FixedTest
from potato_engine.contracts.metrics import advice, planner, wording
from potato_engine.contracts.metrics.judge import Findings, gated
from potato_engine.contracts.metrics.plan import Items, MetricsCounts, MetricsPlan, sources_of
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence


@dataclass(frozen=True)
class MetricsTest(FixedTest[MetricsCounts]):
    items: Items


class MetricsContract(Contract[Metrics, MetricsPlan, MetricsCounts]):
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
        items = Items(inputs, sources)
        cuts = planner.cuts(items, givens, gated=bool(gates))
        return items.plan(cuts, givens.alpha, givens.own_rows is not None, self.settings.about or "population")

    def planned_labels(self, plan: MetricsPlan) -> int:
        return sum(stratum.labels for stratum in plan.strata)

    def open(self, plan: MetricsPlan, inputs: Inputs, sample: Sample) -> MetricsTest:
        items = Items(inputs, plan.sources)
        if items.plan(plan.strata, plan.alpha, sample.own, plan.about) != plan:
            raise ValueError("the plan does not describe this pool")
        stratum = items.stratum(plan.strata)
        rows = prefixes.drawn(sample.order, stratum, np.array([each.labels for each in plan.strata]))

        def count(evidence: Evidence) -> MetricsCounts:
            read = rows[prefixes.readable(evidence.labelled[rows], stratum[rows])]
            weight = np.ones(len(read)) if sample.weights is None else sample.weights[read]
            return items.counts(read, stratum, weight, evidence)

        return MetricsTest(
            stratum, rows, sample.own, count, lambda c: advice.shortfall(self.findings(plan, c, plan.alpha)), items
        )

    def findings(self, plan: MetricsPlan, counts: MetricsCounts, alpha: float) -> Findings:
        return Findings(self.settings, self.question, plan, counts, alpha)

    def judge(self, plan: MetricsPlan, counts: MetricsCounts, alpha: float) -> Verdict:
        return wording.Wording(self.findings(plan, counts, alpha)).verdict()

    def described(self, plan: MetricsPlan, counts: MetricsCounts) -> Method:
        scope = "They are about the population that the pool was drawn from, so the strata's sizes were redrawn too."
        if plan.about == "pool":
            scope = (
                "They are about the pool. Those of accuracy and precision over at most two strata are hypergeometric."
            )
        return Method(f"{self.method} {scope}", self.citations)

    def blank_figures(self) -> Figures:
        return wording.blank_figures(self.settings.about or "population")

    def truth_figures(
        self, plan: MetricsPlan, counts: MetricsCounts, test: Test[MetricsCounts], truth: Floats, labelled: Mask
    ) -> Figures:
        assert isinstance(test, MetricsTest)
        return advice.against(self.findings(plan, counts, plan.alpha), test.items.answers, truth)
