"""One key for each label."""

from potato_engine.answers.spelling import as_number
from potato_engine.config.schemas import Schema

_DIGITS = "1234567890"
_LETTERS = "abcdefghijklmnoprstvwxyz"  # Without q for quit and u for undo.


def shortcuts(schema: Schema) -> tuple[str, ...]:
    """A key for each of the schema's choices. Empty for a number, and where there are too many."""
    names = ["0" if name == "10" else name.lower() for name in schema.choices]
    if len(set(names)) == len(names) and set(names) <= set(_DIGITS + _LETTERS):
        return tuple(names)
    # Pressing 3 must never give a label that reads as another number.
    keys = _LETTERS if any(as_number(name) is not None for name in names) else _DIGITS + _LETTERS
    free = [key for key in keys if key not in names]
    return tuple(free[: len(names)]) if len(names) <= len(free) else ()
