"""What a contract is told of a change to a few rows, and what it publishes of it."""

from dataclasses import dataclass

from pydantic import BaseModel

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.contracts.inputs import Inputs
from potato_engine.guarantee.amending import Bound, TotalShift


@dataclass(frozen=True)
class Side:
    """The pool before or after the change."""

    inputs: Inputs
    changed: Mask
    """The rows that the other side lacks, or has in another form."""
    truth: Floats
    """Blind labels; NaN where there is none."""
    labelled: Mask
    """The rows whose exported label is a person's."""


@dataclass(frozen=True)
class RowChange:
    then: Side
    now: Side
    old_row: Ints
    """For each of today's rows, the earlier one with its id, or −1."""
    waiting: bool
    """Whether people have yet to label some of the edited and new rows."""


class Moves(BaseModel):
    """All that the amended verdict rests on, besides the test."""

    bounds: list[Bound] = []
    """For a contract that keeps answers: one, or one for each class."""
    unfinished: bool = False
    """A data set has rows that people have yet to label."""
    shifts: dict[str, list[TotalShift]] = {}
    """For a rate: by group, one for each of its figures."""
