"""Tell whether the text in a returned file is an item's, allowing for what a spreadsheet does to it."""

import re
import unicodedata
from decimal import Decimal

from potato_engine.text import fold

COMPARED = 16_000
"""Characters of a field that identify it. A workbook continues longer text in another cell."""

# Spaces, control characters, invisible marks, and control characters as a workbook spells them.
_UNSEEN = re.compile(r"[\x00-\x20\x7f-\x9f\xad\u200b-\u200f\u2060\ufeff]|_x00[01][0-9a-f]_")
_PLAIN_MARKS = str.maketrans("‘’“”–—−", "''\"\"---")
_LOST = "?\ufffd"
_ERROR = re.compile(r"#[\w/¿¡]+[?!]|#n/a|#+|err:\d+")
_NUMBER = re.compile(r"[+-]?\d{1,40}(?:[.,]\d{1,40})?(?:[eE][+-]?\d{1,3})?")
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_VALUE = re.compile(rf"(?=.*\d)(?:[\d.,:/'()%$€£¥+etz-]|[ap]m|{_MONTH}){{1,40}}")
_TRUTH = ({"true", "wahr", "vrai", "verdadero", "vero", "waar"}, {"false", "falsch", "faux", "falso", "onwaar"})
_SPREADSHEET_DIGITS = 15
_SCIENTIFIC_DIGITS = 6


def text_key(text: str) -> str:
    """A text without its case, spacing, Unicode form, style of quotes, or the apostrophe that guards a formula."""
    return _UNSEEN.sub("", fold(text[:COMPARED].translate(_PLAIN_MARKS))).lstrip("'")


def could_be(cell: str, text: str) -> bool:
    """Whether a spreadsheet could have made this cell of this text. An empty cell says nothing against it."""
    got, had = text_key(cell), text_key(text)
    if got == had or not got or _ERROR.fullmatch(got):
        return True
    if len(text) >= COMPARED and len(cell) > COMPARED // 2:
        # The two were cut at different places.
        return got.startswith(had) or had.startswith(got)
    return _respelled(got, had) or _recoded(cell, text) or any({got, had} <= words for words in _TRUTH)


def _respelled(got: str, had: str) -> bool:
    """Whether `got` is the number, date, time or amount `had`, in a spreadsheet's own spelling."""
    if not (_VALUE.fullmatch(got) and _VALUE.fullmatch(had)):
        return False
    one, other = number(got), number(had)
    if one is not None and other is not None:
        shown = Decimal(10) ** int(one.as_tuple().exponent) if one != one.to_integral_value() else 0
        same_digits = re.sub(r"\D", "", got).strip("0") == re.sub(r"\D", "", had).strip("0")
        # Where the comma and the point have each other's meaning, 1.250 is read as 1250.
        regrouped = same_digits and bool(re.search(r"[.,]\d{3}$", had))
        return regrouped or abs(one - other) <= max(rounding(got, one), Decimal(shown) / 2)
    # The same spelling with other digits is another value.
    return re.sub(r"\d", "0", got) != re.sub(r"\d", "0", had)


def _recoded(cell: str, text: str) -> bool:
    """Whether the cell is the text, saved in an encoding that lacks some of its letters or opened in the wrong one."""
    text = unicodedata.normalize("NFC", text[:COMPARED])
    if text.isascii():
        return False
    kept, marks = set(unicodedata.normalize("NFC", cell)), dict.fromkeys(map(ord, _LOST))
    left = "".join(letter for letter in text if letter.isascii() or letter in kept)
    lost = sum(map(cell.count, _LOST)) - sum(map(text.count, _LOST))
    if lost >= len(text) - len(left) > 0 and text_key(cell.translate(marks)) == text_key(left.translate(marks)):
        return True
    misread = text.encode().decode("cp1252", "ignore")
    return text_key(cell.translate(marks)) == text_key(misread.translate(marks))


def number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def fragile(text: str) -> bool:
    """Whether a spreadsheet would write this number otherwise: 007, 1.10, or more digits than it keeps."""
    if re.fullmatch(r"0\d+|\d+\.\d+0", text):
        return True
    if not (text.isdecimal() and _NUMBER.fullmatch(text)):
        return False
    # A workbook holds the rounded number as a float, whose last digits are not zeros.
    rounded = f"{Decimal(text):.{_SPREADSHEET_DIGITS - 1}e}"
    return int(text) not in (Decimal(rounded), float(rounded))


def rounding(cell: str, value: Decimal) -> Decimal:
    """How far the number in a cell may be from the one that it was."""
    if "e" in cell.lower():
        digits = min(max(len(value.as_tuple().digits), _SCIENTIFIC_DIGITS), _SPREADSHEET_DIGITS)
    elif value.adjusted() >= _SPREADSHEET_DIGITS:
        digits = _SPREADSHEET_DIGITS
    else:
        return Decimal(0)
    return Decimal(10) ** (value.adjusted() + 1 - digits)
