"""Where a certificate and its gate's outcome go: the terminal, files and a CI system."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from potato_engine.engine.session.files import Output, check_output
from potato_engine.errors import LabelError
from potato_engine.report.certificate import DOCUMENT, Certificate
from potato_engine.report.content.document import make_document
from potato_engine.report.formats.markdown import render_markdown, render_outcome
from potato_engine.report.formats.text import render_text
from potato_engine.report.gate import Check
from potato_engine.tables.drafts import replacing

_FORMATS = {".txt": "text", ".json": "json", ".md": "md", ".html": "html", ".htm": "html", ".csv": "csv", ".tex": "tex"}
_OURS = f"(?=.*?{DOCUMENT})".encode()
_CERTIFICATE = Output.marked(
    "an earlier certificate",
    rb'(?=(# )?Certificate|{\s*"document"|<!doctype html|% Tables|(\xef\xbb\xbf)?contract,state,)' + _OURS,
)
_JUNIT = Output.marked("an earlier JUnit report", rb"<\?xml[^>]*>\s*<testsuites" + _OURS)
# GitHub drops a step's whole summary when it is larger.
_SUMMARY_BYTES = 1024 * 1024


def render(certificate: Certificate, style: str, *, full: bool = True) -> bytes:
    """As `text`, `json`, `md` or `html`, or as tables in `csv` or `tex`. UTF-8. Only text can be less than `full`."""
    if style == "json":
        # The evidence has entries for every item, and indenting them would more than double the file.
        return _utf8(json.dumps(certificate, indent=None if "evidence" in certificate else 2) + "\n")
    if style in ("csv", "tex"):
        from potato_engine.report.formats import tables

        return tables.render_csv(certificate) if style == "csv" else _utf8(tables.render_latex(certificate))
    document = make_document(certificate)
    if style == "html":
        from potato_engine.report.formats.page import render_template

        return _utf8(render_template("certificate.html", document=document))
    return _utf8(render_markdown(document) if style == "md" else render_text(document, full=full))


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise LabelError(f"{path}: the name gives no format. End it in {', '.join(_FORMATS)}, or add --format.")
    return _FORMATS[path.suffix.lower()]


def write_reports(
    certificates: dict[Path, bytes], checks: Sequence[Check], junit: Path | None, inputs: Sequence[Path] = ()
) -> None:
    """Write the certificate's files and the JUnit report: all of them, unless one would replace something else."""
    for path in certificates:
        check_output(path, _CERTIFICATE, inputs)
    if junit:
        from potato_engine.report.formats.junit import render_junit

        if junit.resolve() in map(Path.resolve, certificates):
            raise LabelError(f"{junit} is named for both the certificate and --junit. Give each its own file.")
        check_output(junit, _JUNIT, inputs)
        certificates = certificates | {junit: _utf8(render_junit(checks))}
    for path, content in certificates.items():
        if path.is_char_device() or path.is_fifo():
            path.write_bytes(content)
            continue
        with replacing(path) as file:
            file.write(content)


def add_to_job_summary(checks: Sequence[Check], certificate: Certificate | None = None) -> None:
    place = os.environ.get("GITHUB_STEP_SUMMARY")
    if not place:
        raise LabelError("--github-summary: GITHUB_STEP_SUMMARY is not set. Outside GitHub Actions, leave it out.")
    outcome = _utf8(render_outcome(checks) + "\n")
    whole = outcome + (render(certificate, "md") if certificate else b"")
    with Path(place).open("ab") as file:
        fits = file.tell() + len(whole) <= _SUMMARY_BYTES
        file.write(whole if fits else outcome + b"The certificate is too long for a job summary.\n")


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
