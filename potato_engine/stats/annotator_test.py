"""The alternative annotator test (Calderon, Reichart and Dror, 2025), and a version of it that holds its level."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, nan
from typing import Any, TypeVar

import numpy as np
from scipy.special import stdtr

from potato_engine.arrays import Floats
from potato_engine.stats.kernels.comparisons import Comparison, Recall, Scoring, Votes
from potato_engine.stats.kernels.paired_margin import margin_p_value

LEAST_ANNOTATORS = 3
_FALSE_DISCOVERY_RATE = 0.05
# A model is clearly worse on a class if it finds this much less of it than people do, and not by chance.
_CLEAR_GAP = 0.2

ClassT = TypeVar("ClassT")


@dataclass(frozen=True)
class AltTestResult:
    winning_rate: float
    """The paper's: the share of annotators whose lead its t-tests put below epsilon. NaN if none could be tested."""
    advantage_probability: float
    """The paper's: how often the model does at least as well as an annotator, averaged over annotators."""
    p_value: float
    """Exact, for the claim that fewer than half of the annotators lead by less than epsilon."""
    constant_p_value: float
    """Exact, for the claim that one answer for every item does as well as the model."""
    certified: bool
    """Whether both p-values are at most alpha, and the model is clearly worse on no class."""
    annotators: dict[Any, Comparison]
    """The comparison with each annotator who has enough items to be tested."""
    classes: dict[Any, Recall]
    """With `accuracy`, how much of each class the model and people find."""


def alt_test(
    model: Mapping[Any, Any],
    humans: Mapping[Any, Mapping[Any, Any]],
    *,
    epsilon: float = 0.1,
    scoring: Scoring = "accuracy",
    alpha: float = 0.05,
    min_items: int = 30,
) -> AltTestResult:
    """Ask whether a model, `{id: label}`, can stand in for one of the annotators, `{annotator: {id: label}}`.

    Items with one annotator are left out, and annotators with fewer than `min_items` are not tested. An item that the
    model did not answer is a loss. A label of None or NaN is no label.

    >>> labels = {item: item % 2 for item in range(60)}
    >>> result = alt_test(labels, {"a": labels, "b": labels, "c": labels}, epsilon=0.1)
    >>> result.winning_rate, result.certified
    (1.0, True)
    """
    if scoring not in ("accuracy", "neg_rmse"):
        raise ValueError(f"scoring must be accuracy or neg_rmse, not {scoring!r}")
    if not (0 <= epsilon < 1 and 0 < alpha < 1):
        raise ValueError("epsilon and alpha must be shares between 0 and 1")
    names = list(humans)
    votes = [
        (item, annotator, label)
        for annotator, labels in enumerate(humans.values())
        for item, label in labels.items()
        if not _missing(label)
    ]
    shared = [item for item, count in Counter(item for item, _, _ in votes).items() if count > 1]
    index = {item: place for place, item in enumerate(shared)}
    votes = [vote for vote in votes if vote[0] in index]
    codes = _codes([label for _, _, label in votes] + [model.get(item) for item in shared], scoring)
    panel = Votes(
        np.array([index[item] for item, _, _ in votes], np.int64),
        np.array([annotator for _, annotator, _ in votes], np.int64),
        codes[: len(votes)],
        scoring,
    )
    answers, tested = codes[len(votes) :], panel.tested(min_items)
    if not len(tested):
        return AltTestResult(nan, nan, 1.0, 1.0, False, {}, {})
    comparisons = panel.compare(answers, tested)
    p_values = half_p_value(comparisons, epsilon), panel.hardest_constant(answers)[1].sign_p_value
    annotators = {names[annotator]: each for annotator, each in zip(tested, comparisons, strict=True)}
    figures = winning_rate(comparisons, epsilon), advantage_probability(comparisons)
    label_of = dict(zip(codes.tolist(), (label for _, _, label in votes), strict=False))
    classes = {label_of[code]: each for code, each in panel.recalls(answers).items()} if scoring == "accuracy" else {}
    certified = max(p_values) <= alpha and not clearly_worse(classes, epsilon, alpha)
    return AltTestResult(*figures, *p_values, certified, annotators, classes)


def clearly_worse(classes: Mapping[ClassT, Recall], epsilon: float, alpha: float) -> list[ClassT]:
    """A model as good as people is wrongly put here, for any class at all, about `alpha` of the time at most."""
    return [
        label
        for label, each in classes.items()
        if each.people - each.model > max(_CLEAR_GAP, epsilon) and each.p_value <= alpha / len(classes)
    ]


def _missing(label: object) -> bool:
    return label is None or label != label


def _codes(labels: list[Any], scoring: Scoring) -> Floats:
    if scoring == "neg_rmse":
        return np.array([nan if _missing(label) or label == "" else float(label) for label in labels])
    seen: dict[Hashable, int] = {}
    return np.array([nan if _missing(label) else seen.setdefault(label, len(seen)) for label in labels], np.float64)


def advantage_probability(comparisons: Sequence[Comparison]) -> float:
    return float(np.mean([each.advantage_probability for each in comparisons]))


def winning_rate(comparisons: Sequence[Comparison], epsilon: float) -> float:
    """The paper's winning rate: a one-sided t-test for each annotator, corrected by Benjamini–Yekutieli."""
    p_values = np.sort([_t_test(each, epsilon) for each in comparisons])
    ranks = np.arange(1, len(comparisons) + 1)
    rejected = ranks[p_values <= ranks * _FALSE_DISCOVERY_RATE / (len(comparisons) * np.sum(1 / ranks))]
    return int(rejected.max(initial=0)) / len(comparisons)


def _t_test(found: Comparison, epsilon: float) -> float:
    variance = (found.model_wins + found.rival_wins) / found.items - found.rival_lead**2
    if variance <= 0:
        return float(found.rival_lead >= epsilon)
    return float(stdtr(found.items - 1, (found.rival_lead - epsilon) / np.sqrt(variance / (found.items - 1))))


def lead_p_value(found: Comparison, epsilon: float) -> float:
    """Test, exactly, the claim that the annotator leads the model by at least epsilon."""
    return margin_p_value(found.rival_wins, found.model_wins, found.items, margin=epsilon)


def half_p_value(comparisons: Sequence[Comparison], epsilon: float) -> float:
    """Test the claim that fewer than half of the annotators lead by less than epsilon.

    This is Bonferroni's partial conjunction (Benjamini and Heller, 2008), which holds under any dependence.
    """
    if len(comparisons) < LEAST_ANNOTATORS:
        return 1.0
    half = ceil(len(comparisons) / 2)
    return min(
        1.0,
        (len(comparisons) - half + 1) * sorted(lead_p_value(each, epsilon) for each in comparisons)[half - 1],
    )
