"""Soft blocks: each variable's correlations averaged over its closest companions.

Neighbours are read from the matrix square root of R. There the few strong components, whose size
swings most between scans, no longer drown the rest. Every step treats the variables alike, so a
G-block matrix gives G-block results with the same partition.
"""

from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import centred_edges, edges
from cord_fmri.clustering.matrices.semidefinite import unit_diagonal
from cord_fmri.clustering.matrices.spectrum import Spectrum, count_above
from cord_fmri.clustering.partitions import (
    membership,
    reassign,
    renumber,
    squared_distances,
    ward_cut,
)

# Keeps a matrix invertible when variables repeat or outnumber the samples.
RIDGE = 1e-4


class SoftBlocks:
    """The neighbourhoods in a correlation matrix with this spectrum, and the networks they form.

    With `edges_only`, the root's diagonal stays out of the means by which it is centred.
    """

    def __init__(self, R: Floats, spectrum: Spectrum, *, edges_only: bool = False) -> None:
        self._R, self.root = R, spectrum.raised(RIDGE, 0.5)
        affinity = _above_means(self.root, edges_only)
        if not affinity.any(axis=1).all():  # among few, the diagonal can outweigh every neighbour
            affinity = _above_means(self.root, edges_only=True)
        affinity *= affinity
        affinity += 1e-12
        np.fill_diagonal(affinity, 0)
        # Without this, hubs would be everybody's neighbours.
        self.affinity = _by_degree(affinity)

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

    def partition(self, n_clusters: int | None = None) -> Integers:
        """Ward's clusters of the profiles, refined by k-means."""
        start = ward_cut(squared_distances(self.profiles), n_clusters or self._count_networks())
        return renumber(reassign(self.costs, start))

    def costs(self, labels: Integers) -> Floats:
        """The squared distance from each variable's profile to each cluster's mean profile."""
        members = membership(labels).astype(self.profiles.dtype)
        centres = (members / members.sum(axis=0)).T @ self.profiles
        return np.asarray(1 - 2 * (self.profiles @ centres.T) + np.sum(centres**2, axis=1))

    def patterns(self, target: Floats) -> Floats:
        """Two rows of centred edges: the matrix's own, and their least-squares fit by soft blocks.

        Fitted so, a weight means the same for a half as for the whole. Both take the scale of
        `target`, since whitening weakens correlations and no weight exceeds 1.
        """
        scale = edges(target).std() / (self._patterns[0].std() + 1e-15)
        return np.asarray(scale * self._patterns)

    def smoothed(self) -> Floats:
        """The edges, at no set scale, averaged over one variable's neighbours or over both's."""
        weights = self.affinity / self.affinity.sum(axis=1, keepdims=True)
        once = weights @ unit_diagonal(self.root)
        twice = unit_diagonal(once @ weights.T)
        weights -= weights.mean(axis=0)
        shared = unit_diagonal(weights @ weights.T)
        # In the odd-numbered people of benchmarks/cohorts.py, the last two lower the error by 0.2%.
        return _scaled_edges(once + once.T) + (_scaled_edges(twice) + _scaled_edges(shared)) / 4

    @cached_property
    def _patterns(self) -> Floats:
        # Neighbours say little of how strongly a variable follows the global signal.
        strength, own = self._R.mean(axis=0), centred_edges(self._R)
        basis = np.array([self.smoothed(), edges(strength + strength[:, None])])
        basis -= basis.mean(axis=1, keepdims=True)
        return np.array([own, least_squares(basis, own) @ basis])

    def _count_networks(self) -> int:
        """The eigenvalues of the weights that a random graph as dense would not reach."""
        graph = _by_degree(self.affinity)
        edge = 2 * np.sqrt(np.sum(graph**2) / len(graph))
        # Among few variables that edge passes 1. A group that keeps half its weight still counts.
        return int(np.clip(count_above(graph, min(edge, 0.5)), 1, len(graph) // 2))


def least_squares(rows: Floats, target: Floats) -> Floats:
    """The weights of a few long rows whose sum comes nearest to `target`."""
    return np.asarray(np.linalg.lstsq(np.vecdot(rows[:, None], rows), rows @ target, 1e-12)[0])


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


def _scaled_edges(matrix: Floats) -> Floats:
    values = edges(matrix)
    return np.asarray(values / (values.std() + 1e-6))
