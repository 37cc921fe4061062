"""A judge of pairs that is asked in both orders, so that its taste for one position cancels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Ints
from potato_engine.config.sources.swap import SwapOrder
from potato_engine.sources.base import RETRIED, Answers, PositionBias, Progress, Source
from potato_engine.sources.recorded import RecordedSource
from potato_engine.tables.pool import Pool


class SwappedSource(Source):
    def __init__(self, swap: SwapOrder, forward: RecordedSource, backward: RecordedSource) -> None:
        """`backward` is the same source under a recipe of its own."""
        self._swap, self._forward, self._backward = swap, forward, backward
        backward.reads = self._exchange

    @property
    def parts(self) -> tuple[Source, ...]:
        return self._forward, self._backward

    def _exchange(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        first, second = self._swap.exchanged(columns)
        return tuple({first: second, second: first}.get(name, name) for name in columns)

    def _pairing(self, pool: Pool, question: Question) -> tuple[tuple[str, str], list[tuple[int, int]]]:
        try:
            columns = self._swap.exchanged(self._forward.job(pool, question).recipe.columns)
            return columns, self._swap.sides(question, columns)
        except ValueError as error:
            raise self._forward.problem(str(error)) from None

    def files(self, pool: Pool) -> list[Path]:
        return self._forward.files(pool)

    def ask(
        self, pool: Pool, question: Question, rows: Ints, *, retry_failed: bool = False, progress: Progress
    ) -> None:
        self._pairing(pool, question)
        for part in self.parts:
            part.ask(pool, question, rows, retry_failed=retry_failed, progress=progress)

    def answers(self, pool: Pool, question: Question) -> Answers:
        columns, sides = self._pairing(pool, question)
        (firsts, seconds), mirror = np.array(sides).T, np.arange(len(question.labels))
        mirror[firsts], mirror[seconds] = seconds, firsts
        forward, backward = (part.answers(pool, question) for part in self.parts)
        chances = (_chances(forward, len(mirror)) + _chances(backward, len(mirror))[:, mirror]) / 2
        asked = forward.asked & backward.asked
        # One order alone would bring the bias back.
        both = ~np.isnan(forward.label + backward.label)
        first, second = (np.isin(forward.label, side) & np.isin(backward.label, side) for side in (firsts, seconds))
        # Of two labels that are as likely, the milder wins, on either side alike.
        mildness = np.full(len(mirror), len(sides))
        mildness[firsts] = mildness[seconds] = np.arange(len(sides))
        label = (chances + 1e-12 * mildness).argmax(axis=1)
        opposite = mirror[label]
        level = np.isclose(chances[np.arange(len(label)), opposite], chances.max(axis=1)) & (opposite != label)
        if len(neutral := np.flatnonzero(mirror == np.arange(len(mirror)))):
            label = np.where(first | second | level, neutral[chances[:, neutral].argmax(axis=1)], label)
        known = both & (~level | bool(len(neutral)))
        confidence = np.where(known, chances[np.arange(len(label)), label], np.nan)
        same = both & (forward.label == mirror[np.nan_to_num(backward.label).astype(np.int64)])
        failures = forward.failures | {f"{reason}, in the other order": n for reason, n in backward.failures.items()}
        if undecided := int((both & ~known).sum()):
            failures["the two orders disagree"] = undecided
        pairs = "; ".join(" ↔ ".join(pair) for pair in [columns, *(map(question.type.decode, each) for each in sides)])
        retried = {"retried swapped answers": n} if (n := backward.version.get(RETRIED)) else {}
        return replace(
            forward,
            label=np.where(known, label, np.nan),
            score=confidence,
            confidence=confidence,
            asked=asked,
            version=forward.version | retried | {"swap_order": pairs},
            probabilities=np.where(known[:, None], chances, np.nan),
            failures=failures,
            position=PositionBias(*(int(each.sum()) for each in (both, same, first, second))),
        )


def _chances(answers: Answers, labels: int) -> Floats:
    """Each label's probability: the source's own, or else its confidence in its answer with the rest spread evenly."""
    # An answer stays the likeliest label, however little confidence came with it.
    sure = np.clip(np.nan_to_num(answers.confidence, nan=1), 1.01 / labels, 1)[:, None]
    stated = np.where(answers.label[:, None] == np.arange(labels), sure, (1 - sure) / (labels - 1))
    if answers.probabilities is None:
        return stated
    return np.where(np.isnan(answers.probabilities), stated, answers.probabilities)
