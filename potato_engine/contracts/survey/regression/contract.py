"""The `regression` contract: its planner, sample and judge, joined for the engine."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.config.contracts.regression import Regression
from potato_engine.contracts.base import Advice, Figures, Givens, Stratified, Words
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.survey.fixed import FixedContract, FixedTest, about_people
from potato_engine.contracts.survey.regression import judge, planner, words
from potato_engine.contracts.survey.regression.judge import RegressionCounts, RegressionPlan, RegressionVerdict
from potato_engine.contracts.survey.regression.terms import Terms, terms_of
from potato_engine.guarantee.order import Sample
from potato_engine.stats.kernels.debiased import true_coefficients


def _against(terms: Terms, verdict: RegressionVerdict, truth: Floats) -> Figures:
    """The truth is the fit to every row's label. `false_claim` is about the first predictor."""
    found = verdict.coefficients
    true = true_coefficients(terms.design, terms.values(truth[terms.kept])) if found else None
    if true is None:
        return {"false_claim": False}
    values = dict(zip(found, true.tolist(), strict=True))
    covered = {name: each.low - 1e-9 <= values[name] <= each.high + 1e-9 for name, each in found.items()}
    return {"true_values": values, "covered": covered, "false_claim": not covered[verdict.plan.coefficients[1]]}


def _shortfall(plan: RegressionPlan, counts: RegressionCounts) -> Advice:
    if not counts.labels < counts.labels_needed <= plan.items:
        return Advice(True, counts.refusal)
    remedy = f"About {counts.labels_needed:,} labels in all may do: raise budgets.human_labels and start a new test."
    return Advice(True, f"{counts.refusal} {remedy}", counts.labels_needed - counts.labels)


class RegressionContract(FixedContract[Regression, RegressionPlan, RegressionCounts, RegressionVerdict]):
    plan_type = RegressionPlan
    counts_type = RegressionCounts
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

    def subject(self, versions: Mapping[str, str]) -> dict[str, str]:
        return about_people(versions)

    def clusters(self) -> str | None:
        return self.settings.group_by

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

    def open(
        self, plan: RegressionPlan, inputs: Inputs, sample: Sample
    ) -> FixedTest[RegressionCounts, RegressionVerdict]:
        terms = self._terms(inputs)
        if judge.plan_for(terms, plan.labels, sample.own) != plan:
            raise ValueError("the plan does not describe this pool")
        rows = sample.order[terms.kept[sample.order]][: plan.labels]
        count = partial(judge.count, terms, rows, sample.weights)
        design = Stratified(np.where(terms.kept, 0, -1), rows)
        return FixedTest(design, rows, sample.own, count, partial(_shortfall, plan), partial(_against, terms))

    def judge(self, plan: RegressionPlan, counts: RegressionCounts, alpha: float) -> RegressionVerdict:
        return RegressionVerdict(plan, counts, judge.coefficients(self.settings, plan, counts))

    def words(self, verdict: RegressionVerdict) -> Words:
        return words.regression_words(self.settings, self.question, verdict)

    def blank_figures(self) -> Figures:
        return words.blank_figures()
