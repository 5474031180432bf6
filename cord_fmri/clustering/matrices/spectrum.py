"""A symmetric matrix's larger eigenvalues, which are most of the work among many variables."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, lapack

from cord_fmri.clustering.arrays import Floats

MANY_VARIABLES = 512
# Up to this share of the variables, a matrix's rank makes a smaller problem worth solving instead.
LOW_RANK = 0.75
ZERO_EIGENVALUE = 1e-10


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues in rising order, with their vectors as columns. Those of zero may be left out."""

    values: Floats
    vectors: Floats

    def raised(self, floor: float, power: float = 1) -> Floats:
        """The matrix whose eigenvalues are these, at least `floor`, to this power."""
        above = slice(np.searchsorted(self.values, floor, "right"), None)
        factor = self.vectors[:, above] * np.sqrt(self.values[above] ** power - floor**power)
        matrix: Floats = factor @ factor.T
        matrix[np.diag_indices_from(matrix)] += floor**power
        return matrix


def spectrum(matrix: Floats, *, rough: bool = False) -> Spectrum:
    """The eigendecomposition. `rough` allows a large matrix single precision, for half the time."""
    if rough and len(matrix) > MANY_VARIABLES:  # NumPy would work in double precision all the same
        single: Floats = np.array(matrix, np.float32)
        return Spectrum(*eigh(single.T, driver="evd", overwrite_a=True))
    return Spectrum(*np.linalg.eigh(matrix.astype(np.float64, copy=False)))


def low_rank_spectrum(R: Floats) -> Spectrum | None:
    """The spectrum of a matrix of low rank, found from a smaller matrix; None for a high rank."""
    triangle, order, rank, _ = lapack.dpstrf(R.T, tol=ZERO_EIGENVALUE, lower=True)
    if not 0 < rank <= LOW_RANK * len(R):
        return None
    factor = np.tril(triangle[:, :rank])[np.argsort(order)]
    # The factorisation also stops early if R has negative eigenvalues, as Kendall's has.
    probe = np.cos(np.arange(len(R)))
    if np.abs(R @ probe - factor @ (probe @ factor)).max() > ZERO_EIGENVALUE * len(R):
        return None
    values, mixtures = np.linalg.eigh(factor.T @ factor)
    return Spectrum(values, factor @ (mixtures / np.sqrt(np.maximum(values, ZERO_EIGENVALUE))))


def count_above(matrix: Floats, level: float) -> int:
    """How many eigenvalues exceed `level`, by Sylvester's law of inertia."""
    shifted = matrix - level * np.eye(len(matrix))
    factors, pivots, _ = lapack.dsytrf(shifted.T, lwork=64 * len(matrix), overwrite_a=True)
    # Negative pivots mark 2 x 2 blocks, each of which has one eigenvalue of either sign.
    return int(np.sum(np.diag(factors)[pivots > 0] > 0) + np.sum(pivots < 0) // 2)
