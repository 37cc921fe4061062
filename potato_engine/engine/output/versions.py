"""A version of a source, named by what changed since the one before."""

import json
from difflib import SequenceMatcher
from typing import Any

from potato_engine.ledger.records import Trial
from potato_engine.text import quoted

_EDITS = 3


def _words(value: object) -> list[str]:
    """Of a prompt's turns, or of any other part of a recipe."""
    if isinstance(value, dict | list):
        parts = [each for key, each in value.items() if key != "role"] if isinstance(value, dict) else value
        return [word for part in parts for word in _words(part)]
    return str(value).split()


def _edits(before: object, after: object) -> list[str]:
    old, new = _words(before), _words(after)
    edits = []
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        gone, added = quoted(" ".join(old[start:end])), quoted(" ".join(new[first:last]))
        edits += {"insert": [f"+ {added}"], "delete": [f"− {gone}"], "replace": [f"{gone} → {added}"]}.get(kind, [])
    return edits


def what_changed(before: Trial | None, after: Trial, recipes: dict[str, str]) -> str:
    """`recipes` has the record of each prompt, by its digest."""
    if before is None:
        return " ".join(
            filter(None, ["first version", after.version.get("model", "") and f"({after.version['model']})"])
        )
    old, new = (json.loads(recipes.get(each.version.get("prompt", ""), "{}")) for each in (before, after))
    changes = [change for key in old | new if old.get(key) != new.get(key) for change in _of_key(key, old, new)]
    if changes:
        return "; ".join(changes[:_EDITS]) + (f"; {len(changes) - _EDITS:,} more" if len(changes) > _EDITS else "")
    shared = before.answers.keys() & after.answers.keys()
    differing = sum(before.answers[item] != after.answers[item] for item in shared)
    return (
        f"other answers on {differing:,} of {len(shared):,} labelled items"
        if differing
        else "other answers or confidences"
    )


def _of_key(key: str, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    before, after = old.get(key), new.get(key)
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            change
            for each in before | after
            if before.get(each) != after.get(each)
            for change in _of_key(each, before, after)
        ]
    if isinstance(before, list) or isinstance(after, list) or " " in f"{before}{after}":
        return _edits(before or "", after or "") or [f"spacing of {key}"]
    return [f"{key}: {'none' if before is None else before} → {'none' if after is None else after}"]
