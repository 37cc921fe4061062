"""The parts of a report or of a command's output, which text, Markdown and HTML each spell in their own way.

Every string in them but `Plot.svg` is plain text, and may be a user's.
"""

from collections.abc import Iterator, Sequence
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
    """A table. On a phone, one with more than three columns is shown row by row, headed by its first cells."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Plot(NamedTuple):
    """A picture. Only HTML shows it, so it holds no figure that the other blocks lack."""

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
    """The limits that every claim shares. They end the first screen."""
    sections: Sequence[Chapter]
    footer: str

    def chapters(self) -> Iterator[Chapter]:
        """All between the verdict and the footer, for a format that has no layout of its own for findings."""
        for finding in self.findings:
            facts = [*finding.facts, *(("Limit", limit) for limit in finding.limits)]
            yield Chapter(f"{finding.name}: {finding.state}", [Paragraph("", finding.claim), Facts("", facts)])
        yield Chapter("Limits of every claim", [Bullets("", self.limits)])
        yield from self.sections
