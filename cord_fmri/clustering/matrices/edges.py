"""A correlation matrix as the list of its entries above the diagonal."""

from functools import lru_cache

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats


def edges(R: Floats) -> Floats:
    """The entries above the diagonal, row by row."""
    return np.asarray(R[_above_diagonal(len(R))])


def centred_edges(R: Floats) -> Floats:
    """The edges less their mean."""
    values = edges(R)
    return np.asarray(values - values.mean(), dtype=np.float64)


def from_edges(values: Floats, p: int) -> Floats:
    """The symmetric matrix with these entries, kept within [-1, 1], and a unit diagonal."""
    R, clipped = np.ones((p, p)), np.clip(values, -1, 1)
    R[_above_diagonal(p)] = R.T[_above_diagonal(p)] = clipped
    return R


def fisher_z(correlations: Floats) -> Floats:
    """Fisher's z, finite also where two copies of one series correlate perfectly."""
    r = np.clip(correlations, -0.99999, 0.99999)
    return np.asarray(np.log((1 + r) / (1 - r)) / 2)  # in under half the time of np.arctanh


@lru_cache(maxsize=4)
def _above_diagonal(p: int) -> Flags:
    return ~np.tri(p, dtype=bool)
