"""Linear and logistic fits, and each row's influence on them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from potato_engine.arrays import Floats

_STEPS = 30
_SINGULAR = 1e-9


@dataclass(frozen=True)
class Fit:
    logistic: bool
    coefficients: Floats
    inverse: Floats
    """The inverse of the Hessian."""

    def mean(self, x: Floats) -> Floats:
        linear: Floats = x @ self.coefficients
        return np.asarray(expit(linear)) if self.logistic else linear

    def curvature(self, x: Floats) -> Floats:
        mean = self.mean(x)
        return mean * (1 - mean) if self.logistic else np.ones(len(x))

    def influence(self, x: Floats, y: Floats) -> Floats:
        """How far each row moves the coefficients, for each unit of its weight."""
        return np.asarray((x @ self.inverse) * (y - self.mean(x))[:, None])

    def leverage(self, x: Floats) -> Floats:
        """Each row's leverage, for each unit of its weight."""
        return np.asarray(np.einsum("ij,ij->i", x @ self.inverse, x) * self.curvature(x))


def fit(parts: list[tuple[Floats, Floats, Floats]], logistic: bool, start: Floats | None = None) -> Fit | None:
    """Solve the estimating equation over parts of (predictors, outcome, weights), by Newton's method.

    Weights may be negative. None if there is no single solution, as when a predictor separates the outcomes.
    """
    size = parts[0][0].shape[1]
    found = Fit(logistic, np.zeros(size) if start is None else start, np.eye(size))
    for _ in range(_STEPS):
        hessian = np.sum([(x.T * (weight * found.curvature(x))) @ x for x, _, weight in parts], axis=0)
        if np.linalg.eigvalsh(hessian)[0] < _SINGULAR:
            return None
        inverse = np.linalg.inv(hessian)
        step = inverse @ np.sum([x.T @ (weight * (y - found.mean(x))) for x, y, weight in parts], axis=0)
        largest = np.abs(step).max()
        # A long step can overshoot to where the curvature vanishes.
        found = Fit(logistic, found.coefficients + step / max(largest / 2 * logistic, 1), inverse)
        if not logistic or largest < 1e-9:
            return found
    return None
