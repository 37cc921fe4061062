"""What a pipeline asks of a certificate, as checks that pass or fail."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from potato_engine.blocks import Grid
from potato_engine.engine.summary import ContractReport
from potato_engine.errors import LabelError
from potato_engine.report.phrases import percent
from potato_engine.spelling import suggest
from potato_engine.text import quoted


class Check(NamedTuple):
    name: str
    passed: bool
    message: str


def gate(contracts: Sequence[ContractReport], chosen: Sequence[str], min_coverage: float | None) -> list[Check]:
    """One check for each chosen contract; with none chosen, for each contract. No contract at all is a failure."""
    if not contracts:
        return [Check("contracts", False, "There is no contract, so nothing is certified.")]
    known = dict.fromkeys(name for contract in contracts for name in _names(contract))
    for name in chosen:
        if name not in known:
            raise LabelError(f"--contract: there is no contract {quoted(name)}. {suggest(name, known)}")
    gated = [contract for contract in contracts if not chosen or set(_names(contract)) & set(chosen)]
    if min_coverage is not None:
        if not 0 <= min_coverage <= 1:
            raise LabelError(f"--min-coverage is {min_coverage:g}, but it is a share from 0 to 1. For 75%, write 0.75.")
        if not any(map(_has_coverage, gated)):
            raise LabelError(
                "--min-coverage: none of the gated contracts has a coverage. "
                "Gate on a selective_risk contract, or leave the option out."
            )
    return [_check(contract, min_coverage or 0) for contract in gated]


def check_blocks(checks: Sequence[Check]) -> list[Grid]:
    return [Grid("", (), [("ok" if check.passed else "FAILED", check.name, check.message) for check in checks])]


def _names(contract: ContractReport) -> tuple[str, str]:
    """The names that choose a contract. On a multi-label schema, `<id>` chooses every `<id>:<label>`."""
    return contract["id"], contract["id"].removesuffix(contract["question"].removeprefix(contract["schema"]))


def _has_coverage(contract: Mapping[str, Any]) -> bool:
    return bool(contract["kind"] == "selective_risk")


def _check(contract: Mapping[str, Any], min_coverage: float) -> Check:
    if contract["state"] != "met":
        return Check(contract["id"], False, f"The contract is {contract['state']}. {contract['message']}")
    if _has_coverage(contract) and contract["coverage"] < min_coverage:
        short = f"Coverage is {percent(contract['coverage'], 2)}, below the required {percent(min_coverage, 6)}."
        return Check(contract["id"], False, short)
    return Check(contract["id"], True, contract["claim"])
