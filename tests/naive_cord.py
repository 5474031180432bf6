"""CORD as its definition reads: the oracle for the fast code."""

import numpy as np


def naive_distance(R):
    p = len(R)
    D = np.zeros((p, p))
    for a in range(p):
        gaps = np.abs(R - R[a])
        gaps[:, a] = 0
        np.fill_diagonal(gaps, 0)
        D[a] = gaps.max(axis=1)
    return D


def naive_partition(D, alpha):
    labels = np.full(len(D), -1)
    while (left := np.flatnonzero(labels < 0)).size:
        among = np.where(np.tri(left.size, dtype=bool), np.inf, D[np.ix_(left, left)])
        if among.min() > alpha:
            labels[left] = labels.max() + 1 + np.arange(left.size)
        else:
            a, b = left[list(np.unravel_index(among.argmin(), among.shape))]
            labels[left[np.minimum(D[a, left], D[b, left]) <= alpha]] = labels.max() + 1
    return labels


def naive_block_average(R, labels):
    average = np.eye(len(R))
    for first in set(labels):
        for second in set(labels):
            block = np.outer(labels == first, labels == second) & ~np.eye(len(R), dtype=bool)
            if block.any():
                average[block] = R[block].mean()
    return average


def planted(n, p, k, seed=0, noise=1.0):
    """Samples of `k` independent clusters in shuffled order, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(p) % k
    return rng.normal(size=(n, k))[:, labels] + noise * rng.normal(size=(n, p)), labels


def smooth(n, p, seed=0):
    """Samples along a line, each variable like its neighbours: no clear clusters."""
    walk = np.random.default_rng(seed).normal(size=(n, p + 8)).cumsum(axis=1)
    return walk[:, 8:] - walk[:, :-8]
