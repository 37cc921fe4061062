"""Trusted: the plan of an annotator test, its counts and its verdict."""

from collections import Counter
from typing import Literal, TypedDict

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from potato_engine.arrays import Floats, Ints
from potato_engine.config.panel import AltTest
from potato_engine.config.question import Question
from potato_engine.contracts.base import Figures, Verdict
from potato_engine.contracts.panel.judge import SAME_PEOPLE, Panel, PanelPlan, Table
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.scoring.machine import Machine
from potato_engine.stats.annotator_test import (
    LEAST_ANNOTATORS,
    advantage_probability,
    clearly_worse,
    half_p_value,
    lead_p_value,
    winning_rate,
)
from potato_engine.stats.comparisons import Comparison, Recall, Scoring, Votes
from potato_engine.text import quoted

MOST_STAGES = 15
# To stand in for a person, a model must be shown to find each class within this of people, or within epsilon.
_CLASS_MARGIN = 0.25
_NAMED = 3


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
    """In a user's own sample, those that only one person labelled. They cannot be scored."""
    untested: int = 0
    """People with too few items."""
    annotators: tuple[Comparison, ...] = Field(default=(), validation_alias=AliasChoices("annotators", "duels"))
    """The second name is the one that format 1 stored."""
    other_models: dict[str, tuple[Comparison, ...]] = {}
    constant: Constant | None = None
    classes: dict[str, Recall] | None = None


class PaperFigures(TypedDict):
    winning_rate: float
    advantage_probability: float


class ConstantFigures(PaperFigures):
    label: str


class ClassFigures(TypedDict):
    items: int
    model: float | None
    people: float | None
    finding: Literal["close to people", "clearly worse", "not shown"]


class AltFigures(PaperFigures):
    epsilon: float
    scoring: Scoring
    items: int
    annotators: int
    untested_annotators: int
    p_value: float
    constant: ConstantFigures
    constant_p_value: float
    models: dict[str, PaperFigures]
    tables: list[Table]


def scoring_of(settings: AltTest, question: Question) -> Scoring:
    return settings.metric or ("accuracy" if question.scale == "nominal" or settings.tolerance else "neg_rmse")


def _by_class(plan: AltPlan, question: Question) -> bool:
    return plan.edition > 1 and question.scale == "nominal"


class AltPanel(Panel[AltCounts]):
    plan: AltPlan

    def __init__(self, settings: AltTest, plan: AltPlan, machine: Machine, sample: Sample) -> None:
        super().__init__(settings, plan, machine, sample)
        self._settings, self._question = settings, machine.question
        self._scoring = scoring_of(settings, machine.question)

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
        tested = votes.tested(self._settings.min_items_per_annotator)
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
            if _by_class(self.plan, self._question):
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
            tolerance=self._question.reach(self._settings.tolerance),
        )

    def _values(self, codes: Floats) -> Floats:
        return self._question.ratings(codes) if self._scoring == "neg_rmse" else codes

    def _name(self, value: float) -> str:
        question = self._question
        if not question.labels:
            return question.decode(value)
        values = self._values(np.arange(len(question.labels), dtype=np.float64))
        return question.labels[int(np.argmax(values == value))]


def blank_figures(settings: AltTest) -> Figures:
    return {"epsilon": settings.epsilon, "winning_rate": None, "advantage_probability": None}


