"""What a reader is told of an annotator test."""

from collections.abc import Iterator

from potato_engine.answers.question import Question
from potato_engine.config.contracts.panel import AltTest
from potato_engine.contracts.base import Figures, ReportTable, Words
from potato_engine.contracts.panel.alt_test.judge import CLASS_MARGIN, AltVerdict, Constant, by_class, scoring_of
from potato_engine.contracts.words import SAME_PEOPLE, leeway, level_and_scope, subject
from potato_engine.stats.annotator_test import advantage_probability, lead_p_value, winning_rate
from potato_engine.stats.kernels.comparisons import Comparison
from potato_engine.text import quoted

_NAMED = 3


def blank_figures(settings: AltTest) -> Figures:
    return {"epsilon": settings.epsilon, "winning_rate": None, "advantage_probability": None}


def alt_words(settings: AltTest, question: Question, verdict: AltVerdict) -> Words:
    counts = verdict.counts
    assumptions = [
        SAME_PEOPLE,
        "Annotators are compared on the items that they labelled, which nobody picked by the model's answers.",
    ]
    if verdict.plan.thorough:
        assumptions.append("The tests behind the claim are exact at every sample size.")
    if counts.lone_items:
        assumptions.append(f"The {counts.lone_items:,} items that only one person labelled are like the rest.")
    figures = _figures(settings, question, verdict, counts.constant) if counts.constant else blank_figures(settings)
    return Words(_claim(settings, question, verdict) + leeway(question, settings.tolerance), assumptions, figures)


def _claim(settings: AltTest, question: Question, verdict: AltVerdict) -> str:
    plan, counts = verdict.plan, verdict.counts
    tested = f"the {len(counts.annotators)} annotators" if counts.constant else "the annotators"
    overall = (
        f"it beats a fixed answer, and at least half of {tested} tested lead it in agreement with the others by less "
        f"than {100 * settings.epsilon:g}% of items"
    )
    level = level_and_scope(settings.confidence, plan.left_out)
    if unshown := [quoted(label) for label, each in verdict.classes.items() if each["finding"] != "close to people"]:
        more = f" and {len(unshown) - _NAMED:,} more" if len(unshown) > _NAMED else ""
        return (
            f'{subject(plan.source)} is close to people on "{question.name}" over all items: {overall}, {level} '
            f"It is not shown to be close on {', '.join(unshown[:_NAMED])}{more}."
        )
    if by_class(plan, question):
        overall += f", and on each class people lead it by less than {100 * max(CLASS_MARGIN, settings.epsilon):g}%"
    return f'{subject(plan.source)} can stand in for a person on "{question.name}": {overall}, {level}'


def _figures(settings: AltTest, question: Question, verdict: AltVerdict, constant: Constant) -> Figures:
    counts, epsilon = verdict.counts, settings.epsilon

    def paper(found: tuple[Comparison, ...]) -> dict[str, float]:
        return {"winning_rate": winning_rate(found, epsilon), "advantage_probability": advantage_probability(found)}

    models = {
        name: paper(each) for name, each in {verdict.plan.model: counts.annotators, **counts.other_models}.items()
    }
    fixed = paper(constant.against_people)
    figures: Figures = {
        "epsilon": epsilon,
        "scoring": scoring_of(settings, question),
        "items": counts.items - counts.lone_items,
        "annotators": len(counts.annotators),
        "untested_annotators": counts.untested,
        **models[verdict.plan.model],
        "p_value": verdict.p_value,
        "constant": {"label": constant.label, **fixed},
        "constant_p_value": constant.against_model.sign_p_value,
        "models": models,
        "tables": list(_tables(verdict, {**models, f'always "{constant.label}"': fixed}, epsilon)),
    }
    return figures | {"classes": verdict.classes} if verdict.classes else figures


def _tables(verdict: AltVerdict, labellers: dict[str, dict[str, float]], epsilon: float) -> Iterator[ReportTable]:
    yield ReportTable(
        title="The paper's figures (only the first row is tested for the certificate)",
        columns=["labeller", "winning rate", "advantage probability"],
        rows=[[name, *each.values()] for name, each in labellers.items()],
    )
    yield ReportTable(
        title="Against each annotator, busiest first",
        columns=["", "items", "model wins", "annotator wins", "annotator's lead", "exact p-value"],
        rows=[
            [number, each.items, each.model_wins, each.rival_wins, each.rival_lead, lead_p_value(each, epsilon)]
            for number, each in enumerate(verdict.counts.annotators, 1)
        ],
    )
    if classes := verdict.classes.items():
        yield ReportTable(
            title="Each class, on the items that most of the panel (people and the model) put in it",
            columns=["class", "items", "model finds", "people find", "the model is"],
            rows=[[label, each["items"], each["model"], each["people"], each["finding"]] for label, each in classes],
        )
