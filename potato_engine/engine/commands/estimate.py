"""`label estimate`: a further question, put to the probability sample that is in hand. It records nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypedDict, cast

import numpy as np
import polars as pl
from pydantic import ValidationError

from potato_engine.config.ppi import Ppi
from potato_engine.config.question import Question
from potato_engine.config.schemas import Schema
from potato_engine.contracts.base import Givens, Inputs
from potato_engine.contracts.ppi.contract import PpiContract
from potato_engine.contracts.ppi.drawn import Drawn
from potato_engine.contracts.ppi.findings import Figure
from potato_engine.contracts.ppi.judge import Estimator
from potato_engine.contracts.ppi.sample import units_of
from potato_engine.contracts.ppi.wording import NamedEstimate, Wording
from potato_engine.engine.output.design import Design, design_of
from potato_engine.engine.session.view import View
from potato_engine.engine.testing.results import Standing
from potato_engine.errors import LabelError
from potato_engine.guarantee.order import Sample
from potato_engine.scoring.machine import Machine
from potato_engine.sources.base import Answers
from potato_engine.spelling import matching, suggest
from potato_engine.stats.interval import About
from potato_engine.text import counted, listed, quoted

_ID = "estimate"
_EXPLORATORY = (
    "Exploratory, and in no certificate. An interval holds only if its question was chosen without looking at the "
    "labels, and by itself: of many intervals, some will miss."
)


class Estimated(TypedDict):
    exploratory: bool
    schema: str
    confidence: float
    about: About
    labels_read: int
    annotators: int
    unit: str
    estimates: dict[str, NamedEstimate]
    """As in a `ppi` contract's report, like `groups`, `differences` and `intervals`."""
    groups: dict[str, dict[str, NamedEstimate]]
    differences: dict[str, NamedEstimate]
    intervals: list[NamedEstimate]
    notes: list[str]


class _Found(NamedTuple):
    figure: Figure
    entry: NamedEstimate | None
    """None if a group of it has no label."""


def estimate(view: View, name: str | None, keys: Mapping[str, object]) -> Estimated:
    """`keys` are those of a `ppi` contract."""
    schema = _schema(view, name)
    design = design_of(view, schema.name)
    if design is None or not design.covers_pool:
        raise LabelError(
            f"No labels on {quoted(schema.name)} are a probability sample of the whole pool; those of a selective_risk "
            "test are none. Add a ppi contract, or label the sample of the one that there is."
        )
    settings, questions = _asked(view, schema, keys)
    blind, evidence = bool(view.may_yet_read().any()), view.tallies[questions[0].name].evidence
    found = [each for question in questions for each in _figures(view, settings, question, design, blind)]
    made = Estimated(
        exploratory=True,
        schema=schema.name,
        confidence=settings.confidence,
        about=settings.speaks_of,
        labels_read=len(design.rows),
        annotators=evidence.annotators(design.rows),
        unit="rating" if settings.is_rating(questions[0]) else "share",
        estimates={},
        groups={},
        differences={},
        intervals=[entry for _, entry in found if entry],
        notes=[],
    )
    for figure, entry in found:
        if entry and figure.scope == "group":
            made["groups"].setdefault(figure.groups[0], {})[figure.target] = entry
        elif entry:
            made["estimates" if figure.scope == "pool" else "differences"][figure.target] = entry
    empty = dict.fromkeys(figure.groups[0] for figure, entry in found if not entry and figure.scope == "group")
    unknown = int(np.isnan(evidence.truth[design.rows]).sum())
    notes = {
        _EXPLORATORY: True,
        "The sample is not complete, so only the labels before its first blanks are read.": not design.complete,
        "People are still labelling for a test, so new figures use no machine answer and are wider.": blind,
        f"Left out, since the sample has no label there: {listed(empty)}.": empty,
        f"The label of {counted(unknown, 'item')} is in doubt, and counts at both extremes.": unknown,
        "The figures are of the latest wave.": view.setup.config.labeling_engine.waves,
    }
    return made | {"notes": [note for note, applies in notes.items() if applies]}


def _schema(view: View, name: str | None) -> Schema:
    setup = view.setup
    if name is None and len(setup.tested) == 1:
        return setup.schemas[setup.tested[0]]
    if name not in setup.schemas:
        cause = "Several schemas have contracts, so add --schema." if name is None else f"No schema is {quoted(name)}."
        raise LabelError(f"{cause} {suggest(name or '', setup.schemas)}")
    return setup.schemas[name]


