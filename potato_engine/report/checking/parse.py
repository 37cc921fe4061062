"""A JSON certificate from someone else, read with care."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from potato_engine.engine.summary import CERTIFICATE_FORMAT
from potato_engine.errors import LabelError
from potato_engine.report.certificate import Certificate

MOST_BYTES = 2**30
MOST_DEPTH = 32
_REMEDY = "Make one with: label certificate CONFIG --output certificate.json"


def read_certificate(path: Path) -> dict[str, Any]:
    """Raises LabelError unless the file is meant as a certificate of a known format. Its fields are not checked."""
    if path.stat().st_size > MOST_BYTES:
        raise LabelError(f"{path} is larger than {MOST_BYTES >> 30} GiB, the limit. Ask for one without --evidence.")
    try:
        found = json.loads(path.read_bytes(), object_pairs_hook=_mapping)
    except (ValueError, RecursionError) as error:
        raise LabelError(f"{path} is not a JSON certificate ({str(error).partition(';')[0]}). {_REMEDY}") from error
    if not (isinstance(found, dict) and isinstance(found.get("checksums"), dict) and "contracts" in found):
        raise LabelError(f"{path} is not a certificate: it lacks contracts or checksums. {_REMEDY}")
    if isinstance(found.get("format"), int) and found["format"] > CERTIFICATE_FORMAT:
        raise LabelError(
            f"{path} has format {found['format']}, but this version reads format {CERTIFICATE_FORMAT}. "
            "Upgrade potato_engine."
        )
    return found


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    # Programs differ on which of two values counts, so one could be checked and the other shown.
    if len(mapping) < len(pairs):
        raise ValueError("an object has the same key twice")
    return mapping


def outsized(value: Any, steps: tuple[str | int, ...] = ()) -> Iterator[str]:
    """The places of numbers and nesting that no certificate has."""
    if len(steps) > MOST_DEPTH:
        yield f"{place(steps)} is nested more than {MOST_DEPTH} deep"
        return
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        kind = type(part)
        if kind is dict or kind is list:
            yield from outsized(part, (*steps, step))
        elif (kind is float and not math.isfinite(part)) or (kind is int and abs(part) >= 2**64):
            yield f"{place((*steps, step))} is out of range"


def misshapen(found: dict[str, Any]) -> list[str]:
    """The fields that are missing or of the wrong type."""
    try:
        TypeAdapter(Certificate).validate_python(found, strict=True)
    except ValidationError as error:
        return explained(error)
    return []


def explained(error: ValidationError) -> list[str]:
    return [f"{place(each['loc'])}: {each['msg']}".removeprefix(": ") for each in error.errors()]


def place(steps: tuple[str | int, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in steps).removeprefix(".")
