"""The usual methods that ours are measured against.

K-means and the two trees cluster variables by the Euclidean distance between standardised series,
sqrt(2 (1 - r)).
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.kmeans import best_of_starts
from cord_fmri.clustering.arrays import Floats, Integers, standardise, unmasked
from cord_fmri.clustering.matrices.correlation import half_correlations
from cord_fmri.clustering.matrices.edges import edges, from_edges
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.partitions import Dendrogram
from cord_fmri.clustering.validation import as_correlations, refuse_correlation_matrix

PartitionMethod = Literal["kmeans", "average", "ward"]
KMEANS_STARTS = 10  # scikit-learn's former default


def kmeans(R: ArrayLike, k: int, seed: int = 0, starts: int = KMEANS_STARTS) -> Integers:
    """Cluster variables by k-means, from their correlations alone.

    Unlike scikit-learn's, it needs no series, and so takes Kendall's matrix, which no series need
    have as their Pearson matrix.

    Parameters
    ----------
    R : array-like of shape (n_variables, n_variables)
        A correlation matrix.
    k : int
        The number of clusters.
    seed : int, default=0
        Seeds the greedy k-means++ starts.
    starts : int, default=10
        The tightest of this many runs is kept.

    Returns
    -------
    ndarray of shape (n_variables,)
        Each variable's cluster, from 0.

    References
    ----------
    Hartigan and Wong (1979). A k-means clustering algorithm. Applied Statistics 28, 100-108.

    Examples
    --------
    >>> labels = kmeans([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], 2)
    >>> bool(labels[0] == labels[1] != labels[2])
    True
    """
    return Partitioner(R, seed, starts).partition("kmeans", k)


def average_linkage(R: ArrayLike, k: int) -> Integers:
    """Cluster variables by cutting SciPy's average-linkage tree.

    Parameters
    ----------
    R : array-like of shape (n_variables, n_variables)
        A correlation matrix.
    k : int
        The number of clusters.

    Returns
    -------
    ndarray of shape (n_variables,)
        Each variable's cluster, from 0.

    Examples
    --------
    >>> average_linkage([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], 2).tolist()
    [0, 0, 1]
    """
    return Partitioner(R).partition("average", k)


def ward(R: ArrayLike, k: int) -> Integers:
    """Cluster variables by cutting SciPy's minimum-variance tree.

    Parameters
    ----------
    R : array-like of shape (n_variables, n_variables)
        A correlation matrix.
    k : int
        The number of clusters.

    Returns
    -------
    ndarray of shape (n_variables,)
        Each variable's cluster, from 0.

    References
    ----------
    Ward (1963). Hierarchical grouping to optimize an objective function. Journal of the American
    Statistical Association 58, 236-244.

    Examples
    --------
    >>> ward([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], 2).tolist()
    [0, 0, 1]
    """
    return Partitioner(R).partition("ward", k)


def ledoit_wolf(X: ArrayLike) -> Floats:
    """Shrink Pearson's matrix toward the identity, by Ledoit and Wolf's rule.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_variables)
        Finite samples, with no constant column. They are standardised first.

    Returns
    -------
    ndarray of shape (n_variables, n_variables)
        The shrunk correlation matrix.

    References
    ----------
    Ledoit and Wolf (2004). A well-conditioned estimator for large-dimensional covariance matrices.
    Journal of Multivariate Analysis 88, 365-411.

    Examples
    --------
    >>> ledoit_wolf([[1, 1], [2, 3], [3, 2], [4, 4]]).round(2).tolist()
    [[1.0, 0.29], [0.29, 1.0]]
    """
    values = np.asarray(unmasked(X), dtype=np.float64)
    if values.ndim != 2 or not np.isfinite(values).all() or not np.ptp(values, axis=0).all():
        raise ValueError("X must be samples x variables, finite, with no constant column.")
    refuse_correlation_matrix(values)
    from sklearn import covariance  # late: the command never needs it, and it is slow to import

    standardised = standardise(values / np.abs(values).max(axis=0))  # so that no square overflows
    return np.asarray(covariance.ledoit_wolf(standardised)[0])


def scaled(R: Floats, X: Floats, method: str) -> Floats:
    """Shrink the edges of `R`, the matrix of `X` by `method`, toward their mean.

    The weight is the one that best predicts each half of the rows from the other.
    """
    first, second = map(edges, half_correlations(X, method))
    covariances = np.cov(first, second, bias=True)
    weight = np.clip(2 * covariances[0, 1] / (np.trace(covariances) + 1e-24), 0, 1)
    values = edges(R)
    return semidefinite(from_edges(weight * values + (1 - weight) * values.mean(), len(R)))


class Partitioner:
    """Partitions one matrix by any baseline into any number of clusters, building a tree once."""

    def __init__(self, R: ArrayLike, seed: int = 0, starts: int = KMEANS_STARTS) -> None:
        self._R, self._seed, self._starts = as_correlations(R), seed, starts
        self._trees: dict[str, Dendrogram] = {}

    def partition(self, method: PartitionMethod, n_clusters: int) -> Integers:
        """Labels of exactly `n_clusters`."""
        p = len(self._R)
        if not 1 <= n_clusters <= p:
            raise ValueError(f"The number of clusters must be from 1 to {p}.")
        if n_clusters in (1, p):
            return np.arange(p) % n_clusters
        if method == "kmeans":
            return best_of_starts(self._R, n_clusters, self._seed, self._starts)
        if method not in self._trees:
            self._trees[method] = Dendrogram(2 * (1 - self._R), method)
        return self._trees[method].cut(n_clusters)
