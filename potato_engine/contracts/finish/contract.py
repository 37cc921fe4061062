"""Joins the judge, the running test and the words for the engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from potato_engine.arrays import Floats, Mask
from potato_engine.contracts.base import Budget, Figures, Givens, Test, Words
from potato_engine.contracts.finish import judge
from potato_engine.contracts.finish.judge import FinishCounts, FinishPlan
from potato_engine.contracts.finish.running import Finishing
from potato_engine.contracts.finish.words import finish_words
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.keep import choice
from potato_engine.contracts.keep.keeping import KeepingContract
from potato_engine.contracts.keep.verdict import KeptVerdict
from potato_engine.contracts.outlook import Forecast, Outlook
from potato_engine.guarantee.ladder import most_wrong
from potato_engine.guarantee.order import Sample

_LEAST_DEV = 20  # labels that do as well as a first round


class FinishContract(KeepingContract[FinishPlan, FinishCounts]):
    plan_type = FinishPlan
    counts_type = FinishCounts
    method = (
        "Machine answers were committed in a recorded order, and people then labelled each, blind, with a fixed "
        "probability. The answers before a preset number of errors was found were kept, and people labelled the "
        "rest. The number of errors missed has an exact binomial bound, however the answers were chosen."
    )
    citations = ()

    def terms(self) -> dict[str, Any]:
        """What the learner reads may change between rounds, since its commitments are on record."""
        return {name: value for name, value in super().terms().items() if name not in ("learn", "features")}

    def columns(self) -> list[str]:
        return self.settings.model_copy(update={"features": ()}).columns()

    def dev_labels(self, inputs: Inputs, budget: int, fraction: float | None) -> int:
        """Only a cascade needs any, to know which items go on to its later tiers."""
        routes = choice.is_cascade(self.settings, inputs.machine)
        return choice.dev_labels(self.settings, inputs, budget, fraction) if routes else 0

    def plan(self, inputs: Inputs, givens: Givens) -> FinishPlan:
        size = len(inputs.pool)
        allowed = int(most_wrong(self.settings.error, size))
        return FinishPlan(pool=size, most_wrong=allowed, dev_round=len(givens.dev_rows) >= _LEAST_DEV)

    def planned_labels(self, plan: FinishPlan) -> int:
        return plan.pool

    def room(self, plan: FinishPlan, budget: Budget) -> int:
        """A budget only pauses it."""
        return max(0, budget.cap(plan.pool) - budget.promised)

    def open(self, plan: FinishPlan, inputs: Inputs, sample: Sample) -> Finishing:
        if plan.pool != len(inputs.pool):
            raise ValueError("the plan misstates the size of the pool")
        return Finishing(self.settings, plan, inputs, sample)

    def judge(self, plan: FinishPlan, counts: FinishCounts, alpha: float) -> KeptVerdict[FinishPlan, FinishCounts]:
        return judge.verdict(self.settings, plan, counts, alpha)

    def words(self, verdict: KeptVerdict[FinishPlan, FinishCounts]) -> Words:
        return finish_words(self.question, verdict)

    def audit_error(self, verdict: KeptVerdict[FinishPlan, FinishCounts]) -> None:
        return None

    def why_no_rule(self) -> str:
        return (
            "scope: dataset checks this pool's answers, and gives no rule for other items. Add them to data_files "
            "and run `label run --new-test`, or add a selective_risk contract with scope: kept."
        )

    def gains_from_new_test(self) -> bool:
        """It cannot fail, so a new test would only ask for its checks again."""
        return False

    def forecast(self, outlooks: Sequence[Outlook], accuracy: float | None) -> list[Forecast]:
        from potato_engine.contracts.finish.totals import forecast

        return [forecast(self.settings, outlooks, accuracy)]

    def truth_figures(
        self, verdict: KeptVerdict[FinishPlan, FinishCounts], test: Test[FinishCounts], truth: Floats, labelled: Mask
    ) -> Figures:
        assert isinstance(test, Finishing)
        plan, counts = verdict.plan, verdict.counts
        kept = test.kept(counts, test.inputs)
        if kept is None or not verdict.met:
            return {"true_error": None, "false_claim": False}
        rows = np.flatnonzero(kept.keep & ~labelled)
        wrong = int(self.settings.is_wrong(self.question, kept.label[rows], truth[rows]).sum())
        error = wrong / plan.pool
        return {
            "true_error": error,
            "unchecked": len(rows),
            "unchecked_error": error,
            "false_claim": wrong > plan.most_wrong,
        }
