"""Averaging a correlation matrix over the blocks of a partition.

`streamed_block_means` starts from the data and sees the matrix a tile at a time, so it suits more
variables than a dense matrix could hold.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.block_sums import add_to_blocks
from cord_fmri.clustering._kernels.lanes import read_only
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.correlation import correlator
from cord_fmri.clustering.matrices.tiling import Tile, tiles
from cord_fmri.clustering.validation import (
    as_codes,
    as_samples,
    as_symmetric,
    refuse_correlation_matrix,
    require_memory,
)


def block_average(R: ArrayLike, labels: ArrayLike) -> Floats:
    """Replace each off-diagonal entry of a matrix by the mean of its block.

    A block holds the entries between two clusters, or those within one.

    Parameters
    ----------
    R : array_like of shape (n_variables, n_variables)
        A symmetric matrix of correlations.
    labels : array_like of shape (n_variables,)
        Each variable's cluster.

    Returns
    -------
    ndarray of shape (n_variables, n_variables)
        The averaged matrix, with 1 on the diagonal.

    Examples
    --------
    >>> block_average([[1, 0.5, 0.2], [0.5, 1, 0.4], [0.2, 0.4, 1]], [0, 0, 1]).round(2).tolist()
    [[1.0, 0.5, 0.3], [0.5, 1.0, 0.3], [0.3, 0.3, 1.0]]
    """
    R = as_symmetric(R, "correlation matrix")
    codes = as_codes(labels, len(R))
    average = _means(*block_sums(R, codes)).take(codes, axis=1).take(codes, axis=0)
    np.fill_diagonal(average, 1)
    return average


def block_sums(R: Floats, codes: Integers) -> tuple[Floats, Floats]:
    """The sum and the number of the off-diagonal entries in each block. Nothing is checked."""
    whole = slice(0, len(R))
    return _sums([(whole, whole, np.asarray(R, np.float64))], codes)


def block_loss(R_fit: ArrayLike, labels: ArrayLike, R_test: ArrayLike) -> float:
    """The squared Frobenius norm of `block_average(R_fit, labels) - R_test`.

    Parameters
    ----------
    R_fit : array_like of shape (n_variables, n_variables)
        The correlation matrix to average.
    labels : array_like of shape (n_variables,)
        Each variable's cluster.
    R_test : array_like of shape (n_variables, n_variables)
        The correlation matrix to predict.

    Returns
    -------
    float
        The sum of the squared differences.

    Examples
    --------
    >>> block_loss([[1, 0.5], [0.5, 1]], [0, 0], [[1, 0], [0, 1]])
    0.5
    """
    test = as_symmetric(R_test, "correlation matrix")
    errors = block_average(R_fit, as_codes(labels, len(test))) - test
    return float(np.vdot(errors, errors))


def streamed_block_means(
    X: ArrayLike, labels: ArrayLike, method: str = "kendall", threads: int = 1
) -> Floats:
    """The mean correlation within and between clusters, without holding the whole matrix.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_variables)
        The table, with no missing value and no constant column.
    labels : array_like of shape (n_variables,)
        Each variable's cluster.
    method : {"kendall", "pearson"}, default="kendall"
        The correlation; see `correlation`.
    threads : int, default=1
        Threads to use past 512 variables. They never change the result.

    Returns
    -------
    ndarray of shape (n_clusters, n_clusters)
        Means of the off-diagonal entries, in sorted label order; NaN within a cluster of one.

    Examples
    --------
    >>> X = [[1, 1, 3], [2, 2, 2], [3, 3, 1]]
    >>> streamed_block_means(X, [0, 0, 1]).round(2).tolist()
    [[1.0, -1.0], [-1.0, nan]]
    """
    samples = as_samples(X)
    refuse_correlation_matrix(samples)
    p = samples.shape[1]
    return _means(*_sums(tiles(correlator(samples, method).tile, p, threads), as_codes(labels, p)))


def _sums(parts: Iterable[Tile], codes: Integers) -> tuple[Floats, Floats]:
    sizes = np.bincount(codes).astype(np.float64)
    require_memory(16 * len(sizes) ** 2, f"a matrix of {len(sizes):,} clusters")
    sums = np.zeros((len(sizes), len(sizes)))
    for rows, columns, tile in parts:
        add_to_blocks(read_only(tile), rows.start, columns.start, codes, sums)
    sums += sums.T
    counts = np.outer(sizes, sizes)
    np.fill_diagonal(counts, sizes * (sizes - 1))
    return sums, counts


def _means(sums: Floats, counts: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # a cluster of one has no entries within it
        sums /= counts
    return sums
