"""A random sample that the user drew, and the checks that it must pass."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from potato_engine.arrays import Floats, Ints
from potato_engine.engine.certify.reuse import new_sample
from potato_engine.engine.session.setup import Setup
from potato_engine.engine.session.view import View
from potato_engine.engine.session.writer import Writer
from potato_engine.engine.tasks import Label
from potato_engine.errors import LabelError
from potato_engine.ledger.records import digest
from potato_engine.text import quoted


class Own(NamedTuple):
    sample: int = 0
    """The id of the user's sample; 0 for none."""
    not_random: str = ""
    """Why the user's items are not taken for a random sample."""


def declare_own_sample(writer: Writer, labels: Sequence[Label], weights: Mapping[str, float] | None) -> Own:
    """Record the user's word that these items are a blind random sample of the pool, unless they cannot be."""
    setup, index = writer.setup, writer.index
    if any(claim.question.name not in setup.fixed for claim in setup.claims):
        raise LabelError("An own sample is evidence only for answers that are already fixed. Run `label run` first.")
    if not all(label.blind for label in labels):
        raise LabelError("Labels made with a machine answer in view are no blind sample. Leave out --own-sample.")
    own = {label.item: (weights or {}).get(label.item, 1.0) for label in labels}
    if not own or not all(0 < weight < float("inf") for weight in own.values()):
        raise LabelError("An own sample needs labels, and weights above 0. Nothing was recorded.")
    for sample in reversed(index.samples.values()):
        if sample.own == own and sample.answers == setup.fixed:
            return Own(sample.id)
    _check_untouched(writer, set(own))
    if reason := _why_not_random(setup, own):
        return Own(0, reason)
    sample = new_sample(writer, own)
    writer.record(sample)
    return Own(sample.id)


def _why_not_random(setup: Setup, own: Mapping[str, float]) -> str | None:
    from potato_engine.stats.kernels.randomness import why_not_random

    pool, found = setup.pool, setup.find(own)
    columns: dict[str, Floats | Ints] = {"the order of ids": np.arange(len(pool), dtype=np.float64)}
    for column in pool.table.drop(pool.id_key):
        numbers = column.cast(pl.Float64, strict=False)
        numeric = numbers.null_count() == column.null_count()
        columns[f"column {quoted(column.name)}"] = numbers.to_numpy() if numeric else _codes(column)
    for name in pool.shown[:1]:
        columns["the length of the text"] = pool.column(name).str.len_chars().cast(pl.Float64).to_numpy()
    for question, inputs in setup.inputs.items():
        for source, answers in inputs.machine.sources.items():
            classes = _codes(pl.Series(answers.label, nan_to_null=True))
            label = answers.label if inputs.machine.question.type.numeric else classes
            columns[f"the answer of {quoted(source)} on {question}"] = label
            columns[f"the confidence of {quoted(source)} on {question}"] = answers.score
    # Whole clusters are a sample only for contracts that allow for them.
    groups = {claim.contract.clusters() for claim in setup.claims}
    group = groups.pop() if len(groups) == 1 else None
    rows = np.array([row for row, _ in found.values()], dtype=np.int64)
    weights = np.array([own[item] for item in found]) if len(set(own.values())) > 1 else None
    clusters = _codes(pool.column(group)) if group else None
    return why_not_random(
        rows, pool.position.rank("ordinal").to_numpy() - 1, columns, weights=weights, clusters=clusters
    )


def _codes(column: pl.Series) -> Ints:
    return column.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1


def _check_untouched(view: View, own: set[str]) -> None:
    """A random sample meets items with a history only by chance."""
    index = view.index

    def beyond_chance(items: set[str]) -> bool:
        expected = len(own) * len(items) / len(view.setup.pool)
        return len(own & items) > expected + 3 * math.sqrt(expected) + 1

    if beyond_chance(set(index.draws_of)):
        raise LabelError(
            "The engine handed out these items, and picked them by the machine's answers, so they are no sample of "
            "your own. Import the file without --own-sample. Nothing was recorded."
        )
    earlier = index.labelled_before(choices_of(view))
    if beyond_chance(earlier) or 2 * len(own & earlier) > len(own):
        raise LabelError(
            "Many of these labels were on record before the sources or contracts last changed, so those may have been "
            "picked on them. They serve as dev data already. Draw a new sample, or let `label sheet` draw one."
        )


def choices_of(view: View) -> str:
    """A digest of all that a user could pick with labels in view."""
    setup = view.setup
    sources = {name: {source: each.version for source, each in found.items()} for name, found in setup.answers.items()}
    contracts = sorted(digest(claim.question.name, claim.settings | {"id": ""}) for claim in setup.claims)
    return digest(sources, setup.config.labeling_engine.cascade, contracts)
