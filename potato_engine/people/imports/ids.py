"""Match a returned file's rows to items, by their ids and their texts."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

import polars as pl

from potato_engine.engine.desk import Desk
from potato_engine.people.entries import Entry, refuse
from potato_engine.people.imports.texts import could_be, fragile, number, rounding, text_key
from potato_engine.tables.cells import unescaped
from potato_engine.text import listed, quoted

_CONTEXT = 20


def item_ids(desk: Desk, entries: Sequence[Entry]) -> list[str]:
    """The item that each entry is about. Stops where that is unknown, in doubt, or has another text."""
    cells = list(dict.fromkeys(entry.id for entry in entries))
    # A CSV sheet has an apostrophe before an id that looks like a formula.
    plain = dict(zip(cells, unescaped(pl.Series(cells, dtype=pl.String)), strict=True))
    spellings = list({*cells, *plain.values()})
    known = {cell for cell, found in zip(spellings, desk.known(spellings), strict=True) if found}
    candidates = {cell: {cell, plain[cell]} & known for cell in cells}
    # One id that a spreadsheet would have rewritten, and did not, clears the whole file.
    if not all(candidates.values()) or not any(map(fragile, known)):
        for cell, others in _rewritten_from(desk, cells).items():
            candidates[cell].update(others)
    names = list(dict.fromkeys(name for entry in entries for name in entry.fields))
    wanted = sorted(set().union(*candidates.values())) if names else []
    shown = {task.id: task.fields for task in desk.show(wanted)}
    owners = defaultdict(set)
    for item, fields in shown.items():
        owners[content_key(fields, names)].add(item)

    ids: list[str] = []
    problems = []
    for entry in entries:
        key, found = content_key(entry.fields, names), candidates[entry.id]
        fitting = owners[key] if any(key) else set()
        found = found & fitting or {item for item in found if not other_text(entry, shown.get(item, {}))} or found
        if len(found) != 1:
            problems.append((entry.place, _unmatched(entry, sorted(found))))
        elif fitting and not found <= fitting:
            remedy = "Some columns were moved or sorted without the others. Undo that, or correct the id."
            cause = f"the id is {quoted(entry.id)}, but the text is that of {quoted(min(fitting))}. {remedy}"
            problems.append((entry.place, cause))
        elif not fitting and (cause := other_text(entry, shown.get(min(found), {}))):
            problems.append((entry.place, cause))
        else:
            ids.extend(found)
    refuse(problems)
    return ids


def content_key(fields: Mapping[str, str], names: Iterable[str]) -> tuple[str, ...]:
    """These fields, without what a trip through a spreadsheet may change."""
    return tuple(text_key(fields.get(name, "")) for name in names)


def other_text(entry: Entry, fields: Mapping[str, str]) -> str:
    """Why the entry is not about an item with these fields; empty if it may be. One that left the data has none."""
    if any(fields.values()):
        for name, cell in entry.fields.items():
            if not could_be(cell, text := fields.get(name, "")):
                differs = (at for at, (one, other) in enumerate(zip_longest(cell, text)) if one != other)
                start = max(next(differs) - _CONTEXT, 0)
                here, there = (quoted(f"…{each[start:]}" if start else each) for each in (cell, text))
                return (
                    f"{name} is {here}, but the item {quoted(entry.id)} has {there}. "
                    "If the data has changed or the file is another project's, import it with the data that it was "
                    "written for, or remove the row. If the cell was edited, put the text back."
                )
    return ""


def _unmatched(entry: Entry, found: Sequence[str]) -> str:
    if not (cell := entry.id):
        text = next((f" for the text {quoted(each)}" for each in entry.fields.values() if each), "")
        return f"the id is empty{text}. Copy it from the data or the sheet as it was written, or remove the row."
    if found:
        return (
            f"the id {quoted(cell)} could be {listed(found)}, since spreadsheets rewrite numbers. "
            "Restore the ids as text, or keep the text column in the file. An .xlsx sheet keeps ids as they are."
        )
    return (
        f"the data has no item with the id {quoted(cell)}. Correct it or remove the row. "
        "If a spreadsheet rewrote it, copy it from the sheet as it was written."
    )


def _rewritten_from(desk: Desk, cells: Sequence[str]) -> dict[str, list[str]]:
    """For each cell that is a number, the ids handed out that a spreadsheet could have turned into it."""
    numbers = {cell: value for cell in cells if not fragile(cell) and (value := number(cell)) is not None}
    if not numbers:
        return {}
    drawn = sorted((value, item) for item in desk.drawn() if (value := number(item)) is not None)
    keys, items = [value for value, _ in drawn], [item for _, item in drawn]
    found = {}
    for cell, value in numbers.items():
        slack = rounding(cell, value)
        found[cell] = items[bisect_left(keys, value - slack) : bisect_right(keys, value + slack)]
    return found
