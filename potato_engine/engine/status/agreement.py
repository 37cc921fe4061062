"""How well people agree."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import isnan

import numpy as np

from potato_engine.answers.question import Question
from potato_engine.guarantee.votes import Vote
from potato_engine.stats.agreement import best_accuracy, krippendorff_alpha, matches

# With fewer shared items than this, disagreement is too rough a figure to warn of.
_ITEMS_TO_WARN = 10


def agreement_of(
    questions: Sequence[Question], votes: Mapping[str, Mapping[int, list[Vote]]], tolerance: Callable[[str], float]
) -> tuple[dict[str, dict[str, float | int | None]], dict[str, float]]:
    """From the votes by question and row: the figures for each question, and each person's agreement.

    `tolerance` gives a schema's, within which two people agree.
    """
    agreement: dict[str, dict[str, float | int | None]] = {}
    shared: Counter[str] = Counter()
    agreed: dict[str, float] = {}
    for question in questions:
        overlap = _overlap(votes.get(question.name, {}))
        if not overlap:
            continue
        sizes = np.array([len(item) for item in overlap])
        items = np.repeat(np.arange(len(overlap)), sizes)
        values = np.array([vote.label for item in overlap for vote in item])
        reach = question.type.reach(tolerance(question.schema))
        share = matches(items, values, reach) / (sizes[items] - 1)
        for vote, value in zip((vote for item in overlap for vote in item), share.tolist(), strict=True):
            shared[vote.annotator] += 1
            agreed[vote.annotator] = agreed.get(vote.annotator, 0.0) + value
        rate = float(np.mean(np.bincount(items, share) / sizes))
        alpha = krippendorff_alpha(items, values, level=question.type.level)
        agreement[question.name] = {
            "items": len(overlap),
            "krippendorff_alpha": None if isnan(alpha) else alpha,
            "disagreement": 1 - rate,
            "best_accuracy": best_accuracy(rate, len(question.labels)) if question.labels and not reach else None,
        }
    return agreement, {name: agreed[name] / count for name, count in shared.items()}


def _overlap(votes: Mapping[int, list[Vote]]) -> list[list[Vote]]:
    """The labels of each item that has two or more."""
    given = ([vote for vote in item if not isnan(vote.label)] for item in votes.values() if len(item) > 1)
    return [item for item in given if len(item) > 1]


def agreement_warning(contract_id: str, error: float, figures: Mapping[str, float | int | None] | None) -> str | None:
    """Say so if a contract's `error` is below people's own. `figures` is its question's entry in the report."""
    if not figures:
        return None
    items, disagreement, best = figures["items"] or 0, figures["disagreement"] or 0.0, figures["best_accuracy"]
    if items < _ITEMS_TO_WARN or disagreement <= error + 1e-9:
        return None
    floor = ""
    if best is not None and 1 - best > error:
        floor = f" No labeller can then match one person's labels on more than about {best:.0%} of such items."
    return (
        f'Contract "{contract_id}" allows {error * 100:.3g}% error, but two people disagree on {disagreement:.0%} of '
        f"the {items:,} items that several labelled.{floor} Clearer instructions or a larger error would help."
    )