def judge(settings: AltTest, question: Question, plan: AltPlan, counts: AltCounts, alpha: float) -> Verdict:
    annotators, constant = counts.annotators, counts.constant
    classes = class_figures(settings, question, counts, alpha)
    claim = _claim(settings, question, plan, counts, classes) + question.leeway(settings.tolerance)
    assumptions = [
        SAME_PEOPLE,
        "Annotators are compared on the items that they labelled, which nobody picked by the model's answers.",
    ]
    if plan.edition > 1:
        assumptions.append("The tests behind the claim are exact at every sample size.")
    if counts.lone_items:
        assumptions.append(f"The {counts.lone_items:,} items that only one person labelled are like the rest.")
    if constant is None:
        return Verdict(False, claim, tuple(assumptions), blank_figures(settings))
    scored = counts.items - counts.lone_items
    if not (
        plan.items <= counts.items <= plan.most_items
        and constant.against_model.items == scored
        and len(annotators) >= LEAST_ANNOTATORS
        and (counts.classes is not None) == _by_class(plan, question)
        and all(each["items"] <= scored for each in classes.values())
        and all(settings.min_items_per_annotator <= each.items <= scored for each in annotators)
    ):
        raise ValueError("the numbers of items and annotators are not those that the plan calls for")

    def paper(found: tuple[Comparison, ...]) -> PaperFigures:
        return PaperFigures(
            winning_rate=winning_rate(found, settings.epsilon), advantage_probability=advantage_probability(found)
        )

    figures = AltFigures(
        epsilon=settings.epsilon,
        scoring=scoring_of(settings, question),
        items=scored,
        annotators=len(annotators),
        untested_annotators=counts.untested,
        **paper(annotators),
        p_value=half_p_value(annotators, settings.epsilon),
        constant=ConstantFigures(label=constant.label, **paper(constant.against_people)),
        constant_p_value=constant.against_model.sign_p_value,
        models={name: paper(each) for name, each in {plan.model: annotators, **counts.other_models}.items()},
        tables=[],
    )
    figures["tables"] = _tables(figures, annotators, classes)
    worse = any(each["finding"] == "clearly worse" for each in classes.values())
    met = max(figures["p_value"], figures["constant_p_value"]) <= alpha and not worse
    return Verdict(met, claim, tuple(assumptions), {**figures, "classes": classes} if classes else figures)


def class_figures(settings: AltTest, question: Question, counts: AltCounts, alpha: float) -> dict[str, ClassFigures]:
    """Every class must be close for the model to stand in, so each may use the whole α."""
    if counts.classes is None:
        return {}
    found = {label: ClassFigures(items=0, model=None, people=None, finding="not shown") for label in question.labels}
    for label, each in counts.classes.items():
        close = lead_p_value(each.in_turn, max(_CLASS_MARGIN, settings.epsilon)) <= alpha
        found[label] = ClassFigures(
            items=each.items, model=each.model, people=each.people, finding="close to people" if close else "not shown"
        )
    for label in clearly_worse(counts.classes, settings.epsilon, alpha):
        found[label]["finding"] = "clearly worse"
    return found


def _claim(
    settings: AltTest, question: Question, plan: AltPlan, counts: AltCounts, classes: dict[str, ClassFigures]
) -> str:
    tested = f"the {len(counts.annotators)} annotators" if counts.constant else "the annotators"
    overall = (
        f"it beats a fixed answer, and at least half of {tested} tested lead it in agreement with the others by less "
        f"than {100 * settings.epsilon:g}% of items"
    )
    level = f"with {100 * settings.confidence:g}% confidence.{plan.scope}"
    if unshown := [quoted(label) for label, each in classes.items() if each["finding"] != "close to people"]:
        named = ", ".join(unshown[:_NAMED]) + f" and {len(unshown) - _NAMED:,} more" * (len(unshown) > _NAMED)
        return (
            f'{plan.subject} is close to people on "{question.name}" over all items: {overall}, {level} '
            f"It is not shown to be close on {named}."
        )
    if _by_class(plan, question):
        overall += f", and on each class people lead it by less than {100 * max(_CLASS_MARGIN, settings.epsilon):g}%"
    return f'{plan.subject} can stand in for a person on "{question.name}": {overall}, {level}'


def _tables(figures: AltFigures, annotators: tuple[Comparison, ...], classes: dict[str, ClassFigures]) -> list[Table]:
    labellers = [*figures["models"].items(), (f'always "{figures["constant"]["label"]}"', figures["constant"])]
    tables = [
        Table(
            title="The paper's figures (only the first row is tested for the certificate)",
            columns=["labeller", "winning rate", "advantage probability"],
            rows=[[name, each["winning_rate"], each["advantage_probability"]] for name, each in labellers],
        ),
        Table(
            title="Against each annotator, busiest first",
            columns=["", "items", "model wins", "annotator wins", "annotator's lead", "exact p-value"],
            rows=[
                [
                    number,
                    each.items,
                    each.model_wins,
                    each.rival_wins,
                    each.rival_lead,
                    lead_p_value(each, figures["epsilon"]),
                ]
                for number, each in enumerate(annotators, 1)
            ],
        ),
    ]
    by_class = Table(
        title="Each class, on the items that most of the panel (people and the model) put in it",
        columns=["class", "items", "model finds", "people find", "the model is"],
        rows=[
            [label, each["items"], each["model"], each["people"], each["finding"]] for label, each in classes.items()
        ],
    )
    return [*tables, by_class] if classes else tables
