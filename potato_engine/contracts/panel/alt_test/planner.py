"""Not trusted: the size of an annotator test, and why it was not met."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from potato_engine.config.contracts.panel import AltTest
from potato_engine.contracts.base import Advice, Figures, Givens, UnplannableError, Words
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.panel.alt_test.judge import MOST_STAGES, AltCounts, AltPanel, AltPlan, AltVerdict, judge
from potato_engine.contracts.panel.alt_test.words import alt_words, blank_figures
from potato_engine.contracts.panel.planner import PanelContract, PanelTest
from potato_engine.guarantee.order import Sample
from potato_engine.stats.annotator_test import LEAST_ANNOTATORS, clearly_worse, half_p_value
from potato_engine.stats.kernels.comparisons import Comparison
from potato_engine.text import quoted

# A sample is sized so that a model as good as an annotator, and tied with them on 3 items in 4, shows it 4 times in 5.
_SPREAD, _POWER = 0.5, 0.8
_ITEMS_EACH = (60, 400)
# With no budget, the sample may grow to this many times the first stage. With one, as far as the most annotators need.
_DEFAULT_STAGES = 4


def _floor(items: int) -> str:
    return f"The test needs {LEAST_ANNOTATORS} people who each labelled {items:,} items that someone else also labelled"


def _items_each(settings: AltTest, alpha: float) -> int:
    """How many items each annotator should label."""
    needed = (_SPREAD * (ndtri(1 - alpha / 2) + ndtri(_POWER)) / max(settings.epsilon, 1e-6)) ** 2
    return max(math.ceil(np.clip(needed, *_ITEMS_EACH)), 2 * settings.min_items_per_annotator)


class AltTestContract(PanelContract[AltTest, AltPlan, AltCounts, AltVerdict]):
    plan_type = AltPlan
    counts_type = AltCounts
    method = (
        "We ran the alternative annotator test on a blind random sample: each annotator was left out in turn and "
        "compared with the model on agreement with the others. Exact unconditional score tests, one for each "
        "annotator, were combined by partial conjunction, and the model also had to beat a constant answer in a sign "
        "test. Each class was compared by itself as well. Missing answers counted as losses."
    )
    citations = (
        "Calderon, Reichart and Dror (2025). The Alternative Annotator Test for LLM-as-a-Judge. ACL 2025.",
        "Benjamini and Heller (2008). Screening for partial conjunction hypotheses. Biometrics 64(4).",
    )

    def votes(self, people: Mapping[str, int]) -> int:
        return self.settings.votes or max(people.get("overlap_k", 0), LEAST_ANNOTATORS)

    def default_labels(self, inputs: Inputs, people: Mapping[str, int]) -> int:
        each = _items_each(self.settings, 1 - self.settings.confidence)
        return self.labels_for(_DEFAULT_STAGES * each, self.votes(people))

    def plan(self, inputs: Inputs, givens: Givens) -> AltPlan:
        own, least = givens.own_rows, self.settings.min_items_per_annotator
        each = _items_each(self.settings, givens.alpha)
        votes = self.votes(givens.people) if own is None else 2
        lacking = 0 if own is None else max(LEAST_ANNOTATORS * least, len(own) + least) - givens.labels
        if own is not None and (lacking := max(lacking, (LEAST_ANNOTATORS - givens.own_annotators) * least)) > 0:
            raise UnplannableError(
                f"{_floor(least)}. Your sample has too few labels for that.", lacking, "insufficient"
            )
        most = self.sample_size(givens, votes, least=least, most=MOST_STAGES * each)
        first = most if own is not None or self.settings.items else min(each, most)
        return AltPlan(votes=votes, items=first, most_items=most, **self.common_plan(inputs, givens))

    def planned_labels(self, plan: AltPlan) -> int:
        return plan.most_items * plan.votes

    def open(self, plan: AltPlan, inputs: Inputs, sample: Sample) -> "AnnotatorTest":
        return AnnotatorTest(self.settings, plan, inputs.machine, sample)

    def blank_figures(self) -> Figures:
        return blank_figures(self.settings)

    def judge(self, plan: AltPlan, counts: AltCounts, alpha: float) -> AltVerdict:
        return judge(self.settings, self.question, plan, counts, alpha)

    def words(self, verdict: AltVerdict) -> Words:
        return alt_words(self.settings, self.question, verdict)


class AnnotatorTest(AltPanel, PanelTest[AltCounts]):
    def conclusion(self, counts: AltCounts) -> Advice:
        if counts.constant is None:
            least = self.settings.min_items_per_annotator
            missing = (LEAST_ANNOTATORS - len(counts.annotators)) * least
            message = (
                f"{_floor(least)}, and this sample has {len(counts.annotators)}. Start a new test with more "
                "items, or with fewer people to share them."
            )
            return Advice(False, message, missing)
        return Advice(True, self._shortfall(counts, counts.constant.label, counts.constant.against_model))

    def _shortfall(self, counts: AltCounts, constant: str, against: Comparison) -> str:
        epsilon, alpha = self.settings.epsilon, self.plan.alpha
        items, annotators, classes = counts.items, counts.annotators, counts.classes or {}
        lead = sorted(each.rival_lead for each in annotators)[(len(annotators) - 1) // 2]
        if against.sign_p_value > alpha:
            return (
                f'The model is not clearly better than always answering "{constant}": it was nearer to people on '
                f"{against.model_wins:,} items and further on {against.rival_wins:,}."
            )
        if worse := clearly_worse(classes, epsilon, alpha):
            recall = classes[worse[0]]
            return (
                f"The model is clearly worse than people on {quoted(worse[0])}: of {recall.items:,} such items it "
                f"found {recall.model:.0%}, and people {recall.people:.0%}. It takes a better model."
            )
        if half_p_value(annotators, epsilon) <= alpha:
            return ""
        found = f"The middle annotator's lead over the model is {lead:.1%} of items, and epsilon allows {epsilon:.1%}."
        if lead >= epsilon:
            return f"{found} It takes a better model."
        # A new test may read these labels again, so its size must not be worked out from them.
        typical = sorted(each.items for each in annotators)[len(annotators) // 2]
        more = min(items * max(2, math.ceil(_items_each(self.settings, alpha / 4) / typical)), len(self.order))
        remedy = f"items: {more}" if more > items else "more data, or with fewer people to share it,"
        return f"{found} The sample is too small to rule out chance. A new test with {remedy} might pass."
