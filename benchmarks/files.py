"""Time and memory to load a pool in each format, and to refuse files that are past a limit.

python -m benchmarks.files [--items 1000000]

Each measurement runs in a process of its own. The items are made up.
"""

import argparse
import gzip
import json
import math
import multiprocessing
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from potato_engine.config.loading.load import load_config
from potato_engine.config.sources.kinds import StaticSettings
from potato_engine.errors import LabelError
from potato_engine.sources.static import StaticSource
from potato_engine.tables.pool import load_pool
from potato_engine.tables.read import read_table
from potato_engine.tables.write import write_table

CONFIG = """\
data_files: [{name}]
item_properties: {{id_key: {id}, text_key: {text}}}
annotation_schemes: [{{name: spam, labels: [yes, no]}}]
labeling_engine: {{sources: [{{id: model, {source}}}]}}
"""
MEMORY_CAP = 2**30
PLAIN = {"id": "id", "text": "text", "source": "kind: columns, label_column: answer, confidence_column: confidence"}
FORMATS = {
    **dict.fromkeys(("csv", "csv.gz", "parquet", "arrow", "dataset", "jsonl", "json", "xlsx"), PLAIN),
    **dict.fromkeys(
        ("eval", "inspect.json"), PLAIN | {"text": "input", "source": "kind: columns, label_column: scores.judge.value"}
    ),
    "promptfoo.json": PLAIN | {"text": "prompt.raw", "source": "kind: columns, label_column: gradingResult.pass"},
    "batch.jsonl": PLAIN | {"id": "custom_id", "source": "kind: static, predictions_file: items.batch.jsonl"},
}
LOGS = ("eval", "inspect.json", "promptfoo.json", "batch.jsonl")
INSPECT = {"eval": {"task": "t", "task_id": "t", "model": "m"}}


def write_items(path: Path, items: int) -> None:
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"number": random.permutation(items), "confidence": random.random(items).round(6)})
    columns = {
        "id": pl.format("item-{}", "number"),
        "text": pl.format(
            'Review {}: it boils in two minutes, looks "good", and the lid has not broken yet.', "number"
        ),
        "answer": pl.when(pl.col("confidence") > 0.5).then(pl.lit("yes")).otherwise(pl.lit("no")),
        "confidence": "confidence",
    }
    frame, kind = frame.select(**columns), path.name.partition(".")[2]
    if kind in LOGS:
        write_log(path, kind, (json.dumps(log_record(kind, *row)) for row in frame.iter_rows()))
    elif kind == "csv.gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode(), 6))
    elif kind == "arrow":
        frame.write_ipc(path)
    elif kind == "dataset":
        path.mkdir()
        (path / "state.json").write_text('{"_data_files": [{"filename": "data.arrow"}]}')
        frame.write_ipc_stream(path / "data.arrow", compat_level=pl.CompatLevel.oldest())
    else:
        write_table(frame, path)


