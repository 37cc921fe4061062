"""What a reader is told of a test of label distributions."""

from potato_engine.answers.question import Question
from potato_engine.config.contracts.panel import Distributional
from potato_engine.contracts.base import ReportTable, Words
from potato_engine.contracts.panel.distributional.judge import (
    DistributionCounts,
    DistributionFigures,
    DistributionPlan,
    DistributionVerdict,
    gates,
    metric_of,
)
from potato_engine.contracts.panel.words import SAME_PEOPLE, level_and_scope, subject
from potato_engine.stats.label_distribution import on_scale

_NAMES = {"jensen_shannon": "Jensen–Shannon", "total_variation": "total variation", "squared": "root mean square"}
BLANK_FIGURES: dict[str, None] = dict.fromkeys(("distance", "distance_high", "ceiling"))


def distribution_words(settings: Distributional, question: Question, verdict: DistributionVerdict) -> Words:
    claim = _claim(settings, question, verdict.plan, verdict.counts)
    assumptions = [SAME_PEOPLE, "The votes on an item are like independent draws from those people."]
    if verdict.plan.thorough:
        assumptions.append("The bounds are proved for every sample size.")
    if (figures := verdict.figures) is None:
        return Words(claim, assumptions, BLANK_FIGURES)
    return Words(claim, assumptions, {**figures, **verdict.p_values, "tables": _tables(figures, verdict.counts)})


def _claim(settings: Distributional, question: Question, plan: DistributionPlan, counts: DistributionCounts) -> str:
    votes = counts.votes or plan.votes
    metric = metric_of(settings, plan, votes)
    distance, margin = gates(settings, metric)
    if metric == "squared":
        measure, noise = "their root mean square distance from people's true split", f"that of {votes} people's votes"
    else:
        measure = f"their mean {_NAMES[metric]} distance from {votes} people's votes"
        noise = "people's own, each measured against half of the votes"
    limits = [] if distance is None else [f"at most {distance:g}"]
    if margin is not None:
        limits.append(f"at most {margin:g} above {noise}")
    closer = ""
    if plan.thorough:
        top = "" if counts.rivals and counts.rivals.top_label is None else "its top label alone and than "
        closer = f", and they are closer to people than {top}their own average for every item"
    return (
        f'{subject(plan)} gives probabilities on "{question.name}" that follow how people split: {measure} is '
        f"{' and '.join(limits)}{closer}, {level_and_scope(settings.confidence, plan)}"
    )


def _tables(figures: DistributionFigures, counts: DistributionCounts) -> list[ReportTable]:
    metric = figures["metric"]
    rows: list[list[str | float | None]] = [
        [score.labeller, score.distance, score.beside_people, on_scale(score.squared, "squared")]
        for score in counts.scores
    ]
    if metric == "squared":
        columns = ["labeller", "to the true split"]
        rows = [[row[0], row[-1]] for row in rows] + [[f"{counts.votes} people (the ceiling)", figures["ceiling"]]]
    else:
        columns = ["labeller", "to all the votes", "to half of them", "root mean square"]
        rows.append(["the other half (the ceiling)", None, figures["ceiling"], None])
    bounds: list[list[str | float | None]] = [
        ["distance", figures["distance"], figures["distance_high"], figures["max_distance"]],
        ["excess over the ceiling", figures["excess"], figures["excess_high"], figures["margin"]],
    ]
    title = f"{_NAMES[metric][0].upper()}{_NAMES[metric][1:]} distance on {figures['items']:,} items"
    return [
        {"title": "Bounds", "columns": ["", "estimate", "upper bound", "limit"], "rows": bounds},
        {"title": title, "columns": columns, "rows": rows},
    ]
