"""Sums of a matrix over the blocks of a partition, whose labels count from 0."""

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import allocating_kernel, helper, kernel
from cord_fmri.clustering._kernels.distances import DIAGONAL, UNIT, Rounded
from cord_fmri.clustering._kernels.lanes import LANES, load, store, zeros
from cord_fmri.clustering.arrays import Floats, Integers

Indices = NDArray[np.uint32]  # unsigned, so that numba does not check for counting from the end


@kernel
def add_to_blocks(tile: Floats, top: int, left: int, labels: Integers, sums: Floats) -> None:
    """Add the entries above the diagonal, from a tile that starts at (top, left)."""
    for i in range(len(tile)):
        row = sums[labels[top + i]]
        for j in range(max(top + i + 1 - left, 0), tile.shape[1]):
            row[labels[left + j]] += tile[i, j]


@allocating_kernel
def loss_less_norm(fit: Rounded, test: Rounded, labels: Integers) -> float:
    """|estimate - test|^2 - |test|^2, where the estimate is the block average of `fit`.

    A block of m entries whose sums are F in `fit` and T in `test` adds F (F - 2 T) / m. No K x K
    matrix is held. Singletons must have the last labels, as CORD gives them.
    """
    sizes = np.bincount(labels)
    starts = np.cumsum(sizes)  # of each cluster in `members`, once that is filled
    members = np.empty(len(labels), np.uint32)
    for a in range(len(labels) - 1, -1, -1):
        starts[labels[a]] -= 1
        members[starts[labels[a]]] = a
    n_singletons = np.sum(sizes == 1)
    n_larger, singletons = len(sizes) - n_singletons, members[len(labels) - n_singletons :]
    later = np.zeros(fit.shape[1], np.int16)  # 1 for each singleton still to come
    later[singletons] = 1
    total = 0.0
    for a in singletons:
        later[a], start = 0, a & -LANES
        total += 2 * _marked_terms(fit[a, start:], test[a, start:], later[start:])
    fit_sums, test_sums = np.empty((2, fit.shape[1]), np.int32)
    for k in range(n_larger):
        own = members[starts[k] : starts[k] + sizes[k]]
        _sum_rows(fit, own, fit_sums)
        _sum_rows(test, own, test_sums)
        terms = 0.0
        for other in range(k, n_larger):
            fit_sum = test_sum = 0
            for b in members[starts[other] : starts[other] + sizes[other]]:
                fit_sum, test_sum = fit_sum + fit_sums[b], test_sum + test_sums[b]
            weight = 1 / (len(own) - 1) if other == k else 2 / sizes[other]
            terms += float(fit_sum) * (fit_sum - 2 * test_sum) * weight
        for b in singletons:
            terms += 2.0 * fit_sums[b] * (fit_sums[b] - 2 * test_sums[b])
        total += terms / len(own)
    return total / UNIT**2


@helper
def _marked_terms(fit: Rounded, test: Rounded, marks: NDArray[np.int16]) -> int:
    total = np.int64(0)
    for b in range(len(marks)):
        x, y = np.int32(fit[b] - UNIT), np.int32(test[b] - UNIT)
        total += np.int32(marks[b] * x * (x - 2 * y))
    return int(total)


@helper
def _sum_rows(matrix: Rounded, members: Indices, sums: NDArray[np.int32]) -> None:
    """Add up the members' rows, without the diagonal."""
    for first in range(0, len(members), 8):  # memory delivers a few rows at once fastest
        for start in range(0, len(sums), LANES):
            total = load(sums, start, LANES)
            if first == 0:
                total = zeros(np.int32, LANES) - len(members) * UNIT
            for a in members[first : first + 8]:
                total = total + load(matrix[a], start, LANES)
            store(sums, start, total)
    for a in members:
        sums[a] -= DIAGONAL - UNIT
