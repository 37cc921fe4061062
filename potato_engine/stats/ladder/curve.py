"""A guess at how errors rise as scores fall. It steers plans, sheets and forecasts; nothing is certified on it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit, ndtri

from potato_engine.arrays import Floats, Ints, Mask

# A row errs with probability ceiling · expit(level + slope · z), for the normal quantile z of its rank.
_GRID = np.meshgrid(np.arange(-8, 2.01, 0.125), [0, 0.4, 0.8, 1.2, 1.6, 2.1, 2.8], [0.55, 1])
_LEVEL, _SLOPE, _CEILING = (grid.ravel() for grid in _GRID)
# Normal priors: an item of middling rank errs about one time in ten, and the slope is about 1.3.
_LOG_PRIOR = -0.5 * ((_LEVEL + np.log(_CEILING) + 2.3) / 1.6) ** 2 - 0.5 * ((_SLOPE - 1.3) / 0.8) ** 2
_CLOSE = 0.05  # the relative error of a guessed error rate
_NEGLIGIBLE = 1e-4


@lru_cache(maxsize=24)
def _family(ends: tuple[float, ...]) -> tuple[Floats, Floats, Floats, Floats]:
    edges = np.array([0.0, *ends])
    widths = np.diff(edges)
    ranks = edges[:-1, None] + widths[:, None] * (np.arange(4) + 0.5) / 4
    rates = _CEILING[:, None] * expit(_LEVEL[:, None, None] + _SLOPE[:, None, None] * ndtri(ranks)).mean(axis=2)
    return rates, np.cumsum(rates * widths, axis=1) / edges[1:], np.log(rates), np.log1p(-rates)


@dataclass(frozen=True)
class Curves:
    """Candidate curves over nested regions, and how likely each is. A band is what a region adds to the one before."""

    rates: Floats
    """Curves by bands: the error rate in the band."""
    risks: Floats
    """Curves by regions: the error rate in the region."""
    weights: Floats

    @classmethod
    def fit(cls, shares: Floats, labels: Ints, errors: Ints) -> "Curves":
        """Weigh the curves by each band's labels and errors. `shares` are the regions' shares of the pool."""
        rates, risks, log_wrong, log_right = _family(tuple(shares.tolist()))
        return cls._weigh(rates, risks, log_wrong @ errors + log_right @ (labels - errors))

    @classmethod
    def with_error(cls, shares: Floats, error: float) -> "Curves":
        """The curves whose error rate over the last region is about `error`."""
        rates, risks, _, _ = _family(tuple(shares.tolist()))
        return cls._weigh(rates, risks, -0.5 * (np.log(risks[:, -1] / max(error, _NEGLIGIBLE)) / _CLOSE) ** 2)

    @classmethod
    def _weigh(cls, rates: Floats, risks: Floats, log_likelihood: Floats) -> "Curves":
        log_weights = log_likelihood + _LOG_PRIOR
        weights = np.exp(log_weights - log_weights.max())
        likely = weights > _NEGLIGIBLE
        return cls(rates[likely], risks[likely], weights[likely] / weights[likely].sum())

    def mean(self, values: Floats | Mask) -> Floats:
        """The expected value of something that is known for each curve."""
        return np.asarray(self.weights @ values)

    def sketch(self, size: int = 32) -> "Curves":
        """A few equally likely curves that stand for all of these."""
        order = np.argsort(self.risks.mean(axis=1))
        picks = order[np.searchsorted(self.weights[order].cumsum(), (np.arange(size) + 0.5) / size)]
        return Curves(self.rates[picks], self.risks[picks], np.full(size, 1 / size))
