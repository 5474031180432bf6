"""What the theory of G-models says of a population: its partition, and how hard that is to find."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.distance import cord_distance

_MINIMAX_CONSTANT = 2 + 1 / math.e


def minimal_partition(covariance: ArrayLike, tolerance: float = 1e-9) -> Integers:
    """The coarsest partition under which a population covariance is G-block.

    Variables share a cluster if they have the same variance and the same covariance with every
    other. `tolerance` is relative to the standard deviations. Labels follow first appearance.
    """
    matrix = np.asarray(covariance, dtype=np.float64)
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
    """The order G <= other: whether every cluster of `other` lies within one cluster of `G`."""
    if np.ndim(G) != 1 or np.shape(G) != np.shape(other):
        raise ValueError("The partitions must label the same variables.")
    outer, inner = np.asarray(G).tolist(), np.asarray(other).tolist()
    return len(set(zip(outer, inner, strict=True))) == len(set(inner))


def same_partition(G: ArrayLike, other: ArrayLike) -> bool:
    """Whether two labellings differ in the names of their clusters at most."""
    return is_coarser(G, other) and is_coarser(other, G)


def separation(R: ArrayLike, labels: ArrayLike) -> float:
    """Eta: the least CORD distance between variables of different clusters; infinite for one."""
    apart = np.not_equal.outer(labels, labels)
    return float(cord_distance(R)[apart].min(initial=np.inf))


def minimax_separation(p: int, n: float) -> float:
    """Eta*: below it, every method fails on some population with probability 1/7 or more."""
    root = math.sqrt(_log_pairs(p))
    return root / (math.sqrt(_MINIMAX_CONSTANT * n) + root)


def minimax_samples(p: int, eta: float) -> float:
    """The n at which eta* falls to `eta`. Fewer samples cannot guarantee recovery."""
    if not eta > 0:
        raise ValueError(f"The separation must be above 0, not {eta}.")
    return _log_pairs(p) * max(1 / eta - 1, 0) ** 2 / _MINIMAX_CONSTANT


def _log_pairs(p: int) -> float:
    if p < 3:
        raise ValueError(f"The bound needs at least 3 variables, not {p}.")
    return math.log(p * (p - 1) / 2)
