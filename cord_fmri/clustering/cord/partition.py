"""The greedy CORD partition."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.distances import NOTHING, SLACK, Distances
from cord_fmri.clustering._kernels.greedy import greedy_partitions
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cord.distance import distances_from, from_matrix
from cord_fmri.clustering.validation import as_symmetric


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
    return lasting_partition(distances, alpha)[0]


def lasting_partition(distances: Distances, alpha: float) -> tuple[Integers, float]:
    """The labels at `alpha`, and a larger threshold short of which they cannot change."""
    labels, until = greedy_partitions(distances, np.array([alpha], np.float64))
    return labels[0], max(until, math.nextafter(alpha, math.inf))


def threshold_range(distances: Distances) -> tuple[float, float]:
    """The least thresholds that join any two variables, and that join them all."""
    if len(distances.rounded) < 2:
        return 0.0, 0.0
    partition(distances, math.inf)  # it leaves the closest pair known
    a = int(np.where(distances.nearest < 0, np.inf, distances.floors).argmin())
    b = int(distances.nearest[a])

    def from_pair(known: Distances, others: Integers) -> Floats:
        return np.minimum(distances_from(known, a, others), distances_from(known, b, others))

    closest = distances.floors[a]
    rough = from_pair(distances._replace(kind=NOTHING), np.arange(len(distances.rounded)))
    farthest = np.flatnonzero(rough >= rough.max() - 2 * SLACK / distances.scale)
    return float(closest), float(max(closest, from_pair(distances, farthest).max()))
