"""A checksum for each field of a certificate, so that an edit can be named. Anyone can redo them: they sign nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

# The entries of these lists are named one by one. Those of any other share a checksum for each of their keys.
_NUMBERED = ("contracts", "tests")
# A mapping with more keys than this is data, such as an estimate for each of 1,000 labels, and they go unnamed.
_NAMED_KEYS = 48
_KEY_LENGTH = 60


def checksums(certificate: Mapping[str, Any]) -> dict[str, str]:
    """A checksum by field, such as `contracts[0].tests[1].alpha`. Layout, key order and 1 for 1.0 do not count."""
    sums: defaultdict[str, Any] = defaultdict(sha256)
    fields = {key: value for key, value in certificate.items() if key != "checksums"}
    for name, leaf in _leaves(fields, "", b""):
        sums[name.removeprefix(".")].update(leaf)
    return {name: state.hexdigest()[:12] for name, state in sums.items()}


def edits(found: Mapping[str, Any]) -> Iterator[str]:
    """The fields of a certificate that no longer match its checksums."""
    recorded, due = found["checksums"], checksums(found)
    for name in due | recorded:
        if recorded.get(name) != due.get(name):
            yield f"{name} was {'added' if name not in recorded else 'changed' if name in due else 'removed'}"


def _leaves(value: Any, name: str, place: bytes) -> Iterator[tuple[str, bytes]]:
    """Each plain value or list of them, bound to its exact place, with the name of its field."""
    if isinstance(value, dict) and value:
        for key in sorted(value):
            field = key[:_KEY_LENGTH] if len(value) <= _NAMED_KEYS else "*"
            yield from _leaves(value[key], f"{name}.{field}", _within(place, key))
    elif isinstance(value, list) and not {dict, list}.isdisjoint(map(type, value)):
        numbered = name.rpartition(".")[2] in _NUMBERED
        for index, entry in enumerate(value):
            yield from _leaves(entry, f"{name}[{index if numbered else ''}]", _within(place, index))
    else:
        plain = list(map(_plain, value)) if isinstance(value, list) else _plain(value)
        yield name, place + json.dumps(plain).encode()


def _within(place: bytes, step: str | int) -> bytes:
    return sha256(place + json.dumps(step).encode()).digest()


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value