def log_record(kind: str, name: str, text: str, answer: str, confidence: float) -> dict[str, object]:
    """What is read of a record, and little else. Real ones are 2 to 15 times as large."""
    message = {"role": "assistant", "content": answer}
    if kind == "batch.jsonl":
        shares = {"yes": confidence, "no": 1 - confidence}
        top = [{"token": label, "logprob": math.log(share + 1e-9)} for label, share in shares.items()]
        logprobs = {"content": [top[answer == "no"] | {"top_logprobs": top}]}
        body = {"choices": [{"message": message, "finish_reason": "stop", "logprobs": logprobs}]}
        return {"custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}
    if kind == "promptfoo.json":
        result = {"pass": answer == "yes", "score": confidence, "reason": text}
        return {"id": name, "prompt": {"raw": text}, "response": {"output": text}, "gradingResult": result}
    scores, events = {"judge": {"value": answer, "explanation": text}}, [{"event": "model", "input": text}] * 3
    return {"id": name, "epoch": 1, "input": text, "output": {"completion": text}, "scores": scores, "events": events}


def write_log(path: Path, kind: str, records: Iterable[str]) -> None:
    if kind == "eval":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("header.json", json.dumps(INSPECT))
            for number, record in enumerate(records):
                archive.writestr(f"samples/{number}_epoch_1.json", record)
    elif kind == "inspect.json":
        path.write_text(f'{json.dumps(INSPECT)[:-1]}, "samples": [{",".join(records)}]}}')
    elif kind == "promptfoo.json":
        path.write_text(f'{{"evalId": "e", "results": {{"results": [{",".join(records)}]}}}}')
    else:
        path.write_text("\n".join(records))


def load(path: Path) -> None:
    config = path.with_name("config.yaml")
    config.write_text(CONFIG.format(name=path.name, **FORMATS[path.name.partition(".")[2]]))
    loaded = load_config(config)
    pool = load_pool(loaded)
    assert len(pool.id_hashes) == len(pool) and pool.digest(*pool.shown)
    if isinstance(source := loaded.labeling_engine.sources[0], StaticSettings):
        assert not StaticSource(source, loaded).answers(pool, loaded.questions[0]).failures
    assert None not in pool.rows([f"item-{number}" for number in range(400)])


def refuse(path: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    try:
        load_config(path) if path.suffix == ".yaml" else read_table(path, expect=["id"])
    except LabelError:
        return
    raise AssertionError(f"{path.name} was not refused")


def write_workbook(path: Path, rows: str, shared: str = "x", padding: int = 0) -> None:
    small = path.with_name("small.xlsx")
    pl.DataFrame({"id": ["a"]}).write_excel(small)
    own = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{shared}</t></si></sst>",
    }
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as part:
                part.write(own[name].encode() if name in own else source.read(name))
                for _ in range(padding if name in own else 0):
                    part.write(b" " * 2**20)
    small.unlink()


def write_oversized(folder: Path) -> None:
    corner = '<row r="1"><c r="A1"><v>1</v></c></row>'
    write_workbook(folder / "zip-bomb.xlsx", corner, padding=300)
    write_workbook(folder / "far-cell.xlsx", corner + '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    write_workbook(folder / "far-row.xlsx", corner + '<row r="1048576">' + "<c/>" * 1500 + "<c><v>1</v></c></row>")
    write_workbook(folder / "shared-string.xlsx", '<row><c t="s"><v>0</v></c></row>' * 100_000, "x" * 2**20)
    pl.select(id=pl.repeat(1, 30_000_000, dtype=pl.Int8)).write_parquet(folder / "rows.parquet")
    pl.select(id=pl.repeat("x" * 2**20, 10_000, dtype=pl.Categorical)).write_parquet(folder / "dictionary.parquet")
    rows = pl.select(id=pl.repeat(1, 30_000_000, dtype=pl.Int8))
    rows.write_ipc(folder / "rows.arrow", compression="zstd")
    rows.write_ipc_stream(folder / "rows-stream.arrow", compression="zstd")
    for name, start, filling in (("csv", b"id", b"\na"), ("jsonl", b"{}", b"\n\n"), ("json", b"[", b"  ")):
        (folder / f"bomb.{name}.gz").write_bytes(gzip.compress(start) + gzip.compress(filling * 2**24) * 300)
    write_log(folder / "bomb.eval", "eval", [" " * 2**26] * 10)
    texts = {
        "text.arrow": "id,text\n",
        "deep.json": "[" * 10**7,
        "deep.jsonl": '{"id":' * 10**6,
        "keys.jsonl": "".join(f'{{"k{number}":1}}\n' for number in range(10**6)),
        "sparse.jsonl": json.dumps(dict.fromkeys(map(str, range(1999)), 1)) + "\n{}" * 10**6,
        "field.csv": "id,text\n1," + "x" * 10**8,
        "open-quote.csv": 'id,text\n1,"' + "some words\n" * 10**7,
        "columns.csv": "id" + ",x" * 10**7,
        "sparse.csv": "id" + "".join(f",c{number}" for number in range(1999)) + "\n1" * 10**6,
        "aliases.yaml": "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)),
        "deep.yaml": "a: " + "[" * 10**6,
    }
    for name, text in texts.items():
        (folder / name).write_text(text)


def measured(job: Callable[..., None], *arguments: object) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    job(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return f"{wall:6.2f} s {cpu:6.2f} s CPU {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:6.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", choices=FORMATS, help="Load these, and refuse nothing.")
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as workers:
        folder = Path(name)
        for suffix in options.only or FORMATS:
            path, count = folder / f"items.{suffix}", min(options.items, 100_000) if suffix == "xlsx" else options.items
            workers.submit(write_items, path, count).result()
            print(f"load {count:>10,} {suffix:<14}", workers.submit(measured, load, path).result(), flush=True)
        if options.only:
            return
        (folder / "oversized").mkdir()
        workers.submit(write_oversized, folder / "oversized").result()
        for path in sorted((folder / "oversized").iterdir()):
            print(f"refuse {path.name:<21}", workers.submit(measured, refuse, path).result(), flush=True)


if __name__ == "__main__":
    main()
