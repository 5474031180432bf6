"""What the theory of G-models says of a population: its partition, and how hard that is to find."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Integers, unmasked
from cord_fmri.clustering.cord.distance import cord_distance

_MINIMAX_CONSTANT = 2 + 1 / math.e


def minimal_partition(covariance: ArrayLike, tolerance: float = 1e-9) -> Integers:
    """The coarsest partition under which a population covariance is G-block.

    Variables share a cluster if they have the same variance and the same covariance with every
    other.

    Parameters
    ----------
    covariance : array_like of shape (p, p)
        A population's matrix, not an estimate.
    tolerance : float, default=1e-9
        How far covariances may differ and count as the same, relative to the standard deviations.

    Returns
    -------
    ndarray of shape (p,)
        Each variable's cluster, from 0 in order of first appearance.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> minimal_partition([[2, 1, 0], [1, 2, 0], [0, 0, 2]]).tolist()
    [0, 0, 1]
    """
    matrix = np.asarray(unmasked(covariance), dtype=np.float64)
    p = len(matrix)
    if matrix.shape != (p, p) or not np.allclose(matrix, matrix.T) or np.diag(matrix).min() <= 0:
        raise ValueError("The covariance must be a symmetric matrix with a positive diagonal.")
    variances = np.diag(matrix)
    labels = np.full(p, -1)
    while (free := np.flatnonzero(labels < 0)).size:
        a = free[0]
        gaps = np.abs(matrix[free] - matrix[a])
        gaps[:, a] = np.abs(variances[free] - variances[a])
        gaps[np.arange(len(free)), free] = 0
        alike = (gaps <= tolerance * np.sqrt(variances[a] * variances)).all(axis=1)
        labels[free[alike]] = labels.max() + 1
    return labels


def is_coarser(G: ArrayLike, other: ArrayLike) -> bool:
    """Whether every cluster of `other` lies within one cluster of `G`.

    Parameters
    ----------
    G, other : array_like of shape (p,)
        Two labellings of the same variables.

    Returns
    -------
    bool
        The order G <= other, which holds for equal partitions too.

    Examples
    --------
    >>> is_coarser([0, 0, 1], [0, 1, 2]), is_coarser([0, 1, 2], [0, 0, 1])
    (True, False)
    """
    if np.ndim(G) != 1 or np.shape(G) != np.shape(other):
        raise ValueError("The partitions must label the same variables.")
    outer, inner = np.asarray(G).tolist(), np.asarray(other).tolist()
    return len(set(zip(outer, inner, strict=True))) == len(set(inner))


def same_partition(G: ArrayLike, other: ArrayLike) -> bool:
    """Whether two labellings differ in the names of their clusters at most.

    Parameters
    ----------
    G, other : array_like of shape (p,)
        Two labellings of the same variables.

    Returns
    -------
    bool
        True if they group the variables alike.

    Examples
    --------
    >>> same_partition([0, 0, 1], ["b", "b", "a"])
    True
    """
    return is_coarser(G, other) and is_coarser(other, G)


def separation(R: ArrayLike, labels: ArrayLike) -> float:
    """The least CORD distance between variables of different clusters.

    Parameters
    ----------
    R : array_like of shape (n_variables, n_variables)
        A symmetric matrix of correlations.
    labels : array_like of shape (n_variables,)
        Each variable's cluster.

    Returns
    -------
    float
        The separation, eta; infinite for a single cluster.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> separation([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], [0, 0, 1])
    0.5
    """
    apart = np.not_equal.outer(labels, labels)
    return float(cord_distance(R)[apart].min(initial=np.inf))


def minimax_separation(p: int, n: float) -> float:
    """The separation below which every method fails on some population, 1 time in 7 or more.

    Parameters
    ----------
    p : int
        The number of variables, 3 or more.
    n : float
        The number of independent samples.

    Returns
    -------
    float
        sqrt(L) / (sqrt((2 + 1 / e) n) + sqrt(L)), where L = log(p (p - 1) / 2).

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> round(minimax_separation(200, 600), 3)
    0.077
    """
    root = math.sqrt(_log_pairs(p))
    return root / (math.sqrt(_MINIMAX_CONSTANT * n) + root)


def minimax_samples(p: int, eta: float) -> float:
    """The number of samples short of which no method can guarantee recovery.

    It is a lower bound for the worst population. CORD needs several times as many.

    Parameters
    ----------
    p : int
        The number of variables, 3 or more.
    eta : float
        The separation; see `separation`.

    Returns
    -------
    float
        The n at which `minimax_separation` falls to `eta`.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> round(minimax_samples(200, 0.3))
    23
    """
    if not eta > 0:
        raise ValueError(f"The separation must be above 0, not {eta}.")
    return _log_pairs(p) * max(1 / eta - 1, 0) ** 2 / _MINIMAX_CONSTANT


def _log_pairs(p: int) -> float:
    if p < 3:
        raise ValueError(f"The bound needs at least 3 variables, not {p}.")
    return math.log(p * (p - 1) / 2)
