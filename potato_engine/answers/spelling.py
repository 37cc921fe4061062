"""The spellings that people and spreadsheets give to one value."""

import math
import re

from potato_engine.text import fold

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?", re.IGNORECASE)
# 1,234 is left out: it may be a thousand or a fraction.
_DECIMAL_COMMA = re.compile(r"[+-]?(?:0,[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))")
_ESCAPE = re.compile("^'(?=[=@+-])")
"""The apostrophe in `'+ve`, which keeps a spreadsheet from running the cell."""


def as_number(text: str) -> float | None:
    """The finite number that the text spells, if any."""
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def loose(text: str) -> str | float:
    """A key that is the same for every spelling of one label."""
    folded = _ESCAPE.sub("", fold(text).replace("−", "-"))
    folded = folded.removesuffix(".") or folded
    number = as_number(folded)
    return folded if number is None or abs(number) >= 2**53 else number
