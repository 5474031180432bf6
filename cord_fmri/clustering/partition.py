"""The greedy CORD partition."""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.distance import cord_distance


def partitions(D: Floats, alphas: Floats) -> Integers:
    p = len(D)
    rows, columns = np.triu_indices(p, 1)
    order = np.argsort(D[rows, columns], kind="stable")
    out = np.full((len(alphas), p), -1)
    for alpha, labels in zip(alphas, out, strict=True):
        a, b, k = rows[order], columns[order], 0
        near = D[a, b] <= alpha
        a, b = a[near], b[near]
        while a.size:
            labels[(labels < 0) & (np.minimum(D[a[0]], D[b[0]]) <= alpha)] = k
            k += 1
            free = (labels[a] < 0) & (labels[b] < 0)
            a, b = a[free], b[free]
        labels[labels < 0] = k + np.arange((labels < 0).sum())
    return out


def cord_partition(R: ArrayLike, alpha: float) -> Integers:
    """Labels from 0, in the order that the clusters are found."""
    return partitions(cord_distance(R), np.array([alpha]))[0]
