"""Hard blocks: the partition that a Gaussian G-block model supports best.

Under that model, -2 log L / n is the log determinant of the covariance of the clusters' sums, each
divided by the root of its size m, plus each cluster's (m - 1) log(1 - correlation within it).
"""

from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import centred_edges
from cord_fmri.clustering.matrices.semidefinite import unit_diagonal
from cord_fmri.clustering.matrices.spectrum import Spectrum
from cord_fmri.clustering.partitions import (
    membership,
    reassign,
    renumber,
    squared_distances,
    ward_cut,
)

# A direction with no variance, as removing the global signal leaves, would rule the likelihood.
LEAST_EIGENVALUE = 1e-2
SMALLEST_VARIANCE = 1e-4  # keeps logarithms finite when variables repeat
# Three standard deviations each side of a boundary. Halves of an even spread lie 3.5 apart.
CLEAR_GAP = 6.0


class HardBlocks:
    """The G-block model of the correlation matrix with this spectrum, from `n` effective samples.

    The matrix is made positive definite, which Kendall's need not be. Where the global mean was
    regressed out, a common signal is put back, up to what unrelated variables have.
    """

    def __init__(self, spectrum: Spectrum, n: float) -> None:
        R = spectrum.raised(LEAST_EIGENVALUE).astype(np.float64, copy=False)
        self._R, self._n = unit_diagonal(R + max(1 / len(R) - R.mean(), 0)), n

    def partition(self, n_clusters: int | None = None) -> Integers:
        """Labels from 0. Unless given, the number of clusters is chosen from the matrix."""
        return self._search(n_clusters) if n_clusters else self._likeliest

    def patterns(self, target: Floats) -> Floats:
        """Two rows of centred edges: those of `target`, and of its average over the blocks."""
        members = membership(self._likeliest)
        means = _block_means(members.T @ target @ members, members.sum(axis=0))
        averaged = means.take(self._likeliest, axis=1).take(self._likeliest, axis=0)
        return np.array([centred_edges(target), centred_edges(averaged)])

    def costs(self, labels: Integers) -> Floats:
        """-2 log L / n of each variable as a member of each cluster, given the clusters' means."""
        members = membership(labels)
        sizes, totals = np.bincount(labels), self._R @ members
        sums = members.T @ totals
        blocks = _block_means(sums, sizes)
        slopes = np.linalg.solve(sums / np.outer(sizes, sizes), blocks)
        explained = np.sum(slopes * blocks, axis=0)
        profiles = (totals - members) / np.maximum(sizes - members, 1)
        expected = np.maximum(1 - explained, SMALLEST_VARIANCE)
        observed = np.maximum(1 - 2 * profiles @ slopes + explained, SMALLEST_VARIANCE)
        return np.asarray(np.log(expected) + observed / expected)

    @cached_property
    def _likeliest(self) -> Integers:
        return self._search(None)

    def _search(self, n_clusters: int | None) -> Integers:
        """Cut Ward's tree of profiles too finely, then merge and reassign by likelihood."""
        R, n, p = self._R, self._n, len(self._R)
        profiles = R - np.eye(p)
        # As in CORD, two variables are compared on their correlations with the others alone.
        distances = squared_distances(profiles) - 2 * profiles**2
        finest = int(min(p, n / 3, 4 * np.sqrt(p)))
        labels = _merge(R, ward_cut(distances, max(finest, n_clusters or 1)), n, n_clusters)
        while True:
            labels = reassign(self.costs, labels)
            merged = _merge(R, labels, n, n_clusters)
            if not n_clusters and merged.max() == labels.max():
                merged = self._merge_slices(labels)
            if merged.max() == labels.max():
                return renumber(labels)
            labels = merged

    def _merge_slices(self, labels: Integers) -> Integers:
        """Join disjoint pairs of clusters that neither their signals nor their members set apart.

        Given enough samples, the likelihood slices a network whose members differ in strength.
        """
        of_members = _member_gaps(self.costs(labels), labels)
        gaps = np.hypot(_signal_gaps(self._R, labels, self._n), of_members)
        np.fill_diagonal(gaps, np.inf)
        while gaps.min() < CLEAR_GAP:
            a, b = np.unravel_index(gaps.argmin(), gaps.shape)
            labels = np.where(labels == b, a, labels)
            gaps[[a, b]] = gaps[:, [a, b]] = np.inf
        return renumber(labels)


