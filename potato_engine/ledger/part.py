"""One part of the ledger: every block that this process has met, kept in step with the files.

Each block is in a file that git tracks, and in a local one. What either lacks is copied from the other, or from
memory, and nothing is ever taken away.
"""

import time
from collections.abc import Iterable

from potato_engine.ledger import blocks
from potato_engine.ledger.copies import Copy
from potato_engine.ledger.folder import StateFolder


class Part:
    def __init__(self, name: str, folder: StateFolder | None, *, tracked: bool = True) -> None:
        """Without a folder, the part lives in memory."""
        self.name = name
        self.blocks: dict[bytes, bytes] = {}
        """Each block, by its id."""
        self.order: list[bytes] = []
        """The blocks by their clocks, which is the same order on every machine."""
        self.epoch = 0
        """Grows when `order` changes otherwise than at its end."""
        self._copies = [Copy(name, folder, tracked=False)] if folder else []
        self._copies += [Copy(name, folder, tracked=True)] if folder and tracked else []
        self._fresh: list[bytes] = []
        self._clock = 0

    @property
    def untracked(self) -> list[bytes]:
        """The blocks that git's files have lost, or never had."""
        return [self.blocks[each] for copy in self._copies if copy.tracked for each in copy.lacking]

    def add(self, lines: bytes, after: Iterable[bytes] = ()) -> bytes:
        """Seal lines as a new block, for `save` to write. Returns its id."""
        self._clock = max(time.time_ns() // 1000, self._clock + 1)
        block = blocks.seal(lines, self._clock, after)
        self.blocks[blocks.id_of(block)] = block
        self.order.append(block)
        self._fresh.append(block)
        return blocks.id_of(block)

    def discard(self) -> None:
        """Forget what was added and not saved."""
        if fresh := set(self._fresh):
            self.order = [block for block in self.order if block not in fresh]
            self.blocks = {blocks.id_of(block): block for block in self.order}
            self._fresh, self.epoch = [], self.epoch + 1

    def take(self, found: Iterable[bytes]) -> int:
        """Take in blocks from anywhere. Returns how many were new. A whole block replaces its abridged form."""
        new: dict[bytes, bytes] = {}
        whole = False
        for block in found:
            name = blocks.id_of(block)
            if not (known := new.get(name) or self.blocks.get(name)):
                new[name] = block
            elif blocks.is_abridged(known) and not blocks.is_abridged(block):
                (new if name in new else self.blocks)[name], whole = block, True
                for copy in self._copies[:1]:
                    copy.lacking.add(name)
        if whole:
            self.order, self.epoch = blocks.by_clock(self.blocks.values()), self.epoch + 1
        if not new:
            return 0
        self.blocks |= new
        for copy in self._copies:
            copy.lacking.update(new)
        arrived = blocks.by_clock(new.values())
        if self.order and blocks.clock_of(arrived[0]) <= self._clock:
            self.order, self.epoch = blocks.by_clock(self.order + arrived), self.epoch + 1
        else:
            self.order += arrived
        self._clock = blocks.clock_of(self.order[-1])
        return len(new)

    def catch_up(self) -> None:
        """Read what other processes and git have done.

        The local copy is read first: it is written last, and it has what the tracked one leaves out.
        """
        for copy in self._copies:
            found, lost = copy.read()
            self.take(found)
            if lost:
                copy.lacking = set(self.blocks).difference(copy.held())
            else:
                copy.lacking.difference_update(map(blocks.id_of, found))

    def save(self, *, durable: bool = True) -> None:
        """Write the new blocks, and those that a copy lacks. The caller holds the lock and has caught up."""
        try:
            for copy in reversed(self._copies):
                copy.write(self.blocks, self._fresh, durable=durable)
        except OSError:
            # All or nothing, so that a command that reports a failure can simply be repeated.
            for copy in self._copies:
                copy.undo(self.blocks.keys() - map(blocks.id_of, self._fresh))
            raise
        for copy in self._copies:
            copy.finish()
        self._fresh = []
