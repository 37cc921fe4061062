"""A setup and the record together, for reading: which tests stand, and what they have to read."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import BaseModel

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.config.question import Question
from potato_engine.contracts import contract_for
from potato_engine.contracts.base import Advice, Request, SomeTest, Verdict
from potato_engine.contracts.earlier import MOST_EARLIER, EarlierWaves
from potato_engine.engine.session import snapshot
from potato_engine.engine.session.change import Change
from potato_engine.engine.session.index import Index
from potato_engine.engine.session.outside import Outside
from potato_engine.engine.session.setup import Claim, Key, Setup
from potato_engine.engine.session.tally import QuestionTally
from potato_engine.errors import LabelError
from potato_engine.guarantee import order, spending
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence
from potato_engine.ledger.frames import Frames
from potato_engine.ledger.records import Audited, Inherited, Planned, Record, Sampled
from potato_engine.ledger.store import History, Ledger
from potato_engine.text import listed

if TYPE_CHECKING:
    from potato_engine.contracts.finish.running import Finishing


@dataclass(frozen=True, eq=False)
class Running:
    """A planned test of a claim as it stands today."""

    record: Planned
    claim: Claim
    plan: BaseModel
    test: SomeTest
    tally: QuestionTally
    sample: Sample

    @property
    def evidence(self) -> Evidence:
        return self.tally.evidence

    @property
    def finishing(self) -> "Finishing":
        assert self.claim.contract.finishes
        return cast("Finishing", self.test)

    def judge(self, counts: BaseModel) -> Verdict:
        return self.claim.contract.judge(self.plan, counts, self.record.alpha)


def sample_of(record: Sampled, setup: Setup, fresh: Mask) -> Sample:
    own = None if record.own is None else {row: record.own[item] for item, (row, _) in setup.find(record.own).items()}
    return order.sample(record.seed, record.name, setup.pool.id_hashes, fresh, own)


class View:
    def __init__(self, setup: Setup, history: History, frames: Frames, wave: str = "") -> None:
        self.setup, self.wave, self._frames = setup, wave, frames
        self.outside = Outside(frames)
        self.other_waves: Callable[[list[Key]], Setup | None] = lambda _: None
        """The setup of this wave together with those of these items that other waves have."""
        self.superseded = False
        """A later wave has come, so this one finishes its tests and starts no other."""
        self._history = history
        self._forget()

    def _forget(self) -> None:
        self.index = Index(self._history, self.setup.wordings, self.wave)
        self._past: dict[int, View] = {}
        self._earlier: tuple[list[Key], Setup | None] = [], None
        self.changes: dict[tuple[str, str], Change] = {}
        """By the keys of the earlier claim and today's."""
        self.tallies: dict[str, QuestionTally] = {}
        self._tallied_seed: int | None = None
        self._tallied = 0
        self._samples: dict[tuple[int, str], Sample] = {}
        self._running: dict[tuple[int, str], Running] = {}
        self._holds: dict[int, bool] = {}
        self._dev_order: Ints | None = None

    @property
    def seed(self) -> int:
        return self.index.seeded.seed if self.index.seeded else 0

    @property
    def in_dev_mode(self) -> bool:
        """The last run was `run --dev`, so only dev items are handed out."""
        return bool(self.index.runs) and self.index.runs[-1].dev

    def check_schemas(self) -> None:
        """A renamed schema would lose its labels and start its error budget afresh."""
        labelled = {name for (name, _), items in self.index.by_meaning.items() if items}
        gone = labelled - {schema.name for schema in self.setup.config.annotation_schemes}
        if gone and (new := self.setup.schemas.keys() - labelled):
            raise LabelError(
                f"{self.setup.config.path.name}: the ledger has labels for the schema {listed(sorted(gone))}, which "
                f"is gone, and none for {listed(sorted(new))}. If you renamed it, put the old name back. To ask "
                "another question, keep the old entry and leave it out of labeling_engine.schemas."
            )

    def new_tally(self, question: Question, overlapped: Mask) -> QuestionTally:
        return QuestionTally(question, overlapped, self.setup.truth_rule, self.setup.coders[question.name])

    def refresh(self) -> None:
        if self.index.outdated:
            self._forget()
        self.index.refresh()
        if self._tallied_seed != self.seed:
            overlapped = order.overlapped(self.seed, self.setup.truth_rule["overlap"], self.setup.pool.id_hashes)
            self.tallies = {each.name: self.new_tally(each, overlapped) for each in self.setup.config.questions}
            self._tallied_seed, self._dev_order, self._running, self._tallied = self.seed, None, {}, 0
        labels, keys = self.index.labels[self._tallied :], self.index.label_keys[self._tallied :]
        self._tallied = len(self.index.labels)
        for name, schema in self.setup.schemas.items() if labels else ():
            opinions = self.index.opinions[name]
            rows = self.setup.rows(key for label, key in zip(labels, keys, strict=True) if label.schema == name)
            changed = {row: found for key, row in rows.items() if (found := opinions.get(key))}
            for question in schema.questions:
                self.tallies[question.name].update_all(changed)

    @property
    def dev_order(self) -> Ints:
        if self._dev_order is None:
            self._dev_order = order.shuffled(self.seed, "dev", self.setup.pool.id_hashes)
        return self._dev_order

    def fresh_for(self, record: Sampled, schema: str) -> Mask:
        """The rows that nobody had been shown when the sample was fixed."""
        seen, own = self.setup.rows(self.index.seen(record, schema)), self.setup.find(record.own or ())
        return order.fresh_rows(len(self.setup.pool), list(seen.values()), [row for row, _ in own.values()])

    def seen_truth(self, question: Question, fresh: Mask) -> Floats:
        """For each row that is not fresh, its label, or infinity if people could not tell. NaN elsewhere."""
        tally, truth = self.tallies[question.name], np.full(len(fresh), np.nan)
        labels = tally.latest()
        truth[list(tally.opinions)] = np.inf
        truth[list(labels)] = list(labels.values())
        return np.where(fresh, np.nan, truth)

    def as_of(self, record: Record) -> "View":
        """What was known when this was recorded."""
        past = Ledger()
        past.records = self._history.before(record)
        view = View(self.setup, past, self._frames, self.wave)
        view.refresh()
        return view

    def past(self, test: Planned) -> "View | None":
        """Today's record on the pool and the answers that this test was run on, if those were kept."""
        if not self._past.get(test.id):
            setup = snapshot.reopen(self._frames, self.setup, test)
            if setup and (setup.countable or test.id in self.index.counted):
                self._past[test.id] = View(setup, self._history, self._frames, test.wave)
        if view := self._past.get(test.id):
            view.refresh()
        return view

    def earlier_waves(self, question: Question) -> EarlierWaves | None:
        """If they have labels, and their items are still in the data."""
        opinions = self.index.opinions[question.schema]
        keys = [
            key
            for each in self.index.labels
            if each.wave != self.wave and (key := (each.item, each.content)) in opinions
        ]
        if keys != self._earlier[0]:
            self._earlier = keys, self.other_waves(keys[-MOST_EARLIER:])
        if (setup := self._earlier[1]) is None:
            return None
        own = setup.pool.ids.is_in(self.setup.pool.ids.implode()).to_numpy()
        labels, answered = (
            self.new_tally(question, np.zeros_like(own)),
            setup.inputs[question.name].machine.overall.asked,
        )
        for key, row in setup.rows(keys).items():
            if answered[row] and not own[row]:
                labels.update(row, opinions[key])
        return EarlierWaves(setup.inputs[question.name], own, labels.latest()) if labels.opinions else None

    def asks_as_tested(self, claim: Claim) -> bool:
        """False for an earlier test whose wording has since changed, so that its labels are set aside."""
        return self.setup.asked_of(claim.question.schema).items() <= claim.versions.items()

    def sample(self, number: int, schema: str) -> Sample:
        if (number, schema) not in self._samples:
            record = self.index.samples[number]
            self._samples[number, schema] = sample_of(record, self.setup, self.fresh_for(record, schema))
        return self._samples[number, schema]

    def lineage(self, question: str, kind: str) -> list[Planned]:
        """The spent tests that share an error budget, whatever their contracts were called."""
        found = (test for test in self.index.tests.values() if test.id in self.index.spent)
        alike = (test for test in found if test.kind == kind and test.question["name"] == question)
        return sorted(alike, key=lambda test: test.number)

    def inherited(self, question: str, kind: str) -> list[Inherited]:
        found = {each.round: each for each in self.index.inherited if (each.question, each.kind) == (question, kind)}
        return list(found.values())

    def spends(self, question: str, kind: str) -> list[Planned | Inherited]:
        """All that counts against that error budget."""
        return [*self.lineage(question, kind), *self.inherited(question, kind)]

    def share_of(self, test: Planned) -> spending.Share:
        return spending.share_of(test, self.spends(test.question["name"], test.kind))

    def is_overspent(self, test: Planned) -> bool:
        """Other branches, or a state folder beside this one, have left no room for it in the error budget."""
        return test.id in self.index.spent and not self.share_of(test).fits(test.delta)

    def _holds_at_its_level(self, claim: Claim, test: Planned) -> bool:
        """False for a displaced test whose plan was cut to the larger share that it once had."""
        if test.id in self.index.displaced and test.id not in self._holds:
            running = self.running(claim, test)
            try:
                self._holds[test.id] = bool(running.judge(running.test.count(running.evidence)))
            except ValueError:
                self._holds[test.id] = False
        return self._holds.get(test.id, True)

    def records(self, claim: Claim) -> list[Planned]:
        """The claim's tests and refusals that are neither stale nor withdrawn, oldest first."""
        index = self.index
        found = (test for test in index.tests.values() if test.key == claim.key and test.id not in index.withdrawn)
        found = (test for test in found if self.setup.countable or test.id in index.counted)
        sound = (test for test in found if test.id not in index.void | index.forked and not self.is_overspent(test))
        return sorted((test for test in sound if self._holds_at_its_level(claim, test)), key=lambda test: test.number)

    @property
    def has_unspent_plan(self) -> bool:
        index = self.index
        return any(index.tests[test].plan for test in index.tests.keys() - index.spent - index.withdrawn)

    def has_no_open_plan(self, claim: Claim) -> bool:
        return all(record.id in self.index.spent for record in self.records(claim))

    def running(self, claim: Claim, record: Planned) -> Running:
        if (known := self._running.get((record.id, claim.id))) is None or known.record is not record:
            plans, text = self.setup.plans, record.plan or ""
            contract = contract_for(
                claim.contract.settings, claim.question, json.loads(text) if claim.contract.finishes else ()
            )
            tested = claim if type(contract) is type(claim.contract) else replace(claim, contract=contract)
            if (claim, text) not in plans:
                plans[claim, text] = contract.plan_type.model_validate_json(text)
            plan = plans[claim, text]
            sample, tally = self.sample(record.sample, claim.question.schema), self.tallies[claim.question.name]
            if self.setup.countable:
                test = contract.open(plan, claim.inputs, sample)
            else:
                test = snapshot.StoredTest(contract.counts_type.model_validate(self.index.counted[record.id].counts))
            self._running[record.id, claim.id] = Running(record, tested, plan, test, tally, sample)
        running = self._running[record.id, claim.id]
        if rounds := self.index.rounds.of(record.id):
            running.test.follow(rounds, record.stream)
        return running

    def latest(self, claim: Claim) -> Running | None:
        """The one test of a claim that may ask for labels."""
        planned = [record for record in self.records(claim) if record.plan is not None]
        return self.running(claim, planned[-1]) if planned else None

    def active(self) -> list[Running]:
        """Those with a fixed sample first: they are of no use unless complete."""
        found = (self.latest(claim) for claim in self.setup.claims)
        return sorted((each for each in found if each), key=lambda each: each.claim.contract.sequential)

    def affordable(self) -> int | None:
        """How many more items the budget pays for. None without a budget."""
        budget = self.setup.budget
        return None if budget is None else max(0, budget - self.index.used) // len(self.setup.tested)

    def left(self, running: Running, *, paid: bool = True) -> int:
        """How many more items a test may ask for.

        A ladder ends at the budget that it was planned on. A fixed sample is only completed by a larger one.
        """
        contract, limit = running.claim.contract, running.record.limit
        if not contract.finishes and (contract.sequential or not limit):
            most = max(0, limit - self.index.used) // len(self.setup.tested)
        else:
            most = contract.planned_labels(running.plan)
        affordable = self.affordable()
        return most if affordable is None or not paid else min(most, affordable)

    def wants(self, running: Running, size: int | None, reserved: int = 0) -> Request:
        return running.test.wants(running.evidence, max(0, self.left(running) - reserved), size)

    def advise(self, running: Running) -> Advice:
        return running.test.advise(running.evidence, self.left(running))

    def audits(self, question: str) -> list[Audited]:
        """The checks of new items that today's sources answered."""
        fixed = {self.setup.fixed.get(question)}
        amended = [each.answers for each in self.index.amendments if each.question == question]
        for _ in range(2):
            fixed.update(digest for pair in amended if fixed.intersection(pair) for digest in pair)
        return [each for each in self.index.audits if each.question == question and each.answers in fixed]

    def can_show(self, audit: Audited) -> bool:
        return audit.task in self.index.audit_texts or not self.setup.pool.shown

    def cert_rows(self, samples: Iterable[int]) -> set[int]:
        """The rows that were drawn for these samples."""
        rows: set[int] = set()
        for sample in set(samples):
            rows.update(self.setup.rows(self.index.drawn_for[sample]).values())
            rows.update(row for row, _ in self.setup.find(self.index.samples[sample].own or ()).values())
        return rows

    def dev_truth(self, question: Question, *, random: bool = False) -> dict[int, float]:
        """People's labels, less those of the tests that stand. Only the `random` ones can give an accuracy."""
        labels = self.tallies[question.name].latest()
        rows = self.setup.rows(self.index.dev_draws).values() if random else labels
        cert = set() if random else self.cert_rows(each.record.sample for each in self.active())
        return {row: labels[row] for row in rows if row in labels and row not in cert}

    def may_yet_read(self) -> Mask:
        """The rows on which a blind label can still count, and all that an unfinished test may read."""
        rows = np.zeros(len(self.setup.pool), dtype=bool)
        for running in self.active():
            # A budget that has run out can be raised.
            request = running.test.wants(running.evidence, self.left(running, paid=False), len(rows))
            rows[list(running.tally.short_of(request.votes))] = True
            if len(request.rows) or (running.claim.contract.finishes and not self.advise(running).finished):
                rows[[*request.rows, *self.cert_rows([running.record.sample])]] = True
                rows |= self.sample(running.record.sample, running.claim.question.schema).fresh
        # A stale test stands again when the edit is undone.
        drawn = self.cert_rows(self.index.samples)
        for tally in self.tallies.values():
            rows[
                [
                    row
                    for row in drawn & tally.votes.keys()
                    if row in tally.unsettled or not tally.evidence.labelled[row]
                ]
            ] = True
        return rows
