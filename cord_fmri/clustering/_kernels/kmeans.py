"""K-means on variables, from their correlations alone.

scikit-learn's needs coordinates. A Kendall matrix, or one that a user gives, comes with none, and
has none at all unless it is positive semidefinite.
"""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.compiling import allocating_kernel
from cord_fmri.clustering.arrays import Floats, Integers


def best_of_starts(R: ArrayLike, k: int, seed: int, starts: int) -> Integers:
    """The tightest of several runs of Hartigan's algorithm, each from greedy k-means++ seeds.

    `R` holds the inner products of the standardised series, which is all that k-means needs.
    Every move lowers the objective, so a run ends even if `R` is not positive semidefinite.
    """
    products = np.ascontiguousarray(R, dtype=np.float64)
    draws = np.random.default_rng(seed).random((starts, k, 2 + int(np.log(k))))
    runs = [_seeded(products, draw) for draw in draws]
    tightness = [_improve(products, labels, k) for labels in runs]
    best: Integers = runs[int(np.argmax(tightness))]
    return best


@allocating_kernel
def _seeded(R: Floats, draws: Floats) -> Integers:
    """Pick each seed as the best of a few candidates, drawn by their distance from earlier ones."""
    p = len(R)
    labels, gaps, running = np.zeros(p, np.int64), np.full(p, 4.0), np.empty(p)
    for cluster in range(len(draws)):
        total = 0.0
        for a in range(p):
            total += gaps[a]
            running[a] = total
        seed, least = 0, np.inf
        for draw in draws[cluster]:
            candidate, left = min(np.searchsorted(running, draw * total, "right"), p - 1), 0.0
            for a in range(p):
                left += min(gaps[a], 1 - R[candidate, a])
            if left < least:
                seed, least = candidate, left
        for a in range(p):
            # Only a seed has no gap, so that copies of it can still seed clusters.
            gap = max(1 - R[seed, a], 1e-12)
            if gap < gaps[a]:
                gaps[a], labels[a] = gap, cluster
        gaps[seed], labels[seed] = 0, cluster
    return labels


@allocating_kernel
def _improve(R: Floats, labels: Integers, k: int) -> float:
    """Move variables, in place, while that helps; return p less the k-means objective."""
    p = len(R)
    sums, within, sizes = np.zeros((k, p)), np.zeros(k), np.zeros(k)
    for a, home in enumerate(labels):
        sizes[home] += 1
        for b in range(p):
            sums[home, b] += R[a, b]
    for a in range(p):
        within[labels[a]] += sums[labels[a], a]
    # A cluster gains `share` of a new member's products with it, less `dilution`.
    share = 1 / (sizes + 1)
    dilution = share * within / sizes
    moved = True
    while moved:
        moved = False
        for a in range(p):
            home = target = labels[a]
            if sizes[home] == 1:
                continue
            without = within[home] - 2 * sums[home, a] + R[a, a]
            best = within[home] / sizes[home] - without / (sizes[home] - 1) + 1e-9
            for c in range(k):
                gain = share[c] * (2 * sums[c, a] + R[a, a]) - dilution[c]
                if gain > best and c != home:
                    target, best = c, gain
            if target != home:
                within[home] = without
                within[target] += 2 * sums[target, a] + R[a, a]
                sizes[home] -= 1
                sizes[target] += 1
                for c in (home, target):
                    share[c] = 1 / (sizes[c] + 1)
                    dilution[c] = share[c] * within[c] / sizes[c]
                for b in range(p):
                    sums[home, b] -= R[a, b]
                    sums[target, b] += R[a, b]
                labels[a], moved = target, True
    return float((within / sizes).sum())
