"""Potato's settings that go by another name here. docs/potato.md explains each."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from potato_engine.config.loading.document import Document, Key
from potato_engine.config.loading.problems import Problem
from potato_engine.patterns import matches

INERT = {
    "": ("crowd", "redaction", "distill"),
    "humans": ("pools", "min_calibration_per_class"),
    "runtime": ("batch_size", "cache", "planner_interval"),
    "features": ("drift", "distill", "optimize", "payload_capture"),
}
"""Keys that are accepted and have no effect, by their section of `labeling_engine`."""

_LEGACY = (
    "threshold_legacy keeps answers above a threshold that nobody has tested, which would void the guarantee. "
    "Write kind: selective_risk with an error, as in error: 0.1, and a threshold is found and tested."
)


def translate(document: Document) -> Iterator[Problem]:
    """Rewrite the document in the engine's own terms, and name what has no equivalent."""
    data = document.data
    for name in ("data_sources", "data_directory"):
        if data.get(name) and not data.get("data_files"):
            yield Problem((name,), f"{name} is not supported. List the files under data_files.")
    engine = data.get("labeling_engine")
    if not isinstance(engine, dict):
        return
    for section, names in INERT.items():
        if isinstance(values := engine.get(section) if section else engine, dict):
            for name in names:
                values.pop(name, None)
    if isinstance(data.get("ai_budget"), dict):
        _move(document, data["ai_budget"].get("cap_usd"), ("ai_budget", "cap_usd"), "budgets", "model_usd")
    contracts = engine.get("contracts")
    for index, contract in enumerate(contracts if isinstance(contracts, list) else []):
        if isinstance(contract, dict):
            yield from _translate_contract(document, contract, ("labeling_engine", "contracts", index))


def task_folder(data: dict[str, Any], path: Path) -> Path:
    """Potato's paths are relative to `task_dir`. Data beside the config shows that this one's are not."""
    task_dir, first = data.get("task_dir"), data.get("data_files")
    first = first[0] if isinstance(first, list) and first else first
    first = first.get("path") if isinstance(first, dict) else first
    if not (isinstance(task_dir, str) and isinstance(first, str)) or any(
        map(os.path.exists, matches(path.parent / first))
    ):
        return path.parent
    return Path(os.path.normpath(path.parent / task_dir))


def _translate_contract(document: Document, contract: dict[str, Any], key: Key) -> Iterator[Problem]:
    if contract.get("kind") == "threshold_legacy":
        yield Problem((*key, "kind"), _LEGACY)
    elif contract.get("kind") == "no_worse_than_human":
        contract["kind"] = "alt_test"
    elif contract.get("kind") == "budget_first":
        contract["kind"] = "ppi" if contract.get("error") is None else "selective_risk"
        if not contract.keys() & {"human_labels", "human_usd"}:
            yield Problem(key, "budget_first needs human_labels or human_usd, as in human_labels: 300.")
        for name in ("human_labels", "human_usd"):
            _move(document, contract.pop(name, None), (*key, name), "budgets", name)
        price = "reward_per_label_usd"
        _move(document, contract.pop(price, None), (*key, price), "humans", "usd_per_label")


def _move(document: Document, value: Any, origin: Key, section: str, name: str) -> None:
    """Set a key of the engine, unless it is already lower."""
    if value is None:
        return
    values = document.data["labeling_engine"].setdefault(section, {})
    if not isinstance(values, dict):
        return
    present = values.get(name)
    if present is None or not (
        isinstance(value, int | float) and isinstance(present, int | float) and present <= value
    ):
        values[name] = value
        document.lines["labeling_engine", section, name] = document.line(origin)
