"""Making an estimate a valid correlation matrix."""

import numpy as np
from scipy.linalg import lapack

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.spectrum import Spectrum, spectrum

ROUNDING = 1e-9


def semidefinite(R: Floats) -> Floats:
    """Drop the negative part of `R`, if it has one, and rescale it to a correlation matrix.

    Variables that are interchangeable in `R` stay so, and a block average keeps its blocks.
    """
    if _is_semidefinite(R):
        return R
    repaired = unit_diagonal(_positive_part(R))
    np.fill_diagonal(repaired, 1)
    return np.clip(repaired, -1, 1, out=repaired)


def semidefinite_blocks(means: Floats, sizes: Integers) -> Floats:
    """The block means of `semidefinite(R)`, for an `R` with these K x K block means.

    Only the covariance of the clusters' sums can have a negative eigenvalue, so no larger matrix
    is needed. The mean within a cluster of one may be any number.
    """
    roots = np.sqrt(np.outer(sizes, sizes))
    unshared = 1 - np.diag(means)
    of_sums = means * roots + np.diag(unshared)
    if _is_semidefinite(of_sums):
        return means
    shared = (_positive_part(of_sums) - np.diag(unshared)) / roots
    variances = np.diag(shared) + unshared
    return np.asarray(np.clip(shared / np.sqrt(np.outer(variances, variances)), -1, 1))


def unit_diagonal(matrix: Floats) -> Floats:
    """Scale rows and columns as a covariance matrix is scaled to correlations."""
    roots = np.sqrt(np.maximum(np.diag(matrix), 1e-12))
    return np.asarray(matrix / np.outer(roots, roots))


def _is_semidefinite(matrix: Floats) -> bool:
    shifted = np.array(matrix, np.float64)
    shifted[np.diag_indices_from(shifted)] += ROUNDING
    return bool(lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)[1] == 0)


def _positive_part(matrix: Floats) -> Floats:
    found = spectrum(matrix, rough=True)
    # In double precision, the product has no negative eigenvalue however rough its factors are.
    return Spectrum(found.values.astype(np.float64), found.vectors).raised(0)
