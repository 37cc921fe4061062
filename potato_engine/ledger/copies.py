"""The files that hold one copy of a part: the copy that git tracks, or the local one.

A process appends only to a file that it began. So two folders that were copied or cloned from one another never hold
one name with different labels, and can be merged by git or by copying one over the other.
"""

import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from potato_engine.ledger import blocks, files
from potato_engine.ledger.files import FileState
from potato_engine.ledger.folder import SUFFIX, StateFolder
from potato_engine.ledger.public import public

FILE_BYTES = 40_000_000
"""Hosts refuse files of 100 MB, so a file of this size gets no more blocks."""
MERGE_AT = 16
"""How many small files it takes for them to be written again as one."""
_OPEN_SECONDS = 24 * 3600
"""How long a process appends to one file."""
_CLOSED_SECONDS = 7 * _OPEN_SECONDS
"""After this long nobody appends to a file, whatever their clock says."""
_NAME = re.compile(r"[^.]+\.\w+-(?P<began>[0-9a-f]+)\W.*")
_TRIES = 10


class Copy:
    def __init__(self, part: str, folder: StateFolder, *, tracked: bool) -> None:
        self._part, self._folder, self.tracked = part, folder, tracked
        self._place = folder.tracked if tracked else folder.local
        self._files: dict[str, FileState] = {}
        self._own: str | None = None
        """The file that this process appends to."""
        self._undo: list[tuple[Path, int]] = []
        self._merged: list[str] = []
        self.lacking: set[bytes] = set()
        """The ids of the blocks that the part has and these files do not."""

    def held(self) -> Iterator[bytes]:
        """The id of each block in these files."""
        return (each for known in self._files.values() for each in known.ids)

    def read(self) -> tuple[list[bytes], bool]:
        """The blocks that are new in the files, and whether any file has lost some."""
        found: list[bytes] = []
        lost = False
        while True:
            names = self._folder.names(self._place, self._part)
            gone = {_first_name(name): self._files.pop(name) for name in self._files.keys() - names}
            try:
                for name in names:
                    before = self._files.get(name) or gone.pop(_first_name(name), None)
                    self._files[name], new = files.read(f"{self._place}{os.sep}{name}", before or FileState())
                    lost |= before is not None and self._files[name] is not before
                    found += new
            except FileNotFoundError as error:
                if Path(error.filename).is_symlink():
                    raise
                # A writer has renamed it, or merged it into a file that was not listed.
                lost = True
            else:
                return found, lost or bool(gone)

    def write(self, known: Mapping[bytes, bytes], fresh: list[bytes], *, durable: bool) -> None:
        """Append the fresh blocks and those that are lacking. `finish` or `undo` must follow."""
        due, self._undo, self._merged = set(self.lacking), [], []
        if not (due or fresh) or (self.tracked and self._part.startswith(blocks.COLUMN)):
            return
        # Git refuses to put a file back over one that has changed since, so a file that it cut short is left alone.
        if (due and self.tracked) or not self._can_append():
            self._own, self._merged = None, self._mergeable()
            due.update(each for name in self._merged for each in self._files[name].ids)
        # Only the local copy waits for the disk: after a power cut, it mends the other.
        durable = bool(self._merged) or (durable and not self.tracked)
        waiting, tries = blocks.by_clock(known[each] for each in due) + fresh, 0
        while waiting:
            name = self._own or f"{self._part}.{self._folder.writer}-{time.time_ns() // 1000:x}{SUFFIX}"
            state = self._files.get(name) or FileState()
            if count := self._append(name, state, waiting, durable=durable):
                waiting = waiting[count:]
            elif (tries := tries + 1) == _TRIES:
                raise OSError(f"{self._place / name} keeps changing")
            else:
                waiting = blocks.by_clock({*waiting, *(known[each] for each in state.ids)})
            self._own = None if waiting else name

    def _append(self, name: str, state: FileState, waiting: list[bytes], *, durable: bool) -> int:
        """Write as many of the blocks as the file has room for. Returns how many, or 0 if git took the file away."""
        path, count, size = self._place / name, 0, state.end
        while count < len(waiting) and (not count or size + len(waiting[count]) < FILE_BYTES):
            count, size = count + 1, size + len(waiting[count])
        written = [public(self._part, block) if self.tracked else block for block in waiting[:count]]
        # With no line in common, git does not take a small file that was merged away for another one renamed.
        header = b"" if state.end else blocks.header(f"{self._part}-{secrets.token_hex(4)}")
        data = b"".join([header, *written])
        self._undo.append((path, state.end))
        if not files.append(path, data, state.end, durable=durable):
            self._undo.pop()
            return 0
        state.extend(data, len(data), written)
        self._files[name] = state
        return count

    def finish(self) -> None:
        """Both copies have the blocks, so the files that were merged can go."""
        # Windows refuses while a reader has the file open. It then stays as it is, which does no harm.
        with suppress(OSError):
            for name in self._merged:
                (self._place / name).unlink()
                del self._files[name]
            if self._undo and self._own and not self.tracked:
                # Each length has a name of its own, so a copy of the folder made earlier cannot replace this file.
                renamed = f"{_first_name(self._own)}+{self._files[self._own].end}{SUFFIX}"
                (self._place / self._own).rename(self._place / renamed)
                self._files[renamed], self._own = self._files.pop(self._own), renamed
        self._undo, self._merged = [], []
        self.lacking.clear()

    def undo(self, kept: set[bytes]) -> None:
        """Take back what `write` wrote. `kept` are the blocks that the part still has."""
        for path, size in reversed(self._undo):
            with suppress(OSError):
                if size:
                    os.truncate(path, size)
                else:
                    path.unlink()
        self._files, self._own, self._undo, self._merged, self.lacking = {}, None, [], [], set(kept)

    def _can_append(self) -> bool:
        state = self._files.get(self._own) if self._own else None
        if not (self._own and state and state.end):
            return False
        return not state.unfinished and state.end < FILE_BYTES and _age(self._own) < _OPEN_SECONDS

    def _mergeable(self) -> list[str]:
        """The most small files that can become one, of those that no other checkout may still append to.

        None is over a third of the whole. So a block is written again only a few times, and git sees no renamed file.
        """
        mine = f"{self._part}.{self._folder.writer}-"
        closed = [e for e in self._files if not self.tracked or e.startswith(mine) or _age(e) > _CLOSED_SECONDS]
        closed.sort(key=lambda name: self._files[name].end)
        total = count = 0
        for at, name in enumerate(closed, 1):
            total += self._files[name].end
            if at >= MERGE_AT and 3 * self._files[name].end <= total < FILE_BYTES:
                count = at
        return closed[:count]


def _first_name(name: str) -> str:
    """A file's name without the length that a local one carries."""
    return name.removesuffix(SUFFIX).partition("+")[0]


def _age(name: str) -> float:
    """The seconds since the file was begun; 0 if its name does not say."""
    found = _NAME.fullmatch(name)
    return time.time() - int(found["began"], 16) / 1e6 if found else 0.0
