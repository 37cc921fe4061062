"""Reading and appending to one file of the ledger, while other processes and git may change it."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from potato_engine.errors import LabelError
from potato_engine.ledger import blocks

_TAIL = 32


@dataclass
class FileState:
    """What has been read of a file."""

    end: int = 0
    tail: bytes = b""
    """The bytes before `end`. They hold a block's hash, so they tell a file that grew from one that was replaced."""
    ids: list[bytes] = field(default_factory=list)
    unfinished: bool = False
    """Something follows `end`."""
    stamp: tuple[int, int, int] | None = None
    """While this is unchanged, the file is not opened again."""

    def extend(self, data: bytes, length: int, found: list[bytes]) -> None:
        """Note that the first `length` bytes of `data`, which hold these blocks, follow what was known."""
        self.ids += map(blocks.id_of, found)
        self.unfinished = length < len(data)
        if length:
            self.end, self.tail = self.end + length, data[length - _TAIL : length]


def read(path: str, known: FileState) -> tuple[FileState, list[bytes]]:
    """The blocks that are new in a file. The state is `known` itself if the file has only grown.

    Raises FileNotFoundError if the file has gone since it was listed. It runs for every file in every transaction,
    so it makes no `Path`.
    """
    found = os.stat(path)  # noqa: PTH116
    stamp = found.st_size, found.st_ctime_ns, found.st_ino
    if stamp == known.stamp:
        return known, []
    with open(path, "rb") as file:  # noqa: PTH123
        file.seek(known.end - len(known.tail))
        if not known.end or file.read(len(known.tail)) != known.tail:
            known = FileState()
            file.seek(0)
        data = file.read()
    try:
        new, length = blocks.scan(data) if known.end else blocks.scan_file(data)
    except blocks.NewerFormatError as error:
        raise LabelError(f"{path}: {error}. Upgrade potato_engine. The ledger is untouched.") from None
    except blocks.DamageError as error:
        if known.end:
            return read(path, FileState())
        raise LabelError(
            f"{path}: {error}. Take the file back from git, or run `label restore CONFIG`, which sets it aside and "
            "rebuilds the record from this machine's other copy."
        ) from None
    known.extend(data, length, new)
    known.stamp = stamp
    return known, new


def append(path: Path, data: bytes, at: int, *, durable: bool) -> bool:
    """Write at the end of a file of `at` bytes, or begin one. False if git replaced or removed it meanwhile."""
    if not at:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("r+b" if at else "xb") as file:
            if file.seek(0, os.SEEK_END) != at:
                return False
            file.write(data)
            file.flush()
            if durable:
                _sync(file, path.parent if not at else None)
        return path.stat().st_size == at + len(data)
    except (FileNotFoundError, FileExistsError):
        return False


def _sync(file: BinaryIO, new_in: Path | None) -> None:
    os.fsync(file.fileno())
    if new_in and os.name == "posix":
        folder = os.open(new_in, os.O_RDONLY)
        # Some network file systems cannot sync a folder, and do not need to.
        with suppress(OSError):
            os.fsync(folder)
        os.close(folder)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. A share that lacks this call has had the fsync.
        with suppress(OSError):
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)
