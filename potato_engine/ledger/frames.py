"""Tables in the ledger, as Parquet within its blocks. A part's name is a digest of its table, so it never changes."""

from io import BytesIO

import msgspec
import polars as pl

from potato_engine.ledger.blocks import COLUMN
from potato_engine.ledger.records import encode_lines
from potato_engine.ledger.store import Ledger

_ROWS = 200_000


class _Slice(msgspec.Struct):
    at: int
    rows: int
    """How many rows the whole table has."""
    facts: str
    parquet: bytes


_SLICES = msgspec.json.Decoder(_Slice)


class Frames:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, name: str) -> tuple[pl.DataFrame, str] | None:
        """The table and what was stored beside it, if all of it is on record."""
        with self._ledger.transaction(write=False, only=[name]):
            slices = {each.at: each for each in self._ledger.decoded(_SLICES, self._ledger.part(name).order)}
        if 0 not in slices or len(slices) != len(range(0, slices[0].rows, _ROWS)):
            return None
        return pl.concat(pl.read_parquet(slices[at].parquet) for at in sorted(slices)), slices[0].facts

    def names(self, start: str) -> list[str]:
        return sorted(name for name in self._ledger.part_names() if name.startswith(start))

    def has(self, name: str) -> bool:
        """Whether a table is on record. In a transaction that writes, asking mends a copy that git took away."""
        folder = self._ledger.folder
        in_git = folder and (name.startswith(COLUMN) or folder.names(folder.tracked, name))
        return bool((folder and in_git and folder.names(folder.local, name)) or self._ledger.part(name).order)

    def put(self, name: str, frame: pl.DataFrame, facts: str = "") -> None:
        for at in range(0, len(frame), _ROWS):
            frame.slice(at, _ROWS).write_parquet(data := BytesIO(), statistics=False)
            self._ledger.part(name).add(encode_lines([_Slice(at, len(frame), facts, data.getvalue())]))
