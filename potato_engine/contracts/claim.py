"""A contract on one question, with all that its test is about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from potato_engine.answers.question import Question
from potato_engine.contracts.base import SomeContract
from potato_engine.contracts.inputs import Inputs
from potato_engine.ledger.records import digest


@dataclass(frozen=True, eq=False)
class Claim:
    """A contract on a multi-label schema has a claim for each label."""

    id: str
    contract: SomeContract
    inputs: Inputs
    versions: dict[str, str]
    """A test with other versions is stale."""

    @property
    def question(self) -> Question:
        return self.contract.question

    @property
    def kind(self) -> str:
        return str(self.contract.settings.kind)

    @property
    def delta(self) -> float:
        return round(1 - float(self.contract.settings.confidence), 15)

    @cached_property
    def key(self) -> str:
        return digest(self.question.name, self.versions)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dict(self.contract.settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)) | {
            "kind": self.kind,
            "confidence": self.contract.settings.confidence,
        }
