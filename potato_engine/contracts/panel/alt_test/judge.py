"""Trusted: the plan of an annotator test, its counts and its verdict."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Ints
from potato_engine.config.contracts.panel import AltTest
from potato_engine.contracts.panel.judge import Panel, PanelPlan
from potato_engine.guarantee.state import Verdict
from potato_engine.guarantee.votes import Evidence
from potato_engine.stats.annotator_test import (
    LEAST_ANNOTATORS,
    clearly_worse,
    half_p_value,
    lead_p_value,
)
from potato_engine.stats.kernels.comparisons import Comparison, Recall, Scoring, Votes

MOST_STAGES = 15
# To stand in for a person, a model must be shown to find each class within this of people, or within epsilon.
CLASS_MARGIN = 0.25


class AltPlan(PanelPlan):
    """`items` is the first stage. When more people share it than an item needs, it grows, up to `most_items`."""

    most_items: int = Field(ge=1)


class Constant(BaseModel):
    """The fixed answer that is hardest to beat."""

    label: str
    against_model: Comparison
    against_people: tuple[Comparison, ...]


class AltCounts(BaseModel):
    """All is empty until the sample is complete. Annotators come busiest first."""

    items: int = 0
    lone_items: int = 0
    """The items of a user's own sample that only one person labelled. They cannot be scored."""
    untested: int = 0
    """People with too few items."""
    annotators: tuple[Comparison, ...] = Field(default=(), validation_alias=AliasChoices("annotators", "duels"))
    """The second name is the one that format 1 stored."""
    other_models: dict[str, tuple[Comparison, ...]] = {}
    constant: Constant | None = None
    classes: dict[str, Recall] | None = None


class ClassFigures(TypedDict):
    items: int
    model: float | None
    people: float | None
    finding: Literal["close to people", "clearly worse", "not shown"]


def scoring_of(settings: AltTest, question: Question) -> Scoring:
    return settings.metric or ("accuracy" if not question.type.ordered or settings.tolerance else "neg_rmse")


def by_class(plan: AltPlan, question: Question) -> bool:
    return plan.thorough and bool(question.labels) and not question.type.ordered


class AltPanel(Panel[AltCounts]):
    settings: AltTest
    plan: AltPlan

    @property
    def _scoring(self) -> Scoring:
        return scoring_of(self.settings, self.machine.question)

    def rows(self, evidence: Evidence) -> Ints:
        """The first stage, then enough for a typical annotator to have as many items. No label has a say in this."""
        first = super().rows(evidence)
        if len(first) == self.plan.most_items or self.lacking(evidence, first).any():
            return first
        done = Counter(vote.annotator for row in first.tolist() for vote in evidence.votes[row][: self.plan.votes])
        shares = sorted(done.values(), reverse=True)
        # The chance that a person on one item is on another: unlike a count of items, luck does not inflate it.
        again = sum(share * (share - 1) for share in shares) / (sum(shares) * max(len(first) - 1, 1))
        typical = min(again, shares[LEAST_ANNOTATORS - 1] / len(first))
        stages = round(1 / max(typical, 1 / MOST_STAGES))
        return self.order[: min(stages * len(first), self.plan.most_items)]

    def count(self, evidence: Evidence) -> AltCounts:
        rows = self.rows(evidence)
        if self.lacking(evidence, rows).any():
            return AltCounts()
        shared = np.array([row for row in rows.tolist() if len(evidence.votes.get(row, ())) > 1], np.int64)
        votes = self._votes(evidence, shared)
        tested = votes.tested(self.settings.min_items_per_annotator)
        people = len(np.unique(votes.annotators))
        counts = AltCounts(items=len(rows), lone_items=len(rows) - len(shared), untested=people - len(tested))
        if not len(tested):
            return counts
        answers = {name: self._values(each.label[shared]) for name, each in self.models(rows).items()}
        certified = answers.pop(self.plan.model)
        counts.annotators = votes.compare(certified, tested)
        if len(tested) >= LEAST_ANNOTATORS:
            value, against = votes.hardest_constant(certified)
            against_people = votes.compare(np.full(len(shared), value), tested)
            counts.constant = Constant(label=self._name(value), against_model=against, against_people=against_people)
            counts.other_models = {name: votes.compare(each, tested) for name, each in answers.items()}
            if by_class(self.plan, self.machine.question):
                counts.classes = {self._name(code): each for code, each in votes.recalls(certified).items()}
        return counts

    def _votes(self, evidence: Evidence, rows: Ints) -> Votes:
        votes = [evidence.votes[row][: None if self.own else self.plan.votes] for row in rows.tolist()]
        numbers: dict[str, int] = {}
        return Votes(
            items=np.repeat(np.arange(len(rows)), np.array([len(each) for each in votes], np.int64)),
            annotators=np.array(
                [numbers.setdefault(v.annotator, len(numbers)) for each in votes for v in each], np.int64
            ),
            values=self._values(np.array([vote.label for each in votes for vote in each], np.float64)),
            scoring=self._scoring,
            tolerance=self.machine.question.type.reach(self.settings.tolerance),
        )

    def _values(self, codes: Floats) -> Floats:
        return self.machine.question.type.ratings(codes) if self._scoring == "neg_rmse" else codes

    def _name(self, value: float) -> str:
        question = self.machine.question
        if not question.labels:
            return question.type.decode(value)
        values = self._values(np.arange(len(question.labels), dtype=np.float64))
        return question.labels[int(np.argmax(values == value))]


@dataclass(frozen=True)
class AltVerdict(Verdict):
    plan: AltPlan
    counts: AltCounts
    alpha: float
    classes: dict[str, ClassFigures]
    p_value: float = 1.0
    """The p-value of the claim that at least half of the annotators lead the model by epsilon or more."""

    @property
    def met(self) -> bool:
        constant, worse = self.counts.constant, any(e["finding"] == "clearly worse" for e in self.classes.values())
        return (
            constant is not None and max(self.p_value, constant.against_model.sign_p_value) <= self.alpha and not worse
        )


def judge(settings: AltTest, question: Question, plan: AltPlan, counts: AltCounts, alpha: float) -> AltVerdict:
    annotators, constant = counts.annotators, counts.constant
    classes = class_figures(settings, question, counts, alpha)
    if constant is None:
        return AltVerdict(plan, counts, alpha, classes)
    scored = counts.items - counts.lone_items
    if not (
        plan.items <= counts.items <= plan.most_items
        and constant.against_model.items == scored
        and len(annotators) >= LEAST_ANNOTATORS
        and (counts.classes is not None) == by_class(plan, question)
        and all(each["items"] <= scored for each in classes.values())
        and all(settings.min_items_per_annotator <= each.items <= scored for each in annotators)
    ):
        raise ValueError("the numbers of items and annotators are not those that the plan calls for")
    return AltVerdict(plan, counts, alpha, classes, half_p_value(annotators, settings.epsilon))


def class_figures(settings: AltTest, question: Question, counts: AltCounts, alpha: float) -> dict[str, ClassFigures]:
    """Every class must be close for the model to stand in, so each may use the whole α."""
    if counts.classes is None:
        return {}
    found = {label: ClassFigures(items=0, model=None, people=None, finding="not shown") for label in question.labels}
    for label, each in counts.classes.items():
        close = lead_p_value(each.in_turn, max(CLASS_MARGIN, settings.epsilon)) <= alpha
        found[label] = ClassFigures(
            items=each.items, model=each.model, people=each.people, finding="close to people" if close else "not shown"
        )
    for label in clearly_worse(counts.classes, settings.epsilon, alpha):
        found[label]["finding"] = "clearly worse"
    return found
