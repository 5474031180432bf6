"""Steps that partitions share, whatever scores their clusters: a tree's cut, and reassignment."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges

MAX_SWEEPS = 30  # only a guard: reassignment ends when a partition comes round again


class Dendrogram:
    """SciPy's merges of two or more variables, from the matrix of their squared distances."""

    def __init__(self, squared_distances: Floats, method: Literal["average", "ward"]) -> None:
        from scipy.cluster.hierarchy import linkage  # late: it takes longer than a whole CORD fit

        merges = linkage(np.sqrt(np.maximum(edges(squared_distances), 0)), method)
        self._children = merges[:, :2].astype(np.int64)

    def cut(self, n_clusters: int) -> Integers:
        """Label exactly `n_clusters`, which a cut by height cannot do where heights are tied."""
        p = len(self._children) + 1
        ancestors = np.arange(2 * p - n_clusters)
        ancestors[self._children[: p - n_clusters]] = np.arange(p, len(ancestors))[:, None]
        for _ in range(p.bit_length()):  # each step reaches twice as far up
            ancestors = ancestors[ancestors]
        return renumber(ancestors[:p])


def ward_cut(squared_distances: Floats, n_clusters: int) -> Integers:
    """Ward's partition into exactly `n_clusters`."""
    if n_clusters == 1:
        return np.zeros(len(squared_distances), dtype=np.int64)
    return Dendrogram(squared_distances, "ward").cut(n_clusters)


def squared_distances(rows: Floats) -> Floats:
    squares: Floats = rows @ rows.T
    lengths = squares.diagonal().copy()
    squares *= -2
    squares += lengths + lengths[:, None]
    return squares


def renumber(labels: Integers) -> Integers:
    """Number the clusters from 0, in the order of their first variables."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def membership(labels: Integers, n_clusters: int | None = None) -> Floats:
    """Variables x clusters, 1 where a variable belongs. A label of -1 belongs to none."""
    clusters = np.arange(labels.max() + 1 if n_clusters is None else n_clusters)
    return np.asarray(labels[:, None] == clusters, dtype=np.float64)


def reassign(costs: Callable[[Integers], Floats], labels: Integers) -> Integers:
    """Move each variable to its cheapest cluster until none moves. No cluster is lost.

    `costs(labels)[a, k]` says how badly variable a fits cluster k.
    """
    seen: set[bytes] = set()
    while labels.tobytes() not in seen and len(seen) < MAX_SWEEPS:
        seen.add(labels.tobytes())
        labels = _cheapest(costs(labels))
    return labels


def _cheapest(costs: Floats) -> Integers:
    """Each variable's cheapest cluster, except that every cluster gets two if there are enough."""
    p, k = costs.shape
    smallest = min(2, p // k)
    labels: Integers = costs.argmin(axis=1)
    regret = costs - costs.min(axis=1, keepdims=True)
    while (sizes := np.bincount(labels, minlength=k)).min() < smallest:
        spare = np.flatnonzero(sizes[labels] > smallest)
        labels[spare[regret[spare, sizes.argmin()].argmin()]] = sizes.argmin()
    return labels
