"""Not trusted: contracts that report the same figure get the same sample, and so the same estimate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from potato_engine.arrays import Ints
from potato_engine.config.contracts.ppi import Ppi
from potato_engine.config.contracts.rates import Rate
from potato_engine.contracts.base import Givens, UnplannableError
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.survey.ppi.plan import Cut, Estimand, RatePlan
from potato_engine.contracts.survey.ppi.planner import Planner
from potato_engine.contracts.survey.ppi.sample import Units, units_of


@dataclass(frozen=True)
class Family:
    """One contract among those that are planned with it."""

    estimand: Estimand
    inputs: Inputs
    givens: Givens

    def plan(self) -> RatePlan:
        """Where others report the whole pool too, a contract with groups takes that figure from their sample."""
        settings = self.estimand.settings
        plan = self._plan(settings, [each for each in self._members if each.by == settings.by])
        if not settings.by or all(each.by == settings.by for each in self._members):
            return plan
        plain = [each for each in self._members if not each.by] or [each.whole for each in self._members]
        return plan.model_copy(update={"whole": self._plan(settings.whole, plain)})

    @cached_property
    def _members(self) -> list[Ppi]:
        mine, question = self.estimand.settings, self.estimand.question
        others = (Ppi.like(each) for each in self.givens.siblings if isinstance(each, Rate) and not mine.pair_by)
        found = [
            each
            for each in others
            if (each.tier, each.values, each.is_mean(question), each.pair_by)
            == (mine.tier, mine.values, self.estimand.is_mean, None)
        ]
        # One label's share is also reported by a contract on every label, or on the only other one.
        if len(question.labels) > 2 and all(each.label for each in found):
            found = [each for each in found if each.codes(question) == mine.codes(question)]
        return found or [mine]

    def _units(self, settings: Ppi) -> Units:
        return units_of(replace(self.estimand, settings=settings), self.inputs)

    def _own(self, units: Units) -> Ints | None:
        rows = self.givens.own_rows
        return None if rows is None else np.flatnonzero(np.isin(units.rows, rows).all(axis=1))

    def _plan(self, settings: Ppi, members: list[Ppi]) -> RatePlan:
        """The cuts of the member that needs most labels, in this contract's own kinds of answer."""
        question, units = self.estimand.question, self._units(settings)
        mixed = len(question.labels) > 2 and len({tuple(each.codes(question)) for each in members}) > 1
        uniform = mixed or any(each.uniform or Planner.takes_groups_whole(self._units(each)) for each in members)
        proposals = list(self._proposals(members, uniform)) or [(settings, self._cuts(settings, uniform))]
        leader, cuts = max(proposals, key=lambda each: (sum(cut.labels for cut in each[1]), each[0].targeted))
        if (theirs := self._units(leader)) is not units:
            kinds = [np.unique(units.kind[np.isin(theirs.kind, cut.kinds)]).tolist() for cut in cuts]
            cuts = [cut.model_copy(update={"kinds": mine}) for cut, mine in zip(cuts, kinds, strict=True)]
        return units.plan(cuts, self.givens.alpha, self._own(units), uniform=settings.uniform)

    def _proposals(self, members: list[Ppi], uniform: bool) -> Iterator[tuple[Ppi, list[Cut]]]:
        for each in members:
            with suppress(UnplannableError):
                yield each, self._cuts(each, uniform)

    def _cuts(self, settings: Ppi, uniform: bool) -> list[Cut]:
        """Worked out once for all members."""
        key, made = (Family, self.estimand.question, settings.model_dump_json(), self.givens.labels), self.givens.made
        if (key, uniform) not in made:
            units = self._units(settings)
            held = None if (own := self._own(units)) is None else np.bincount(units.group[own], None, len(units.groups))
            blind = replace(self.givens, own_rows=None, own_weights=None)
            made[key, uniform] = Planner(units, blind, uniform, held).cuts()
        cuts = made[key, uniform]
        assert isinstance(cuts, list)
        return cuts
