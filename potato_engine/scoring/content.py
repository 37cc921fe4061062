"""Which of the pool's columns the learner reads, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from potato_engine.arrays import Floats, Vectors
from potato_engine.scoring.distill import lengths
from potato_engine.scoring.features import features_of
from potato_engine.scoring.ranking import Scale
from potato_engine.scoring.ridge import ItemVectors
from potato_engine.scoring.terms import ContentOpinion
from potato_engine.tables.pool import Pool

_BINS = 12


@dataclass(frozen=True)
class Content:
    features: ItemVectors | None = None
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    """Ranks from 0 to 1: of each numeric column, and of each text's length."""
    imitations: dict[object, dict[str, ContentOpinion]] = field(default_factory=dict)
    """What the sources' answers teach, which no label changes."""


def content_of(pool: Pool, columns: Sequence[str], vectors: Vectors | None) -> Content:
    """What people read of each item, the named `columns` and any embeddings."""
    texts, numbers = [], {}
    for name in dict.fromkeys([*pool.shown, *columns]):
        cells = pool.column(name)
        values = cells.cast(pl.Float64, strict=False)
        if values.is_finite().sum() == (cells != "").sum():
            found = values.to_numpy()
            numbers[name] = np.nan_to_num(Scale.of(found)(found), nan=0.5)
            # As words too, since a number's effect need not be monotone.
            texts.append(pl.Series((numbers[name] * _BINS).astype(np.int64)).cast(pl.String))
        else:
            found = lengths(cells)
            numbers[name] = Scale.of(found)(found)
            texts.append(cells)
    return Content(features_of(texts, vectors), numbers) if texts or vectors is not None else Content()
