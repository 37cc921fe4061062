"""What every part of the config shares."""

from abc import abstractmethod
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from potato_engine.answers.question import Question


class Section(BaseModel):
    """A mapping in the config. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True, use_attribute_docstrings=True)


class ContractSettings(Section):
    """The keys of every contract."""

    id: str = ""
    """The contract's name in reports. The default is `<kind>:<schema>`."""
    kind: str
    schema_name: str = Field("", alias="schema")
    """The schema that the claim is about. It may be left out when there is only one."""
    confidence: float = Field(0.9, gt=0, lt=1)
    """The claim is wrong with probability at most 1 − confidence."""
    tests: int | None = Field(None, ge=1, le=1000)
    """A promise to run at most this many tests, which gives each a larger share of the error budget."""

    def columns(self) -> list[str]:
        """The data columns that the contract reads."""
        return []

    def tracked_columns(self) -> dict[str, Literal["printed", "groups"]]:
        """What git may hold of those: the values if the certificate prints them, or just which items share one."""
        return {}

    @abstractmethod
    def check(self, question: Question) -> None:
        """Raise ValueError, with the remedy, if these keys do not fit a question of the contract's schema."""


class SourceSettings(Section):
    """The keys of every source."""

    id: str
    """The source's name in reports and in the export's origin column."""
    kind: str
    schemas: list[str] | None = None
    """The schemas that it answers. The default is all of them."""

    def answer_columns(self) -> list[str]:
        """The data columns that hold this source's answers, which people must never see."""
        return []
