"""The labels of a project's other waves, for planners to learn from."""

from collections.abc import Callable

import numpy as np

from potato_engine.answers.question import Question
from potato_engine.contracts.earlier import MOST_EARLIER, EarlierWaves
from potato_engine.engine.session.labelled import LabelledPool
from potato_engine.engine.session.setup import Key, Setup


class OtherWaves:
    def __init__(self, own: LabelledPool, together: Callable[[list[Key]], Setup | None] = lambda _: None) -> None:
        """`together` gives the setup of this wave with those of some items that other waves have."""
        self._own, self._together = own, together
        self._known: tuple[list[Key], Setup | None] = [], None

    def labels(self, question: Question) -> EarlierWaves | None:
        """The other waves' labels on items that are still in the data; None if there are none."""
        own, opinions = self._own, self._own.index.opinions[question.schema]
        others = ((each.item, each.content) for each in own.index.labels if each.wave != own.wave)
        keys = [key for key in others if key in opinions]
        if keys != self._known[0]:
            self._known = keys, self._together(keys[-MOST_EARLIER:])
        if (setup := self._known[1]) is None:
            return None
        inputs, mine = setup.inputs[question.name], setup.pool.ids.is_in(own.setup.pool.ids.implode()).to_numpy()
        tally = own.new_tally(question, np.zeros_like(mine))
        for key, row in setup.rows(keys).items():
            if inputs.machine.overall.asked[row] and not mine[row]:
                tally.update(row, opinions[key])
        return EarlierWaves(inputs, mine, tally.latest()) if tally.opinions else None
