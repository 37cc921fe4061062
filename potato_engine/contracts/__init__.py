"""What can be certified, one folder a kind of contract."""

from collections.abc import Container, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from potato_engine.config.base import ContractSettings
from potato_engine.config.engine import AnyContract
from potato_engine.config.panel import AltTest
from potato_engine.config.question import Question
from potato_engine.config.selective_risk import NUMBER_TOLERANCE, SelectiveRisk

if TYPE_CHECKING:
    from potato_engine.contracts.base import SomeContract

# Named, not imported, so that a project loads only the statistics it uses.
KINDS = {
    "selective_risk": "potato_engine.contracts.selective_risk:SelectiveRiskContract",
    "ppi": "potato_engine.contracts.ppi:PpiContract",
    "cmle": "potato_engine.contracts.cmle:CmleContract",
    "alt_test": "potato_engine.contracts.alt_test:AltTestContract",
    "distributional": "potato_engine.contracts.distributional:DistributionalContract",
    "metrics": "potato_engine.contracts.metrics:MetricsContract",
    "regression": "potato_engine.contracts.regression:RegressionContract",
}
FINISH = "potato_engine.contracts.finish:FinishContract"


def contract_type(kind: str, *, finishes: bool = False) -> "type[SomeContract]":
    module, name = (FINISH if finishes else KINDS[kind]).split(":")
    found: type[SomeContract] = getattr(import_module(module), name)
    return found


def contract_for(settings: ContractSettings, question: Question, plan: Container[str] = ()) -> "SomeContract":
    """`plan` is the keys of a stored plan. In format 1, `scope: dataset` climbed a ladder."""
    finishes = isinstance(settings, SelectiveRisk) and settings.finishes and "ladders" not in plan
    return contract_type(settings.kind, finishes=finishes)(_with_tolerance(settings, question, 0.0), question)


def _with_tolerance(settings: ContractSettings, question: Question, default: float) -> ContractSettings:
    """A contract that matches numbers always names its tolerance, so a record with none is from version 0.2."""
    matches = isinstance(settings, SelectiveRisk) or (isinstance(settings, AltTest) and settings.metric == "accuracy")
    if matches and question.scale == "number" and getattr(settings, "tolerance", None) is None:
        return settings.model_copy(update={"tolerance": default})
    return settings


def stored_contract(
    settings: Mapping[str, object], question: Mapping[str, object], plan: Container[str]
) -> "SomeContract":
    """The contract of a recorded test."""
    keys: ContractSettings = TypeAdapter(AnyContract).validate_python(settings)
    asked = TypeAdapter(Question).validate_python(question)
    return contract_for(_with_tolerance(keys, asked, NUMBER_TOLERANCE), asked, plan)
