"""Read the `user_state.json` files in which Potato keeps each person's labels."""

from pathlib import Path
from typing import Any

import msgspec

from potato_engine.engine.desk import Desk
from potato_engine.errors import LabelError
from potato_engine.people.entries import choices_cell
from potato_engine.people.imports.rows import Rows, numbered, spread
from potato_engine.text import listed, quoted

_STATE = "user_state.json"
_NOT_BLIND = "Potato's files do not say whether an answer was in view"
_UNSET = (False, None, "", "false", "False", "0")


class _Key(msgspec.Struct):
    schema: str
    name: str


class _State(msgspec.Struct):
    user_id: str
    instance_id_to_label_to_value: dict[str, list[tuple[_Key, Any]]]


def recognises(path: Path) -> bool:
    """Whether this is one person's file, or a folder that may hold some."""
    return path.is_dir() or (
        path.suffix == ".json" and path.is_file() and b'"instance_id_to_label_to_value"' in path.read_bytes()
    )


def read_rows(desk: Desk, path: Path) -> Rows:
    """`path` is a file, a person's folder, the annotation folder or the task's folder."""
    files = [file for depth in range(3) for file in path.glob("*/" * depth + _STATE)] if path.is_dir() else [path]
    if not files:
        raise LabelError(f"{path} is a folder with no {_STATE} in it. Name a file, or Potato's output_annotation_dir.")
    names = [schema.name for schema in desk.schemas]
    places, about, labels = [], [], []
    seen: set[str] = set()
    for file in sorted(files):
        try:
            state = msgspec.json.decode(file.read_bytes(), type=_State)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise LabelError(f"{file} is not as Potato writes it: {error}. Copy it from Potato again.") from None
        for item, pairs in state.instance_id_to_label_to_value.items():
            chosen = _chosen(pairs, {schema.name for schema in desk.schemas if schema.bounds})
            seen.update(chosen)
            if cells := {name: choices_cell(chosen[name]) for name in names if name in chosen}:
                note = " ".join(str(value) for key, value in pairs if key.name == "free_response" and value)
                places.append((file, item))
                about.append({"id": item, "annotator": state.user_id, "not_blind": _NOT_BLIND, "note": note})
                labels.append(cells)
    if seen and seen.isdisjoint(names):
        raise LabelError(f"{path} has labels for {listed(sorted(seen))}, but the config's schemas are {listed(names)}.")
    columns = numbered(len(about), **spread(about))
    return Rows(lambda line: f"{places[line][0]}, item {quoted(places[line][1])}", columns, spread(labels))


def _chosen(pairs: list[tuple[_Key, Any]], numeric: set[str]) -> dict[str, list[str]]:
    chosen: dict[str, list[str]] = {}
    for key, value in pairs:
        if key.name == "select-one" or key.schema in numeric:
            if value not in (None, ""):
                chosen.setdefault(key.schema, []).append(str(value))
        elif key.name != "free_response" and (value == key.name or value not in _UNSET):
            chosen.setdefault(key.schema, []).append(key.name)
    return chosen
