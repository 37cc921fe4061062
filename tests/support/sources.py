"""A source with a pool and a ledger, without the rest of the engine."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from potato_engine.config.loading.load import load_config
from potato_engine.ledger.answers import AnswerStore
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.store import Ledger
from potato_engine.sources.base import Answers
from potato_engine.sources.registry import build_sources
from potato_engine.tables.pool import load_pool
from tests.support.mock_server import LABELS


def texts(count: int) -> list[str]:
    return [f"review number {at:07}" for at in range(count)]


def write_project(
    folder: Path,
    sources: dict[str, Any] | list[dict[str, Any]],
    items: Sequence[str] | dict[str, Any] | None = None,
    schema: dict[str, Any] | list[dict[str, Any]] | None = None,
    fields: Sequence[str] = (),
    **engine: Any,
) -> Path:
    """A config whose source is an `llm` unless it says otherwise. Without `items`, the data stays as it is."""
    folder.mkdir(exist_ok=True)
    if items is not None:
        frame = pl.DataFrame(items if isinstance(items, dict) else {"text": items})
        frame = frame if "id" in frame else frame.with_columns(id=pl.int_range(pl.len()).cast(pl.String).str.zfill(7))
        frame.write_csv(folder / "items.csv")
    usual = {"name": "sentiment", "description": "How does the writer feel?", "labels": list(LABELS)}
    config = {
        "data_files": ["items.csv"],
        "item_properties": {"fields": list(fields)},
        "annotation_schemes": [usual | each for each in (schema if isinstance(schema, list) else [schema or {}])],
        "labeling_engine": {
            "sources": [
                {"id": "model"} | (each if "kind" in each else {"kind": "llm", "model": "mock"} | each)
                for each in (sources if isinstance(sources, list) else [sources])
            ],
            **engine,
        },
    }
    path = folder / "config.yaml"
    path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return path


class Rig:
    """The last source of a config, on its first question."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = load_config(path)
        self.pool = load_pool(self.config)
        self.folder = StateFolder.of(path)
        self.store = AnswerStore(Ledger(self.folder))
        self.source = list(build_sources(self.config, self.store).values())[-1]
        self.question = self.config.questions[0]

    def answers(self) -> Answers:
        return self.source.answers(self.pool, self.question)

    def ask(self, rows: Sequence[int] | None = None, *, retry_failed: bool = False, progress: Any = None) -> Answers:
        wanted = np.arange(len(self.pool)) if rows is None else np.array(rows)
        report = progress or (lambda *_: None)
        self.source.ask(self.pool, self.question, wanted, retry_failed=retry_failed, progress=report)
        return self.answers()

    def recorded(self, column: str) -> list[Any]:
        chunks = (chunk for name, *_ in self.store.recipes() for chunk in self.store.read(name, ["item", column]))
        return [value for _, value in sorted((row for chunk in chunks for row in chunk), key=lambda row: row[0])]


def rig(folder: Path, *arguments: Any, **keywords: Any) -> Rig:
    return Rig(write_project(folder, *arguments, **keywords))
