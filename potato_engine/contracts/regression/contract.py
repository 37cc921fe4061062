"""The `regression` contract: its planner, sample and judge, joined for the engine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.config.regression import Regression
from potato_engine.contracts.base import Advice, Contract, Figures, Givens, Inputs, Test, Verdict
from potato_engine.contracts.fixed import FixedTest
from potato_engine.contracts.regression import judge, planner, wording
from potato_engine.contracts.regression.judge import RegressionCounts, RegressionPlan
from potato_engine.contracts.regression.terms import Terms, terms_of
from potato_engine.guarantee.order import Sample
from potato_engine.stats.debiased import true_coefficients


@dataclass(frozen=True)
class RegressionTest(FixedTest[RegressionCounts]):
    terms: Terms


def _shortfall(plan: RegressionPlan, counts: RegressionCounts) -> Advice:
    if not counts.labels < counts.labels_needed <= plan.items:
        return Advice(True, counts.refusal)
    remedy = f"About {counts.labels_needed:,} labels in all may do: raise budgets.human_labels and start a new test."
    return Advice(True, f"{counts.refusal} {remedy}", counts.labels_needed - counts.labels)


class RegressionContract(Contract[Regression, RegressionPlan, RegressionCounts]):
    plan_type = RegressionPlan
    counts_type = RegressionCounts
    about_people = True
    method = (
        "People labelled a random sample, blind to the machine's answers. Coefficients are prediction-powered: the fit "
        "to the machine's answers on every item is corrected by the sample, with the machine's weight tuned as in "
        "PPI++ (Angelopoulos, Duchi and Zrnic, 2023). Intervals use sandwich standard errors raised for leverage and "
        "Student's t on the effective number of items, and allow for mistakes that the sample missed."
    )
    citations = (
        "Angelopoulos, Duchi and Zrnic (2023). PPI++: Efficient Prediction-Powered Inference. arXiv:2311.01453.",
    )

    def _terms(self, inputs: Inputs) -> Terms:
        return terms_of(self.settings, self.question, inputs)

    def needs(self, inputs: Inputs, givens: Givens) -> Mapping[str, Mask]:
        tier = self.settings.tier
        return inputs.machine.needs() if tier is None else {tier: np.ones(len(inputs.pool), dtype=bool)}

    def default_labels(self, inputs: Inputs, people: Mapping[str, int]) -> int:
        return planner.default_labels(self._terms(inputs))

    def plan(self, inputs: Inputs, givens: Givens) -> RegressionPlan:
        terms = self._terms(inputs)
        planner.check_clusters(terms, inputs.pool)
        return judge.plan_for(terms, planner.size(terms, givens), givens.own_rows is not None)

    def planned_labels(self, plan: RegressionPlan) -> int:
        return plan.labels

    def open(self, plan: RegressionPlan, inputs: Inputs, sample: Sample) -> RegressionTest:
        terms = self._terms(inputs)
        if judge.plan_for(terms, plan.labels, sample.own) != plan:
            raise ValueError("the plan does not describe this pool")
        rows = sample.order[terms.kept[sample.order]][: plan.labels]
        return RegressionTest(
            np.where(terms.kept, 0, -1),
            rows,
            sample.own,
            lambda evidence: judge.count(terms, rows, sample.weights, evidence),
            lambda counts: _shortfall(plan, counts),
            terms,
        )

    def judge(self, plan: RegressionPlan, counts: RegressionCounts, alpha: float) -> Verdict:
        return wording.verdict(self.settings, self.question, plan, counts)

    def blank_figures(self) -> Figures:
        return wording.blank_figures()

    def truth_figures(
        self,
        plan: RegressionPlan,
        counts: RegressionCounts,
        test: Test[RegressionCounts],
        truth: Floats,
        labelled: Mask,
    ) -> Figures:
        """The truth is the fit to every row's label. `false_claim` is about the first predictor."""
        assert isinstance(test, RegressionTest)
        found, terms = judge.coefficients(self.settings, plan, counts), test.terms
        true = true_coefficients(terms.design, terms.values(truth[terms.kept])) if found else None
        if true is None:
            return {"false_claim": False}
        values = dict(zip(found, true.tolist(), strict=True))
        covered = {name: each.low - 1e-9 <= values[name] <= each.high + 1e-9 for name, each in found.items()}
        return {"true_values": values, "covered": covered, "false_claim": not covered[plan.coefficients[1]]}
