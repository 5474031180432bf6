"""Variables that a session lacks: NaN in their row and column of a matrix, and a label of -1."""

from dataclasses import replace

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.result import Clustering


def usable(R: Floats) -> Flags:
    """Which variables have data."""
    return np.isfinite(np.diagonal(R))


def submatrix(matrix: Floats, kept: Flags) -> Floats:
    """The rows and columns of the kept variables; not a copy if all are kept."""
    return matrix if kept.all() else matrix.compress(kept, 0).compress(kept, 1)


def spread_matrix(matrix: Floats, kept: Flags) -> Floats:
    """Put a matrix of the kept variables among all of them; not a copy if all are kept."""
    if kept.all():
        return np.asarray(matrix, dtype=np.float64)
    full = np.full((len(kept), len(kept)), np.nan)
    full[np.outer(kept, kept)] = np.ravel(matrix)
    return full


def spread_columns(series: Floats, kept: Flags) -> Floats:
    """Put the series of the kept variables among all of them."""
    full = np.full((len(series), len(kept)), np.nan)
    full[:, kept] = series
    return full


def spread_labels(labels: Integers, kept: Flags) -> Integers:
    """Put labels of the kept variables among all of them."""
    full = np.full(len(kept), -1, dtype=np.int64)
    full[kept] = labels
    return full


def spread_clustering(fit: Clustering, kept: Flags) -> Clustering:
    """Put a clustering of the kept variables among all of them."""
    confidence = None
    if fit.confidence is not None:
        confidence = np.full(len(kept), np.nan)
        confidence[kept] = fit.confidence
    return replace(
        fit,
        labels=spread_labels(fit.labels, kept),
        estimate=spread_matrix(fit.estimate, kept),
        matrix=None if fit.matrix is None else spread_matrix(fit.matrix, kept),
        confidence=confidence,
    )
