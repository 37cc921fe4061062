"""Not trusted: the size of a test of label distributions, and why it was not met."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from potato_engine.config.contracts.panel import Distributional
from potato_engine.contracts.base import Advice, Figures, Givens, UnplannableError, Words
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.panel.distributional.judge import (
    DEFAULT_MARGIN,
    DistributionCounts,
    DistributionPanel,
    DistributionPlan,
    DistributionVerdict,
    gates,
    within,
)
from potato_engine.contracts.panel.distributional.words import BLANK_FIGURES, distribution_words
from potato_engine.contracts.panel.judge import source_of
from potato_engine.contracts.panel.planner import PanelContract, PanelTest
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.stats.label_distribution import metric_for, normalised, upper_bound

_DEFAULT_VOTES = 5
_DEFAULT_ITEMS, _MOST_ITEMS = 200, 500
_SEARCHED_ITEMS = 100_000
_NO_PROBABILITIES = "The source gives no probabilities, so each answer counts as certain. Use one that does."


class DistributionalContract(PanelContract[Distributional, DistributionPlan, DistributionCounts, DistributionVerdict]):
    plan_type = DistributionPlan
    counts_type = DistributionCounts
    method = (
        "On a blind random sample, we compared the model's label probabilities with the split of people's votes on "
        "each item, and with people's own noise, by unbiased squared distances unless the claim names another. The "
        "model also had to beat its own top label and a constant split. Means over items have finite-sample upper "
        "bounds by betting."
    )
    citations = (
        "Waudby-Smith and Ramdas (2024). Estimating means of bounded random variables by betting. JRSS B 86(1).",
    )

    def votes(self, people: Mapping[str, int]) -> int:
        return self.settings.votes or people.get("distribution_k", _DEFAULT_VOTES)

    def _noise(self, inputs: Inputs, votes: int) -> float:
        """The squared distance from so many votes to the true split, if the model's probabilities are that split."""
        given = inputs.machine.answers(source_of(self.settings, inputs.machine)).probabilities
        splits = np.empty((0, 1)) if given is None else normalised(given)
        return float(np.nansum(1 - np.sum(splits**2, axis=1)) / (2 * votes * max(len(splits), 1)))

    def _least_items(self, inputs: Inputs, votes: int, alpha: float) -> int:
        """The fewest items on which a model that matched people exactly would pass."""
        metric = metric_for(votes, self.settings.metric or "squared")
        distance, margin = gates(self.settings, metric)
        # A model can be less noisy than people, so even a margin of 0 is within reach.
        limit = min(distance or 1.0, 1.0 if margin is None else max(margin, DEFAULT_MARGIN[metric]))
        if margin is not None and metric == "squared" and (noise := self._noise(inputs, votes)) > 0:
            limit = min(limit, math.sqrt(margin**2 + noise))
        sizes = range(_SEARCHED_ITEMS)
        most = min(math.ceil(10 * math.log(1 / alpha) / limit**2), _SEARCHED_ITEMS)
        return bisect_left(sizes, True, 1, most, key=lambda size: upper_bound(np.zeros(size), metric, alpha) <= limit)

    def default_labels(self, inputs: Inputs, people: Mapping[str, int]) -> int:
        votes = self.votes(people)
        least = self._least_items(inputs, votes, 1 - self.settings.confidence)
        return self.labels_for(max(_DEFAULT_ITEMS, 2 * least), votes)

    def plan(self, inputs: Inputs, givens: Givens) -> DistributionPlan:
        votes = typical = self.votes(givens.people)
        if givens.own_rows is not None and self.settings.votes is None:
            votes, typical = 2, givens.labels // max(len(givens.own_rows), 1)
            if typical < votes:
                message = "The test needs at least 2 labels on every item of your sample. Import one that has them."
                raise UnplannableError(message, votes * len(givens.own_rows) - givens.labels, "insufficient")
        least = self._least_items(inputs, typical, givens.alpha)
        items = self.sample_size(givens, typical, least=least, most=max(_MOST_ITEMS, 4 * least))
        metric = "jensen_shannon" if self.settings.metric == "jensen_shannon" else "squared"
        return DistributionPlan(votes=votes, items=items, metric=metric, **self.common_plan(inputs, givens))

    def planned_labels(self, plan: DistributionPlan) -> int:
        return plan.items * plan.votes

    def open(self, plan: DistributionPlan, inputs: Inputs, sample: Sample) -> "DistributionTest":
        return DistributionTest(self.settings, plan, inputs.machine, sample)

    def blank_figures(self) -> Figures:
        return dict(BLANK_FIGURES)

    def judge(self, plan: DistributionPlan, counts: DistributionCounts, alpha: float) -> DistributionVerdict:
        return DistributionVerdict(self.settings, plan, counts, alpha)

    def words(self, verdict: DistributionVerdict) -> Words:
        return distribution_words(self.question, verdict)


class DistributionTest(DistributionPanel, PanelTest[DistributionCounts]):
    def conclusion(self, counts: DistributionCounts) -> Advice:
        if counts.lone_items:
            message = f"{counts.lone_items:,} items of your sample lack a second label. Import a sample that has them."
            return Advice(False, message, counts.lone_items, counts.lone_items)
        return Advice(True, self._shortfall(counts))

    def _shortfall(self, counts: DistributionCounts) -> str:
        plan, rivals = self.plan, counts.rivals
        verdict = DistributionVerdict(self.settings, plan, counts, plan.alpha)
        fit = verdict.fit
        assert fit
        for what, estimate, high, setting, limit in (
            ("distance", fit.distance, fit.distance_high, "max_distance", verdict.max_distance),
            ("distance beyond people's own noise", fit.excess, fit.excess_high, "margin", verdict.margin),
        ):
            if not within(high, limit):
                remedy = self._remedy(within(estimate, limit))
                return f"The {what} is {estimate:.3f} (at most {high:.3f}), but {setting} is {limit:g}. {remedy}"
        if rivals is None:
            return ""
        ours, top, constant = (counts.scores[place] for place in (0, -2, -1))
        for rival, score, p_value in (
            ("its top label alone", top, rivals.top_label_p_value or 0),
            ("one split for all items", constant, rivals.constant_p_value),
        ):
            if p_value > plan.alpha:
                remedy = self._remedy(ours.squared < score.squared)
                return f"The model is not clearly closer to people than {rival}. {remedy}"
        return ""

    def _remedy(self, promising: bool) -> str:
        if self.certified.probabilities is None:
            return _NO_PROBABILITIES
        return "A new test with more items might pass." if promising else "It takes a better model."

    def advise(self, evidence: Evidence, left: int) -> Advice:
        """Add warnings to the advice while labels can still be saved."""
        advice, plan, notes = super().advise(evidence, left), self.plan, []
        if not advice.finished and self.certified.probabilities is None:
            notes.append(_NO_PROBABILITIES)
        if self.settings.metric == "jensen_shannon" != plan.metric:
            notes.append("This test was planned with the squared distance. The next one will use jensen_shannon.")
        return replace(advice, message=" ".join([advice.message, *notes])) if advice.message else advice
