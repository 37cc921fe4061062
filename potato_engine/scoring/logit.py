"""A conditional logit model: which of a row's candidate answers, if any, is right."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from potato_engine.arrays import Floats

Design: TypeAlias = "sparse.csr_array[np.float64, tuple[int, int]]"
"""A line for each candidate of each row, and a column for each coefficient."""


class ChoiceFit(NamedTuple):
    coefficients: Floats
    evidence: float
    """The log of the marginal likelihood, by Laplace's approximation, to compare two designs on the same rows."""


def chances(design: Design, shares: Floats, coefficients: Floats) -> Floats:
    """Rows by candidates. A candidate's odds against "none of them" are its share times exp(line · coefficients)."""
    odds = shares * np.exp(np.asarray(design @ coefficients).reshape(shares.shape).clip(None, 200))
    return np.asarray(odds / (1 + odds.sum(axis=1, keepdims=True)))


def fit_choices(design: Design, shares: Floats, right: Floats, prior: Floats, spread: Floats) -> ChoiceFit:
    """The most probable coefficients under a normal prior. `right` marks each row's right candidate, if it has one.

    Stored tests of pooled sources rest on the digits that this Newton iteration gives, so it is not a library's.
    """

    def loss(coefficients: Floats) -> float:
        utility = np.asarray(design @ coefficients).reshape(shares.shape)
        total = 1 + (shares * np.exp(utility.clip(None, 200))).sum(axis=1)
        return float(np.log(total).sum() - (right * utility).sum() + (((coefficients - prior) / spread) ** 2).sum() / 2)

    found, least = prior, loss(prior)
    by_row = sparse.csr_array(sparse.kron(sparse.eye_array(len(shares)), np.ones((1, shares.shape[1]))))
    for _ in range(50):
        chance = chances(design, shares, found).ravel()
        weighted = sparse.diags_array(chance) @ design
        means = by_row @ weighted
        slope = (chance - right.ravel()) @ design + (found - prior) / spread**2
        bend = (weighted.T @ design - means.T @ means).toarray() + np.diag(spread**-2)
        step = np.linalg.solve(bend, slope)
        while (trial := loss(found - step)) > least + 1e-9:
            step = step / 2
        found, least = found - step, trial
        if np.abs(step).max() < 1e-3:
            break
    return ChoiceFit(found, -least - np.linalg.slogdet(bend)[1] / 2 - np.log(spread).sum())
