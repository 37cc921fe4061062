"""What a reader is told of a test of label distributions."""

from dataclasses import asdict

from potato_engine.answers.question import Question
from potato_engine.contracts.base import ReportTable, Words
from potato_engine.contracts.panel.distributional.judge import DistributionVerdict
from potato_engine.contracts.words import SAME_PEOPLE, level_and_scope, subject
from potato_engine.stats.label_distribution import DistributionFit, on_scale

_NAMES = {"jensen_shannon": "Jensen–Shannon", "total_variation": "total variation", "squared": "root mean square"}
BLANK_FIGURES: dict[str, None] = dict.fromkeys(("distance", "distance_high", "ceiling"))


def distribution_words(question: Question, verdict: DistributionVerdict) -> Words:
    claim = _claim(question, verdict)
    assumptions = [SAME_PEOPLE, "The votes on an item are like independent draws from those people."]
    if verdict.plan.thorough:
        assumptions.append("The bounds are proved for every sample size.")
    if verdict.fit is None:
        return Words(claim, assumptions, BLANK_FIGURES)
    figures = {"items": verdict.plan.items, "votes": verdict.votes, **asdict(verdict.fit)}
    figures |= {"max_distance": verdict.max_distance, "margin": verdict.margin, **verdict.p_values}
    return Words(claim, assumptions, figures | {"tables": _tables(verdict, verdict.fit)})


def _claim(question: Question, verdict: DistributionVerdict) -> str:
    plan, counts, metric, votes = verdict.plan, verdict.counts, verdict.metric, verdict.votes
    distance, margin = verdict.max_distance, verdict.margin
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
        f'{subject(plan.source)} gives probabilities on "{question.name}" that follow how people split: {measure} is '
        f"{' and '.join(limits)}{closer}, {level_and_scope(verdict.settings.confidence, plan.left_out)}"
    )


def _tables(verdict: DistributionVerdict, fit: DistributionFit) -> list[ReportTable]:
    metric, counts = fit.metric, verdict.counts
    rows: list[list[str | float | None]] = [
        [score.labeller, score.distance, score.beside_people, on_scale(score.squared, "squared")]
        for score in counts.scores
    ]
    if metric == "squared":
        columns = ["labeller", "to the true split"]
        rows = [[row[0], row[-1]] for row in rows] + [[f"{counts.votes} people (the ceiling)", fit.ceiling]]
    else:
        columns = ["labeller", "to all the votes", "to half of them", "root mean square"]
        rows.append(["the other half (the ceiling)", None, fit.ceiling, None])
    bounds: list[list[str | float | None]] = [
        ["distance", fit.distance, fit.distance_high, verdict.max_distance],
        ["excess over the ceiling", fit.excess, fit.excess_high, verdict.margin],
    ]
    title = f"{_NAMES[metric][0].upper()}{_NAMES[metric][1:]} distance on {verdict.plan.items:,} items"
    return [
        {"title": "Bounds", "columns": ["", "estimate", "upper bound", "limit"], "rows": bounds},
        {"title": title, "columns": columns, "rows": rows},
    ]
