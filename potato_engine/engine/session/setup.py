"""All that is known before any person labels: the config, the pool, the machine answers and the contracts."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from pydantic import BaseModel
from xxhash import xxh3_128

from potato_engine.arrays import Floats, Mask
from potato_engine.config.model import Config
from potato_engine.config.question import Question
from potato_engine.config.schemas import Schema
from potato_engine.config.selective_risk import NUMBER_TOLERANCE, SelectiveRisk
from potato_engine.contracts import contract_for
from potato_engine.contracts.base import Inputs, SomeContract, UnplannableError
from potato_engine.engine.session.wording import Wordings, label_set
from potato_engine.ledger.records import TruthRule, digest
from potato_engine.scoring.machine import Machine
from potato_engine.sources import embeddings
from potato_engine.sources.base import Answers, Source
from potato_engine.tables.pool import Pool
from potato_engine.tables.read import read_table

Key = tuple[str, str]
"""An item as the ledger knows it: its id and its content hash."""
_MANY = 10_000


@dataclass(frozen=True, eq=False)
class Claim:
    """A contract on one question. A contract on a multi-label schema has a claim for each label."""

    id: str
    contract: SomeContract
    inputs: Inputs
    versions: dict[str, str]
    """All that its test is about. A test with other versions is stale."""

    @property
    def question(self) -> Question:
        return self.contract.question

    @property
    def kind(self) -> str:
        return str(self.contract.settings.kind)

    @property
    def delta(self) -> float:
        return round(1 - float(self.contract.settings.confidence), 15)

    @cached_property
    def key(self) -> str:
        return digest(self.question.name, self.versions)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dict(self.contract.settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)) | {
            "kind": self.kind,
            "confidence": self.contract.settings.confidence,
        }


def load_answers(config: Config, pool: Pool, sources: Mapping[str, Source]) -> dict[str, dict[str, Answers]]:
    """What is on record, by question and then by source."""
    found: dict[str, dict[str, Answers]] = {question.name: {} for question in config.questions}
    for schema in config.schemas:
        for source in config.sources_for(schema.name):
            parts = [sources[source.id].answers(pool, question) for question in schema.questions]
            if len(parts) > 1:
                # An item is kept whole, so each of its labels ranks it by the least sure of them.
                score, confidence = (
                    np.min([getattr(each, name) for each in parts], axis=0) for name in ("score", "confidence")
                )
                parts = [replace(each, score=score, confidence=confidence) for each in parts]
            for question, answers in zip(schema.questions, parts, strict=True):
                found[question.name][source.id] = answers
    return found


@dataclass(frozen=True, eq=False)
class Setup:
    config: Config
    pool: Pool
    answers: Mapping[str, Mapping[str, Answers]]
    asked: Wordings | None = None
    """By default, the config's wording with no earlier one."""
    plans: dict[tuple[Claim, str], BaseModel] = field(default_factory=dict)
    """Stored plans, parsed once."""
    first_plans: dict[Hashable, dict[Claim, str | UnplannableError]] = field(default_factory=dict)
    """Those made before anyone saw an item, which the runs of a simulation share."""
    countable: bool = True
    """False for an earlier test's, if this machine lacks a column that the test read."""
    _found: dict[str, tuple[int, str] | None] = field(default_factory=dict)
    _rows: dict[Key, int | None] = field(default_factory=dict)
    _keys: dict[int, Key] = field(default_factory=dict)

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        return {schema.name: schema for schema in self.config.schemas}

    @cached_property
    def coders(self) -> dict[str, Callable[[str], float | None]]:
        """By question: from a stored label to its code."""
        questions = self.config.questions
        return {each.name: cache(partial(self.schemas[each.schema].code, question=each)) for each in questions}

    @cached_property
    def inputs(self) -> dict[str, Inputs]:
        """By question, for those that have a source."""
        cascade = self.config.labeling_engine.cascade
        return {
            question.name: Inputs(
                self.pool,
                Machine(question, found, tuple(tier for tier in cascade if tier in found)),
                self.config.folder,
                partial(embeddings.stored, self.config, self.pool),
            )
            for question in self.config.questions
            if (found := self.answers[question.name])
        }

    @cached_property
    def wordings(self) -> Wordings:
        return self.asked or Wordings.of(self.config)

    @cached_property
    def truth_rule(self) -> TruthRule:
        humans = self.config.labeling_engine.humans
        return {"overlap": humans.overlap, "votes": humans.overlap_k if humans.overlap else 1, "truth": humans.truth}

    @cached_property
    def people(self) -> dict[str, int]:
        humans = self.config.labeling_engine.humans
        return {"overlap_k": humans.overlap_k, "distribution_k": humans.distribution_k}

    @cached_property
    def versions(self) -> dict[str, dict[str, str]]:
        """By question: what must be fixed before a label is drawn."""
        data = self.pool.digest(*self.pool.shown)[:16]
        return {name: {"data": data} | self._versions(inputs.machine) for name, inputs in self.inputs.items()}

    @cached_property
    def fixed(self) -> dict[str, str]:
        """A digest of `versions`, for each question whose answers are all in."""
        return {
            name: digest(self.versions[name])
            for name, inputs in self.inputs.items()
            if all(inputs.machine.sources[source].asked[rows].all() for source, rows in inputs.machine.needs().items())
        }

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        return tuple(
            self._claim(contract_for(settings, question))
            for settings in self.config.labeling_engine.contracts
            for question in self.schemas[settings.schema_name].questions
        )

    @cached_property
    def tested(self) -> tuple[str, ...]:
        """The schemas whose labels count against the budget."""
        return tuple(dict.fromkeys(claim.question.schema for claim in self.claims)) or tuple(self.schemas)

    @cached_property
    def budget(self) -> int | None:
        return self.config.label_budget(len(self.pool))

    def tolerance(self, schema: str) -> float:
        """The least that a contract on this schema allows, so that whatever a judge counts as wrong is shown."""
        contracts = (each for each in self.config.labeling_engine.contracts if each.schema_name == schema)
        return min((each.tolerance or 0.0 for each in contracts if isinstance(each, SelectiveRisk)), default=0.0)

    def is_wrong(self, question: Question, answers: Floats, truth: Floats) -> Mask:
        return question.is_wrong(answers, truth, self.tolerance(question.schema))

    def find(self, ids: Iterable[str]) -> dict[str, tuple[int, str]]:
        """The row and content hash of each of these ids that the pool has."""
        wanted = list(ids)
        if new := [item for item in dict.fromkeys(wanted) if item not in self._found]:
            self._found.update(zip(new, self._places(new), strict=True))
        return {item: found for item in wanted if (found := self._found[item])}

    def rows(self, keys: Iterable[Key]) -> dict[Key, int]:
        """The row of each of these items that is still in the pool, unedited."""
        wanted = list(keys)
        new = [key for key in wanted if key not in self._rows]
        for start in range(0, len(new), _MANY):
            some = new[start : start + _MANY]
            # The keys of a long record are held once, here, and not again by `find`.
            ids = [item for item, _ in some]
            places = self._places(ids) if len(new) > _MANY else map(self.find(ids).get, ids)
            for key, place in zip(some, places, strict=True):
                self._rows[key] = place[0] if place and place[1] == key[1] else None
        return {key: row for key in wanted if (row := self._rows[key]) is not None}

    def _places(self, ids: list[str]) -> list[tuple[int, str] | None]:
        rows = self.pool.rows(ids)
        contents = iter(self.pool.contents([row for row in rows if row is not None]))
        return [None if row is None else (row, next(contents)) for row in rows]

    def has_keys(self, rows: Iterable[int]) -> bool:
        return self._keys.keys() >= set(rows)

    def keys(self, rows: list[int]) -> list[Key]:
        if new := [row for row in rows if row not in self._keys]:
            for row, item, content in zip(new, self.pool.ids.gather(new), self.pool.contents(new), strict=True):
                self._keys[row], self._found[item] = (item, content), (row, content)
        return [self._keys[row] for row in rows]

    def asked_of(self, name: str) -> dict[str, str]:
        """The versions of what people are asked on a schema."""
        if (schema := self.schemas.get(name)) is None:
            return {"label set": ""}
        return {
            "label set": label_set(schema),
            "instructions": digest(schema.description, schema.hints, self.wordings.tested(schema)[1]),
        }

    def _versions(self, machine: Machine) -> dict[str, str]:
        versions = self.asked_of(machine.question.schema)
        for source, answers in machine.sources.items():
            versions |= {f"source {source}: {name}": value for name, value in answers.version.items()}
        if machine.cascade:
            versions["cascade"] = ", ".join(machine.cascade)
        # A model that is asked again, after a restore, may answer otherwise under the same name and prompt.
        given = xxh3_128()
        for source in machine.needs():
            for values in (machine.sources[source].label, machine.sources[source].score):
                given.update(np.where(np.isnan(values), -np.inf, values).astype("<f8").tobytes())
        return versions | {"answers": given.hexdigest()[:16]}

    def _terms_digest(self, kind: str, question: Question, terms: dict[str, Any]) -> str:
        """Up to version 0.2, no tolerance meant 5%. Such a test stands for a contract that now asks for 5%."""
        stated, tested = digest(kind, terms), self.wordings.on_test
        if question.bounds and terms.get("tolerance") == NUMBER_TOLERANCE and (question.name, stated) not in tested:
            unstated = digest(kind, {name: value for name, value in terms.items() if name != "tolerance"})
            return unstated if (question.name, unstated) in tested else stated
        return stated

    def _claim(self, contract: SomeContract) -> Claim:
        settings, question = contract.settings, contract.question
        # Left out: `tests`, which a spent test has already turned into its alpha, and defaults, which releases add.
        # What the learner reads is left out too where commitments are on record, so it may change between rounds.
        free = {"id", "schema_name", "tests", *(("learn", "features") if contract.finishes else ())}
        terms = settings.model_dump(mode="json", exclude=free, exclude_defaults=True)
        columns = settings.model_copy(update={"features": ()}).columns() if contract.finishes else settings.columns()
        versions = self.versions[question.name] | {
            "contract": self._terms_digest(settings.kind, question, terms),
            "truth rule": digest(self.people if contract.several_votes else self.truth_rule),
        }
        versions |= {f"column {name}": self.pool.digest(name)[:16] for name in columns}
        for path in (self.config.folder / name for name in contract.files()):
            frame = read_table(path).frame
            versions[f"file {path.name}"] = digest(frame.columns, sorted(frame.fill_null("").rows()))
        name = settings.id if question.option is None else f"{settings.id}:{question.option}"
        return Claim(name, contract, self.inputs[question.name], versions)
