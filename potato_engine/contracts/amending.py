"""Trusted: a contract's verdict after a few rows have changed. Edited and new rows get a person's label, or none."""

import math
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from potato_engine.arrays import Ints
from potato_engine.config.ppi import Ppi
from potato_engine.config.selective_risk import SelectiveRisk
from potato_engine.contracts.base import Kept, SomeContract, Verdict
from potato_engine.contracts.change import Moves, Side
from potato_engine.guarantee.amending import Bound


def can_amend(contract: SomeContract) -> bool:
    settings = contract.settings
    return isinstance(settings, SelectiveRisk) or (isinstance(settings, Ppi) and not settings.pair_by)


def count_moves(contract: SomeContract, kept: Kept | None, then: Side, now: Side, old_row: Ints) -> Moves:
    """`kept` has only rows that the test speaks of. `old_row` is each row's earlier one, by id, or −1."""
    settings = contract.settings
    if isinstance(settings, Ppi):
        from potato_engine.contracts.ppi import amending

        return Moves(shifts=amending.shifts(settings, contract.question, then, now))
    assert isinstance(settings, SelectiveRisk) and kept
    found = kept.keep & ~np.isnan(then.truth) & settings.is_wrong(contract.question, kept.label, then.truth)
    if settings.scope == "dataset":
        return Moves(bounds=[Bound(len(then.truth), int(found.sum()), int((now.labelled | ~now.changed).sum()))])
    delivered = np.zeros(len(then.truth), dtype=bool)
    delivered[old_row[(old_row >= 0) & (now.labelled | ~now.changed)]] = True
    classes = np.unique(kept.label[kept.keep]) if settings.per_class else ()
    regions = [kept.keep & (kept.label == each) for each in classes] or [kept.keep]
    return Moves(
        bounds=[Bound(*(int(rows.sum()) for rows in (each, each & found, each & delivered))) for each in regions]
    )


def judge_amended(contract: SomeContract, plan: BaseModel, counts: BaseModel, alpha: float, moves: Moves) -> Verdict:
    """Raises ValueError if the moves cannot belong to this test."""
    settings, verdict = contract.settings, contract.judge(plan, counts, alpha)
    if isinstance(settings, Ppi):
        from potato_engine.contracts.ppi import amending

        return amending.verdict(settings, contract.question, plan, counts, alpha, moves.shifts)
    if not (isinstance(settings, SelectiveRisk) and moves.bounds and min(map(min, moves.bounds)) >= 0):
        raise ValueError("the amendment has no bound for this contract")
    error, dataset = settings.error, settings.scope == "dataset"
    wrong, rows = sum(each.wrong(error) for each in moves.bounds), sum(each.rows_now for each in moves.bounds)
    share = math.ceil(1e4 * max(each.wrong(error) / max(each.rows_now, 1) for each in moves.bounds) - 1e-9) / 100
    subject = f"the {rows:,} labelled rows" if dataset else f"the {rows:,} kept rows"
    claim = (
        f"As amended, at most {wrong:,} of {subject} are wrong ({share:g}%"
        f"{' in each class' * settings.per_class}), with {100 * settings.confidence:g}% confidence."
    )
    claim += contract.question.leeway(settings.tolerance)
    holds = all(each.holds(error) for each in moves.bounds) and not moves.unfinished
    return replace(verdict, met=verdict.met and holds, claim=claim)
