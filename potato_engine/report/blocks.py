"""The parts of a report, which the text, Markdown and HTML formats each spell in their own way.

Every string in them but `Plot.svg` is plain text, and may be a user's.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Paragraph(NamedTuple):
    title: str
    text: str


class Lines(NamedTuple):
    """What a command says, a sentence or a command a line. A terminal does not wrap them."""

    title: str
    lines: Sequence[str]


class Bullets(NamedTuple):
    title: str
    items: Sequence[str]


class Facts(NamedTuple):
    title: str
    pairs: Sequence[tuple[str, str]]


class Grid(NamedTuple):
    """On a phone, one with more than three columns is shown row by row, headed by its first cells."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Plot(NamedTuple):
    """Only HTML shows it, so it holds no figure that the other blocks lack."""

    title: str
    svg: str
    key: Sequence[tuple[str, str]] = ()
    """Each mark as SVG, with its meaning."""
    note: str = ""


Block = Paragraph | Lines | Bullets | Facts | Grid | Plot


class Chapter(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Finding(NamedTuple):
    """What a reviewer needs of one contract."""

    name: str
    state: str
    claim: str
    facts: Sequence[tuple[str, str]]
    """The question, the evidence, and why it is not met."""
    limits: Sequence[str]


class Report(NamedTuple):
    title: str
    verdict: str
    met: bool
    findings: Sequence[Finding]
    limits: Sequence[str]
    """Those of every claim. Up to here is the first screen."""
    sections: Sequence[Chapter]
    footer: str
