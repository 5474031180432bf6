"""The block-average loss between two rounded matrices, for the many partitions of a fold.

The loss is |estimate|^2 - 2 <estimate, test> + |test|^2. A block of m entries whose sums are F in
the fitted matrix and T in the test matrix adds F (F - 2 T) / m to the first two terms.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.rounded import DIAGONAL, UNIT, Rounded
from cord_fmri.clustering.arrays import Floats, Integers

Row = NDArray[np.int32]
Indices = NDArray[np.uint32]  # unsigned, so that numba does not check for counting from the end


class _Clusters(NamedTuple):
    alone: NDArray[np.int16]  # 1 for each variable that is a cluster of its own
    singletons: Indices  # those variables
    members: Indices  # of the other clusters, which go by their first members
    starts: Indices  # of each of those clusters in `members`, and the end of the last
    weights: Floats  # 1 / size of each
    running: Integers  # room for two running sums along `members`


def first_members(labels: Integers) -> Integers:
    """Name each cluster after its first member, so that equal partitions have equal labels."""
    names: Integers = np.unique(labels, return_index=True)[1][labels]
    return names


def partition_terms(fit: Rounded, test: Rounded, names: Integers) -> float:
    """|estimate|^2 - 2 <estimate, test>, for a partition as `first_members` gives it."""
    sizes = np.bincount(names)
    alone = sizes[names] == 1
    order = np.argsort(names, kind="stable")
    clusters = _Clusters(
        alone.astype(np.int16),
        np.flatnonzero(alone).astype(np.uint32),
        order[~alone[order]].astype(np.uint32),
        np.append(0, np.cumsum(sizes[sizes > 1])).astype(np.uint32),
        1 / sizes[sizes > 1],
        np.empty((len(names) + 1, 2), np.int64),
    )
    return _sum_terms(fit, test, clusters, *np.empty((2, len(names)), np.int32)) / UNIT**2


@kernel
def _sum_terms(
    fit: Rounded, test: Rounded, clusters: _Clusters, fit_sums: Row, test_sums: Row
) -> float:
    """Sum over the blocks, meeting each cluster with later ones only, and with no K x K matrix."""
    alone, singletons, members, starts, weights, _ = clusters
    total, k, singletons_seen = 0.0, 0, 0
    for a in range(len(alone)):
        if alone[a]:
            total += 2 * _singleton_terms(fit[a, a + 1 :], test[a, a + 1 :], alone[a + 1 :])
            total += 2 * _cluster_terms(fit[a], test[a], UNIT, clusters, k, len(weights))
            singletons_seen += 1
        elif k < len(weights) and members[starts[k]] == a:
            own = members[starts[k] : starts[k + 1]]
            _sum_rows(fit, own, fit_sums)
            _sum_rows(test, own, test_sums)
            total += _cluster_terms(fit_sums, test_sums, 0, clusters, k, k + 1) / (len(own) - 1)
            later = _cluster_terms(fit_sums, test_sums, 0, clusters, k + 1, len(weights))
            for b in singletons[singletons_seen:]:
                later += float(fit_sums[b]) * (fit_sums[b] - 2 * test_sums[b])
            total += 2 * later / len(own)
            k += 1
    return total


@helper
def _singleton_terms(fit: Rounded, test: Rounded, alone: NDArray[np.int16]) -> int:
    total = np.int64(0)
    for b in range(len(alone)):
        x, y = np.int32(fit[b] - UNIT), np.int32(test[b] - UNIT)
        total += np.int32(alone[b] * x * (x - 2 * y))
    return int(total)


@helper
def _cluster_terms(
    fit: Row | Rounded, test: Row | Rounded, zero: int, clusters: _Clusters, first: int, last: int
) -> float:
    """One row's terms with the clusters from `first` to before `last`. An entry of `zero` means 0.

    Running sums spare a loop over each cluster, whose length the CPU could not predict.
    """
    members, starts, running = clusters.members, clusters.starts, clusters.running
    fit_sum = test_sum = 0
    running[starts[first], 0] = running[starts[first], 1] = 0
    for k in range(np.uint64(starts[first]), np.uint64(starts[last])):
        fit_sum += fit[members[k]] - zero
        test_sum += test[members[k]] - zero
        following = np.uint64(k + np.uint64(1))
        running[following, 0], running[following, 1] = fit_sum, test_sum
    total = 0.0
    for k in range(first, last):
        before, after = running[starts[k]], running[starts[k + 1]]
        fit_sum, test_sum = after[0] - before[0], after[1] - before[1]
        total += float(fit_sum) * (fit_sum - 2 * test_sum) * clusters.weights[k]
    return total


@helper
def _sum_rows(matrix: Rounded, members: Indices, sums: Row) -> None:
    """Add up the members' rows, from the first member's column on and without the diagonal."""
    first = members[0]
    tail = sums[first:]
    for b in range(len(tail)):
        tail[b] = 0
    in_fours = len(members) // 4 * 4
    for k in range(0, in_fours, 4):  # memory delivers four rows at once much faster than in turn
        w, x = matrix[members[k], first:], matrix[members[k + 1], first:]
        y, z = matrix[members[k + 2], first:], matrix[members[k + 3], first:]
        for b in range(len(tail)):
            tail[b] += w[b] + x[b] + y[b] + z[b] - 4 * UNIT
    for a in members[in_fours:]:
        entries = matrix[a, first:]
        for b in range(len(tail)):
            tail[b] += entries[b] - UNIT
    for a in members:
        sums[a] -= DIAGONAL - UNIT
