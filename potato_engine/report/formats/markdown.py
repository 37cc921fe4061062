"""Reports as GitHub-flavoured Markdown, for a pull request, a job summary or a data set's card."""

import re
from collections.abc import Sequence

from potato_engine.blocks import Block, Bullets, Facts, Grid, Lines, Paragraph, Plot, Report
from potato_engine.report.gate import Check
from potato_engine.report.phrases import one_line

# Marks that start emphasis, code, a link, a tag, an entity, a cell, maths or a heading's end. An underscore between
# letters starts nothing.
_MARKS = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_START = re.compile(r"^(\d*)([-+=.)])(?=[-+=\s]|$)")
# GitHub turns these into links and notifications even when they are escaped, but not inside code.
_LIVE = re.compile(r"((?<![\w.+-])[\w.+-]*+(?:://|@)[\w./:@%+=?&#-]*[\w/]|www\.[\w./-]*\w)", re.IGNORECASE)


def render_markdown(document: Report) -> str:
    parts = [f"# {_text(document.title)}", f"**{_text(document.verdict)}**"]
    for title, blocks in document.chapters():
        if spelt := [text for block in blocks if (text := _block(block))]:
            parts += [f"## {_text(title)}", *spelt]
    return "\n\n".join([*parts, "---", _text(document.footer)]) + "\n"


def render_outcome(checks: Sequence[Check]) -> str:
    """The gate's outcome, which heads a job summary."""
    outcome = "passed" if all(check.passed for check in checks) else "failed"
    rows = [(check.name, "passed" if check.passed else "failed", check.message) for check in checks]
    return f"## The label gate {outcome}\n\n{_table(['check', 'outcome', 'finding'], rows)}\n"


def _block(block: Block) -> str:
    match block:
        case Plot():
            return ""
        case Paragraph():
            body = _text(block.text)
        case Lines():
            body = "\n\n".join(map(_text, block.lines))
        case Bullets():
            body = "\n".join(f"- {_text(item)}" for item in block.items)
        case Facts():
            body = "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in block.pairs)
        case Grid():
            body = _table(block.columns, block.rows)
    return f"### {_text(block.title)}\n\n{body}" if block.title else body


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(map(_text, row)) + " |" for row in [columns, *rows])
    return "\n".join([head, "|" + "---|" * len(columns), *body])


def _text(text: str) -> str:
    pieces = _LIVE.split(one_line(text))
    spelt = (f"`{piece}`" if index % 2 else _MARKS.sub(r"\\\g<0>", piece) for index, piece in enumerate(pieces))
    return _LIST_START.sub(r"\1\\\2", "".join(spelt))
