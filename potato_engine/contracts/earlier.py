"""Earlier waves' labels. They are independent of this wave's random order, so a planner may use them freely."""

from dataclasses import dataclass

import numpy as np

from potato_engine.arrays import Floats, Ints, Mask
from potato_engine.contracts.inputs import Inputs

MOST_EARLIER = 5000
"""How many of the latest labelled items are used."""


@dataclass(frozen=True)
class EarlierWaves:
    inputs: Inputs
    """This wave's items and the earlier labelled ones, as one pool."""
    own: Mask
    """Which rows of that pool are this wave's. They are in the wave's order."""
    labels: dict[int, float]
    """The label of each earlier item, by its row in that pool."""

    def stand_ins(self) -> tuple[Ints, Floats]:
        """Lend each earlier label to the row of this wave with the same answer and nearest score. One a row at most."""
        answers, rows = self.inputs.machine.overall, np.array(list(self.labels), dtype=np.int64)
        label, score = answers.label[self.own], np.nan_to_num(answers.score[self.own])
        found: dict[int, float] = {}
        for answer in np.unique(answers.label[rows]):
            mine, theirs = np.flatnonzero(label == answer), rows[answers.label[rows] == answer]
            mine, theirs = mine[np.argsort(score[mine])], theirs[np.argsort(answers.score[theirs])]
            nearest = np.searchsorted(score[mine], np.nan_to_num(answers.score[theirs]))
            # Labels of one score take the rows that follow, so that ties lose none.
            places = np.maximum.accumulate(nearest - np.arange(len(theirs))) + np.arange(len(theirs))
            found |= {
                int(mine[at]): self.labels[row]
                for at, row in zip(places, theirs.tolist(), strict=True)
                if at < len(mine)
            }
        return np.array(list(found), dtype=np.int64), np.array(list(found.values()), dtype=np.float64)
