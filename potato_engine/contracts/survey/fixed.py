"""What the contracts share that label one fixed sample, and then ask for nothing more."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.config.contracts.ppi import Ppi
from potato_engine.config.contracts.regression import Regression
from potato_engine.contracts.base import (
    Advice,
    Contract,
    CountsT,
    Figures,
    Givens,
    PlanT,
    Request,
    Stratified,
    Test,
    VerdictT,
)
from potato_engine.contracts.inputs import Inputs
from potato_engine.guarantee.votes import Evidence
from potato_engine.text import counted

Whole = Annotated[int, Field(ge=0, lt=2**40)]
Positive = Annotated[int, Field(gt=0, lt=2**40)]


class Stored(BaseModel):
    """A part of a plan or of its counts."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class FixedTest(Test[CountsT], Generic[CountsT, VerdictT]):
    design: Stratified
    rows: Ints
    """Every row that is read, once."""
    own: bool
    counts: Callable[[Evidence], CountsT]
    shortfall: Callable[[CountsT], Advice]
    """What a finished test that is not met would need."""
    against: Callable[[VerdictT, Floats], Figures]
    """For simulation: how a verdict compares with every row's true label."""
    warning: str = ""

    def _lacking(self, evidence: Evidence) -> Ints:
        return self.rows[~evidence.labelled[self.rows]]

    def wants(self, evidence: Evidence, left: int, size: int | None) -> Request:
        return Request(self._lacking(evidence)[: 0 if self.own else max(left, 0)][:size], whole=True)

    def count(self, evidence: Evidence) -> CountsT:
        return self.counts(evidence)

    def sampled(self) -> Stratified:
        return self.design

    def truth_figures(self, verdict: VerdictT, truth: Floats, labelled: Mask) -> Figures:
        return self.against(verdict, truth)

    def advise(self, evidence: Evidence, left: int) -> Advice:
        if not (lacking := len(self._lacking(evidence))):
            return self.shortfall(self.count(evidence))
        if left <= 0 or self.own:
            remedy = "Import their labels." if self.own else "Raise budgets.human_labels."
            message = f"{lacking:,} of the {len(self.rows):,} items in the sample are unlabelled. {remedy}"
            return Advice(True, message, lacking, lacking)
        message = f"{counted(lacking, 'more label')}."
        if lacking < len(self.rows):
            message += " Until then, provisional intervals can use only some of the labels that are in."
        return Advice(False, f"{message} {self.warning}".strip(), lacking, lacking, lacking)


CorrectingT = TypeVar("CorrectingT", bound=Ppi | Regression)


class CorrectingContract(Contract[CorrectingT, PlanT, CountsT, VerdictT]):
    """A claim about what people would say. One source's answers only narrow its intervals."""

    def subject(self, versions: Mapping[str, str]) -> dict[str, str]:
        people = ("data", "column ", "label set", "instructions", "contract", "truth rule", "file ")
        return {name: value for name, value in versions.items() if name.startswith(people)}

    def clusters(self) -> str | None:
        return self.settings.group_by

    def needs(self, inputs: Inputs, givens: Givens) -> Mapping[str, Mask]:
        return inputs.machine.needs(self.settings.tier)


def clusters_of(column: pl.Series) -> Ints:
    """A number for each item's cluster. An item with no value is a cluster by itself."""
    cluster = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return np.where(cluster > 0, cluster, cluster.max() + np.cumsum(cluster == 0))


def prefixes(order: Ints, stratum: Ints, planned: Ints) -> Ints:
    """The planned prefix of each stratum. Strata advance side by side, so a part of the sample has some of each."""
    held = np.bincount(stratum[order], minlength=len(planned))
    by_stratum = order[np.argsort(stratum[order].astype(np.min_scalar_type(len(held))), kind="stable")]
    parts = [part[:labels] for part, labels in zip(np.split(by_stratum, np.cumsum(held)[:-1]), planned, strict=True)]
    progress = np.concatenate([np.arange(len(part)) / max(n, 1) for part, n in zip(parts, planned, strict=True)])
    return np.concatenate(parts)[np.argsort(progress, kind="stable")]


def readable(done: Mask, stratum: Ints) -> Mask:
    """Which of the units drawn are evidence: those that come before their stratum's first unlabelled one."""
    first_gap = np.full(int(stratum.max(initial=0)) + 1, len(done))
    np.minimum.at(first_gap, stratum[~done], np.flatnonzero(~done))
    return np.asarray(np.arange(len(done)) < first_gap[stratum])
