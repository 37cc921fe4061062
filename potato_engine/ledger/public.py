"""What git may track. Items' texts, replies that may quote them, and the data's columns stay in the local copy."""

from pathlib import Path
from typing import Any

import msgspec

from potato_engine.ledger import blocks
from potato_engine.ledger.records import Call, encode_lines

_AUDIT = b'{"event":"Audited"'
_REPLY = Call._fields.index("reply")
_LINES = msgspec.json.Decoder(Any)


def public(part: str, block: bytes) -> bytes:
    """The block without its private fields, under the same id."""
    if part == blocks.LABELS and _AUDIT in block:
        return blocks.abridge(block, b"".join(map(_without_text, blocks.lines_of(block).splitlines(keepends=True))))
    if part.startswith(blocks.ANSWERS):
        lines = _LINES.decode_lines(blocks.lines_of(block))
        if calls := [each for each in lines if type(each) is list and each[_REPLY]]:
            for call in calls:
                call[_REPLY] = None
            return blocks.abridge(block, encode_lines(lines))
    return block


def _without_text(line: bytes) -> bytes:
    return encode_lines([_LINES.decode(line) | {"fields": {}}]) if line.startswith(_AUDIT) else line


def may_be_private(part: str, path: Path) -> bool:
    """Whether a tracked file is of format 2, which kept nothing from git, and of a part that has private fields."""
    if not (part == blocks.LABELS or part.startswith((blocks.ANSWERS, blocks.COLUMN))):
        return False
    with path.open("rb") as file:
        found = blocks.read_header(file.readline())
        return bool(found and found[0] == 2 and (part != blocks.LABELS or _AUDIT in file.read()))


def make_public(part: str, path: Path, draft: Path) -> None:
    """Rewrite or remove a file that `may_be_private`. Every clone gets the same bytes, so their changes merge."""
    if part.startswith(blocks.COLUMN):
        path.unlink()
        return
    found, _ = blocks.scan_file(path.read_bytes())
    draft.write_bytes(b"".join([blocks.header(part), *(public(part, block) for block in found)]))
    draft.replace(path)
