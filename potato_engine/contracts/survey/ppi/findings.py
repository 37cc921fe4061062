"""Trusted: what a test of a rate or a mean has found, and when that meets its contract."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from potato_engine.config.contracts.rates import Rate
from potato_engine.stats.kernels.interval import About, Interval
from potato_engine.stats.kernels.lines import Scope


@dataclass(frozen=True)
class RateFigure(Interval):
    name: str
    target: str
    """The label's name, or "mean"."""
    scope: Scope
    groups: tuple[str, ...]
    machine_only: float
    people_only: Interval | None
    proved: bool
    """Whether the interval's coverage is proved, and not only simulated."""
    about: About
    population: Interval | None
    """Beside an interval for the pool, the wider one."""
    conditional: bool = False


@dataclass(frozen=True)
class RateGate:
    """One-sided bounds on a figure. Each is wrong with probability at most the test's α."""

    name: str
    low: float
    high: float
    passed: bool

    @classmethod
    def tested(cls, settings: Rate, name: str, low: float, high: float, complete: bool) -> "RateGate":
        return cls(name, low, high, complete and holds(settings, low, high))


def holds(settings: Rate, low: float, high: float) -> bool:
    """Whether everything from `low` to `high` is inside the gates, to within rounding."""
    at_most, at_least = settings.at_most, settings.at_least
    return (at_most is None or high <= at_most + 1e-12) and (at_least is None or low >= at_least - 1e-12)


@dataclass(frozen=True)
class RateFindings:
    """Everything that a plan and its counts show."""

    settings: Rate
    is_mean: bool
    figures: Sequence[RateFigure]
    promised: Sequence[RateFigure]
    """The figures that `max_width` and the gates are about."""
    gates: Sequence[RateGate]
    """One for each promised figure, if the contract has a gate."""
    complete: bool
    labels_read: int
    labels_planned: int
    items: int
    """Of the pool, less any that are in no pair."""
    annotators: int
    blocked: bool = False
    """Whether an assumption is rejected or not accepted, so that no number of labels would meet the contract."""
    exact_gates: bool = True
    is_rating: bool = False
    """Whether its figures are shown as they are, and not as percentages."""
    grouping: str = ""

    @property
    def about(self) -> About:
        return self.promised[0].about

    @property
    def too_wide(self) -> list[RateFigure]:
        limit = self.settings.max_width or math.inf
        return [figure for figure in self.promised if figure.high - figure.low > limit]

    @property
    def met(self) -> bool:
        return self.complete and not self.blocked and not self.too_wide and all(gate.passed for gate in self.gates)
