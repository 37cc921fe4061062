"""The batches that are out. They are in the tracked record, so that no checkout pays for their items again."""

from pathlib import Path

import msgspec

from potato_engine.errors import LabelError
from potato_engine.ledger.answers import AnswerStore, Sent
from potato_engine.ledger.folder import StateFolder


def batches_out(store: AnswerStore, config_path: Path, source: str | None = None) -> list[Sent]:
    """Those of one source, or of all."""
    if (notes := StateFolder.of(config_path).local / "batches.json").exists():
        _take_over(store, notes)
    return [each for each in store.batches() if each.is_out and source in (None, each.source)]


def _take_over(store: AnswerStore, notes: Path) -> None:
    """Format 2 noted batches in a local file, and recorded what they held as a charge."""
    try:
        noted = msgspec.json.decode(notes.read_bytes(), type=list[Sent])
    except ValueError:
        raise LabelError(
            f"{notes} is damaged. Delete it, download the results of any batch from the provider, and take "
            "them in with `label batch in`."
        ) from None
    known = {each.file for each in store.batches()}
    for sent in noted:
        if sent.file not in known:
            store.record_batch(sent, -sent.held_usd)
    notes.unlink()
