"""The export, writing the engine's tables, and telling whether an earlier one holds work that is not on record."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import file_digest
from pathlib import Path

import numpy as np
import polars as pl

from potato_engine.engine.output import table
from potato_engine.engine.output.design import COLUMNS, design_columns
from potato_engine.engine.output.labels import NOBODY, Exported, exported_labels
from potato_engine.engine.session.files import OtherKindError, Output, check_output, inputs
from potato_engine.engine.session.session import Session
from potato_engine.engine.session.setup import Setup
from potato_engine.errors import LabelError
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.records import Labelled
from potato_engine.tables.cells import as_text, canonical
from potato_engine.tables.drafts import replacing
from potato_engine.tables.formulas import refuse_formulas
from potato_engine.tables.read import read_table
from potato_engine.tables.table import Table
from potato_engine.tables.write import write_table
from potato_engine.text import fold, quoted

_LABELS = ("id", "annotator", "schema", "label", "note", "labelled_at")
_REMEMBERED = 200


def write(frame: pl.DataFrame, out: Path, kind: Output, inputs: Sequence[Path], *, verbatim: bool) -> None:
    """Write a table with every cell as it is. Without `verbatim`, stop at one that a spreadsheet might run."""
    check_output(out, kind, inputs)
    if not verbatim:
        refuse_formulas(frame, out)
    write_table(frame, out)


def labels_frame(labels: Sequence[Labelled]) -> pl.DataFrame:
    rows = [
        (e.item, e.annotator, e.schema, e.value, e.note, datetime.fromtimestamp(e.at, UTC).isoformat()) for e in labels
    ]
    return pl.DataFrame(rows, schema=dict.fromkeys(_LABELS, pl.String), orient="row")


def unrecorded_labels(record: Sequence[Labelled], path: Path) -> str:
    """What a table of labels holds beyond `record`, which has every label ever given, also those corrected since."""
    table = read_table(path)
    if table.frame.width and not set(_LABELS) <= set(table.frame.columns):
        raise OtherKindError
    if not len(table):
        return ""
    name = pl.col("annotator").map_elements(fold, pl.String)
    known = [labels_frame(record).with_columns(name)]
    table = Table(path, table.frame.with_columns(name), table.place)
    groups = [_LABELS[1:4], ["note"], *([each] for each in table.frame.columns if each not in _LABELS)]
    for group in groups:
        if rows := _strays(table.frame, group, known):
            return f"labels or notes that are not on record, as at {table.place(rows[0])}. `label import` takes it."
    return ""


def export_frame(session: Session, *, answers: bool = False, design: bool = False) -> pl.DataFrame:
    """Each wave's labels, in the order of the whole pool. `answers` adds the machine's, and `design` the sample's."""
    frames = []
    for wave in session.live_waves():
        view = session.view(wave)
        frame = table.label_frame(view.setup, exported_labels(view))
        more = table.answer_columns(view) if answers else []
        if design:
            more += design_columns(view, wave.wave.name if len(session.waves) > 1 else "")
        frames.append(table.with_more(frame, more))
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal").sort("id")


def write_export(
    frame: pl.DataFrame,
    out: Path,
    setup: Setup,
    record: Sequence[Labelled],
    *,
    verbatim: bool,
    applied: Path | None = None,
) -> None:
    """Write final labels. `applied` is the file of new items that `setup` holds, if they are not the pool's."""
    name = "an earlier output of `label apply`" if applied else "an earlier export"
    notes = StateFolder.of(setup.config.path).local / "exports.txt"
    noted = notes.read_text("ascii", "ignore").splitlines()[-_REMEMBERED:] if notes.is_file() else []

    def mark(path: Path) -> str:
        with path.open("rb") as file:
            return f"{'apply' if applied else 'export'}:{file_digest(file, 'sha256').hexdigest()}"

    def unrecorded(path: Path) -> str:
        # Answers that have changed since cannot be told from a person's corrections, unless the file is untouched.
        now = mark(path)
        newest = {at for file, _, at in (line.partition(" ") for line in noted) if file == now}
        # The note gives the time of the file's newest label, which must still be on record.
        if newest and ("0" in newest or any(str(label.at) in newest for label in reversed(record))):
            return ""
        return _edits(read_table(path, expect=["id"]), frame, setup, record, applied=bool(applied))

    write(frame, out, Output(name, unrecorded), [*inputs(setup.config), *filter(None, [applied])], verbatim=verbatim)
    if notes.parent.is_dir():
        with suppress(OSError, LabelError), replacing(notes) as file:
            file.write("\n".join([*noted, f"{mark(out)} {record[-1].at if record else 0}\n"]).encode())


