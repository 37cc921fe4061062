"""Trusted: which votes and answers a panel's test reads. It reads nothing until all of the votes are in."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from potato_engine.arrays import Ints
from potato_engine.config.contracts.panel import PanelSettings
from potato_engine.contracts.base import CountsT, Test
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.scoring.machine import Machine
from potato_engine.sources.base import Answers

POOLED = "all sources pooled"


class PanelPlan(BaseModel):
    source: str | None
    """The source to certify, or None for all sources pooled."""
    alpha: float = Field(gt=0, lt=1)
    votes: int = Field(ge=2)
    """How many votes are read on each item. In a user's own sample, the fewest."""
    items: int = Field(ge=1)
    left_out: int = Field(0, ge=0)
    """Items that had been seen before the test, which it does not sample."""
    edition: Literal[1, 2] = 1

    @property
    def thorough(self) -> bool:
        """Whether the model is also compared on each class, or with simpler labellers. Format 1 did neither."""
        return self.edition > 1

    @property
    def model(self) -> str:
        return POOLED if self.source is None else self.source


def source_of(settings: PanelSettings, machine: Machine) -> str | None:
    first, *others = machine.needs()
    return settings.source or (None if others else first)


class Panel(Test[CountsT]):
    """A plan laid over the random order: the first votes on a prefix of it."""

    def __init__(self, settings: PanelSettings, plan: PanelPlan, machine: Machine, sample: Sample) -> None:
        self.settings, self.plan, self.machine, self.sample = settings, plan, machine, sample
        self.votes, self.own = plan.votes, sample.own
        self.order = sample.order if sample.own else sample.order[sample.fresh[sample.order]]
        if plan.source != source_of(settings, machine):
            raise ValueError("the plan is about another source than the contract is")
        self.certified = machine.answers(plan.source)
        if sample.weights is not None or plan.items > len(self.order):
            raise ValueError("the plan needs more items that were drawn with equal chances")
        # A user's own labels come before the plan, so it must not choose among them.
        if plan.items < len(self.order) if sample.own else plan.left_out < np.count_nonzero(~sample.fresh):
            raise ValueError("the plan leaves out items and does not say so")

    def rows(self, evidence: Evidence) -> Ints:
        """The rows that the test reads."""
        return self.order[: self.plan.items]

    def lacking(self, evidence: Evidence, rows: Ints) -> Ints:
        """The votes that each row still needs. A user's own sample is closed."""
        if self.own:
            return np.zeros_like(rows)
        return np.array([max(self.plan.votes - len(evidence.votes.get(row, ())), 0) for row in rows.tolist()])

    def models(self, rows: Ints) -> dict[str, Answers]:
        """The model to certify, then the other sources that were asked about all of these rows."""
        others = {name: answers for name, answers in self.machine.sources.items() if answers.asked[rows].all()}
        others.pop(self.plan.model, None)
        return {self.plan.model: self.certified} | others
