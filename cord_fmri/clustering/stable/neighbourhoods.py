"""Soft blocks: each variable's correlations averaged over its closest companions.

Neighbours are read from the matrix square root of R. There the few strong components, whose size
swings most between scans, no longer drown the rest. Every step treats the variables alike, so a
G-block matrix gives G-block results with the same partition.
"""

from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.semidefinite import unit_diagonal
from cord_fmri.clustering.matrices.spectrum import count_above, low_rank_spectrum, spectrum
from cord_fmri.clustering.partitions import (
    membership,
    reassign,
    renumber,
    squared_distances,
    ward_cut,
)

# Keeps a matrix invertible when variables repeat or outnumber the samples.
RIDGE = 1e-4
# A direction with no variance, as removing the global signal leaves, would rule the likelihood.
LEAST_VARIANCE = 1e-2


class Neighbourhoods:
    """What is derived from one correlation matrix's square root.

    `rough` is passed to `spectrum`. It suits a half of the data, which only sets a few weights.
    With `edges_only`, the root's diagonal stays out of the means by which it is centred.
    """

    def __init__(self, R: Floats, *, rough: bool = False, edges_only: bool = False) -> None:
        self._spectrum = (None if rough else low_rank_spectrum(R)) or spectrum(R, rough=rough)
        self.root = self._spectrum.raised(RIDGE, 0.5)
        affinity = _above_means(self.root, edges_only)
        if not affinity.any(axis=1).all():  # among few, the diagonal can outweigh every neighbour
            affinity = _above_means(self.root, edges_only=True)
        affinity *= affinity
        affinity += 1e-12
        np.fill_diagonal(affinity, 0)
        # Without this, hubs would be everybody's neighbours.
        self.affinity = _by_degree(affinity)

    @cached_property
    def weights(self) -> Floats:
        """Each variable's neighbours, as rows that add up to 1."""
        return np.asarray(self.affinity / self.affinity.sum(axis=1, keepdims=True))

    @cached_property
    def definite(self) -> Floats:
        """R made positive definite, which Kendall's matrix need not be.

        Where the global mean was regressed out, a common signal is put back, up to what unrelated
        variables have. That keeps the blocks, and spares the likelihood a direction of no variance.
        """
        R = self._spectrum.raised(LEAST_VARIANCE).astype(np.float64, copy=False)
        return unit_diagonal(R + max(1 / len(R) - R.mean(), 0))

    def smoothed(self) -> Floats:
        """The pattern of R, at no set scale, averaged over one variable's neighbours or both's."""
        once = self.weights @ unit_diagonal(self.root)
        spread = self.weights - self.weights.mean(axis=0)
        twice = unit_diagonal(once @ self.weights.T)
        shared = unit_diagonal(spread @ spread.T)
        return _unit_spread(once + once.T) + (_unit_spread(twice) + _unit_spread(shared)) / 4

    @cached_property
    def profiles(self) -> Floats:
        """Each variable's neighbours' neighbours, as rows of length 1."""
        # A variable is a typical neighbour of itself, or a pair would have nothing in common.
        degrees = self.affinity.sum(axis=1)
        step = self.affinity / np.sqrt(degrees)
        np.fill_diagonal(step, np.einsum("ij,ij->i", self.affinity, self.affinity) / degrees**1.5)
        reach: Floats = step @ step.T  # two steps by the weights, but for each row's scale
        reach /= np.sqrt(np.einsum("ij,ij->i", reach, reach))[:, None]
        return reach

    def count_networks(self) -> int:
        """The eigenvalues of the weights that a random graph as dense would not reach."""
        graph = _by_degree(self.affinity)
        edge = 2 * np.sqrt(np.sum(graph**2) / len(graph))
        # Among few variables that edge passes 1. A group that keeps half its weight still counts.
        return int(np.clip(count_above(graph, min(edge, 0.5)), 1, len(graph) // 2))

    def partition(self, n_clusters: int | None = None) -> Integers:
        """Ward's clusters of the profiles, refined by k-means."""
        start = ward_cut(squared_distances(self.profiles), n_clusters or self.count_networks())
        return renumber(reassign(self.costs, start))

    def costs(self, labels: Integers) -> Floats:
        """The squared distance from each variable's profile to each cluster's mean profile."""
        members = membership(labels).astype(self.profiles.dtype)
        centres = (members / members.sum(axis=0)).T @ self.profiles
        return np.asarray(1 - 2 * (self.profiles @ centres.T) + np.sum(centres**2, axis=1))


def _above_means(root: Floats, edges_only: bool) -> Floats:
    """The entries' excess over their means, so that a global signal makes no neighbours."""
    means = root.mean(axis=0)
    if edges_only:
        means -= (np.diagonal(root) - means) / max(len(root) - 1, 1)
    excess = root - means
    excess -= (means - means.mean())[:, None]
    np.fill_diagonal(excess, 0)
    return np.asarray(excess.clip(min=0, out=excess))


def _by_degree(graph: Floats) -> Floats:
    roots = np.sqrt(graph.sum(axis=1))
    return np.asarray(graph / np.outer(roots, roots))


def _unit_spread(matrix: Floats) -> Floats:
    return np.asarray(matrix / (edges(matrix).std() + 1e-6))
