"""A finite-sample confidence bound for the mean of bounded values."""

import numpy as np

from potato_engine.arrays import Floats

# Each bet is the best one for a standard deviation of this size, on values that span about 1.
_SPREADS = np.array([[0.3], [0.15], [0.075]])
# No bet stakes everything, so that one value at the top does not end it.
_MOST_STAKED = 0.95
_HALVINGS = 40


def mean_upper_bound(values: Floats, *, top: float, alpha: float) -> float:
    """A bound that the true mean exceeds with probability at most `alpha`, for values that are at most `top`.

    A mean is ruled out when betting against it multiplies the stake by 1/alpha (Waudby-Smith and Ramdas, 2024). The
    bets do not depend on the data, so the bound ignores the order, rises with every value, and also holds for a sample
    drawn without replacement (Hoeffding, 1963, theorem 4).

    >>> round(mean_upper_bound(np.zeros(100), top=1, alpha=0.05), 3)
    0.033
    """
    if not len(values):
        return top
    bets = np.sqrt(2 * np.log(1 / alpha) / len(values)) / _SPREADS
    low, high = float(np.mean(values)), top
    for _ in range(_HALVINGS):
        if high - low < 1e-10:
            break
        mean = (low + high) / 2
        wealth = np.log1p(np.minimum(bets, _MOST_STAKED / (top - mean)) * (mean - values)).sum(axis=1)
        if np.logaddexp.reduce(wealth) >= np.log(len(bets) / alpha):
            high = mean
        else:
            low = mean
    return high
