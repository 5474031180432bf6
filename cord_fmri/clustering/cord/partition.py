"""CORD's partitions: at one threshold, along a path of them, or with a number of clusters."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.distances import Distances, farthest_from
from cord_fmri.clustering._kernels.greedy import greedy_partitions
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cord.distance import from_matrix
from cord_fmri.clustering.validation import as_symmetric

STEP = 1.25 ** (1 / 8)  # between thresholds on the grid: 2.8%
SWEEP_LIMIT = 500  # variables up to which the search for K tries every distinct threshold
LONGEST_GRID = 200


@dataclass(frozen=True, eq=False)
class ThresholdPath:
    """The partition at each of some increasing thresholds."""

    alphas: Floats
    n_clusters: Integers
    labels: Integers  # thresholds x variables


def cord_partition(R: ArrayLike, alpha: float) -> Integers:
    """Cluster variables by their CORD distances, at a given threshold.

    The closest pair of unassigned variables, the first in row order on a tie, starts a cluster,
    which takes every unassigned variable within `alpha` of either. Once no pair is within `alpha`,
    each variable left is a cluster of its own.

    Parameters
    ----------
    R : array_like of shape (n_variables, n_variables)
        A symmetric matrix of correlations.
    alpha : float
        The threshold on `cord_distance`. A larger one tends to give fewer clusters.

    Returns
    -------
    ndarray of shape (n_variables,)
        Each variable's cluster, from 0 in the order the clusters were found.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> cord_partition([[1, 0.2, 0.2], [0.2, 1, 0.7], [0.2, 0.7, 1]], alpha=0.1).tolist()
    [1, 0, 0]
    """
    check_threshold(alpha)
    return partition(from_matrix(as_symmetric(R, "correlation matrix")), alpha)


def check_threshold(alpha: object) -> None:
    """Refuse anything but a number from 0 up."""
    if isinstance(alpha, bool) or not isinstance(alpha, Real) or not float(alpha) >= 0:
        raise ValueError(f"The threshold alpha must be a number from 0 up, not {alpha!r}.")


def partition(distances: Distances, alpha: float) -> Integers:
    return _lasting_partition(distances, alpha)[0]


def _lasting_partition(distances: Distances, alpha: float) -> tuple[Integers, float]:
    """The labels at `alpha`, and a larger threshold short of which they cannot change."""
    labels, until = greedy_partitions(distances, np.array([alpha], np.float64))
    return labels[0], max(until, math.nextafter(alpha, math.inf))


def theory_alpha(p: int, n: float) -> float:
    """The threshold 2 sqrt(log p / n) for p variables and n independent samples.

    >>> round(theory_alpha(264, 200), 3)
    0.334
    """
    if not (p >= 1 and 0 < n < math.inf):
        raise ValueError(f"A threshold needs variables and samples, not p={p} and n={n}.")
    return 2 * math.sqrt(math.log(p) / n)


def follow(distances: Distances, alphas: Floats) -> ThresholdPath:
    """The partitions at increasing thresholds."""
    labels, _ = greedy_partitions(distances, np.array(alphas, np.float64))
    return ThresholdPath(alphas, labels.max(axis=1) + 1, labels)


def grid_path(distances: Distances) -> ThresholdPath:
    """The path from well short of the closest pair to the first threshold with one cluster."""
    partition(distances, math.inf)  # it leaves the closest pair known
    a = int(np.where(distances.nearest < 0, np.inf, distances.floors).argmin())
    closest, b = distances.floors[a], distances.nearest[a]
    whole = max(closest, farthest_from(distances, a, b)) if b >= 0 else 0
    if whole == 0:
        return follow(distances, np.zeros(1))
    alphas = whole / STEP ** np.arange(LONGEST_GRID)[::-1]
    if alphas[0] > closest / 2:
        return follow(distances, np.append(closest / 2, alphas))
    return follow(distances, alphas[alphas > closest / 2])


def alpha_for(distances: Distances, n_clusters: int) -> float:
    """A threshold that gives `n_clusters`, or the nearest count that any does (then the fewer)."""
    if len(distances.rounded) > SWEEP_LIMIT:
        return _bisect(distances, n_clusters)
    # The count can rise with the threshold, and several partitions can share it: take the one
    # that lasts over the widest stretch of thresholds.
    stretches = []
    start = 0.0
    labels, alpha = _lasting_partition(distances, start)
    while alpha < math.inf:
        following, until = _lasting_partition(distances, alpha)
        if (following != labels).any():
            middle = min((start + alpha) / 2, math.nextafter(alpha, 0))
            stretches.append((_miss(labels, n_clusters), start - alpha, middle))
            labels, start = following, alpha
        alpha = until
    return min([*stretches, (_miss(labels, n_clusters), 0.0, start)])[2]


def _bisect(distances: Distances, n_clusters: int) -> float:
    """Try the grid, then bisect each of its steps that passes the count."""
    path = grid_path(distances)
    runs = np.append(0, np.cumsum((path.labels[1:] != path.labels[:-1]).any(axis=1)))
    tried = [
        (_miss(labels, n_clusters), -length, alpha)
        for labels, length, alpha in zip(
            path.labels, np.bincount(runs)[runs], path.alphas, strict=True
        )
    ]
    many = path.n_clusters > n_clusters
    for step in np.flatnonzero(many[1:] != many[:-1]):
        low, high = path.alphas[step : step + 2]
        while True:
            (shortfall, _), _, _ = min(tried)
            middle = (low + high) / 2
            if shortfall == 0 or not low < middle < high:
                break
            labels = partition(distances, middle)
            tried.append((_miss(labels, n_clusters), 0, middle))
            if (labels.max() >= n_clusters) == many[step]:
                low = middle
            else:
                high = middle
    return float(min(tried)[2])


def _miss(labels: Integers, n_clusters: int) -> tuple[int, int]:
    """Sorts partitions by how far they are from `n_clusters`, and then the fewer clusters first."""
    count = int(labels.max()) + 1
    return abs(count - n_clusters), count
