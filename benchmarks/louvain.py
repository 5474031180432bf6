"""Louvain's modules as a baseline. It needs `pip install graspologic-native`."""

import numpy as np
from graspologic_native import leiden_csr
from scipy.sparse import csr_array

# The graph joins each variable to this share of the others, and to no more than a number.
GRAPH_DENSITY, MOST_NEIGHBOURS = 0.1, 30
RESOLUTION_TRIALS, NEAR_ENOUGH = 8, 0.02


def louvain(R: np.ndarray, n_clusters: int) -> np.ndarray:
    """About `n_clusters` modules, with the Leiden refinement of Traag, Waltman and van Eck (2019).

    Their number grows about in proportion to the resolution, which guides the search for it.
    """
    graph, found, low, resolution, high = _graph(R), [], 0.0, n_clusters / 5, np.inf
    for _ in range(RESOLUTION_TRIALS):
        _, modules = leiden_csr(*graph, len(R), resolution, seed=0)
        found.append(np.array([modules[variable] for variable in range(len(R))]))
        count = found[-1].max() + 1
        if abs(count - n_clusters) <= NEAR_ENOUGH * n_clusters:
            break
        low, high = (resolution, high) if count < n_clusters else (low, resolution)
        guess = resolution * n_clusters / count
        resolution = guess if low < guess < high else (low + high) / 2
    return min(found, key=lambda labels: abs(labels.max() + 1 - n_clusters))


def _graph(R: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each variable's strongest correlations, in CSR form. One threshold would strand many."""
    p = len(R)
    degree = int(np.clip(GRAPH_DENSITY * p, 2, MOST_NEIGHBOURS))
    others = R - 3 * np.eye(p)
    # Kendall's correlations are often tied, and a partition may order ties in any way.
    neighbours = np.argpartition(others + 1e-14 * np.arange(p), -degree)[:, -degree:]
    weights = np.maximum(np.take_along_axis(others, neighbours, axis=1), 1e-6)
    rows = np.repeat(np.arange(p), degree)
    graph = csr_array((weights.ravel(), (rows, neighbours.ravel())), shape=(p, p))
    # The modules depend on the order of the edges, which SciPy's versions leave differently.
    both_ways = csr_array(graph.maximum(graph.T)).sorted_indices()
    return both_ways.indptr.astype(np.int64), both_ways.indices.astype(np.int32), both_ways.data