def _block_means(sums: Floats, sizes: Floats | Integers) -> Floats:
    """Each block's mean correlation, from sums that include the unit diagonal."""
    diagonal = np.diag(sizes)
    return np.asarray((sums - diagonal) / np.maximum(np.outer(sizes, sizes) - diagonal, 1))


def _merge(R: Floats, labels: Integers, n: float, n_clusters: int | None) -> Integers:
    """Join the likeliest pair of clusters, down to `n_clusters` or until BIC objects."""
    members = membership(labels)
    sizes, sums = members.sum(axis=0), members.T @ R @ members
    while len(sizes) > (n_clusters or 1):
        k = len(sizes)
        change = n / 2 * _merge_deviance(sums, sizes) - _split_price(sizes) - k * np.log(n) / 2
        np.fill_diagonal(change, np.inf)
        if change.min() > 0:
            if sizes.min() == 1:
                change[sizes > 1] = np.inf
            elif not n_clusters:
                break
        a, b = sorted(np.unravel_index(change.argmin(), change.shape))
        sums[a] += sums[b]
        sums[:, a] += sums[:, b]
        sizes[a] += sizes[b]
        kept = np.arange(k) != b
        sums, sizes = sums[kept][:, kept], sizes[kept]
        labels = np.where(labels == b, a, labels - (labels > b))
    return labels


def _merge_deviance(sums: Floats, sizes: Floats) -> Floats:
    """The rise in -2 log L / n from joining each pair of clusters; `sums` adds up R's blocks."""

    def within(total: Floats, size: Floats) -> Floats:
        spread = (size - total / size) / np.maximum(size - 1, 1)
        return (size - 1) * np.log(np.maximum(spread, SMALLEST_VARIANCE**2))

    own, pairs, joined = np.diag(sums), np.outer(sizes, sizes), sizes + sizes[:, None]
    precision = np.linalg.inv(sums)
    diagonal = np.diag(precision)
    # Joining drops the contrast of the two means, which had this precision given all other means.
    contrast = (diagonal + diagonal[:, None] - 2 * precision) * pairs / joined
    np.fill_diagonal(contrast, 1)
    apart = within(own, sizes)
    together = within(own + own[:, None] + 2 * sums, joined)
    return np.asarray(together - apart - apart[:, None] + np.log(contrast))


def _signal_gaps(R: Floats, labels: Integers, n: float) -> Floats:
    """How far each two clusters are from one signal at two strengths, in standard errors."""
    members, sizes = membership(labels), np.bincount(labels)
    blocks = _block_means(members.T @ R @ members, sizes)
    within = np.maximum(np.diag(blocks), SMALLEST_VARIANCE)
    noise = (1 / within - 1) / sizes
    apart = 2 - 2 * blocks / np.sqrt(np.outer(within, within))
    # The variance of the difference of their scaled means, over what noise alone would give.
    ratio = np.maximum(1 + apart / (noise + noise[:, None]), SMALLEST_VARIANCE)
    return np.asarray(np.log(ratio) / np.sqrt(2 / n))


def _member_gaps(costs: Floats, labels: Integers) -> Floats:
    """How far apart each two clusters lie, in standard deviations of the score between them."""
    members = membership(labels)
    sizes = members.sum(axis=0)
    margins = costs - np.take_along_axis(costs, labels[:, None], axis=1)
    means = members.T @ margins / sizes[:, None]
    scatter = members.T @ (margins - means[labels]) ** 2
    variances = (scatter + scatter.T) / (sizes + sizes[:, None] - 2)
    return np.asarray((means + means.T) / np.sqrt(variances + 1e-12))


def _split_price(sizes: Floats) -> Floats:
    """The nats it takes to say which of two clusters each member is in, for every pair."""
    joined, own = sizes + sizes[:, None], sizes * np.log(sizes)
    return np.asarray(joined * np.log(joined) - own - own[:, None])
