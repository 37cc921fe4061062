"""Backing up and restoring a project's ledger."""

from functools import partial
from pathlib import Path

from potato_engine.engine.output import writing
from potato_engine.engine.session import files
from potato_engine.engine.session.session import Session
from potato_engine.errors import LabelError
from potato_engine.ledger import backup
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.records import Labelled
from potato_engine.ledger.store import Ledger
from potato_engine.tables.drafts import replacing
from potato_engine.text import fold


def _labels(ledger: Ledger) -> tuple[list[Labelled], list[Labelled]]:
    """Every label that was given, and those that have not been corrected since."""
    given = [each for each in ledger.records if isinstance(each, Labelled)]
    return given, list({(e.item, e.content, e.schema, e.wording, fold(e.annotator)): e for e in given}.values())


def back_up(session: Session, out: Path, *, verbatim: bool = False) -> int:
    """Write the whole ledger as JSON Lines, or the labels alone as a table. Returns the number of labels."""
    config, ledger = session.config, session.ledger
    with ledger.transaction(write=False):
        if not ledger.records:
            raise LabelError(f"{session.path} has no ledger yet, so there is nothing to back up.")
        given, latest = _labels(ledger)
        if out.suffix.lower() == ".jsonl":
            files.check_output(out, files.Output("a backup", partial(_unrecorded, ledger)), files.inputs(config))
            with replacing(out) as file:
                backup.dump(ledger, file)
        else:
            kind = files.Output("a table of labels from `label backup`", partial(writing.unrecorded_labels, given))
            writing.write(writing.labels_frame(latest), out, kind, files.inputs(config), verbatim=verbatim)
    return len(latest)


def _unrecorded(ledger: Ledger, path: Path) -> str:
    lacking = backup.beyond(ledger, path)
    return lacking and f"{lacking} that are not on record. `label restore` takes it."


def restore(folder: StateFolder, file: Path | None) -> int:
    """Add a backup to the record, and mend the record from its copies. Returns the number of labels now on record."""
    if file and not file.is_file():
        raise LabelError(f"{file}: there is no such file. Check the path.")
    if not (file or any(folder.stamps().values())):
        raise LabelError(f"{folder.path} holds no record. Take it back from git, or name a file from `label backup`.")
    return len(_labels(backup.restore(folder, file))[1])