def _edits(table: Table, today: pl.DataFrame, setup: Setup, record: Sequence[Labelled], *, applied: bool) -> str:
    """The first cell of an earlier export that neither the record, the data nor a source accounts for."""
    old = table.frame
    schemas = [name for name in old.columns if f"{name}_origin" in old]
    if "id" not in old or not schemas or applied != any(f"{name}_assumes" in old for name in schemas):
        raise OtherKindError
    known = [today, *_by_source(setup)]
    figures = {f"{each.name}_{part}" for each in setup.config.questions for part in ("confidence", "score")}
    ours = {"id", *figures, *(f"{name}_{part}" for name in schemas for part in ("origin", "assumes", *COLUMNS))}
    for name in (each for each in old.columns if each not in ours):
        rows = _strays(old, [f"{name}_origin", name] if name in schemas else [name], known)
        if rows and name in setup.schemas:
            given = [
                (e.item, setup.schemas[name].type.display(e.value)) for e in record if e.schema == name and e.value
            ]
            people = pl.DataFrame(given, schema={"id": pl.String, name: pl.String}, orient="row")
            rows = [rows[index] for index in _strays(old[rows], [name], [people])]
        if rows := [row for row in rows if old[name][row] is not None]:
            return (
                f"what may be a person's work and is not on record: {quoted(old[name][rows[0]])} under {quoted(name)} "
                f"at {table.place(rows[0])}{f', and {len(rows) - 1:,} more' if len(rows) > 1 else ''}. "
                "To keep such labels, copy them with their ids to a file of their own, and import that. "
                "If nobody edited the file, delete it."
            )
    return ""


def _by_source(setup: Setup) -> Iterator[pl.DataFrame]:
    """The fullest export that each source could have given."""
    size, questions = len(setup.pool), setup.config.questions
    for source in setup.config.labeling_engine.sources:
        exported = {}
        for question in questions:
            answers = setup.answers[question.name]
            origin = list(answers).index(source.id) if source.id in answers else NOBODY
            label = answers[source.id].label if source.id in answers else np.full(size, np.nan)
            exported[question.name] = Exported(label, np.full(size, origin))
        given = [table.label_column(each, exported[each.name].label).alias(f"{each.name}_answer") for each in questions]
        yield table.for_users(table.with_more(table.label_frame(setup, exported), given), setup, keep_columns=True)


def _strays(old: pl.DataFrame, names: Sequence[str], known: Sequence[pl.DataFrame]) -> list[int]:
    """The rows that have something in these columns, and that no known table has for the same id."""

    def cells(frame: pl.DataFrame) -> pl.DataFrame:
        # Earlier versions put an apostrophe before what looked like a formula.
        columns = (canonical(as_text(frame[name])).str.strip_chars_start("'") for name in ("id", *names))
        return pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])

    left = cells(old)
    keys = left.columns
    left = left.with_row_index().filter(pl.any_horizontal(pl.col(keys[1:]) != ""))
    for frame in known:
        if left.height and all(name in frame for name in names):
            left = left.join(cells(frame), on=keys, how="anti")
    return left["index"].sort().to_list()
