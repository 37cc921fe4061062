"""A word model, distilled from the machine's own answers, that says how typical an answer is of its text.

It is naive Bayes, one class against the rest, with each item left out of its own counts. That has a closed form, so
the same pool gives the same scores anywhere and no model need be stored.
"""

import numpy as np
import polars as pl

from potato_engine.arrays import Floats

_CHARACTERS = 2000
_SMOOTHING = 4


def _words(texts: pl.Series, label: Floats) -> pl.DataFrame:
    found = pl.col("word").str.slice(0, _CHARACTERS).str.to_lowercase().str.extract_all(r"\p{Han}|\w+").list.unique()
    frame = pl.DataFrame({"word": texts, "label": label}).with_row_index("row").filter(pl.col("label").is_not_nan())
    return frame.with_columns(found).explode("word").drop_nulls().with_columns(pl.col("word").hash())


def lengths(texts: pl.Series) -> Floats:
    return texts.str.len_chars().fill_null(0).to_numpy().astype(np.float64)


def typicality(texts: pl.Series, label: Floats, taught: tuple[pl.Series, Floats] | None = None) -> Floats:
    """The log-odds of each answer given its text. The model learns from `taught`, or else from the other items."""
    asked = _words(texts, label)
    lesson, own = (asked, 1) if taught is None else (_words(*taught), 0)
    classes = lesson.group_by("label").agg(prior=(pl.len() + 1) / (lesson.height + 2))
    counts = (
        asked.join(classes, on="label")
        .join(lesson.group_by("word").agg(seen=pl.len().cast(pl.Int64) - own), on="word")
        .join(
            lesson.group_by("word", "label").agg(alike=pl.len().cast(pl.Int64) - own), on=["word", "label"], how="left"
        )
    )
    prior = pl.col("prior")
    share = (pl.col("alike").fill_null(0) + _SMOOTHING * prior) / (pl.col("seen") + _SMOOTHING)
    # Whole numbers, so that the sum does not depend on its order.
    lift = (1000 * (share / (1 - share) * (1 - prior) / prior).log()).round().cast(pl.Int64)
    odds = (prior / (1 - prior)).log().first()
    rows = counts.group_by("row").agg(value=lift.sum() / 1000 / (pl.len() + 1).sqrt() + odds)
    values = np.zeros(len(label))
    values[rows["row"].to_numpy()] = rows["value"].to_numpy().round(9)
    return values
