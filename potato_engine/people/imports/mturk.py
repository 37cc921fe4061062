"""Read the batch results of Amazon Mechanical Turk."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from potato_engine.engine.desk import Desk
from potato_engine.errors import LabelError
from potato_engine.people.imports.choosing import item_columns, questions
from potato_engine.people.imports.rows import Columns, ImportOptions, Rows, numbered, rejections, spread
from potato_engine.tables.table import Table

COLUMNS = ("WorkerId", "AssignmentStatus", "WorkTimeInSeconds", "Reject")
_FORM = "taskAnswers"
_NOTES = ("note", "notes", "comment", "comments", "feedback")


def recognises(table: Table) -> bool:
    return "WorkerId" in table.frame and bool(_under("Answer.", table))


def read_rows(desk: Desk, table: Table, reading: ImportOptions) -> Rows:
    """Each assignment. `Input.` columns are what workers were given, and `Answer.` columns what they sent."""
    frame = table.frame
    left_out = rejections([each for each in frame if each.name == "AssignmentStatus"], frame)
    asked = _answers(table)
    note = next((asked.pop(name) for name in list(asked) if name.lower() in _NOTES), None)
    cells, unread = questions(reading, asked, table.path.name)
    own_id = {"id": frame["id"]} if "id" in frame else {}
    ids, fields, beside = item_columns(desk, own_id | _under("Input.", table))
    seconds = frame.get_column("WorkTimeInSeconds", default=None)
    about = numbered(len(table), id=ids, annotator=frame["WorkerId"], note=note, seconds=seconds, left_out=left_out)
    return Rows(table.place, about, cells, fields, beside, {f"Answer.{name}": each for name, each in unread.items()})


def _under(prefix: str, table: Table) -> dict[str, pl.Series]:
    return {each.name[len(prefix) :]: each for each in table.frame if each.name.lower().startswith(prefix.lower())}


def _answers(table: Table) -> dict[str, pl.Series]:
    """The answers by question. A classifier sends `name.label(s)`, and a box `name.value` as true or false."""
    given = _under("Answer.", table)
    if _FORM in given:
        given |= _opened(given.pop(_FORM), table)
    asked: dict[str, pl.Series] = {}
    boxes: dict[str, dict[str, pl.Series]] = defaultdict(dict)
    for name, cells in given.items():
        question, _, last = name.rpartition(".")
        if question and last in ("label", "labels"):
            asked[question] = cells
        elif question and cells.str.to_lowercase().is_in(["true", "false"]).all():
            question, _, last = name.removesuffix(".on").rpartition(".")
            boxes[question if question not in ("", last) else "boxes"][last] = cells.str.to_lowercase() == "true"
        else:
            asked[name] = cells
    return asked | {question: _ticked(each) for question, each in boxes.items()}


def _ticked(boxes: Columns) -> pl.Series:
    names = pl.concat_str(
        [pl.when(cells).then(pl.lit(json.dumps(name))) for name, cells in boxes.items()],
        separator=",",
        ignore_nulls=True,
    )
    sent = pl.any_horizontal(cells.is_not_null() for cells in boxes.values())
    return pl.select(pl.when(sent).then(pl.format("[{}]", names))).to_series()


def _opened(forms: pl.Series, table: Table) -> dict[str, pl.Series]:
    """Some batches have each whole form in one cell, as JSON. This gives it the columns that the others have."""
    decoder, distinct = msgspec.json.Decoder(tuple[dict[str, Any]]), forms.drop_nulls().unique(maintain_order=True)
    opened = []
    for text in distinct:
        try:
            opened.append(dict(_leaves(decoder.decode(text)[0], "")))
        except (msgspec.DecodeError, RecursionError) as error:
            place = table.place((forms == text).arg_true()[0])
            raise LabelError(
                f"{place}: Answer.{_FORM} is not one form's answers: {error}. Download it again."
            ) from None
    return {name: forms.replace_strict(distinct, each, default=None) for name, each in spread(opened).items()}


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}" if path else name)
    else:
        yield path, value
