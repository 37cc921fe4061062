"""How many labels finishing would take, worked out before they are spent. Nothing is certified on it."""

from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.finish import pacing
from potato_engine.contracts.finish.planner import content_for
from potato_engine.contracts.inputs import Inputs
from potato_engine.guarantee.ladder import most_wrong
from potato_engine.scoring import learner


def risks(settings: SelectiveRisk, inputs: Inputs, labels: tuple[Ints, Floats], accuracy: float | None) -> Floats:
    """Each row's chance of a wrong answer: as the labels suggest, or moved to average a guessed `accuracy`."""
    content, is_wrong = content_for(settings, inputs), partial(settings.is_wrong, inputs.machine.question)
    clues = learner.clues_of(inputs.machine, settings.source, content, settings.tolerance)
    if accuracy is None:
        return learner.learn(clues, content, *labels, is_wrong).risk
    risk = learner.guess(clues, {}, None, overrule=False).risk
    if not (known := risk < 1).any():
        # With no answer yet, the confidence is taken to be of middling use.
        risk, known = expit(np.linspace(-3, 0, len(risk))), ~known
    odds = logit(risk[known].clip(1e-6))
    shift = brentq(lambda by: expit(odds + by).mean() - min(max(1 - accuracy, 1e-4), 0.999), -40, 40)
    risk[known] = expit(odds + shift)
    return risk


def labels_in_all(settings: SelectiveRisk, risk: Floats, answered: Mask, labelled: Ints, alpha: float) -> int:
    """From questions by rows. The rows that are not yet `answered` are taken to be like those that are."""
    size, left = risk.shape[1], np.ones(risk.shape[1], dtype=bool)
    left[labelled] = False
    rows = np.flatnonzero(left)
    if not len(rows):
        return len(left)
    if answered.any() and not answered[rows].all():
        rows = np.resize(np.flatnonzero(answered), len(rows))
    risk = risk[:, rows[np.argsort(risk.sum(axis=0)[rows])]]
    checking = pacing.choose_checking(risk, int(most_wrong(settings.error, size)), alpha, len(labelled), spread=True)
    return len(labelled) + round(pacing.labels_left(risk, checking, np.zeros(len(risk), dtype=np.int64)))
