"""Joins the judge, the planner and the advice for the engine."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.config.selective_risk import SelectiveRisk
from potato_engine.contracts.base import Contract, Figures, Givens, Inputs, Test, UnplannableError, Verdict
from potato_engine.contracts.selective_risk import choice, judge, planner
from potato_engine.contracts.selective_risk.judge import Counts, Plan
from potato_engine.contracts.selective_risk.running import LadderTest
from potato_engine.guarantee.order import Sample

MOST_AUDIT_TARGET = 0.99


class SelectiveRiskContract(Contract[SelectiveRisk, Plan, Counts]):
    plan_type = Plan
    counts_type = Counts
    sequential = True
    keeps_answers = True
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

    def needs(self, inputs: Inputs, givens: Givens) -> Mapping[str, Mask]:
        return choice.needs(self.settings, inputs, givens)

    def plan(self, inputs: Inputs, givens: Givens) -> Plan:
        plan = planner.make_plan(self.settings, inputs, givens)
        try:
            judge.check_levels(self.settings, self.question, plan, givens.alpha)
            judge.check_plan(self.settings, plan, inputs, givens.fresh, givens.seen_truth)
            judge.check_thresholds(plan, inputs)
        except ValueError as error:
            raise UnplannableError(f"No test was spent, since {error}. That is a bug in potato_engine.") from error
        return plan

    def planned_labels(self, plan: Plan) -> int:
        return sum(ladder.horizon for ladder in plan.ladders)

    def open(self, plan: Plan, inputs: Inputs, sample: Sample) -> LadderTest:
        return LadderTest(self.settings, plan, inputs, sample)

    def judge(self, plan: Plan, counts: Counts, alpha: float) -> Verdict:
        return judge.verdict(self.settings, self.question, plan, counts, alpha)

    def audit_target(self, verdict: Verdict) -> tuple[float, float]:
        coverage = cast(float, verdict.figures["coverage"]) if self.settings.scope == "dataset" else 1
        return min(self.settings.error / (coverage or 1), MOST_AUDIT_TARGET), self.settings.tolerance or 0.0

    def blank_figures(self) -> Figures:
        return {"threshold": None, "coverage": 0.0, "kept": 0, "curve": []}

    def truth_figures(self, plan: Plan, counts: Counts, test: Test[Counts], truth: Floats, labelled: Mask) -> Figures:
        assert isinstance(test, LadderTest)
        wrong = self.settings.is_wrong(self.question, test.ranking.label, truth)
        region = test.kept(counts, test.inputs).keep
        tested = region & test.fresh

        def error_of(rows: Mask) -> float | None:
            """In the contract's own terms: of the whole output, of the worst class, or of the region."""
            if not rows.any():
                return None
            if self.settings.scope == "dataset":
                return float(wrong[rows].sum() / plan.pool)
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
