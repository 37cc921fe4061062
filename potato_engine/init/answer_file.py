"""Guess the source for answers that are in a file of their own."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from potato_engine.errors import LabelError
from potato_engine.init import names
from potato_engine.init.guess import Columns, DataGuess, SourceGuess
from potato_engine.init.known_logs import recognise
from potato_engine.init.labels import Labels, labels_in
from potato_engine.init.wishes import Wishes
from potato_engine.tables.logs import is_batch_output
from potato_engine.tables.nested import inner_columns, inner_names

_REPLY = "response.body.choices.0.message.content"


def guess_file(frame: pl.DataFrame, path: Path, relative: str, wishes: Wishes) -> tuple[DataGuess, pl.Series]:
    """The source and the labels, and the ids that are answered. `relative` is the path as the config has it."""
    keys = {"kind": "static", "predictions_file": relative}
    if is_batch_output(frame.columns):
        source = SourceGuess(keys, f"the replies in {path.name}", "their logprobs, or what they state")
        return DataGuess(source=source, labels=_reply_labels(frame, path, wishes)), frame["custom_id"]
    plain = [name for name in frame.columns if name.lower() == "label"]
    columns = Columns(frame, recognise(frame), replace(wishes, id=None, answers=next(iter(plain), None)))
    guess = columns.answers_and_labels(columns.id_key())
    if not (guess.id_key and guess.source):
        raise LabelError(f"{path.name} needs a column of ids and one of answers. Call them id and label.")
    if guess.source.keys.keys() & {"probability_of", "probability_prefix"}:
        raise LabelError(
            f"{path.name} holds the probabilities of labels, which are read only in the data file. Join the two "
            "files, or do without them: --confidence none."
        )
    keys = guess.source.keys | keys | {"id_column": guess.id_key}
    source = SourceGuess(keys, f"{guess.source.found_in} in {path.name}", guess.source.confidence)
    return DataGuess(source=source, labels=guess.labels), columns.all[guess.id_key]


def _reply_labels(frame: pl.DataFrame, path: Path, wishes: Wishes) -> Labels:
    if wishes.labels:
        return Labels(tuple(wishes.labels))
    for replies in inner_columns(frame, [_REPLY]):
        keys = [name for name in inner_names(replies) if names.words(name[len(_REPLY) :]) & {*names.ANSWER, "answer"}]
        said = next(iter(inner_columns(replies.to_frame(), keys)), replies).str.strip_chars(" \n.*\"'")
        short = said.filter(said.str.contains(r"^\S+(?:;? \S+)?$"))
        if len(short) >= 0.7 * replies.count() and (found := labels_in(short)).names:
            return found
    raise LabelError(f"The replies in {path.name} do not show which labels there are. Add them, as in --labels yes,no.")
