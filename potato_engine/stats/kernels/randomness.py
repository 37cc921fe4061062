"""Whether some rows of a pool can be a sample of items drawn singly at random.

Every check has a finite-sample p-value or a bound on one, and they share the level by Bonferroni's inequality. Passing
proves nothing: a sample chosen by what no column shows passes too.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from potato_engine.arrays import Floats, Ints

_BANDS = 20
_BLOCKS = (2, 8, 32, 128)
_TILTS = np.geomspace(0.01, 20, 60)[:, None]


class _Check(NamedTuple):
    p_value: float
    reason: str


def why_not_random(
    rows: Ints,
    place: Ints,
    columns: Mapping[str, Ints | Floats],
    *,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    level: float = 0.01,
) -> str | None:
    """Why these distinct `rows` were not drawn singly at random, or None. It wrongs at most `level` of honest samples.

    `place` is each row's rank in the file. `columns` maps a phrase, such as "the model's answer", to a value for each
    row of the pool: integers for categories, floats for numbers. `weights` is one over the chance of each of `rows`,
    up to a factor. With `clusters`, a code for each row of the pool or −1 for none, whole clusters may be drawn too.

    >>> why_not_random(np.arange(300), np.arange(5000), {})
    'it holds 250 of the 250 items in one stretch of the file, where a random sample would hold about 15'
    """
    weights = np.ones(len(rows)) if weights is None else weights
    reason = _reason(rows, place, columns, weights, level, "items")
    if reason is None or clusters is None:
        return reason
    alone = clusters.max() + 1 + np.arange(len(clusters))
    _, first, cluster = np.unique(np.where(clusters < 0, alone, clusters), return_index=True, return_inverse=True)
    sizes, drawn = np.bincount(cluster), np.unique(cluster[rows])
    # Two stages: the clusters among all clusters, then the items among those of the drawn clusters.
    cluster_weights = np.bincount(cluster[rows], weights, len(sizes)) / sizes
    of_clusters: dict[str, Ints | Floats] = {"size": sizes / 1}
    for name, values in columns.items():
        of_clusters[name] = np.bincount(cluster, values) / sizes if values.dtype.kind == "f" else values[first]
    inside = np.flatnonzero(np.isin(cluster, drawn))
    return _reason(drawn, place[first], of_clusters, cluster_weights[drawn], level / 2, "clusters") or _reason(
        np.searchsorted(inside, rows),
        None,
        {name: values[inside] for name, values in columns.items()},
        weights / cluster_weights[cluster[rows]],
        level / 2,
        "items of its clusters",
    )


def _reason(
    rows: Ints, place: Ints | None, columns: Mapping[str, Ints | Floats], weights: Floats, level: float, units: str
) -> str | None:
    if len(rows) < 2:
        return None
    # Thinning leaves every item the least chance that any had, and so a uniform sample.
    kept = rows[np.random.default_rng(0).random(len(rows)) * weights.max() < weights]
    checks = [] if place is None else list(_order_checks(kept, place.argsort().argsort(), units))
    for name, values in columns.items():
        checks += _column_checks(kept, values, name, units)
    worst = min(checks, key=lambda check: check.p_value, default=None)
    if worst is None or worst.p_value * len(checks) > level:
        return None
    return worst.reason if len(kept) == len(rows) else f"with its weights evened out, {worst.reason}"


def _order_checks(rows: Ints, place: Ints, units: str) -> Iterator[_Check]:
    size, at = len(place), np.sort(place[rows])
    yield _bands(rows, place * _BANDS // size, f"{units} in one stretch of the file")
    blocks = min(_clumps(rows, place // block) for block in _BLOCKS)
    yield _Check(blocks[0] * len(_BLOCKS), f"its {units} lie next to each other in the file far too often for chance")
    step = int(np.bincount(np.diff(at), minlength=2).argmax()) or 1
    regular = _shares(np.bincount(at % step, minlength=step), np.bincount(np.arange(size) % step), len(at), size, "")
    # The step was picked from the sample. These factors' inverses sum to 1 over all steps.
    yield _Check(regular.p_value * step * (step + 1), f"its {units} lie at regular steps of {step:,} in the file")


def _column_checks(rows: Ints, values: Ints | Floats, name: str, units: str) -> Iterator[_Check]:
    _, code, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) > 1 and values.dtype.kind == "f":
        band = (np.cumsum(sizes) - sizes / 2) * _BANDS // len(code)
        yield _bands(rows, band.astype(np.int64)[code], f"{units} in one range of {name}")
    if 1 < len(sizes) < len(code):
        held = np.bincount(code[rows], minlength=len(sizes))
        yield _shares(held, sizes, len(rows), len(code), f"{units} with one value of {name}")
        p_value, expected = _clumps(rows, code)
        found = f"it has {np.count_nonzero(held):,} values of {name}"
        yield _Check(p_value, f"{found}, where a random sample would have about {expected:,.0f}")


def _bands(rows: Ints, band: Ints, what: str) -> _Check:
    """Check the sample's share of each run of neighbouring bands."""
    held, sizes = (np.r_[0, np.bincount(each, minlength=_BANDS).cumsum()] for each in (band[rows], band))
    start, end = np.triu_indices(_BANDS + 1, 1)
    return _shares(held[end] - held[start], sizes[end] - sizes[start], len(rows), len(band), what)


def _shares(held: Ints, sizes: Ints, sample: int, pool: int, what: str) -> _Check:
    """Whether one of these sets of items holds too much or too little of the sample, by hypergeometric tails."""
    count, size = np.divmod(np.unique(held * (pool + 1) + sizes), pool + 1)
    tails = np.minimum(hypergeom.cdf(count, pool, size, sample), hypergeom.sf(count - 1, pool, size, sample))
    worst = np.lexsort((size, np.maximum(tails, 1e-300)))[0]
    due = f"where a random sample would hold about {size[worst] * sample / pool:,.0f}"
    return _Check(2 * len(held) * tails[worst], f"it holds {count[worst]:,} of the {size[worst]:,} {what}, {due}")


def _clumps(rows: Ints, code: Ints) -> tuple[float, float]:
    """A bound on the chance of meeting so few distinct codes, and how many are expected.

    The counts of the codes are negatively associated, so Chernoff's bound holds as if they were independent. It is
    taken both on the codes met and on the repeats, of which one is tight for large sets and the other for small.
    """
    sizes, times = np.unique(np.bincount(code), return_counts=True)
    met, share = len(np.unique(code[rows])), len(rows) / len(code)
    missed = hypergeom.pmf(0, len(code), sizes, len(rows))
    by_met = np.log(missed + (1 - missed) * np.exp(-_TILTS)) @ times + _TILTS[:, 0] * met
    # A binomial count's moment generating function bounds a hypergeometric one's (Hoeffding, 1963, theorem 4).
    growth = sizes * np.log1p(share * np.expm1(_TILTS)) - _TILTS
    each = np.logaddexp(growth, np.log(np.maximum(-missed * np.expm1(-_TILTS), 1e-300)))
    by_repeats = each @ times - _TILTS[:, 0] * (len(rows) - met)
    return float(np.exp(min(by_met.min(), by_repeats.min(), 0))), float((1 - missed) @ times)
