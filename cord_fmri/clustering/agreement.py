"""How far two partitions of the same variables agree.

Labels count from 0. A negative label marks a variable that a partition lacks; only variables that
both partitions hold are compared. Only `overlap` and `dice` build a table of all pairs of
clusters, so the rest suit any number of them.
"""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers


class _Cells:
    """The pairs of clusters that share variables, in row order."""

    def __init__(self, labels: ArrayLike, reference: ArrayLike) -> None:
        a, b = np.asarray(labels, dtype=np.int64), np.asarray(reference, dtype=np.int64)
        if a.ndim != 1 or a.shape != b.shape:
            raise ValueError(
                f"Partitions must label the same variables, not {a.shape} and {b.shape}."
            )
        self.shape = int(a.max(initial=-1)) + 1, int(b.max(initial=-1)) + 1
        self.both = (a >= 0) & (b >= 0)
        a, b = a[self.both], b[self.both]
        codes, self.of_variable, self.counts = np.unique(
            a * self.shape[1] + b, return_inverse=True, return_counts=True
        )
        self.rows, self.columns = np.divmod(codes, max(self.shape[1], 1))
        self.sizes = np.bincount(a), np.bincount(b)

    def dice(self) -> Floats:
        return 2 * self.counts / (self.sizes[0][self.rows] + self.sizes[1][self.columns])


def overlap(labels: ArrayLike, reference: ArrayLike) -> Integers:
    """Count the variables in each cluster of `labels` (rows) and of `reference` (columns)."""
    cells = _Cells(labels, reference)
    table = np.zeros(cells.shape, dtype=np.int64)
    table[cells.rows, cells.columns] = cells.counts
    return table


def dice(labels: ArrayLike, reference: ArrayLike) -> Floats:
    """Dice's coefficient between each cluster of `labels` (rows) and of `reference` (columns)."""
    cells = _Cells(labels, reference)
    table = np.zeros(cells.shape)
    table[cells.rows, cells.columns] = cells.dice()
    return table


def adjusted_rand(a: ArrayLike, b: ArrayLike) -> float:
    """The adjusted Rand index: 1 for equal partitions, 0 by chance, NaN with nothing in common.

    >>> adjusted_rand([0, 0, 1, 1], [1, 1, 0, 0])
    1.0
    """
    cells = _Cells(a, b)
    if not cells.both.any():
        return float("nan")
    both, in_a, in_b, total = (
        int(np.sum(sizes * (sizes - 1) // 2))
        for sizes in (cells.counts, *cells.sizes, cells.counts.sum())
    )
    if both == in_a == in_b:
        return 1.0
    chance = in_a * in_b / total
    return (both - chance) / ((in_a + in_b) / 2 - chance)


def match_clusters(labels: ArrayLike, reference: ArrayLike) -> tuple[Integers, Floats]:
    """For each cluster of `labels`, its cluster of `reference` and their Dice; else -1 and 0.

    Pairs are made one to one, greatest Dice first, and must share a variable.

    >>> match_clusters([0, 0, 1, 1, 1, 2], [1, 1, 0, 0, 0, 0])[0].tolist()
    [1, 0, -1]
    """
    cells = _Cells(labels, reference)
    scores, taken = cells.dice(), set()
    matches, found = np.full(cells.shape[0], -1, dtype=np.int64), np.zeros(cells.shape[0])
    for cell in np.argsort(-scores, kind="stable"):
        row, column = cells.rows[cell], cells.columns[cell]
        if matches[row] < 0 and column not in taken:
            matches[row], found[row] = column, scores[cell]
            taken.add(column)
    return matches, found


def roi_agreement(a: ArrayLike, b: ArrayLike) -> Floats:
    """For each variable, Dice between its cluster in `a` and in `b`; NaN if either lacks it."""
    cells = _Cells(a, b)
    agreement = np.full(len(cells.both), np.nan)
    agreement[cells.both] = cells.dice()[cells.of_variable]
    return agreement
