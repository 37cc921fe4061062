"""What git may track of a block. Items' texts, and replies that may quote them, stay in the local copy."""

from typing import Any

import msgspec

from potato_engine.ledger import blocks
from potato_engine.ledger.records import Call, encode_lines

_AUDIT = b'{"event":"Audited"'
_QUOTING = [Call._fields.index(name) for name in ("note", "reply")]
_LINES = msgspec.json.Decoder(Any)


def public(part: str, block: bytes) -> bytes:
    """The block without its private fields, under the same id."""
    if part == blocks.LABELS and _AUDIT in block:
        lines = b"".join(map(_without_text, blocks.lines_of(block).splitlines(keepends=True)))
    elif part.startswith(blocks.ANSWERS):
        calls = _LINES.decode_lines(blocks.lines_of(block))
        for call in (each for each in calls if type(each) is list):
            for field in _QUOTING:
                call[field] = None
        lines = encode_lines(calls)
    else:
        return block
    return blocks.abridge(block, lines)


def _without_text(line: bytes) -> bytes:
    return encode_lines([_LINES.decode(line) | {"fields": {}}]) if line.startswith(_AUDIT) else line
