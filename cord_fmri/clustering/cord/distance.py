"""The CORD distance between variables, from a matrix or from data."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels import distances as compiled
from cord_fmri.clustering._kernels.bounds import fill_bounds, telling_columns
from cord_fmri.clustering._kernels.distances import (
    UNIT,
    Bounds,
    Distances,
    Rounded,
    fill_matrix,
    store_tile,
)
from cord_fmri.clustering._kernels.kendall import Kendall
from cord_fmri.clustering._kernels.lanes import LANES, aligned, padded, read_only
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.matrices.correlation import Correlator
from cord_fmri.clustering.matrices.tiling import (
    TileSource,
    assemble,
    in_threads,
    tiles,
    useful_threads,
)
from cord_fmri.clustering.validation import as_symmetric, require_memory

DENSE_LIMIT = 2048  # variables up to which the float64 matrix is kept, not recomputed by entry


def cord_distance(R: ArrayLike) -> Floats:
    """The CORD distance between every two variables.

    CORD(a, b) is the largest ``abs(R[a, c] - R[b, c])`` over all c but a and b.

    Parameters
    ----------
    R : array_like of shape (n_variables, n_variables)
        A symmetric matrix of correlations or covariances.

    Returns
    -------
    ndarray of shape (n_variables, n_variables)
        The distances, with 0 on the diagonal.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> cord_distance([[1, 0.5, 0.25], [0.5, 1, 0.25], [0.25, 0.25, 1]])[0].tolist()
    [0.0, 0.0, 0.25]
    """
    R = as_symmetric(R, "correlation matrix")
    require_memory(11 * R.size, f"the CORD matrix of {len(R):,} variables")
    D = np.zeros(R.shape)
    fill_matrix(from_matrix(R), D)
    return D


def from_matrix(R: Floats, threads: int = 1) -> Distances:
    """Distances between the variables of a checked correlation or covariance matrix."""
    require_memory(3 * R.size, f"CORD on {len(R):,} variables")
    scale = UNIT / _largest_entry(R)
    rounded = round_matrix(lambda rows, columns: R[rows, columns], len(R), threads, scale)
    return _with_bounds(rounded, scale, R, compiled.MATRIX, threads)


def from_tiles(source: TileSource, p: int, threads: int) -> Distances:
    """Distances from a correlation matrix in tiles. Past `DENSE_LIMIT` they are left rounded."""
    if p > DENSE_LIMIT:
        rounded = round_matrix(source, p, threads)
        return _with_bounds(rounded, UNIT, np.empty((0, 0)), compiled.NOTHING, threads)
    R = assemble(source, p, threads)
    rounded = round_matrix(lambda rows, columns: R[rows, columns], p, threads)
    return _with_bounds(rounded, UNIT, R, compiled.MATRIX, threads)


def from_series(source: Correlator, threads: int) -> Distances:
    """Exact distances from data."""
    distances = from_tiles(source.tile, len(source.series), threads)
    if distances.kind != compiled.NOTHING:
        return distances
    kind = compiled.KENDALL_SERIES if isinstance(source, Kendall) else compiled.PEARSON_SERIES
    return distances._replace(values=read_only(np.asarray(source.series, np.float64)), kind=kind)


def from_distances(D: Floats) -> Distances:
    """Wrap a checked matrix of distances that are already known."""
    scale = 2 * UNIT / _largest_entry(D)
    rows = [np.rint(row[a + 1 :] * scale).astype(np.uint16) * 2 + 1 for a, row in enumerate(D)]
    bounds = np.concatenate([*rows, np.zeros(LANES, np.uint16)])
    no_columns = np.empty((len(D), 0), np.int16)
    return _unexplored(no_columns, scale, bounds, D, compiled.DISTANCES)


def round_matrix(source: TileSource, p: int, threads: int, scale: float = UNIT) -> Rounded:
    """A symmetric matrix times `scale`, in 16 bits."""
    rounded = aligned((p, padded(p)), np.int16)
    rounded[:, p:] = UNIT

    def store(rows: slice, columns: slice) -> None:
        tile = read_only(source(rows, columns))
        store_tile(tile, float(scale), rows.start, columns.start, rounded)

    list(tiles(store, p, threads))
    return rounded


def _largest_entry(matrix: Floats) -> float:
    return float(max(matrix.max(), -matrix.min(), 1e-300))


def _with_bounds(
    rounded: Rounded, scale: float, values: Floats, kind: int, threads: int
) -> Distances:
    p = len(rounded)
    bounds, parts = np.empty(p * (p - 1) // 2 + LANES, np.uint16), useful_threads(threads, p)
    fill = partial(fill_bounds, rounded, telling_columns(rounded), bounds, parts=parts)
    list(in_threads(fill, range(parts), parts))
    return _unexplored(rounded, scale, bounds, values, kind)


def _unexplored(
    rounded: Rounded, scale: float, bounds: Bounds, values: Floats, kind: int
) -> Distances:
    """Distances of which only the bounds are known so far."""
    p = len(rounded)
    remembered = np.zeros((1 << (8 * p).bit_length(), 2))
    floors = np.where(np.arange(padded(p)) < p - 1, 0, np.inf)
    nearest = np.full(padded(p), -1, np.int64)
    return Distances(
        rounded, float(scale), bounds, read_only(values), kind, remembered, floors, nearest
    )
