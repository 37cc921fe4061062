"""Ridge regression on the items' features, with each labelled item predicted by a fit that left it out."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from potato_engine.arrays import Floats, Ints, Mask, Vectors

_PENALTY = 5.0
_FOLDS = 8
_WORK = 50_000_000  # multiplications in one pass over the labelled items, which bounds the time of a fit
_DENSE_GAIN = 20  # how many times faster a dense product is than a sparse one
_STEPS = 25

Sparse: TypeAlias = "sparse.csr_array[np.float32, tuple[int, int]]"


@dataclass(frozen=True)
class ItemVectors:
    """Two items are as alike as the sum of three products: of their `words`, `words @ spelling` and `vectors`."""

    words: Sparse
    """Items by words and pairs of words, as TF-IDF."""
    spelling: Sparse
    """Words by their runs of 3 to 5 characters. Held apart, these cost a row for each word and not for each item."""
    vectors: Vectors

    def regress(self, rows: Ints, targets: Floats) -> tuple[Vectors, Mask]:
        """Predict each centred target for all items, and say which of `rows` were left out of their own fit.

        `rows` are in random order. If they are many, one fifth is left out in place of each fold in turn. If they
        are more still, the last are not used.
        """
        width = targets.shape[1]
        cost = width * (1 + self.words.nnz / self.words.shape[0] + self.vectors.shape[1] / _DENSE_GAIN)
        folds = _FOLDS if len(rows) * cost * _FOLDS <= _WORK else 1
        fold = np.arange(len(rows)) % (_FOLDS if folds > 1 else 5)
        most = int(_WORK / cost)
        taught = (fold[:most, None] != np.arange(folds))[:, :, None].astype(np.float32)
        words, vectors = self.words[rows[:most]], self.vectors[rows[:most]]
        used = np.flatnonzero(np.bincount(words.indices, minlength=words.shape[1]))
        words, spelling = words[:, used], self.spelling[used]
        shape = len(taught), folds, width

        def alike(duals: Vectors) -> Vectors:
            flat = duals.reshape(len(taught), -1)
            weights = words.T @ flat
            found = words @ (weights + spelling @ (spelling.T @ weights)) + vectors @ (vectors.T @ flat)
            return np.asarray(found).reshape(shape)

        def system(flat: Vectors) -> Vectors:
            return np.ravel(taught * alike(flat) + _PENALTY * flat.reshape(shape))

        # All folds and targets are one block-diagonal system, so they share each pass over the words.
        wanted = (taught * targets[:most, None]).astype(np.float32).ravel()
        solved, _ = cg(LinearOperator((len(wanted),) * 2, system, dtype=np.float32), wanted, rtol=0.01, maxiter=_STEPS)
        duals = solved.astype(np.float32).reshape(shape)
        average = duals.mean(axis=1)
        weights = np.zeros((self.words.shape[1], width), dtype=np.float32)
        weights[used] = words.T @ average
        weights += self.spelling @ (spelling.T @ weights[used])
        found = self.words @ weights + self.vectors @ (vectors.T @ average)
        left = np.flatnonzero(fold[:most] < folds)
        found[rows[left]] = alike(duals)[left, fold[left]]
        return found, (fold < folds) | (np.arange(len(rows)) >= most)
