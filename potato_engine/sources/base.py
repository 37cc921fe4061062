"""What the engine needs of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from potato_engine.answers.question import Question
from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.tables.pool import Pool

RETRIED = "retried answers"
"""In a source's version: how many of its answers a later call has changed."""


class PositionBias(NamedTuple):
    """Counts of the pairs that a judge answered in both orders."""

    pairs: int
    consistent: int
    first: int
    """The pairs in which it favoured whichever came first, both times."""
    second: int


@dataclass(frozen=True)
class Answers:
    """One source's answers to one question, a value for each row of the pool."""

    label: Floats
    """The label's code. NaN where the source abstained, failed or has not been asked."""
    score: Floats
    """What items are ranked by: higher is surer. NaN where there is no confidence."""
    confidence: Floats
    """The score in the source's own scale: a column's value, or a probability."""
    asked: Mask
    """Whether an answer or a failure is on record."""
    version: dict[str, str]
    """What the answers depend on, by name (`model`, `prompt`, `answers`…), for the certificate.

    It changes whenever a recorded answer would differ, and not when missing ones arrive. It holds no secret.
    """
    probabilities: Floats | None = None
    """Rows by labels, where the source gives a distribution."""
    failures: dict[str, int] = field(default_factory=dict)
    """How many items have no usable answer or no confidence, by reason."""
    served_model: str | None = None
    """The model's name as the server gave it. It is known only once an answer has come, so it is not in `version`."""
    position: PositionBias | None = None


Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much is done, and the total."""


class Source(ABC):
    """Machine answers. A source never sees a human label."""

    @abstractmethod
    def answers(self, pool: Pool, question: Question) -> Answers:
        """What is on record. Uses no network, needs no key and writes nothing."""

    @property
    def parts(self) -> tuple["Source", ...]:
        """The sources that are asked in this one's name: itself, or one for each order of a swapped judge."""
        return (self,)

    def files(self, pool: Pool) -> list[Path]:
        """The files besides the config and the data that its answers depend on."""
        return []

    def ask(  # noqa: B027
        self, pool: Pool, question: Question, rows: Ints, *, retry_failed: bool = False, progress: Progress
    ) -> None:
        """Get and record the answers that these rows lack, in the order given."""
