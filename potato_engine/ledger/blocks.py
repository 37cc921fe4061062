"""The ledger's files: a header, then blocks. A block is JSON lines, and a last line that seals them.

A block is written whole or not at all, and is known by its hash, so it can stand in any number of files, in any order.
"""

import re
from collections.abc import Iterable, Iterator

from xxhash import xxh3_64_hexdigest

FORMAT = 3
KIND = "potato_engine ledger"

# The parts of a ledger.
LABELS = "labels"
"""The part with people's labels and all that gives them meaning: draws, samples, plans and results."""
SPENDING = "spending"
HOLDS = "holds"
"""The part that says who has which item. It stays on this machine."""
TRIALS = "trials"
ANSWERS = "answers-"
"""Starts the name of a part with machine answers, and is followed by the start of a recipe's digest."""
UNKEPT = "unkept-"
"""Starts the name of a batch of items that `apply` did not keep. It stays on this machine."""
COLUMN = "column-"
"""Starts the name of a part with one column of the data. It goes into backups, but not to git."""

_SEAL = b'\n{"sealed":'
_ID = slice(-19, -3)
_ABRIDGED = b'"abridged":"'
_HEADER = re.compile(rb'\{"kind":"%b","format":(\d{1,9})(?:,"part":"([a-z0-9-]{1,40})")?\}\r?\n' % KIND.encode())
# What git adds to a file: carriage returns, and the marks of a conflict. Both sides of one are wanted.
_FROM_GIT = re.compile(rb"\r|^[<=>|]{7}.*\n", re.MULTILINE)


class DamageError(ValueError):
    """Bytes that no writer left, even one that was killed."""

    def __init__(self, line: int) -> None:
        super().__init__(f"line {line:,} or one just after it was changed or damaged")


class NewerFormatError(ValueError):
    def __init__(self, found: int) -> None:
        super().__init__(f"it has format {found}, from a newer version of potato_engine; this one reads up to {FORMAT}")


def is_local(part: str) -> bool:
    return part == HOLDS or part.startswith(UNKEPT)


def part_of(recipe: str) -> str:
    return ANSWERS + recipe[:16]


def header(part: str, version: int = FORMAT) -> bytes:
    return f'{{"kind":"{KIND}","format":{version},"part":"{part}"}}\n'.encode()


def read_header(data: bytes, start: int = 0) -> tuple[int, str, int] | None:
    """The format, the part and the end of the header at `start`, if there is one."""
    found = _HEADER.match(data, start)
    if found and int(found[1]) > FORMAT:
        raise NewerFormatError(int(found[1]))
    return found and (int(found[1]), (found[2] or b"").decode(), found.end())


def seal(lines: bytes, clock: int, after: Iterable[bytes] = ()) -> bytes:
    """Make a block of lines. `clock` is in microseconds, and later than that of the blocks that it comes `after`."""
    parents = b",".join(b'"%b"' % each for each in after)
    text = b'%b{"sealed":%d,"after":[%b],"id":"' % (lines, clock, parents)
    return b'%b%b"}\n' % (text, xxh3_64_hexdigest(text).encode())


def abridge(block: bytes, lines: bytes) -> bytes:
    """A block with other lines that keeps its id and its place. A second hash then guards it."""
    if lines == lines_of(block):
        return block
    text = lines + block[block.rindex(_SEAL) + 1 : block.rindex(b"]") + 2] + _ABRIDGED
    return b'%b%b","id":"%b"}\n' % (text, xxh3_64_hexdigest(text + id_of(block)).encode(), id_of(block))


def is_abridged(block: bytes) -> bool:
    return not block.endswith(b'],"id":"', 0, _ID.start)


def id_of(block: bytes) -> bytes:
    return block[_ID]


def lines_of(block: bytes) -> bytes:
    return block[: block.rindex(_SEAL) + 1]


def clock_of(block: bytes) -> int:
    start = block.rindex(_SEAL) + len(_SEAL)
    return int(block[start : block.index(b",", start)])


def by_clock(found: Iterable[bytes]) -> list[bytes]:
    return sorted(found, key=lambda block: (clock_of(block), block[_ID]))


def parents_of(block: bytes) -> list[bytes]:
    return block[block.rindex(b"[") : block.rindex(b"]")].split(b'"')[1::2]


def _pieces(data: bytes, start: int) -> Iterator[bytes]:
    while (mark := data.find(_SEAL, start)) >= 0 and (end := data.find(b"\n", mark + 1) + 1):
        yield data[start:end]
        start = end


def _is_sound(block: bytes) -> bool:
    if xxh3_64_hexdigest(block[: _ID.start]).encode() == block[_ID]:
        return True
    text, mark, rest = block.rpartition(_ABRIDGED)
    return rest == b'%b","id":"%b"}\n' % (xxh3_64_hexdigest(text + mark + block[_ID]).encode(), block[_ID])


def scan(data: bytes, start: int = 0) -> tuple[list[bytes], int]:
    """The blocks from `start` on, and where they end. What follows is a block that is not, or never was, finished."""
    found = list(_pieces(data, start))
    end = start + sum(map(len, found))
    whole_lines = data[end:].split(b"\n")[:-1]
    if all(map(_is_sound, found)) and all(line[:1] + line[-1:] in (b"{}", b"[]") for line in whole_lines):
        return found, end
    if (plain := _FROM_GIT.sub(b"", data[start:])) != data[start:]:
        # The end is given as unknown, so that nothing is appended to such a file.
        return scan(data[:start] + plain, start)[0], 0
    sound = next((index for index, block in enumerate(found) if not _is_sound(block)), len(found))
    raise DamageError(data.count(b"\n", 0, start + sum(map(len, found[:sound]))) + 1)


def scan_file(data: bytes) -> tuple[list[bytes], int]:
    if found := read_header(data):
        return scan(data, found[2])
    # A writer may be killed within the first line, and a power cut may leave zeros.
    if b"\n" in data or not header("").startswith(data.rstrip(b"\0")[:40]):
        raise DamageError(1)
    return [], 0


def ids_in(data: bytes) -> list[bytes]:
    """The blocks that a file has seals for, sound or not."""
    return re.findall(rb'[\]"],"id":"([0-9a-f]{16})"\}', data)


def salvage(data: bytes) -> list[bytes]:
    """The blocks of a damaged file that are still sound."""
    data = _FROM_GIT.sub(b"", data)
    return list(filter(_is_sound, _pieces(data, data.find(b"\n") + 1)))
