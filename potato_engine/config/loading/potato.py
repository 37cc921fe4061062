"""Potato's settings that go by another name here, or are refused. docs/potato.md explains each."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from potato_engine.config.engine import LabelingEngine
from potato_engine.config.loading.document import Document, Key, mappings_in
from potato_engine.config.loading.problems import Problem
from potato_engine.patterns import matches

INERT = {
    "": ("crowd", "redaction", "distill"),
    "humans": ("pools", "min_calibration_per_class"),
    "runtime": ("batch_size", "cache", "planner_interval"),
    "features": ("drift", "distill", "optimize", "payload_capture"),
}
"""Keys that are accepted and have no effect, by their section of `labeling_engine`."""

_COLUMNS = "Save its answers as columns of the data and use `kind: columns`"
_NEAREST = {
    "fixture": "Put made-up answers in a column and use `kind: columns`; `label simulate` stands in for people",
    "simulator": "`label simulate` runs the engine with existing labels standing in for people",
    "decision": f"{_COLUMNS}, or call it from `kind: python`",
    "detector": f"{_COLUMNS}, or ask a vision model about each image with `kind: vlm`",
    "trained": f"{_COLUMNS}, or load it in `kind: python`",
    "asr": "Transcribe first and label the text, or call the recogniser from `kind: python`",
    "lf": "Write the labeling function as `kind: python`",
}
_NOT_BLIND = (
    "verify_visibility: shown would void the guarantee, because people who see a machine answer tend to "
    "agree with it. Write blind, or remove the key."
)
_NO_REDACTION = (
    "pii_redaction is not supported, so items would reach the model as they are. "
    "Redact the data file, then remove the key."
)
_NO_CROWD = "the engine neither recruits nor pays a crowd. Remove the key, and use `label serve`."
_NO_GROUPS = (
    "groups_by is not supported: annotators have no attributes here. "
    "Remove it, or give each group of annotators a config of its own."
)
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
    if isinstance(humans := engine.get("humans"), dict) and humans.get("verify_visibility") == "shown":
        yield Problem(("labeling_engine", "humans", "verify_visibility"), _NOT_BLIND)
    for index, source in mappings_in(engine, "sources"):
        if (kind := str(source.get("kind"))) in _NEAREST:
            message = f"sources of kind {kind} are not supported. {_NEAREST[kind]}"
            yield Problem(("labeling_engine", "sources", index, "kind"), message)
    for index, contract in mappings_in(engine, "contracts"):
        yield from _translate_contract(document, contract, ("labeling_engine", "contracts", index))


def check_switches(engine: LabelingEngine) -> Iterator[Problem]:
    """Refuse the switches that promise what the engine does not do."""
    if not engine.enabled:
        message = "enabled is false, so there is nothing to run. Write enabled: true."
        yield Problem(("labeling_engine", "enabled"), message)
    for name, is_on in engine.features:
        if is_on:
            yield Problem(
                ("labeling_engine", "features", name), _NO_REDACTION if name == "pii_redaction" else _NO_CROWD
            )


def task_folder(data: dict[str, Any], path: Path) -> Path:
    """The folder that paths are relative to: Potato's `task_dir`, unless the first data file is beside the config."""
    task_dir, first = data.get("task_dir"), data.get("data_files")
    first = first[0] if isinstance(first, list) and first else first
    first = first.get("path") if isinstance(first, dict) else first
    if not (isinstance(task_dir, str) and isinstance(first, str)):
        return path.parent
    is_beside = any(map(os.path.exists, matches(path.parent / first)))
    return path.parent if is_beside else Path(os.path.normpath(path.parent / task_dir))


def _translate_contract(document: Document, contract: dict[str, Any], key: Key) -> Iterator[Problem]:
    if contract.get("kind") == "threshold_legacy":
        yield Problem((*key, "kind"), _LEGACY)
    elif contract.get("kind") == "distributional" and "groups_by" in contract:
        yield Problem((*key, "groups_by"), _NO_GROUPS)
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
    if not (isinstance(value, int | float) and isinstance(present, int | float) and present <= value):
        values[name] = value
        document.lines["labeling_engine", section, name] = document.line(origin)
