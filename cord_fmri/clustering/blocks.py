"""Averaging a correlation matrix over the blocks of a partition."""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats


def block_means(R: ArrayLike, labels: ArrayLike) -> Floats:
    """K x K means of the off-diagonal entries, in sorted label order; NaN within a singleton."""
    R = np.asarray(R, dtype=float)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    G = np.eye(len(sizes))[codes]
    sums = G.T @ (R - np.diag(np.diag(R))) @ G
    counts = np.outer(sizes, sizes) - np.diag(sizes)
    return np.divide((sums + sums.T) / 2, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def block_average(R: ArrayLike, labels: ArrayLike) -> Floats:
    """Each off-diagonal entry becomes the mean of its block; the diagonal is 1."""
    codes = np.unique(labels, return_inverse=True)[1]
    average = block_means(R, labels)[np.ix_(codes, codes)]
    np.fill_diagonal(average, 1)
    return average


def block_loss(R_fit: ArrayLike, labels: ArrayLike, R_test: ArrayLike) -> float:
    """Squared Frobenius norm of block_average(R_fit, labels) - R_test."""
    return float(np.sum((block_average(R_fit, labels) - np.asarray(R_test)) ** 2))
