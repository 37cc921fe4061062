"""The levels of a contract's tests add up to at most its error budget, δ."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

_NEARLY_ALL = 1 - 1e-6
"""The share of an error budget beyond which too little is left for a test."""


class Spend(Protocol):
    """A test that has read a label. Tests that were planned together share a `round`, and a place in the schedule."""

    @property
    def round(self) -> object: ...
    @property
    def number(self) -> int: ...
    @property
    def alpha(self) -> float: ...
    @property
    def rivals(self) -> int:
        """How many tests of its round compete for one export. They share the round's level equally."""


class Share(NamedTuple):
    """A test's place in the error budget."""

    number: int
    alpha: float
    before: float
    """What the other tests up to its number have spent."""
    rivals: int = 1

    def fits(self, delta: float) -> bool:
        return self.alpha > 0 and self.before + self.alpha * self.rivals <= delta * (1 + 1e-9)


def alpha_for_test(k: int, delta: float, tests: int | None = None) -> float:
    """The level of test `k` (from 1): δ · 6/(π²k²), so that any number of tests spends at most δ.

    A promise of at most `tests` tests scales their shares to sum to δ, and leaves 0 for any later one.

    >>> round(alpha_for_test(1, 0.1), 4), alpha_for_test(1, 0.1, tests=1)
    (0.0608, 0.1)
    """
    if k < 1 or not 0 < delta < 1 or (tests is not None and tests < 1):
        raise ValueError("k and tests count from 1, and delta lies between 0 and 1")
    if tests is None:
        return delta * 6 / (math.pi * k) ** 2
    return delta / k**2 / math.fsum(1 / j**2 for j in range(1, tests + 1)) if k <= tests else 0.0


def total(spent: Iterable[Spend]) -> float:
    """Two branches may each have spent a test of one number. Those are two rounds, and both count."""
    rounds: dict[object, float] = {}
    for test in spent:
        rounds[test.round] = max(rounds.get(test.round, 0.0), test.alpha * test.rivals)
    return sum(rounds.values(), 0.0)


def next_share(spent: Sequence[Spend], delta: float, tests: int | None, rivals: int = 1) -> Share:
    """The schedule's share or, where other branches have left less than that, half of what is left."""
    number, before = max((test.number for test in spent), default=0) + 1, total(spent)
    share = Share(number, alpha_for_test(number, delta, tests) / rivals, before, rivals)
    if share.alpha and not share.fits(delta) and before < delta * _NEARLY_ALL:
        return share._replace(alpha=(delta - before) / 2 / rivals)
    return share


def is_displaced(test: Spend, earlier: Sequence[Spend], delta: float) -> bool:
    """Whether tests that began `earlier`, on other branches, have left no room for this one's share.

    It then counts as the next test, at that test's level. Tests are in the order of their first labels, which no
    outcome can change: going back to an unused plan after seeing another test fail gains nothing.
    """
    taken = any(each.number >= test.number for each in earlier)
    return not Share(test.number, test.alpha, total(earlier), test.rivals).fits(delta * _NEARLY_ALL if taken else delta)


def share_of(test: Spend, spent: Iterable[Spend]) -> Share:
    """A test whose share does not fit certifies nothing."""
    others = (each for each in spent if each.number <= test.number and each.round != test.round)
    return Share(test.number, test.alpha, total(others), test.rivals)
