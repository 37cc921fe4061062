"""The whole ledger in one file, and putting a record together again from what is left of it."""

import re
from pathlib import Path
from typing import IO

from potato_engine.errors import LabelError
from potato_engine.ledger import blocks, format_1
from potato_engine.ledger.blocks import LABELS, TRIALS
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.format_1 import Parts
from potato_engine.ledger.records import Drawn, Labelled, Lost, Sampled
from potato_engine.ledger.store import RECORDS, Ledger

_NEXT_PART = re.compile(rb'^(?=\{"kind":)', re.MULTILINE)


def dump(ledger: Ledger, file: IO[bytes]) -> None:
    for name in ledger.part_names():
        if not blocks.is_local(name) and (order := ledger.part(name).order):
            file.writelines([blocks.header(name), *order])
    file.write(blocks.header("end"))


def read_backup(path: Path) -> Parts:
    data = path.read_bytes().replace(b"\r\n", b"\n")
    try:
        if not (first := blocks.read_header(data)):
            cause = "it is not a backup of a ledger"
        elif first[0] == 1:
            return format_1.as_blocks(format_1.from_backup(data))
        elif not data.endswith(end := blocks.header("end", first[0])):
            raise EOFError
        else:
            return dict(map(_part, _NEXT_PART.split(data.removesuffix(end))[1:]))
    except blocks.NewerFormatError as error:
        cause = str(error)
    except EOFError:
        cause = "it is cut short"
    except format_1.UNREADABLE:
        cause = "it is damaged"
    raise LabelError(f"{path}: {cause}. Name a .jsonl file from `label backup`; for a table, use `label import`.")


def _part(data: bytes) -> tuple[str, list[bytes]]:
    _, name, start = blocks.read_header(data) or (0, "", 0)
    found, end = blocks.scan(data, start)
    if not name or end != len(data):
        raise ValueError
    return name, found


def beyond(ledger: Ledger, path: Path) -> str:
    """What a backup has that the ledger lacks; empty if there is nothing."""
    parts = read_backup(path)
    known = {(each.item, each.annotator, each.at) for each in ledger.records if type(each) is Labelled}
    theirs = (each for each in ledger.decoded(RECORDS, parts.get(LABELS, [])) if type(each) is Labelled)
    if labels := sum((each.item, each.annotator, each.at) not in known for each in theirs):
        return f"{labels:,} labels"
    # Two copies of a ledger of format 1 share their records, but not the one block that holds them.
    sealed = [block for block in parts.pop(LABELS, []) if blocks.parents_of(block)]
    parts |= {LABELS: sealed, TRIALS: []}
    lacking = (blocks.id_of(block) not in ledger.part(name).blocks for name in parts for block in parts[name])
    return "tests or machine answers" if any(lacking) else ""


def restore(folder: StateFolder, backup: Path | None) -> Ledger:
    """Add a backup to the record, set damaged files aside, and write back all that any copy still has."""
    parts = read_backup(backup) if backup else {}
    named: set[bytes] = set()
    with folder.locked(), folder.explained():
        damaged = [path for place in (folder.local, folder.tracked) for path in folder.files(place) if _damaged(path)]
        sound = {*folder.files(folder.local, LABELS), *folder.files(folder.tracked, LABELS)}.difference(damaged)
        for path in damaged:
            name, data = path.name.partition(".")[0], path.read_bytes()
            parts.setdefault(name, []).extend(blocks.salvage(data))
            if name == LABELS:
                has_copy = backup or any(each.parent != path.parent for each in sound)
                named.update(blocks.ids_in(data) or ([] if has_copy else [b"unknown"]))
        damaged += [path for path in folder.format_1 if path.exists() and _damaged(path, of_format_1=True)]
        for path in damaged:
            folder.set_aside(path)
    ledger = Ledger(folder)
    if backup and _is_foreign(ledger, parts):
        raise LabelError(
            f"{backup} has nothing in common with this record, so it is another project's. To take in its labels, "
            f"import a table from that project's `label backup`. To replace this record, move {folder.path} away."
        )
    for name in dict.fromkeys([*parts, *folder.parts()]):
        ledger.part(name).take(parts.get(name, []))
    with ledger.transaction(gaps=True):
        if lost := ledger.missing | (named - ledger.part(LABELS).blocks.keys()):
            ledger.add([Lost(sorted(name.decode() for name in lost))])
    return ledger


def _is_foreign(ledger: Ledger, parts: Parts) -> bool:
    """Whether both hold labels, and they share no sample, draw or label."""
    with ledger.transaction(write=False, gaps=True):
        sides = ledger.records, ledger.decoded(RECORDS, parts.get(LABELS, []))
    ours, theirs = (
        {
            each.id if isinstance(each, Sampled) else each.at
            for each in side
            if isinstance(each, Sampled | Drawn | Labelled)
        }
        for side in sides
    )
    return all(any(type(each) is Labelled for each in side) for side in sides) and ours.isdisjoint(theirs)


def _damaged(path: Path, *, of_format_1: bool = False) -> bool:
    try:
        if of_format_1:
            format_1.as_blocks(format_1.read_file(path))
        else:
            blocks.scan_file(path.read_bytes())
    except blocks.NewerFormatError:
        return False
    except format_1.UNREADABLE:
        return True
    return False
