"""From the verdicts of a contract's tests to its state. Only `met` claims anything."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

State = Literal["insufficient", "met", "infeasible", "violated", "stale"]


class Verdict(ABC):
    """What the plan and the counts establish, in numbers. Each kind adds its own."""

    @property
    @abstractmethod
    def met(self) -> bool: ...

    @property
    def refuted(self) -> bool:
        """Whether the sample contradicts an assumption."""
        return False

    @property
    def merit(self) -> float:
        """Ranks the met tests of one contract. The report shows the highest, then the latest."""
        return 0.0


def strength(verdict: Verdict) -> tuple[bool, float]:
    return verdict.met, verdict.merit if verdict.met else 0.0


def basis(verdicts: Sequence[Verdict]) -> int | None:
    """Which of the tests on today's inputs, oldest first, speaks for the contract.

    What an earlier test certified stands, unless a later one does as well or any refutes an assumption.
    """
    return max(
        reversed(range(len(verdicts))), key=lambda at: (verdicts[at].refuted, strength(verdicts[at])), default=None
    )


def decided(verdict: Verdict | None, *, alarm: bool) -> Literal["met", "violated"] | None:
    """The state that the basis and the audits of new items give. With None, nothing is claimed either way."""
    if alarm or (verdict and verdict.refuted):
        return "violated"
    return "met" if verdict and verdict.met else None
