"""The correlation matrix that CORD starts from, whole or a tile at a time."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.kendall import Kendall
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.cpus import usable_cpus
from cord_fmri.clustering.matrices.tiling import TILE, assemble
from cord_fmri.clustering.validation import as_samples, require_memory


class Pearson:
    """Gives any tile of Pearson's correlation for `series`, variables x samples."""

    def __init__(self, series: Floats) -> None:
        # Scaling by a power of two loses nothing, and keeps squares of any size in range.
        exponents = np.frexp(np.abs(series).max(axis=1, keepdims=True))[1]
        self.series = series * np.ldexp(1.0, -exponents.clip(-1000, 1000))
        self.series -= self.series[:, :1].copy()  # so that a constant becomes exactly 0
        self.series -= self.series.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", self.series, self.series))
        self.series /= np.where(norms > 0, norms, 1)[:, None]

    def tile(self, rows: slice, columns: slice) -> Floats:
        tile: Floats = self.series[rows] @ self.series[columns].T
        return np.clip(tile, -1, 1, out=tile)


Correlator = Kendall | Pearson
_CORRELATORS: dict[str, type[Correlator]] = {"kendall": Kendall, "pearson": Pearson}


def correlation(X: ArrayLike, method: str = "kendall", *, threads: int | None = None) -> Floats:
    """The correlation matrix of the columns of a table.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_variables)
        The table, with no missing value and no constant column.
    method : {"kendall", "pearson"}, default="kendall"
        "kendall" gives sin(pi tau / 2) with Kendall's tau-b. For Gaussian data it estimates
        Pearson's correlation, but outliers sway it less, and no increasing transform changes it.
    threads : int, optional
        Threads to use past 512 variables; by default one for each usable CPU.

    Returns
    -------
    ndarray of shape (n_variables, n_variables)
        The correlations, with 1 on the diagonal.

    References
    ----------
    .. [1] Kendall (1945). The treatment of ties in ranking problems. Biometrika 33, 239-251.

    Examples
    --------
    >>> correlation([[1, 1], [2, 3], [3, 2]]).round(2).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """
    check_method(method)
    samples = as_samples(X)
    n, p = samples.shape
    threads = threads or usable_cpus()
    needed = 8 * p * p + working_memory(n, p, method, threads)
    require_memory(needed, f"the correlation matrix of {p:,} variables")
    return dense(correlator(samples, method), threads)


def check_method(method: str) -> None:
    if method not in _CORRELATORS:
        raise ValueError(f"The correlation must be 'kendall' or 'pearson', not {method!r}.")


def correlator(samples: Floats, method: str) -> Correlator:
    """Prepare checked samples. A constant column correlates with nothing."""
    check_method(method)
    return _CORRELATORS[method](np.array(samples.T, order="C"))


def working_memory(n_samples: int, n_variables: int, method: str, threads: int) -> int:
    """Bytes of a correlator at its peak: its copies of the data, and each thread's tiles."""
    side, across = min(n_variables, TILE), math.ceil(n_variables / TILE)
    busy = min(threads, across * (across + 1) // 2)
    # For each variable of a tile: its entries in every fold, and its ranks.
    per_thread = side * (96 * side + 12 * n_samples)
    if method == "kendall":
        per_thread += (side + 32) * (10_000 + 40 * n_samples)  # signs as bits, or ranks in buckets
    return 24 * n_samples * n_variables + busy * per_thread


def dense(source: Correlator, threads: int) -> Floats:
    """The whole matrix."""
    return assemble(source.tile, len(source.series), threads)


def half_correlations(samples: Floats, method: str) -> list[Floats]:
    """The matrices of the first and of the second half of the rows."""
    return [dense(correlator(rows, method), 1) for rows in np.array_split(samples, 2)]
