"""One round, from the labels so far. It is given no coin, and whatever it commits, the claim holds."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.finish import pacing
from potato_engine.contracts.finish.judge import NO_CHECKING, FinishPlan
from potato_engine.contracts.inputs import EarlierWaves, Inputs
from potato_engine.guarantee.checks import Checking
from potato_engine.ledger.records import Committed, encode_lines, identity
from potato_engine.scoring import learner
from potato_engine.scoring.content import Content, content_of
from potato_engine.scoring.learner import Guess
from potato_engine.sources.base import Progress

ROUNDS, PLAIN_ROUNDS = 7, 4
"""The number of rounds with and without content to learn from. One more sheet follows the last error allowed."""
_LEAST_LEVELS = 5
LEARNING = "Learning from the labels"


class QuestionState(NamedTuple):
    """One question of the schema."""

    test: int
    inputs: Inputs
    labels: dict[int, float]
    """The label of each labelled row. NaN where people could not tell."""
    found: int
    earlier: EarlierWaves | None = None


@dataclass(frozen=True)
class Situation:
    """All that a round is planned from. It is a copy, so people can go on labelling meanwhile."""

    settings: SelectiveRisk
    plan: FinishPlan
    alpha: float
    number: int
    follows: int
    coins: int
    checking: Checking | None
    open: Mask
    fresh: Mask
    parts: Sequence[QuestionState]
    seed: int
    """Breaks ties. The coins cannot be worked out from it."""


def _guess(settings: SelectiveRisk, part: QuestionState, content: Content, shuffled: Ints) -> tuple[Guess, Floats]:
    """The answers with their risks, and what to order them by."""
    machine = part.inputs.machine
    is_wrong = partial(settings.is_wrong, machine.question)
    rows = shuffled[np.isin(shuffled, list(part.labels))]
    truth = np.array([part.labels[row] for row in rows.tolist()])
    clues = learner.clues_of(machine, settings.source, content, settings.tolerance)
    if settings.learn:
        guess = learner.learn(clues, content, rows, truth, is_wrong)
        return guess, guess.risk
    # The labels then only say how fast to go.
    plain = learner.guess(clues, {}, is_wrong, overrule=False)
    fitted = learner.guess(clues, learner.weigh(clues, rows, truth, is_wrong).weights, is_wrong, overrule=False)
    return Guess(plain.label, fitted.risk), plain.risk


def _guess_for(
    settings: SelectiveRisk, part: QuestionState, shuffled: Ints, seed: int
) -> tuple[Guess, Floats, Content]:
    """Earlier waves' labels teach too: it learns on one pool of their items and these."""
    if (earlier := part.earlier) is None:
        content = content_for(settings, part.inputs)
        return *_guess(settings, part, content, shuffled), content
    own, content = np.flatnonzero(earlier.own), content_for(settings, earlier.inputs)
    labels = earlier.labels | {int(own[row]): label for row, label in part.labels.items()}
    together = part._replace(inputs=earlier.inputs, labels=labels)
    guess, key = _guess(settings, together, content, np.random.default_rng(seed).permutation(len(earlier.own)))
    return Guess(guess.label[own], guess.risk[own]), key[own], content


def content_for(settings: SelectiveRisk, inputs: Inputs) -> Content:
    if not settings.learn:
        return Content()
    columns = settings.columns()
    return inputs.machine.remember((Content, *columns), lambda: content_of(inputs.pool, columns, inputs.vectors()))


def plan_round(now: Situation, progress: Progress) -> list[Committed]:
    """A record for each question. They commit the same items in the same order, since an item is labelled whole."""
    pool, steps = now.parts[0].inputs.pool, len(now.parts) + 1
    progress(LEARNING, 0, steps)
    shuffled = np.random.default_rng(now.seed).permutation(len(pool))
    guesses, keys = [], []
    for done, part in enumerate(now.parts, 1):
        progress(LEARNING, done, steps)
        guess, key, content = _guess_for(now.settings, part, shuffled, now.seed)
        guesses.append(guess)
        keys.append(key * key.mean())
    usable = now.fresh & ~np.isnan([each.label for each in guesses]).any(axis=0)
    rows, hopeless = shuffled[(now.open & usable)[shuffled]], np.flatnonzero(now.open & ~usable)
    rows = rows[np.argsort(np.sum(keys, axis=0)[rows], kind="stable")]
    checking, step, later = _step(now, np.array([each.risk[rows] for each in guesses]), bool(content.features))
    commit, hashes = rows[: step.commit], pool.id_hashes.astype("<u8")
    records = [
        Committed(
            test=part.test,
            number=now.number,
            rate=(checking if len(commit) else NO_CHECKING).rate,
            allowed=(checking if len(commit) else NO_CHECKING).allowed,
            items=hashes[commit].tobytes(),
            answers=zlib.compress(_with_sources(now.settings, part.inputs, commit, guess.label[commit]).tobytes()),
            asked=np.sort(hashes[np.r_[rows[step.ask], hopeless]]).tobytes(),
            last=len(commit) + len(step.ask) == len(rows),
            later=later,
            follows=now.follows,
            coins=now.coins,
        )
        for part, guess in zip(now.parts, guesses, strict=True)
    ]
    progress(LEARNING, steps, steps)
    name = identity(hashlib.sha256(encode_lines(records)).hexdigest())
    return [replace(each, name=name) for each in records]


def _step(now: Situation, risk: Floats, learning: bool) -> tuple[Checking, pacing.RoundSize, int]:
    """The way of checking, this round's step, and the labels that are expected after it."""
    first, found = now.parts[0], np.array([part.found for part in now.parts])
    # An earlier wave's labels say less of this one's risks than its own do.
    labels = len(first.labels) + (len(first.earlier.labels) // 4 if first.earlier else 0)
    # Labels of the least sure alone cost nothing, but teach little, and among ties there are no least sure.
    score = first.inputs.machine.overall.score
    spread = learning or bool(first.inputs.pool.shown) or len(np.unique(score)) < _LEAST_LEVELS
    checking = now.checking or pacing.choose_checking(risk, now.plan.most_wrong, now.alpha, labels, spread=spread)
    rng, place = np.random.default_rng([now.seed, now.number]), now.number + now.plan.dev_round
    if place == 1:
        step = pacing.RoundSize(0, pacing.pilot(risk.shape[1], rng, spread=spread))
    else:
        step = pacing.step(risk, checking, found, (ROUNDS if learning else PLAIN_ROUNDS) + 1 - place, labels, rng)
    later = pacing.labels_left(risk, checking, found) - len(step.ask) - checking.rate * step.commit
    return checking, step, max(0, round(later))


def _with_sources(settings: SelectiveRisk, inputs: Inputs, rows: Ints, labels: Floats) -> Floats:
    """Each answer beside the index of the first source that gave it, or one past the last for the learner's own."""
    sources = inputs.machine.sources.items()
    gave = [(each.label[rows] == labels) & (settings.source in (None, name)) for name, each in sources]
    return np.stack([labels, np.argmax([*gave, np.ones(len(rows), dtype=bool)], axis=0)], axis=1).astype("<f8")
