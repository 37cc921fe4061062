"""Write a table in any supported format. A file is replaced whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO, IOBase
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from potato_engine.errors import LabelError
from potato_engine.tables.cells import as_text
from potato_engine.tables.drafts import replacing, unwritable
from potato_engine.text import listed, quoted

XLSX_ROWS = 1_048_575
XLSX_CELL = 32_767
_CELLS_IN_MEMORY = 2_000_000


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV, TSV, JSON, JSON Lines, Parquet or xlsx, by the path's suffix. No cell is altered."""
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise LabelError(f"{path.name} is not a kind of file that can be written. End it in one of {listed(WRITERS)}.")
    with replacing(path) as file:
        try:
            writer(frame, file)
        except pl.exceptions.ComputeError as error:
            raise unwritable(path, error) from None


def _write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    plain = frame.with_columns(as_text(column) for column in frame if not column.dtype.is_numeric())
    # Excel needs the mark to read UTF-8. Other programs may trip on it, so plain ASCII goes without.
    texts = (pl.Series(frame.columns, dtype=pl.String), *plain.select(pl.col(pl.String)))
    plain.write_csv(
        file, separator=separator, include_bom=any(each.str.contains(r"[^\x00-\x7f]").any() for each in texts)
    )


@contextmanager
def new_workbook(file: IO[bytes], cells: int = 0) -> Iterator[Any]:
    """An xlsxwriter workbook for about so many cells. A failure to write it is an OSError."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # Short of memory, xlsxwriter works in named files of the system's temporary folder, which a kill would leave.
    mode = "in_memory" if cells <= _CELLS_IN_MEMORY else "constant_memory"
    # A zip file that fails is left open, and tries to finish itself later.
    packed = BytesIO()
    book = Workbook(packed, {mode: True, "nan_inf_to_errors": True, "use_zip64": True})
    yield book
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    file.write(packed.getbuffer())


def _write_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    if frame.height > XLSX_ROWS:
        raise LabelError(
            f"An xlsx sheet holds {XLSX_ROWS:,} rows, and there are {frame.height:,}. Write CSV or Parquet."
        )
    frame = frame.with_columns(
        column.fill_nan(None) if column.dtype.is_numeric() else as_text(column) for column in frame
    )
    with new_workbook(file, frame.height * frame.width) as book:
        sheet = book.add_worksheet()
        # The text format keeps what is typed into a cell later, such as 007 or 1-2, from being converted.
        text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        for index, column in enumerate(frame):
            sheet.set_column(index, index, 18, text if column.dtype == pl.String else None)
            sheet.write_string(0, index, column.name, bold)
        sheet.freeze_panes(1, 0)
        writers = [sheet.write_string if dtype == pl.String else sheet.write_number for dtype in frame.dtypes]
        for row, cells in enumerate(frame.iter_rows(), start=1):
            for index, cell in enumerate(cells):
                if cell is not None and writers[index](row, index, cell):
                    raise LabelError(
                        f"Row {row + 1} has more in {quoted(frame.columns[index])} than the {XLSX_CELL:,} characters "
                        "of an xlsx cell. Write CSV or Parquet."
                    )


WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".json": lambda frame, file: frame.write_json(cast(IOBase, file)),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
    ".xlsx": _write_workbook,
}
