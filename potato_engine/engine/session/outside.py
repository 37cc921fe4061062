"""New items that `apply` did not keep. They wait on this machine, so that `--rest` can hand them out."""

from collections.abc import Iterable, Iterator

import polars as pl

from potato_engine.engine.session.setup import Key
from potato_engine.ledger.blocks import UNKEPT
from potato_engine.ledger.frames import Frames
from potato_engine.ledger.records import digest
from potato_engine.tables.pool import Pool

_TASK, _CONTENT = "\0task", "\0content"


def task_id(item: str, content: str, *, taken: bool) -> str:
    """The id that people see: the item's own, unless another item has it."""
    return f"{item}~{content[-6:]}" if taken else item


def item_key(key: Key) -> Key:
    return key[0].removesuffix(task_id("", key[1], taken=True)), key[1]


class Outside:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._batches: dict[str, pl.DataFrame] = {}

    def _all(self) -> list[pl.DataFrame]:
        """The batches of items that wait, the latest first."""
        names = self._frames.names(UNKEPT)
        for name in set(names) - self._batches.keys():
            if stored := self._frames.get(name):
                self._batches[name] = stored[0]
        return [self._batches[name] for name in reversed(names) if name in self._batches]

    def __iter__(self) -> Iterator[Key]:
        for batch in self._all():
            yield from batch.select(_TASK, _CONTENT).iter_rows()

    def find(self, ids: Iterable[str]) -> dict[str, tuple[str, dict[str, str]]]:
        """The content hash and fields of each of these ids that waits here."""
        wanted = pl.col(_TASK).is_in(pl.Series(list(ids), dtype=pl.String).implode())
        rows = (row for batch in self._all() for row in batch.filter(wanted).fill_null("").iter_rows(named=True))
        return {row.pop(_TASK): (row.pop(_CONTENT), row) for row in rows}

    def add(self, new: Pool, rows: list[int], in_use: pl.Series) -> None:
        """Keep these rows as a new batch. `in_use` are the ids that other items have."""
        ids, contents = new.ids.gather(rows), new.contents(rows)
        earlier = {item_key(key): key[0] for key in self}
        taken = ids.is_in(pl.concat([in_use, pl.Series(list(earlier.values()), dtype=pl.String)]).implode())
        tasks = [task_id(*key, taken=clash) for *key, clash in zip(ids, contents, taken, strict=True)]
        batch = new.table.select(new.shown)[rows].with_columns(pl.Series(_TASK, tasks), pl.Series(_CONTENT, contents))
        is_new = [key not in earlier for key in zip(ids, contents, strict=True)]
        batch = batch.filter(pl.Series(is_new, dtype=pl.Boolean))
        if len(batch):
            self._frames.put(f"{UNKEPT}{len(self._batches):05}-{digest(contents[:100], len(batch))}", batch)
