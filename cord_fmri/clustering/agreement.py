"""How far two partitions of the same variables agree.

Labels count from 0. A negative label marks a variable that a partition lacks; only variables that
both partitions hold are compared.
"""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers


def overlap(labels: ArrayLike, reference: ArrayLike) -> Integers:
    """Count the variables in each cluster of `labels` (rows) and of `reference` (columns)."""
    a, b = np.asarray(labels, dtype=np.int64), np.asarray(reference, dtype=np.int64)
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"Partitions must label the same variables, not {a.shape} and {b.shape}.")
    rows, columns = a.max(initial=-1) + 1, b.max(initial=-1) + 1
    both = (a >= 0) & (b >= 0)
    counts = np.bincount(a[both] * columns + b[both], minlength=rows * columns)
    return counts.reshape(rows, columns)


def adjusted_rand(a: ArrayLike, b: ArrayLike) -> float:
    """The adjusted Rand index: 1 for equal partitions, 0 by chance, NaN with nothing in common.

    >>> adjusted_rand([0, 0, 1, 1], [1, 1, 0, 0])
    1.0
    """
    counts = overlap(a, b)
    if not counts.any():
        return float("nan")
    both, in_a, in_b, total = (
        int(np.sum(sizes * (sizes - 1) // 2))
        for sizes in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    if both == in_a == in_b:
        return 1.0
    chance = in_a * in_b / total
    return (both - chance) / ((in_a + in_b) / 2 - chance)


def dice(labels: ArrayLike, reference: ArrayLike) -> Floats:
    """Dice's coefficient between each cluster of `labels` (rows) and of `reference` (columns)."""
    counts = overlap(labels, reference)
    sizes = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0, keepdims=True)
    scores: Floats = 2 * counts / np.maximum(sizes, 1)
    return scores


def match_labels(labels: ArrayLike, reference: ArrayLike) -> Integers:
    """For each cluster of `labels`, its cluster of `reference`, or -1 if none is left for it.

    Pairs are made one to one, greatest Dice first, and must share a variable.

    >>> match_labels([0, 0, 1, 1, 1, 2], [1, 1, 0, 0, 0, 0]).tolist()
    [1, 0, -1]
    """
    scores = dice(labels, reference)
    matches = np.full(len(scores), -1, dtype=np.int64)
    rows, columns = np.nonzero(scores)
    taken = set()
    for pair in np.argsort(-scores[rows, columns], kind="stable"):
        if matches[rows[pair]] < 0 and columns[pair] not in taken:
            matches[rows[pair]] = columns[pair]
            taken.add(columns[pair])
    return matches


def roi_agreement(a: ArrayLike, b: ArrayLike) -> Floats:
    """For each variable, Dice between its cluster in `a` and in `b`; NaN if either lacks it."""
    scores = dice(a, b)
    a, b = np.asarray(a, dtype=np.int64), np.asarray(b, dtype=np.int64)
    both = (a >= 0) & (b >= 0)
    agreement = np.full(len(a), np.nan)
    agreement[both] = scores[a[both], b[both]]
    return agreement
