"""Which machine answers to keep, from arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from potato_engine.arrays import Floats, Mask
from potato_engine.guarantee.ladder import MOST_LABELS, Climb, sizes, walk
from potato_engine.stats.kernels.interval import tail
from potato_engine.stats.kernels.labels import as_names, coded
from potato_engine.stats.ladder.boundary import least_labels
from potato_engine.stats.ladder.rungs import Regions, first_share, plan_closed


@dataclass(frozen=True)
class Selection:
    keep: Mask
    """For each item, whether its answer is among those certified. All False if no threshold passed."""
    threshold: float | None
    """The least score that is kept."""
    message: str
    """The claim, or why there is none."""

    @property
    def coverage(self) -> float:
        return float(self.keep.mean())


def selective_risk(
    human: ArrayLike, machine: ArrayLike, score: ArrayLike, *, error: float, confidence: float = 0.9
) -> Selection:
    """The surest answers of which at most `error` are wrong, by the test of a `selective_risk` contract.

    Every array has a value for each item, and a higher `score` is surer. `human` is None or NaN outside the sample,
    which must be uniform and labelled blind. One call uses the whole error budget, so choose the model and the score
    without these labels.

    >>> machine, score = ["spam"] * 2000, np.linspace(1, 0, 2000)
    >>> human = [None if at % 10 else "spam" if at < 1200 else "ham" for at in range(2000)]
    >>> 0.5 < selective_risk(human, machine, score, error=0.1).coverage < 0.67
    True
    """
    alpha = 2 * tail(confidence)
    if not 0 < error < 1:
        raise ValueError(f"error is {error}, but it is a share between 0 and 1. For 10%, write 0.1.")
    _, (truth, answers) = coded(as_names(human, "human"), as_names(machine, "machine"))
    scores = np.asarray(score, dtype=np.float64)
    if not truth.shape == answers.shape == scores.shape or np.isnan(truth).all():
        raise ValueError("human, machine and score need a value for each item, with None in human outside the sample.")
    return _select(truth, answers, np.where(np.isnan(answers), np.nan, scores), error, alpha)


def _select(truth: Floats, answers: Floats, scores: Floats, error: float, alpha: float) -> Selection:
    scored, nothing = np.flatnonzero(~np.isnan(scores)), np.zeros(len(scores), dtype=bool)
    if not len(scored):
        return Selection(nothing, None, "No item has both an answer and a score.")
    rows, regions = scored[~np.isnan(truth[scored])], Regions.of(np.sort(scores[scored])[::-1], error)
    start = first_share(regions, min(int((~np.isnan(truth)).sum()), MOST_LABELS), alpha)
    rungs = regions.sound(plan_closed(regions, start, sizes(scores[rows], regions.cuts), alpha, 1.0), alpha)
    target = f"at most {100 * error:g}% wrong"
    if not rungs:
        least = f"Even with no wrong answer, it takes {least_labels(error, alpha):,} labels to show {target}"
        return Selection(nothing, None, f"{least}, and your sample is too small. Add to it, or allow more error.")
    cuts = regions.cuts[list(rungs)].tolist()
    climb = Climb(cuts, list(rungs.values()), np.random.default_rng(0).permutation(rows), scores)
    wrong = answers[climb.rows] != truth[climb.rows]
    if not (passed := walk(rungs.values(), climb.count(np.ones_like(wrong), wrong))):
        first = rows[scores[rows] >= cuts[0]]
        found = f"{(answers[first] != truth[first]).sum():,} of the {len(first):,} surest answers checked were wrong"
        return Selection(nothing, None, f"{found}, too many to show {target}.")
    keep = scores >= cuts[passed - 1]
    kept = f"{keep.sum():,} of {len(keep):,} machine labels ({100 * keep.sum() // len(keep)}%)"
    return Selection(keep, cuts[passed - 1], f"Keep {kept}: {target}, with {100 * (1 - alpha):g}% confidence.")
