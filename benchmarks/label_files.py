"""CPU seconds to read people's labels in each kind of file: python -m benchmarks.label_files 100000 1000000"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from potato_engine import Project
from potato_engine.people.imports.readers import LabelFile
from potato_engine.people.imports.rows import ImportOptions

CONFIG = {
    "annotation_schemes": [{"name": "mood", "labels": ["glad", "sad"]}],
    "labeling_engine": {
        "sources": [{"id": "model", "kind": "columns", "label_column": "guess"}],
        "contracts": [{"kind": "ppi"}],
    },
}


def files(items: pl.DataFrame) -> dict[str, Callable[[Path], object]]:
    """A simulated label for every item, as each tool writes it."""
    one, mood = pl.concat_list, pl.col("gold")
    user, state = pl.lit("00000000-0000-0000-0000-00000000000a"), pl.lit("submitted")
    mturk = {"WorkerId": user, "AssignmentStatus": pl.lit("Approved"), "Input.id": "id", "Input.text": "text"}
    flat = {"mood.responses": one(mood), "mood.responses.users": one(user), "mood.responses.status": one(state)}
    nested = {
        "fields": pl.struct("text"),
        "suggestions": pl.lit(None),
        "responses": pl.struct(mood=one(pl.struct(value=mood, user_id=user))),
        "status": pl.lit("completed"),
    }
    halves = {f"worker_{half}": pl.when(pl.int_range(pl.len()) % 2 == half).then(mood) for half in (0, 1)}
    return {
        "long.csv": items.select("id", annotator=user, label=mood).write_csv,
        "columns.csv": items.select("id", **halves).write_csv,
        "mturk.csv": items.select(**mturk, **{"Answer.mood.label": mood}).write_csv,
        "doccano.jsonl": items.select("id", "text", label=one(mood), Comments=pl.lit([])).write_ndjson,
        "argilla-flat.parquet": items.select("id", "text", **flat).write_parquet,
        "argilla-nested.json": items.select("id", **nested).write_json,
    }


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return round(time.process_time() - start, 1)


def main(size: int, folder: Path) -> None:
    number = pl.int_range(size)
    mood = pl.when(number % 3 == 0).then(pl.lit("sad")).otherwise(pl.lit("glad"))
    items = pl.select(id=pl.format("r{}", number), text=pl.format("Review {} of a kettle.", number), gold=mood)
    project = Project(CONFIG, data=items.with_columns(guess="gold"), path=folder / "config.yaml")
    desk, pool = project.desk(), project._session.view().setup.pool
    for name, write in {"the data": None, **files(items)}.items():
        path, columns = (folder / name, []) if write else (None, ["gold"])
        if write:
            write(folder / name)
        reference = seconds(partial(project._reference, path, columns))
        file = LabelFile.of(desk, path, ImportOptions(desk.schemas, columns, pool=pool))
        entries = seconds(lambda file=file: [part.entries(desk) for part in file.parts()])
        print(json.dumps({"records": size, "file": name, "simulate": reference, "import": entries}), flush=True)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            main(size, Path(scratch))
