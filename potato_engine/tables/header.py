"""Find the header of a grid of cells, which may have a title above it and empty columns beside it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from potato_engine.errors import LabelError
from potato_engine.spelling import name_key
from potato_engine.tables import limits
from potato_engine.text import quoted

Row = Sequence[str | None]

SAMPLE_ROWS = limits.TITLE_ROWS + 150
_LONGEST_NAME = 1000
_SURVEY_COLUMNS = ("responseid", "startdate", "enddate", "recordeddate")


class Header(NamedTuple):
    row: int
    expected: int
    """How many of the expected columns it has."""


def find_header(rows: Sequence[Row], expect: Sequence[str]) -> Header:
    """The first row with the most expected names; failing that, the first that is about as wide as most rows."""
    wanted = set(map(name_key, expect))
    filled = [[cell for cell in row[: limits.COLUMNS] if cell and not cell.isspace()] for row in rows]
    widths = Counter(len(cells) for cells in filled if cells)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)

    def rank(index: int) -> tuple[int, bool]:
        cells = filled[index]
        names = {name_key(cell) for cell in cells if len(cell) < _LONGEST_NAME}
        # One name alone, below a full row, is likelier to be a value: a column `type` may well hold `text`.
        stray = len(wanted & names) == 1 < len(wanted) and any(len(above) >= max(usual, 2) for above in filled[:index])
        return 0 if stray else len(wanted & names), len(cells) >= max(min(usual, 2), usual / 2)

    row = max(range(min(len(rows), limits.TITLE_ROWS + 1)), key=rank, default=None)
    return Header(0, 0) if row is None else Header(row, rank(row)[0])


def name_columns(body: pl.DataFrame, header: Row, path: Path, line: int) -> pl.DataFrame:
    """Give the columns their names. One with no name is dropped if empty, and otherwise named after its position."""
    named: dict[str, pl.Series] = {}
    for index, (column, cell) in enumerate(zip(body, header, strict=True)):
        name = (cell or "").strip()
        if not name and not column.str.contains(r"\S").any():
            continue
        name = name or f"column_{index + 1}"
        if name in named:
            raise LabelError(f"{path.name}:{line}: two columns are named {quoted(name)}. Rename or remove one.")
        named[name] = column
    frame = pl.DataFrame(named)
    if frame.width < 2:
        return frame
    # Files that were joined end to end repeat their header. Such a row is emptied, so later rows keep their numbers.
    again = frame.select(pl.all_horizontal(pl.nth(index).eq_missing(name) for index, name in enumerate(named)))
    return pl.DataFrame([column.set(again.to_series(), None) for column in frame]) if again.to_series().any() else frame


def count_subheaders(frame: pl.DataFrame) -> int:
    """How many of the first rows go on with the header, as in a survey's export.

    Qualtrics has a row of wordings, which repeats its own columns' names, and in CSV a row of `{"ImportId": …}`.
    SurveyMonkey has a row of options, with no respondent's id.
    """
    rows = frame.head(2).rows()
    for count, row in enumerate(rows, start=1):
        if 2 * sum((cell or "").startswith('{"ImportId"') for cell in row) > len(row):
            return count
    if not rows:
        return 0
    cells = {name_key(name): name_key(cell or "") for name, cell in zip(frame.columns, rows[0], strict=True)}
    repeated = any(cells.get(name) == name for name in _SURVEY_COLUMNS)
    options = cells.get("respondentid") == "" and not {"response", "openendedresponse"}.isdisjoint(cells.values())
    return int(repeated or options)
