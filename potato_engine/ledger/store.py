"""The ledger: its parts, and transactions on them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from typing import TypeVar

import msgspec

from potato_engine.errors import LabelError
from potato_engine.ledger import blocks, public
from potato_engine.ledger.blocks import HOLDS, LABELS, SPENDING
from potato_engine.ledger.folder import Stamps, StateFolder, stamp
from potato_engine.ledger.part import Part
from potato_engine.ledger.records import Audited, Drawn, Labelled, Lost, Migrated, Record, encode_lines, share_values
from potato_engine.text import counted

T = TypeVar("T")
RECORDS: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
_SHARED_AT = 15_000
_log = logging.getLogger("potato_engine")


class Ledger:
    """Nothing is read before the first transaction, and nothing is made on disk before the first that writes."""

    def __init__(self, folder: StateFolder | None = None, *, quiet: bool = False) -> None:
        """Without a folder, the ledger lives in memory."""
        self.folder, self._quiet = folder, quiet
        self.records: list[Record] = []
        """The records, in an order that every checkout agrees on. Any change but an append makes a new list."""
        self._parts: dict[str, Part] = {}
        self._open: list[Part] | None = None
        self._writing = False
        self._told_git = self._warned = self._made_public = False
        self._format_1: Stamps = {}
        self._format_1_blocks: dict[str, list[bytes]] = {}
        self._start_over()

    def _start_over(self) -> None:
        self.records = []
        self._decoded, self._epoch, self._saved = 0, -1, 0
        self._spans: dict[bytes, Sequence[Record]] = {}
        self._heads: set[bytes] = set()
        self.missing: set[bytes] = set()
        """Blocks that others came after, and that no file has."""

    def part(self, name: str) -> Part:
        """Parts are read when first used, so that the answers to old prompts cost nothing."""
        if name not in self._parts:
            part = Part(name, self.folder, tracked=not blocks.is_local(name))
            part.catch_up()
            part.take(self._format_1_blocks.get(name, ()))
            self._parts[name] = part
            if self._open is not None:
                self._open.append(part)
        return self._parts[name]

    def part_names(self) -> list[str]:
        names = [*self._parts, *self._format_1_blocks, *(self.folder.parts() if self.folder else ())]
        return list(dict.fromkeys(names))

    def decoded(self, decoder: "msgspec.json.Decoder[T]", found: Iterable[bytes]) -> list[T]:
        try:
            return decoder.decode_lines(b"".join(map(blocks.lines_of, found)))
        except msgspec.DecodeError as error:
            place = self.folder.tracked if self.folder else "The ledger"
            raise LabelError(f"{place} holds a record that cannot be read ({error}). Upgrade potato_engine.") from None

    @property
    def in_transaction(self) -> bool:
        return self._open is not None

    def add(self, records: Iterable[Record]) -> None:
        assert self._writing and self._open is not None, "records are added within a transaction that writes"
        self.records += records

    def before(self, record: Record) -> list[Record]:
        """The records that a record's writer knew of, which leaves out what another branch did meanwhile."""
        at = next((index for index, each in enumerate(self.records) if each is record), len(self.records))
        if not self.folder or at >= self._saved:
            return self.records[:at]
        home = next(name for name, span in self._spans.items() if any(each is record for each in span))
        known, waiting, met = self.part(LABELS).blocks, [home], {home}
        while waiting:
            parents = (known.keys() & blocks.parents_of(known[waiting.pop()])) - met
            waiting += parents
            met |= parents
        earlier = (each for name, span in self._spans.items() if name in met for each in span)
        return list(takewhile(lambda each: each is not record, earlier))

    @contextmanager
    def transaction(
        self, *, write: bool = True, only: Sequence[str] = (), durable: bool = True, gaps: bool = False
    ) -> Iterator[None]:
        """All or nothing, on an up-to-date view of every part in use, or `only` of these. It joins one that is open.

        A write is on disk when it ends, with whatever git or an accident took from either copy of the record.
        """
        if self._open is not None:
            assert self._writing or not write
            yield
            return
        with ExitStack() as stack:
            if write and self.folder:
                stack.enter_context(self.folder.locked())
            stack.callback(setattr, self, "_open", None)
            self._begin(only, write=write, gaps=gaps)
            try:
                yield
                if write:
                    self._commit(durable=durable)
            except BaseException:
                for part in self._parts.values():
                    part.discard()
                if len(self.records) > self._saved:
                    self.records = self.records[: self._saved]
                raise

    def _begin(self, only: Sequence[str], *, write: bool, gaps: bool) -> None:
        self._writing = write
        if not only:
            self._read_format_1(write=write)
        names = only or dict.fromkeys([LABELS, SPENDING, *self._parts, *(self._format_1_blocks if write else ())])
        parts = [self.part(name) for name in names]
        for part in parts:
            part.catch_up()
        self._open = parts
        if self.folder and not only:
            self._decode()
            if self.missing and not gaps:
                raise LabelError(
                    f"{self.folder.tracked} lacks a part of the record that later parts follow. Whoever wrote it "
                    f"should run `git add {self.folder.path.name}` and commit. If it is gone for good, run "
                    "`label restore CONFIG`, which goes on without it and without the tests so far."
                )
            self._notice_loss(write=write)
            if write and not self._made_public:
                with self.folder.explained():
                    self._make_public(self.folder)

    def _make_public(self, folder: StateFolder) -> None:
        """Take out of git's files what format 2 left in them, once the local copy has it."""
        files = [(path.name.partition(".")[0], path) for path in folder.files(folder.tracked)]
        if Audited not in map(type, self.records):
            files = [(name, path) for name, path in files if name != LABELS]
        private = [(name, path) for name, path in files if public.may_be_private(name, path)]
        for name in dict(private):
            part = self._parts.get(name) or Part(name, folder)
            part.catch_up()
            part.save()
        for name, path in private:
            public.make_public(name, path, folder.local / "draft")
        if private:
            _log.warning("The ledger is now in format %d. Commit it: git add %s", blocks.FORMAT, folder.path.name)
        self._made_public = True

    def _decode(self) -> None:
        part = self.part(LABELS)
        if part.epoch != self._epoch:
            self._start_over()
        shared = len(self.records)
        for block in part.order[self._decoded :]:
            span = self.decoded(RECORDS, [block])
            self._place(block, span)
            if isinstance(span[0], Migrated) and self.records:
                # Two copies of one old ledger begin alike.
                known = {encode_lines([each]) for each in self.records if isinstance(each, Drawn | Labelled)}
                span = [each for each in span if encode_lines([each]) not in known]
            self.records += span
            if len(self.records) - shared > _SHARED_AT:
                share_values(self.records[shared:])
                shared = len(self.records)
        self._epoch, self._saved = part.epoch, len(self.records)

    def _place(self, block: bytes, span: Sequence[Record]) -> None:
        parents = blocks.parents_of(block)
        self.missing.update(parent for parent in parents if parent not in self._spans)
        self.missing.difference_update(name.encode() for each in span if type(each) is Lost for name in each.blocks)
        self._heads.difference_update(parents)
        self._heads.add(blocks.id_of(block))
        self._spans[blocks.id_of(block)] = span
        self._decoded += 1

    def _commit(self, *, durable: bool) -> None:
        new = self.records[self._saved :]
        if not self.folder:
            for part in self._open or ():
                part.save()
            self._saved = len(self.records)
            return
        labels = self.part(LABELS) if new else None
        if labels:
            labels.add(encode_lines(new), sorted(self._heads))
        with self.folder.explained():
            if not self._told_git or not self.folder.tracked.exists():
                self.folder.tell_git()
                self._told_git = True
            # Labels last: if anything fails, they are not recorded, as the message says.
            for part in sorted(self._open or (), key=lambda each: each.name == LABELS):
                part.save(durable=durable and part.name != HOLDS)
            if labels:
                self._place(labels.order[-1], new)
            self._saved = len(self.records)
            if self._format_1_blocks and self._format_1_blocks.keys() <= {part.name for part in self._open or ()}:
                self._retire_format_1(self.folder)

    @property
    def is_ahead_of_git(self) -> bool:
        return bool(self.part(LABELS).untracked or self.part(SPENDING).untracked)

    def _notice_loss(self, *, write: bool) -> None:
        assert self.folder
        lost = [self._spans[blocks.id_of(block)] for block in self.part(LABELS).untracked]
        if self._quiet or self._format_1_blocks or not self.is_ahead_of_git:
            self._warned = False
        elif write or not self._warned:
            labels = sum(type(each) is Labelled for span in lost for each in span)
            _log.warning(
                "%s was older than this machine's copy of the record, which has %s. The fuller one counts. %s",
                self.folder.tracked,
                counted(labels, "more label"),
                "It is written back now: commit it." if write else "`label run` writes it back, for you to commit.",
            )
            self._warned = True

    def _read_format_1(self, *, write: bool) -> None:
        stamps = stamp(self.folder.format_1) if self.folder else {}
        if self.folder and any(stamps.values()) and (write or stamps != self._format_1):
            from potato_engine.ledger import format_1

            self._format_1, self._format_1_blocks = stamps, format_1.read_folder(self.folder, closing_it=write)
            for name, part in self._parts.items():
                part.take(self._format_1_blocks.get(name, ()))

    def _retire_format_1(self, folder: StateFolder) -> None:
        """Left in place, it would give an older version a result that no longer holds."""
        folder.tell_git()
        for path in [*folder.format_1, *folder.path.glob("ledger.sqlite-*")]:
            if path.exists():
                folder.set_aside(path)
        for path in [folder.path / "summary.json", *folder.path.glob("pool-*")]:
            path.unlink(missing_ok=True)
        self._format_1_blocks = {}
        _log.warning("The ledger is now in format %d. Commit it: git add %s", blocks.FORMAT, folder.path.name)
