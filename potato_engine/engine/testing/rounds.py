"""The rounds of a data set that is being finished. They are planned outside any transaction, and then recorded."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from potato_engine.engine.session.view import Running, View
from potato_engine.engine.session.writer import Writer
from potato_engine.guarantee import order
from potato_engine.ledger.records import Committed
from potato_engine.sources.base import Progress

if TYPE_CHECKING:
    from potato_engine.contracts.finish.planner import Situation
    from potato_engine.contracts.finish.running import Finishing

Group = list[tuple[Running, "Finishing"]]
"""The tests that share their coins: one, or one for each label of a multi-label schema."""


def unfinished(view: View) -> list[Running]:
    return [each for each in view.active() if each.claim.contract.finishes and not view.advise(each).finished]


def due(view: View) -> list[Group]:
    """Those whose next round may be planned."""
    groups: defaultdict[str, dict[int, Running]] = defaultdict(dict)
    for running in () if view.in_dev_mode else view.active():
        if running.claim.contract.finishes:
            groups[running.record.stream][running.record.id] = running
    found = ([(each, each.finishing) for each in group.values()] for group in groups.values())
    return [group for group in found if all(test.is_due(running.evidence) for running, test in group)]


def situations(view: View, *, dealing: bool = True) -> "list[Situation]":
    """Only people who wait for items are worth going on without the last labels, which another checkout may have."""
    ready = (group for group in due(view) if dealing or not any(len(view.wants(each, 1).rows) for each, _ in group))
    return [_situation(view, group) for group in ready]


def _situation(view: View, group: Group) -> "Situation":
    from potato_engine.contracts.finish.planner import Part, Situation

    (first, test), parts = group[0], []
    for running, each in group:
        labels = dict.fromkeys(running.tally.skips, np.nan) | running.tally.latest()
        parts.append(
            Part(
                running.record.id,
                running.claim.inputs,
                labels,
                each.found(running.evidence),
                view.earlier_waves(running.claim.question),
            )
        )
    return Situation(
        settings=test.settings,
        plan=test.plan,
        alpha=min(running.record.alpha for running, _ in group),
        number=len(test.rounds) + 1,
        follows=test.rounds[-1].name if test.rounds else 0,
        coins=max(view.index.rounds.unread_coins(running.record.id) for running, _ in group),
        checking=test.checking if len(test.rows) else None,
        open=test.open_rows(first.evidence),
        fresh=test.sample.fresh,
        parts=parts,
        seed=order.stream_seed(test.sample.seed, "planner")[0],
    )


def plan(found: "Iterable[Situation]", progress: Progress) -> list[list[Committed]]:
    """The slow step. It reads nothing that changes, so it may run on any thread."""
    from potato_engine.contracts.finish import planner

    return [planner.plan_round(each, progress) for each in found]


def record(writer: Writer, planned: list[list[Committed]]) -> None:
    """Unless another process has recorded that round meanwhile, or its test has been set aside."""
    active = {each.record.id for each in writer.active()}
    for records in planned:
        if all(each.test in active and writer.index.rounds.is_next(each) for each in records):
            writer.record(*records)
