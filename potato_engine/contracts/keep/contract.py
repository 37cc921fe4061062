"""Joins the judge, the planner and the advice for the engine."""

from collections.abc import Sequence

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.contracts.base import Budget, Figures, Givens, Test, UnplannableError, Words
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.keep import choice, judge, planner
from potato_engine.contracts.keep.forecast import forecast
from potato_engine.contracts.keep.judge import LadderCounts, LadderPlan
from potato_engine.contracts.keep.keeping import KeepingContract
from potato_engine.contracts.keep.running import LadderTest
from potato_engine.contracts.keep.verdict import KeptVerdict
from potato_engine.contracts.keep.words import ladder_words
from potato_engine.contracts.outlook import Forecast, Outlook
from potato_engine.guarantee.order import Sample


class SelectiveRiskContract(KeepingContract[LadderPlan, LadderCounts]):
    plan_type = LadderPlan
    counts_type = LadderCounts
    method = (
        "Confidence thresholds were fixed in advance and tested in order, strictest first (Learn-then-Test), each by "
        "an exact binomial test on a blind random sample of the answers at or above it. The last to pass is certified."
    )
    citations = (
        "Angelopoulos, Bates, Candès, Jordan and Lei (2025). Learn then test: calibrating predictive algorithms to "
        "achieve risk control. Annals of Applied Statistics.",
    )

    def dev_labels(self, inputs: Inputs, budget: int, fraction: float | None) -> int:
        return choice.dev_labels(self.settings, inputs, budget, fraction)

    def plan(self, inputs: Inputs, givens: Givens) -> LadderPlan:
        plan = planner.make_plan(self.settings, inputs, givens)
        try:
            judge.check_levels(self.settings, self.question, plan, givens.alpha)
            judge.check_plan(self.settings, plan, inputs, givens.fresh, givens.seen_truth)
            judge.check_thresholds(plan, inputs)
        except ValueError as error:
            raise UnplannableError(f"No test was spent, since {error}. That is a bug in potato_engine.") from error
        return plan

    def planned_labels(self, plan: LadderPlan) -> int:
        return sum(ladder.horizon for ladder in plan.ladders)

    def room(self, plan: LadderPlan, budget: Budget) -> int:
        """A ladder ends at the budget that it was planned on."""
        return max(0, budget.cap(budget.planned or 0) - budget.promised)

    def open(self, plan: LadderPlan, inputs: Inputs, sample: Sample) -> LadderTest:
        return LadderTest(self.settings, plan, inputs, sample)

    def judge(self, plan: LadderPlan, counts: LadderCounts, alpha: float) -> KeptVerdict[LadderPlan, LadderCounts]:
        return judge.verdict(self.settings, self.question, plan, counts, alpha)

    def words(self, verdict: KeptVerdict[LadderPlan, LadderCounts]) -> Words:
        return ladder_words(self.question, verdict)

    def forecast(self, outlooks: Sequence[Outlook], accuracy: float | None) -> list[Forecast]:
        return [forecast(self.settings, each, accuracy) for each in outlooks]

    def truth_figures(
        self, verdict: KeptVerdict[LadderPlan, LadderCounts], test: Test[LadderCounts], truth: Floats, labelled: Mask
    ) -> Figures:
        assert isinstance(test, LadderTest)
        wrong = self.settings.is_wrong(self.question, test.ranking.label, truth)
        region = test.kept(verdict.counts, test.inputs).keep
        tested = region & test.fresh

        def error_of(rows: Mask) -> float | None:
            """In the contract's own terms: of the whole output, of the worst class, or of the region."""
            if not rows.any():
                return None
            if self.settings.scope == "dataset":
                return float(wrong[rows].sum() / verdict.pool)
            groups = test.ranking.label[rows] if self.settings.per_class else np.zeros(rows.sum())
            codes = groups.astype(np.int64)
            return float((np.bincount(codes, wrong[rows]) / np.maximum(np.bincount(codes), 1)).max())

        error = error_of(region & (test.fresh | labelled))
        return {
            "true_error": error,
            "unchecked": int((tested & ~labelled).sum()),
            "unchecked_error": error_of(tested & ~labelled),
            "false_claim": max(error or 0, error_of(tested) or 0) > self.settings.error + 1e-12,
        }
