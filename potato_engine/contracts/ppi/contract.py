"""The `ppi` contract: its planner, sample, judge and advice, joined for the engine."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.config.ppi import Ppi
from potato_engine.contracts.base import (
    Advice,
    Contract,
    Figures,
    Givens,
    Inputs,
    Method,
    Request,
    Stratified,
    Test,
    UnplannableError,
    Verdict,
)
from potato_engine.contracts.ppi import advice, wording
from potato_engine.contracts.ppi.drawn import Drawn
from potato_engine.contracts.ppi.family import Family
from potato_engine.contracts.ppi.findings import Findings
from potato_engine.contracts.ppi.judge import Estimator
from potato_engine.contracts.ppi.method import described
from potato_engine.contracts.ppi.plan import Counts, Estimand, Plan
from potato_engine.contracts.ppi.sample import corrected_answers, group_names, units_of
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence

_LABELS = 400
_LABELS_PER_GROUP = 50


@dataclass(frozen=True)
class RateTest(Test[Counts]):
    drawn: Drawn
    find: Callable[[Counts], Findings]
    warning: str = ""

    def _lacking(self, evidence: Evidence) -> Ints:
        return self.drawn.all_rows[~evidence.labelled[self.drawn.all_rows]]

    def wants(self, evidence: Evidence, left: int, size: int | None) -> Request:
        return Request(self._lacking(evidence)[: 0 if self.drawn.sample.own else max(left, 0)][:size])

    def count(self, evidence: Evidence) -> Counts:
        return self.drawn.count(evidence)

    def sampled(self) -> Stratified:
        stratum = np.full(self.drawn.units.pool_size, -1)
        stratum[self.drawn.units.rows] = self.drawn.region[:, None]
        return Stratified(stratum, self.drawn.rows.ravel())

    def advise(self, evidence: Evidence, left: int) -> Advice:
        planned = self.drawn.all_rows.size
        if lacking := len(self._lacking(evidence)):
            return advice.unfinished(lacking, planned, left, self.drawn.sample.own, self.warning)
        findings = self.find(self.count(evidence))
        if findings.met:
            return Advice(True)
        message, total = advice.shortfall(findings)
        return Advice(True, message, max(total - planned, 0))


class PpiContract(Contract[Ppi, Plan, Counts]):
    plan_type = Plan
    counts_type = Counts
    about_people = True
    method = "People label a blind random sample, and the machine's answers on every item narrow the intervals."
    citations = ()

    @cached_property
    def estimand(self) -> Estimand:
        return Estimand(self.settings, self.question)

    def needs(self, inputs: Inputs, givens: Givens) -> Mapping[str, Mask]:
        if self.settings.tier is None:
            return inputs.machine.needs()
        return {self.settings.tier: np.ones_like(corrected_answers(self.settings, inputs).asked)}

    def default_labels(self, inputs: Inputs, people: Mapping[str, int]) -> int:
        settings = self.settings
        groups = 2 if settings.pair_by else group_names(settings, inputs.pool.table).n_unique() if settings.by else 1
        labels = max(_LABELS, groups * _LABELS_PER_GROUP)
        if settings.max_width is None:
            return labels
        # Well above the worst case: the planner takes no more than the width needs.
        margin = 2 * ndtri((1 - settings.confidence) / 2) * self.estimand.span / max(settings.max_width, 1e-9)
        return max(labels, math.ceil(min(groups * margin**2, len(inputs.pool))))

    def plan(self, inputs: Inputs, givens: Givens) -> Plan:
        plan = self.design(inputs, givens)
        advice.check_reach(self.estimand, plan)
        return plan

    def design(self, inputs: Inputs, givens: Givens) -> Plan:
        if givens.own_weights is not None and (self.settings.uniform or self.settings.pair_by):
            raise UnplannableError(
                "The own sample has unequal weights, which only a ppi contract can use, "
                "and not with method: ppi++ or pair_by."
            )
        try:
            plan = Family(self.estimand, inputs, givens).plan()
        except ValueError as error:
            raise UnplannableError(f"No test was started, because {error}. This is a bug: please report it.") from error
        if not self.planned_labels(plan):
            raise UnplannableError("The own sample holds no item, or pair of items, that this contract is about.")
        return plan

    def planned_labels(self, plan: Plan) -> int:
        regions = [*plan.regions, *(plan.whole.regions if plan.whole else ())]
        return sum(region.labels for region in regions) * (2 if self.settings.pair_by else 1)

    def open(self, plan: Plan, inputs: Inputs, sample: Sample) -> RateTest:
        drawn = Drawn(plan, units_of(self.estimand, inputs), sample)
        return RateTest(drawn, lambda counts: Estimator(self.estimand, plan, counts).findings(plan.alpha))

    def judge(self, plan: Plan, counts: Counts, alpha: float) -> Verdict:
        estimator = Estimator(self.estimand, plan, counts)
        words = wording.Wording(estimator.findings(alpha))
        return Verdict(words.findings.met, words.claim(alpha), wording.assumptions(estimator), dict(words.figures()))

    def described(self, plan: Plan, counts: Counts) -> Method:
        return described(Estimator(self.estimand, plan, counts))

    def blank_figures(self) -> Figures:
        return dict(wording.blank_figures(self.settings.speaks_of, self.settings.is_rating(self.question)))

    def truth_figures(self, plan: Plan, counts: Counts, test: Test[Counts], truth: Floats, labelled: Mask) -> Figures:
        assert isinstance(test, RateTest)
        estimator, drawn = Estimator(self.estimand, plan, counts), test.drawn
        return dict(
            advice.against(test.find(counts), advice.true_values(estimator, truth[drawn.units.rows], drawn.region))
        )
