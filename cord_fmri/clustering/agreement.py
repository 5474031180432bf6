"""How far two partitions of the same variables agree.

Labels count from 0. A negative label marks a variable that a partition lacks; only variables that
both partitions hold are compared. Only `overlap` and `dice` build a table of all pairs of
clusters, so the rest suit any number of them. Scikit-learn's index would serve, but importing it
adds about a third to the wait for a lone subject.

A trivial partition agrees with its like by construction, which says nothing about the data. So
`retest_ari` and every Dice coefficient are NaN where the first of the two partitions is trivial.
"""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers, ratio


def is_trivial(labels: ArrayLike) -> bool:
    """Whether the labelled variables are all together or all apart, or there are none.

    >>> [is_trivial(labels) for labels in ([0, 0, -1], [0, 1, 2], [-1, -1], [0, 0, 1])]
    [True, True, True, False]
    """
    values = np.asarray(labels)
    labelled = values[values >= 0]
    return len(np.unique(labelled)) in (1, len(labelled))


def _paired(labels: ArrayLike, reference: ArrayLike) -> tuple[Integers, Integers]:
    a, b = np.asarray(labels, dtype=np.int64), np.asarray(reference, dtype=np.int64)
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"Partitions must label the same variables, not {a.shape} and {b.shape}.")
    return a, b


class _Cells:
    """The pairs of clusters that share variables, in row order."""

    def __init__(self, labels: ArrayLike, reference: ArrayLike) -> None:
        a, b = _paired(labels, reference)
        self.shape = int(a.max(initial=-1)) + 1, int(b.max(initial=-1)) + 1
        self.both = (a >= 0) & (b >= 0)
        a, b = a[self.both], b[self.both]
        codes, self.of_variable, self.counts = np.unique(
            a * self.shape[1] + b, return_inverse=True, return_counts=True
        )
        self.rows, self.columns = np.divmod(codes, max(self.shape[1], 1))
        self.sizes = np.bincount(a), np.bincount(b)
        self.trivial = is_trivial(a)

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
    return np.full_like(table, np.nan) if cells.trivial else table


def adjusted_rand(a: ArrayLike, b: ArrayLike) -> float:
    """The adjusted Rand index: 1 for equal partitions, 0 by chance, NaN with nothing in common.

    >>> adjusted_rand([0, 0, 1, 1], [1, 1, 0, 0])
    1.0
    """
    first, second = _paired(a, b)
    return float(adjusted_rands(first[None], second[None])[0])


def adjusted_rands(first: Integers, second: Integers) -> Floats:
    """The adjusted Rand index of each row of `first` with that of `second`, all at once."""
    both, size = (first >= 0) & (second >= 0), second.max(initial=0) + 1
    cells = first * size + second, first, second
    in_both, in_first, in_second = (_equal_pairs(np.where(both, codes, -1)) for codes in cells)
    count = both.sum(axis=1)
    chance = in_first * ratio(in_second, count * (count - 1) / 2)
    found = ratio(in_both - chance, (in_first + in_second) / 2 - chance)
    return np.where((in_both == in_first) & (in_both == in_second) & (count > 0), 1, found)


def _equal_pairs(codes: Integers) -> Integers:
    """Count each row's pairs of entries that have the same code, other than -1."""
    codes, places = np.sort(codes, axis=1), np.arange(codes.shape[1], dtype=np.int32)
    new = (np.diff(codes, axis=1, prepend=-1) != 0) | (codes < 0)
    return np.asarray(np.sum(places - np.maximum.accumulate(places * new, axis=1), axis=1))


def retest_ari(labels: ArrayLike, retest_labels: ArrayLike) -> float:
    """The adjusted Rand index as a score: NaN if there were no clusters to come back.

    Clusters that a trivial retest fails to find again score 0.

    >>> retest_ari([0, 0, 0], [0, 0, 0]), retest_ari([0, 0, 1], [0, 0, 0])
    (nan, 0.0)
    """
    first, second = _paired(labels, retest_labels)
    return float("nan") if is_trivial(first[second >= 0]) else adjusted_rand(first, second)


def match_clusters(labels: ArrayLike, reference: ArrayLike) -> tuple[Integers, Floats]:
    """Pair each cluster of `labels` with one of `reference`, and give their Dice; else -1 and 0.

    Pairs are made one to one, greatest Dice first, and must share a variable.

    >>> match_clusters([0, 0, 1, 1, 1, 2], [1, 1, 0, 0, 0, 0])[0].tolist()
    [1, 0, -1]
    """
    cells = _Cells(labels, reference)
    scores, taken = cells.dice(), set()
    matches = np.full(cells.shape[0], -1, dtype=np.int64)
    found = np.zeros(cells.shape[0])
    for cell in np.argsort(-scores, kind="stable"):
        row, column = cells.rows[cell], cells.columns[cell]
        if matches[row] < 0 and column not in taken:
            matches[row], found[row] = column, scores[cell]
            taken.add(column)
    return matches, np.full_like(found, np.nan) if cells.trivial else found


def roi_agreement(a: ArrayLike, b: ArrayLike) -> Floats:
    """Dice between each variable's cluster in `a` and in `b`; NaN if either lacks the variable."""
    cells = _Cells(a, b)
    agreement = np.full(len(cells.both), np.nan)
    if not cells.trivial:
        agreement[cells.both] = cells.dice()[cells.of_variable]
    return agreement
