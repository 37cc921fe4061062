"""Waves: each batch of new items is a pool of its own, under the same contracts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from potato_engine.config.model import Config
from potato_engine.errors import LabelError
from potato_engine.ledger.records import Drawn, Labelled, Planned, Record, Wave
from potato_engine.tables.pool import Pool
from potato_engine.text import quoted

MOST_WAVES = 1000


@dataclass(frozen=True)
class WavePool:
    wave: Wave
    pool: Pool | None
    """None once its items have left the data."""


def split(config: Config, pool: Pool, records: Sequence[Record]) -> list[WavePool]:
    """The pool's waves, in the order that they first reached the project. The last always has items."""
    if (waves := config.labeling_engine.waves) is None:
        return [WavePool(Wave("", ""), pool)]
    names = pool.file_names() if waves.by == "file" else pool.column(waves.by).fill_null("")
    if (names == "").any():
        place = pool.place((names == "").arg_true()[0])
        raise LabelError(f"{place}: this item has no {waves.by}, which names its wave. Fill it in, or remove the row.")
    present = names.gather(pool.position.arg_sort()).unique(maintain_order=True).to_list()
    if len(present) > MOST_WAVES:
        raise LabelError(
            f"{config.path.name}: waves.by makes {len(present):,} waves, and the limit is {MOST_WAVES:,}. "
            "Name a column with one value for each batch, such as the week."
        )
    if waves.by != "file" and all(re.search(r"\d", name) for name in present):
        # Those that arrive together go by their numbers, so that a file sorted newest first reads the same.
        present.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    pools = {name: part_of(pool, names == name) for name in present}
    found: dict[str, Wave] = {}
    untagged = set()
    for record in records:
        if isinstance(record, Wave):
            found.setdefault(record.name, record)
        elif isinstance(record, Planned) and not record.wave:
            untagged.add(record.versions["data"])
    for name, part in pools.items():
        # A project that takes up waves keeps its tests, for the wave that they were run on.
        adopts = not found and untagged and part.digest(*part.shown)[:16] in untagged
        found.setdefault(name, Wave(name, "" if adopts else name))
    if not pool.shown:
        _check_ids(pool, names, found, records)
    ordered = [WavePool(wave, pools.get(name)) for name, wave in found.items()]
    last = max(at for at, each in enumerate(ordered) if each.pool)
    return [*ordered[:last], *ordered[last + 1 :], ordered[last]]


def _check_ids(pool: Pool, names: pl.Series, waves: Mapping[str, Wave], records: Sequence[Record]) -> None:
    """With no text, the id is all that tells a new item from one that people have labelled."""
    name_of = {wave.tag: name for name, wave in waves.items()}
    used = {r.item: name_of[r.wave] for r in records if isinstance(r, Drawn | Labelled) and r.wave in name_of}
    for (item, name), row in zip(used.items(), pool.rows(list(used)), strict=True):
        if row is not None and names[row] != name:
            raise LabelError(
                f"{pool.place(row)}: the id {quoted(item)} was used in wave {quoted(name)}, and the items have no text "
                "to tell them apart. Give new items new ids, or put the item back in its wave."
            )


def part_of(pool: Pool, rows: pl.Series) -> Pool:
    return Pool(
        pool.table.filter(rows),
        pool.id_key,
        pool.shown,
        pool.position.filter(rows),
        pool.locate,
        hashes_apostrophes=pool.hashes_apostrophes,
        known_hashes=pool.id_hashes[np.asarray(rows)],
    )
