"""Averaging along the cortex, by a width in mm, whatever the mesh or grid."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cord_fmri.clustering.arrays import Floats

Singles = NDArray[np.float32]

# A fine mesh is crossed in cells of this size, since a walk's steps grow as the square of fineness.
CELL_MM = 5.0
# A walk that always moves would alternate between the two colours of a grid.
MOST_MOVING = 6 / 7


class Blur:
    """The mean over a random walk whose root mean square length is about `width` mm."""

    def __init__(self, graph: sparse.csr_array, width: float) -> None:
        size = graph.shape[0]
        squares = graph.power(2).sum(axis=1) / np.maximum(np.diff(graph.indptr), 1)
        seeds = np.flatnonzero(np.random.default_rng(0).random(size) < squares / CELL_MM**2)
        nearest = dijkstra(graph, indices=seeds, min_only=True, return_predecessors=True)[2]
        seeds, cells = np.unique(
            np.where(nearest < 0, np.arange(size), nearest), return_inverse=True
        )
        members = sparse.csr_array((np.ones(size, dtype=np.float32), (np.arange(size), cells)))
        touching = members.T @ graph @ members
        touching -= sparse.diags_array(touching.diagonal())
        # The last step is on the mesh itself, which hides the cells' outlines.
        last = min(width**2, MOST_MOVING * float(np.median(squares[squares > 0])))
        coarse = np.maximum(squares[seeds], CELL_MM**2)
        self._steps = int(np.ceil((width**2 - last) / (MOST_MOVING * CELL_MM**2)))
        self._gather = (members / members.sum(axis=0)).T.tocsr().astype(np.float32)
        self._step = _step(touching, coarse, (width**2 - last) / max(self._steps, 1))
        self._spread = _step(graph, squares, last) @ members

    def __call__(self, rows: Singles) -> Singles:
        columns = self._gather @ rows.T
        for _ in range(self._steps):
            columns = self._step @ columns
        return np.ascontiguousarray((self._spread @ columns).T)


def _step(graph: sparse.csr_array, squares: Floats, variance: float) -> sparse.csr_array:
    """One move of mean square length `variance`, along edges of mean square length `squares`."""
    edges = (graph > 0).astype(np.float32)
    degree = edges.sum(axis=1)
    moving = np.minimum(variance / np.where(degree, squares, np.inf), MOST_MOVING)
    moves = sparse.diags_array(moving / np.maximum(degree, 1)) @ edges
    return sparse.csr_array(moves + sparse.diags_array(1 - moving), dtype=np.float32)
