"""Steps that any way of scoring clusters shares: a first cut, and reassignment.

`costs[a, k]` says how badly variable a fits cluster k.
"""

from collections.abc import Callable

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.trees import Dendrogram

Costs = Callable[[Integers], Floats]
MAX_SWEEPS = 30


def ward_cut(squared_distances: Floats, n_clusters: int) -> Integers:
    """Ward's partition into exactly `n_clusters`."""
    if n_clusters == 1:
        return np.zeros(len(squared_distances), dtype=np.int64)
    return renumber(Dendrogram(squared_distances, "ward").cut(n_clusters))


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


def reassign(costs: Costs, labels: Integers) -> Integers:
    """Move each variable to its cheapest cluster until none moves. No cluster is lost."""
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
