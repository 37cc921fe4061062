"""Checks as JUnit XML, which most CI systems display."""

from collections.abc import Sequence
from xml.etree import ElementTree

from potato_engine.report.certificate import DOCUMENT
from potato_engine.report.gate import Check
from potato_engine.report.phrases import one_line


def render_junit(checks: Sequence[Check]) -> str:
    totals = {"tests": str(len(checks)), "failures": str(sum(not check.passed for check in checks)), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    cases = ElementTree.SubElement(root, "testsuite", totals, name=DOCUMENT)
    for check in checks:
        case = ElementTree.SubElement(cases, "testcase", classname=DOCUMENT, name=_xml_text(check.name))
        message = _xml_text(check.message)
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = message
        else:
            ElementTree.SubElement(case, "failure", message=message).text = message
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _xml_text(text: str) -> str:
    # XML has no way to write these two, nor the control characters that `one_line` spells out.
    return one_line(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
