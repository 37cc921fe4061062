"""The items that no test vouches for, which people label to complete the export."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from potato_engine.arrays import Ints
from potato_engine.engine.certify.results import Standing
from potato_engine.engine.output.labels import NOBODY, exported_labels
from potato_engine.engine.queue.needs import Need, voters
from potato_engine.engine.session.setup import Key
from potato_engine.engine.session.view import View
from potato_engine.guarantee.admit import Split
from potato_engine.guarantee.votes import SPARE_VOTES

_ranked: WeakKeyDictionary[View, tuple[tuple[int, int], Ints]] = WeakKeyDictionary()


def _unvouched(view: View) -> Ints:
    """Rows without a label to export, those whose machine answer is least sure first: a person adds most there."""
    # Finishing labels only shorten the list, so it is made again only when something else is recorded.
    state = view.index.events, view.index.purposes.total() - view.index.purposes["rest"]
    if view not in _ranked or _ranked[view][0] != state:
        sureness = np.full(len(view.setup.pool), np.inf)
        for name, exported in exported_labels(view).items():
            inputs = view.setup.inputs.get(name)
            score = np.nan_to_num(inputs.machine.overall.score, nan=-1e300) if inputs else np.zeros(len(sureness))
            lacking = exported.origin == NOBODY
            sureness[lacking] = np.minimum(sureness, score)[lacking]
        rows = view.dev_order[np.isfinite(sureness[view.dev_order])]
        _ranked[view] = state, rows[np.argsort(sureness[rows], kind="stable")]
    return _ranked[view][1]


def _amended(view: View) -> tuple[Ints, bool]:
    """The edited and new rows that an amendment has left to people, and whether the machine's labels wait for them."""
    if not view.index.amendments:
        return np.zeros(0, dtype=np.int64), False
    changed, waits = np.zeros(len(view.setup.pool), dtype=bool), False
    for claim in view.setup.claims:
        if earlier := (standing := Standing(view, claim)).carried:
            changed |= earlier.change.changed
            waits |= bool(claim.contract.limit() and standing.waiting) and standing.state == "insufficient"
    return np.flatnonzero(changed), waits


def _keys(view: View, size: int, *, everything: bool) -> Iterator[tuple[Key, Split]]:
    """The items that may lack a label: an amendment's, then those that `apply` left, then the rest of the pool."""

    def unsettled(rows: Ints) -> Iterator[tuple[Key, Split]]:
        lacking = [np.isnan(tally.evidence.truth[rows]) & ~tally.given[rows] for tally in view.tallies.values()]
        rows = rows[np.any(lacking, axis=0)]
        for start in range(0, len(rows), size):
            yield from ((key, "rest") for key in view.setup.keys(rows[start : start + size].tolist()))

    amended, waits = _amended(view)
    yield from unsettled(amended)
    if everything and not waits:
        if not view.superseded:
            yield from ((key, "applied") for key in view.outside)
        yield from unsettled(np.setdiff1d(_unvouched(view), amended, assume_unique=True))


def rest_needs(view: View, size: int, *, everything: bool = True) -> list[Need]:
    """The next `size` items that a person must label: for an amendment or, with `everything`, for a whole export."""
    needs: list[Need] = []
    items = 0
    for key, split in _keys(view, size, everything=everything):
        before = len(needs)
        for schema in view.setup.schemas:
            opinions, skips = view.index.opinions[schema].get(key, {}), len(voters(view, key, schema))
            if skips <= SPARE_VOTES and all(opinion.last.value is None for opinion in opinions.values()):
                needs.append(Need(key, schema, split, 0, skips + 1, second_opinion=skips > 0))
        items += len(needs) > before
        if items == size:
            break
    return needs
