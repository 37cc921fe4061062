"""The rules by which released versions planned and judged, so that their tests stand and their certificates verify.

Nothing here makes a new test. Each module overrides the parts of one kind that differed in format 1.
"""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from potato_engine.answers.question import Question
from potato_engine.config.base import ContractSettings
from potato_engine.config.contracts.panel import AltTest
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.ledger.records import digest

if TYPE_CHECKING:
    from potato_engine.contracts.claim import Claim

NUMBER_TOLERANCE = 0.05
"""In formats 1 and 2, numbers this close, as a share of their range, counted as right by default."""
_CONTRACTS = {
    "selective_risk": "format_1.ladder:LadderContract1",
    "ppi": "format_1.rates:PpiContract1",
    "cmle": "format_1.rates:CmleContract1",
}


def contract_of(kind: str, plan: Mapping[str, Any]) -> str | None:
    """The path of the contract that judges this plan by format 1's rules, or None for a later plan."""
    if not plan or kind != "selective_risk":
        return _CONTRACTS.get(kind) if plan and plan.get("sample", plan).get("edition", 1) == 1 else None
    rungs = (rung for ladder in plan.get("ladders", ())[:1] for rung in ladder["rungs"][:1])
    return _CONTRACTS[kind] if any(rung.get("seen") is None for rung in rungs) else None


def gives_way(kind: str, plan: Mapping[str, Any]) -> bool:
    """Whether a plan has since been bettered, so that it is worth keeping only once a sheet of it is out."""
    if not plan or kind in ("selective_risk", "regression"):
        return False
    # Before format 3, every figure was about the pool.
    if kind == "metrics":
        return "about" not in plan
    return bool(plan.get("sample", plan).get("edition", 1) < (3 if kind in ("ppi", "cmle") else 2))


def named_metric(settings: ContractSettings) -> list[str]:
    """A plan must be made again for a metric that has the key of the default one, which format 1 left unnamed."""
    return [metric] if (metric := getattr(settings, "metric", None)) else []


def replanned(claims: "Sequence[Claim]") -> list[str]:
    """The keys of the claims whose unread plans of format 1 give way: `scope: dataset` then climbed a ladder."""
    return [claim.key for claim in claims if getattr(claim.contract.settings, "finishes", False)]


def with_tolerance(settings: ContractSettings, question: Question, default: float) -> ContractSettings:
    """A contract that matches numbers now always names its tolerance, so a record with none is of format 1 or 2."""
    matches = isinstance(settings, SelectiveRisk) or (isinstance(settings, AltTest) and settings.metric == "accuracy")
    if matches and question.type.numeric and getattr(settings, "tolerance", None) is None:
        return settings.model_copy(update={"tolerance": default})
    return settings


def terms_digest(kind: str, question: Question, terms: dict[str, Any], tested: Container[tuple[str, str]]) -> str:
    """A test that names no tolerance stands for a contract that now asks for the old default."""
    stated = digest(kind, terms)
    if question.type.numeric and terms.get("tolerance") == NUMBER_TOLERANCE and (question.name, stated) not in tested:
        unstated = digest(kind, {name: value for name, value in terms.items() if name != "tolerance"})
        return unstated if (question.name, unstated) in tested else stated
    return stated


def why_stale(claim: "Claim", tested: dict[str, Any], number: int) -> str:
    """If a test with these settings differs from today's only in the old default tolerance, what to do about it."""
    if not claim.question.type.numeric or claim.settings != {"tolerance": 0} | tested:
        return ""
    return (
        f"Test {number} counted an answer within {claim.question.type.margin(NUMBER_TOLERANCE)} of people's label as "
        f"right, which is no longer the default. If that is close enough, add tolerance: {NUMBER_TOLERANCE} to the "
        "contract, and the test counts again. A new test asks for equal numbers."
    )