def _asked(view: View, schema: Schema, keys: Mapping[str, object]) -> tuple[Ppi, list[Question]]:
    """The confidence, and any clusters, are by default those of the schema's contracts."""
    known = [each.contract.settings for each in view.setup.claims if each.question.schema == schema.name]
    # The items of a pair were drawn together, so they are a cluster too.
    clusters = next(filter(None, (each.group_by or each.pair_by for each in known if isinstance(each, Ppi))), None)
    usual = {"id": _ID, "confidence": known[0].confidence, "group_by": clusters}
    try:
        settings = Ppi.model_validate(usual | {key: value for key, value in keys.items() if value is not None})
        questions = list(schema.questions)
        if schema.multiple and settings.label:
            options = {each.option or "": each for each in questions}
            if unknown := [label for label in settings.label if label not in options]:
                raise ValueError(f"{quoted(unknown[0])} is not a label. {suggest(unknown[0], options)}")
            settings, questions = settings.model_copy(update={"label": ()}), [options[n] for n in settings.label]
        settings.check(questions[0])
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        raise LabelError(": ".join([*map(str, fault["loc"][:1]), message])) from None
    except ValueError as error:
        raise LabelError(str(error)) from None
    return settings, questions


def _inputs(view: View, settings: Ppi, question: Question, blind: bool) -> Inputs:
    """With `blind`, the machine's answers are left out: a small group's figure would show them."""
    inputs = view.setup.inputs[question.name]
    pool, machine = inputs.pool, replace(inputs.machine, cache={})
    if blind:
        answers = [name for each in view.setup.config.labeling_engine.sources for name in each.answer_columns()]
        if shown := [name for name in settings.by_columns if matching(name, answers)]:
            raise LabelError(f"{quoted(shown[0])} holds machine answers, and a test is open. Finish labelling first.")
        none = np.full(len(pool), np.nan)
        machine = Machine(question, {"": Answers(none, none, none, np.ones(len(pool), dtype=bool), {})})
    columns: list[pl.Series] = [pool.column(name).alias(name) for name in settings.columns()]
    return replace(inputs, pool=replace(pool, table=pool.table.with_columns(columns)), machine=machine)


def _figures(view: View, settings: Ppi, question: Question, design: Design, blind: bool) -> Iterator[_Found]:
    """The sample is read as a user's own, with the weights of its design."""
    contract, inputs = PpiContract(settings, question), _inputs(view, settings, question, blind)
    rows, everything, weights = design.rows, np.ones(len(inputs.pool), dtype=bool), 1 / design.probability
    alpha = 1 - settings.confidence
    try:
        units = units_of(contract.estimand, inputs)
    except LabelError as error:
        raise LabelError(str(error).removeprefix(f"contract {quoted(_ID)}: ")) from None
    plan = contract.design(inputs, Givens(alpha, len(rows), False, everything, rows[:0], weights[:0], own_rows=rows))
    # Only ratios within a region matter, and where there are none the limits can be exact.
    region, heaviest = units.regions(plan, True), np.zeros(len(plan.regions))
    np.maximum.at(heaviest, region[rows], weights[rows])
    drawn = Drawn(plan, units, Sample(rows, everything, 0, own=True, weights=weights / heaviest[region]))
    counts = drawn.count(replace(view.tallies[question.name].evidence, labelled=everything))
    findings = Estimator(contract.estimand, plan, counts).findings(alpha)
    labelled = {units.groups[group] for group in units.group[rows].tolist()}
    certified = _certified(view, settings, question)
    for figure, entry in zip(findings.figures, Wording(findings).figures()["intervals"], strict=True):
        entry = cast(NamedEstimate, entry | ({"machine_only": None, "people_only": None} if blind else {}))
        # No proof covers a question that was not planned.
        entry = {**certified.get((figure.name, figure.about), entry), "proved": False}
        yield _Found(figure, entry if labelled.issuperset(figure.groups) else None)


def _certified(view: View, asked: Ppi, question: Question) -> dict[tuple[str, About], NamedEstimate]:
    """By name and `about`, the figures that contracts already report, so that one quantity keeps one estimate."""
    found: dict[tuple[str, About], NamedEstimate] = {}
    for claim in reversed(view.setup.claims):
        settings = claim.contract.settings
        if (
            isinstance(settings, Ppi)
            and (claim.question, settings.confidence, settings.values) == (question, asked.confidence, asked.values)
            and not settings.pair_by
            and (result := Standing(view, claim).result)
            and not result.verdict.figures["provisional"]
        ):
            intervals = cast(list[NamedEstimate], result.verdict.figures["intervals"])
            found |= {(each["name"], each["about"]): each for each in intervals}
    return found
