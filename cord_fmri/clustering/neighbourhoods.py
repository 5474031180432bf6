"""Soft blocks: each variable's correlations averaged over its closest companions.

Neighbours are read from the matrix square root of R. There the few strong components, whose size
swings most between scans, no longer drown the rest. Every step treats the variables alike, so a
G-block matrix gives G-block results with the same partition.
"""

from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.assignment import (
    membership,
    reassign,
    renumber,
    squared_distances,
    ward_cut,
)
from cord_fmri.clustering.edges import edges

# Keeps a matrix invertible when variables repeat or outnumber the samples.
RIDGE = 1e-4
# A direction with no variance, as removing the global signal leaves, would rule the likelihood.
LEAST_VARIANCE = 1e-2


class Neighbourhoods:
    """What is derived from one correlation matrix's square root."""

    def __init__(self, R: Floats) -> None:
        values, vectors = np.linalg.eigh(R)
        factor = vectors * np.maximum(values, RIDGE) ** 0.25
        self.root = factor @ factor.T
        self._spectrum = values, vectors
        # Centring keeps a global signal from making everything a neighbour of everything.
        means = self.root.mean(axis=0)
        affinity = np.maximum(self.root - means - means[:, None] + means.mean(), 0) ** 2 + 1e-12
        np.fill_diagonal(affinity, 0)
        # Without this, hubs would be everybody's neighbours.
        self.affinity = _scaled(affinity, affinity.sum(axis=1))
        self.weights = self.affinity / self.affinity.sum(axis=1, keepdims=True)

    @cached_property
    def definite(self) -> Floats:
        """R made positive definite, which Kendall's matrix need not be."""
        values, vectors = self._spectrum
        factor = vectors * np.sqrt(np.maximum(values, LEAST_VARIANCE))
        return _unit_diagonal(factor @ factor.T)

    def smoothed(self) -> Floats:
        """The pattern of R, at no set scale, averaged over one variable's neighbours or both's."""
        once = self.weights @ _unit_diagonal(self.root)
        spread = self.weights - self.weights.mean(axis=0)
        twice = _unit_diagonal(once @ self.weights.T)
        shared = _unit_diagonal(spread @ spread.T)
        return _standard(once + once.T) + (_standard(twice) + _standard(shared)) / 4

    @cached_property
    def profiles(self) -> Floats:
        """Each variable's neighbours' neighbours, as rows of length 1."""
        # A variable is a typical neighbour of itself, or a pair would have nothing in common.
        step = self.weights + np.diag(np.sum(self.weights**2, axis=1))
        reach = step @ step
        return np.asarray(reach / np.linalg.norm(reach, axis=1, keepdims=True))

    def count_networks(self) -> int:
        """The eigenvalues of the weights that a random graph as dense would not reach."""
        graph = _scaled(self.affinity, self.affinity.sum(axis=1))
        edge = 2 * np.sqrt(np.sum(graph**2) / len(graph))
        # Among few variables that edge passes 1. A group that keeps half its weight still counts.
        return int(np.clip(np.sum(np.linalg.eigvalsh(graph) > min(edge, 0.5)), 1, len(graph) // 2))

    def partition(self, n_clusters: int | None = None) -> Integers:
        start = ward_cut(squared_distances(self.profiles), n_clusters or self.count_networks())
        return renumber(reassign(self.costs, start))

    def costs(self, labels: Integers) -> Floats:
        """The squared distance from each variable's profile to each cluster's mean profile."""
        G = membership(labels)
        centres = (G / G.sum(axis=0)).T @ self.profiles
        return np.asarray(1 - 2 * self.profiles @ centres.T + np.sum(centres**2, axis=1))


def _scaled(matrix: Floats, sizes: Floats) -> Floats:
    roots = np.sqrt(sizes)
    return np.asarray(matrix / np.outer(roots, roots))


def _unit_diagonal(matrix: Floats) -> Floats:
    return _scaled(matrix, np.maximum(np.diag(matrix), 1e-12))


def _standard(matrix: Floats) -> Floats:
    return np.asarray(matrix / (edges(matrix).std() + 1e-6))
