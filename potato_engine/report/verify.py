"""Checking a JSON certificate with no ledger, config or endpoint."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, cast

from polars import DataFrame
from polars.exceptions import PolarsError

from potato_engine.engine.output.table import labels_digest, locate_changes
from potato_engine.errors import LabelError
from potato_engine.report.certificate import Certificate
from potato_engine.report.checking.parse import misshapen, outsized, read_certificate
from potato_engine.report.checking.recompute import Rules, recompute, redraw
from potato_engine.report.checksums import edits
from potato_engine.report.gate import Check, gate
from potato_engine.tables.cells import unescaped
from potato_engine.tables.formulas import DELIMITED
from potato_engine.tables.read import read_table
from potato_engine.text import counted
from potato_engine.version import __version__

LIMITS = (
    "This shows that the verdicts follow from the recorded plans and counts. It cannot show that people really gave\n"
    "those labels, or that no other attempt was thrown away. The checksums are no signature: anyone can redo them."
)
_NAMED = 20


def verify(
    path: Path, labels: Path | None = None, chosen: Sequence[str] = (), min_coverage: float | None = None
) -> list[Check]:
    """Check the file, then the export if one is given. A sound certificate is then gated as `gate` does."""
    found = read_certificate(path)
    if checks := _failed("format", outsized(found)):
        return checks
    checks = _failed("checksums", edits(found)) or [Check("checksums", True, "No field was edited.")]
    if faults := _failed("format", misshapen(found)):
        return checks + faults
    certificate = cast(Certificate, found)
    checks += _figures(certificate)
    if "evidence" in certificate:
        redrawn = "The samples were drawn again from the seed, and give the recorded counts."
        checks += _failed("evidence", redraw(certificate)) or [Check("evidence", True, redrawn)]
    sound = all(check.passed for check in checks)
    if labels:
        same = f"{labels.name} holds the certified labels."
        changes = (f"{labels.name}: {change}" for change in _label_changes(labels, certificate["export"]))
        checks += _failed("labels", changes) or [Check("labels", True, same)]
    # The claims of an unsound file are not repeated.
    return checks + (gate(certificate["contracts"], chosen, min_coverage) if sound else [])


def _failed(name: str, faults: Iterable[str]) -> list[Check]:
    first = list(islice(faults, _NAMED + 1))
    if len(first) > _NAMED:
        first[-1] = "There is more"
    return [Check(name, False, f"{fault}.") for fault in first]


def _figures(certificate: Certificate) -> list[Check]:
    checks = _failed("figures", recompute(certificate))
    if checks and (version := certificate["engine_version"]) != __version__:
        advice = f"Version {version} made this certificate, and this is {__version__}. Check it with that version too."
        checks.append(Check("version", False, advice))
    tests = sum(test["spent"] for contract in certificate["contracts"] for test in contract["tests"])
    holds = f"The schedule, plans and verdicts of {counted(tests, 'test')} hold."
    if Rules.of(certificate).reworded:
        holds += " Another version worded the file, so only its numbers are checked: trust the claims below."
    return checks or [Check("figures", True, holds)]


def _label_changes(path: Path, export: Mapping[str, Any]) -> list[str]:
    columns = export.get("columns")
    if not (isinstance(columns, list) and all(isinstance(name, str) for name in columns)):
        return ["the certificate names no columns to compare"]
    frame = read_table(path, expect=columns).frame
    if missing := [name for name in columns if name not in frame.columns]:
        return [f'it has no column "{name}"' for name in missing]
    try:
        if labels_digest(frame, columns) == export["digest"]:
            return []
        # An export of format 1 has an apostrophe before each cell that looks like a formula.
        delimited = path.suffix.lower() in DELIMITED
        if delimited and labels_digest(DataFrame([*map(unescaped, frame)]), columns) == export["digest"]:
            return []
        return locate_changes(frame, export) or ["its labels are not the certified ones"]
    except LabelError as error:
        return [str(error).partition(". ")[0]]
    except (ValueError, LookupError, TypeError, PolarsError):
        return ["the certificate's record of the export is damaged"]
