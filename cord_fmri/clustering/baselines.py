"""The usual methods that ours are measured against.

K-means and the two trees cluster variables by the Euclidean distance between standardised series,
sqrt(2 (1 - r)). Libraries are imported late, since only a retest needs them.
"""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.kmeans import best_of_starts
from cord_fmri.clustering.arrays import Floats, Integers, standardise, unmasked
from cord_fmri.clustering.matrices.correlation import half_correlations
from cord_fmri.clustering.matrices.edges import edges, from_edges
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.trees import Dendrogram
from cord_fmri.clustering.validation import as_correlations, refuse_correlation_matrix

PartitionMethod = Literal["kmeans", "average", "ward", "louvain"]
KMEANS_STARTS = 10
# Louvain's graph joins each variable to this share of the others, and to no more than a number.
GRAPH_DENSITY, MOST_NEIGHBOURS = 0.1, 30
RESOLUTION_TRIALS, NEAR_ENOUGH = 8, 0.02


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

    The result is scikit-learn's. Importing that for these few lines would take a command longer
    than a subject's whole analysis.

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
    standardised = standardise(values / np.abs(values).max(axis=0))  # so that no square overflows
    n, p = values.shape
    R = standardised.T @ standardised / n
    # The squared error expected of R, over its squared distance from the identity.
    squares = np.vdot(R, R)
    error = (np.mean(np.sum(standardised**2, axis=1) ** 2) - squares) / n
    shrunk: Floats = R * (1 - np.clip(error / max(squares - p, 1e-24), 0, 1))
    np.fill_diagonal(shrunk, 1)
    return shrunk


def scaled(R: Floats, X: Floats, method: str) -> Floats:
    """`R`, the matrix of `X` by `method`, with its edges shrunk toward their mean.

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
        """Labels of exactly `n_clusters`, or for Louvain of as near a number as it finds."""
        p = len(self._R)
        if not 1 <= n_clusters <= p:
            raise ValueError(f"The number of clusters must be from 1 to {p}.")
        if n_clusters in (1, p):
            return np.arange(p) % n_clusters
        if method == "kmeans":
            return best_of_starts(self._R, n_clusters, self._seed, self._starts)
        if method == "louvain":
            return self._louvain(n_clusters)
        if method not in self._trees:
            self._trees[method] = Dendrogram(2 * (1 - self._R), method)
        return self._trees[method].cut(n_clusters)

    def _louvain(self, n_clusters: int) -> Integers:
        """Louvain's modules, with the Leiden refinement of Traag, Waltman and van Eck (2019).

        Their number grows about in proportion to the resolution, which guides the search for it.
        """
        from graspologic_native import leiden_csr

        p, low, resolution, high = len(self._R), 0.0, n_clusters / 5, np.inf
        found: list[Integers] = []
        for _ in range(RESOLUTION_TRIALS):
            _, modules = leiden_csr(*self._graph, p, resolution, seed=self._seed % 2**64)
            found.append(np.array([modules[variable] for variable in range(p)]))
            count = found[-1].max() + 1
            if abs(count - n_clusters) <= NEAR_ENOUGH * n_clusters:
                break
            low, high = (resolution, high) if count < n_clusters else (low, resolution)
            guess = resolution * n_clusters / count
            resolution = guess if low < guess < high else (low + high) / 2
        return min(found, key=lambda labels: abs(int(labels.max()) + 1 - n_clusters))

    @cached_property
    def _graph(self) -> tuple[Any, Any, Any]:
        """Each variable's strongest correlations, in CSR form. One threshold would strand many."""
        from scipy.sparse import csr_array

        p = len(self._R)
        degree = int(np.clip(GRAPH_DENSITY * p, 2, MOST_NEIGHBOURS))
        others = self._R - 3 * np.eye(p)
        # Kendall's correlations are often tied, and a partition may order ties in any way.
        neighbours = np.argpartition(others + 1e-14 * np.arange(p), -degree)[:, -degree:]
        weights = np.maximum(np.take_along_axis(others, neighbours, axis=1), 1e-6)
        rows = np.repeat(np.arange(p), degree)
        graph = csr_array((weights.ravel(), (rows, neighbours.ravel())), shape=(p, p))
        # The modules depend on the order of the edges, which SciPy's versions leave differently.
        both_ways = csr_array(graph.maximum(graph.T)).sorted_indices()
        return both_ways.indptr.astype(np.int64), both_ways.indices.astype(np.int32), both_ways.data
