"""`selective_risk` on arrays, with no engine or ledger, where thousands of runs take seconds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from potato_engine.answers.question import Question
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.base import Givens
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.keep.contract import SelectiveRiskContract
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.scoring.machine import Machine
from potato_engine.sources.base import Answers
from potato_engine.tables.pool import Pool

QUESTION = Question("q", "q", "", "nominal", ("a", "b"))
TENTH = SelectiveRisk(error=0.1)


def spread(rates):
    """Errors placed so that every region has as many as these rates say."""
    return np.diff(np.floor(np.cumsum(rates) + 0.5), prepend=0) > 0


@dataclass(frozen=True, eq=False)
class Bare:
    """One contract on a pool whose answers are all "a". Rows are numbered from the surest, unless `score` is given."""

    wrong: np.ndarray
    budget: int
    alpha: float
    settings: SelectiveRisk = TENTH
    score: np.ndarray | None = None
    seen: np.ndarray | None = None
    """Which rows were labelled before the test."""

    @cached_property
    def contract(self):
        return SelectiveRiskContract(self.settings, QUESTION)

    @cached_property
    def fresh(self):
        return np.ones(len(self.wrong), dtype=bool) if self.seen is None else ~self.seen

    @cached_property
    def truth(self):
        return self.wrong.astype(float)

    @cached_property
    def inputs(self):
        size = len(self.wrong)
        score = -np.arange(size, dtype=float) if self.score is None else self.score.astype(float)
        answers = Answers(np.zeros(size), score, score, np.ones(size, dtype=bool), {})
        pool = Pool.from_frame(pl.DataFrame({"id": [f"{row:07}" for row in range(size)]}))
        return Inputs(pool, Machine(QUESTION, {"model": answers}), Path())

    @cached_property
    def givens(self):
        seen = np.where(self.fresh, np.nan, self.truth)
        return Givens(self.alpha, self.budget, False, self.fresh, np.zeros(0, int), np.zeros(0), seen)

    @cached_property
    def plan(self):
        return self.contract.plan(self.inputs, self.givens)

    def open(self, seed):
        order = np.random.default_rng(seed).permutation(len(self.wrong))
        return self.contract.open(self.plan, self.inputs, Sample(order, self.fresh, seed))

    def rounds(self, test, size=None):
        """Label what the test asks for, and give the evidence after each round."""
        evidence = Evidence(np.zeros(len(self.wrong), dtype=bool), self.truth, {})
        while len(rows := test.wants(evidence, self.budget - int(evidence.labelled.sum()), size).rows):
            assert not evidence.labelled[rows].any()
            evidence.labelled[rows] = True
            yield evidence

    def kept(self, test, evidence=None):
        """By default with every row labelled, which passes every rung that any way of labelling could."""
        evidence = evidence or Evidence(self.fresh, self.truth, {})
        return test.kept(test.count(evidence), self.inputs).keep

    def is_false(self, keep):
        """Whether the kept rows err too often, with or without those seen before."""
        whole = len(keep) if self.settings.scope == "dataset" else None
        return any(
            self.wrong[rows].sum() > self.settings.error * (whole or rows.sum()) + 1e-9
            for rows in (keep, keep & self.fresh)
        )
