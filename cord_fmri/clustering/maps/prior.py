"""A map's prior: where each network is expected, before a scan is seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cord_fmri.clustering.arrays import Floats, Integers, Singles
from cord_fmri.clustering.maps.series import indicators

# In simulations (benchmarks/map_people.py), 8 to 12 mm recover planted borders about equally.
WIDTH_MM = 12.0
# The chance of a network far from where the template has it.
FLOOR = 0.001
# A fine mesh is crossed in cells of this size, since a walk's steps grow as the square of fineness.
CELL_MM = 5.0
# A walk that always moves would alternate between the two colours of a grid.
MOST_MOVING = 6 / 7


class Blur:
    """Averages along any mesh or grid, over a random walk of root mean square length `width` mm."""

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


@dataclass(frozen=True)
class MapPrior:
    """A template, made ready for any number of scans on its mesh or grid."""

    labels: Integers  # from 0, and -1 outside the cortex
    probabilities: Singles  # networks x vertices
    neighbours: sparse.csr_array  # distances in mm, within the cortex
    blur: Blur

    @property
    def n_networks(self) -> int:
        return len(self.probabilities)


def map_prior(
    template: ArrayLike, neighbours: sparse.csr_array, width: float = WIDTH_MM
) -> MapPrior:
    """Blur a template by `width` mm along a graph of the distances between neighbours.

    The template is a label for each vertex, from 0 with -1 outside the cortex, or a cohort's
    probabilities, vertices by networks, with rows of 0 outside the cortex.
    """
    values = np.asarray(template)
    if values.ndim == 1 and values.dtype.kind in "iu":
        shares = indicators(values, int(values.max()) + 1)
    elif values.ndim == 2 and (values >= 0).all():
        shares = np.ascontiguousarray(values.T, dtype=np.float32)
    else:
        raise ValueError(
            "A template is a whole number for each vertex, or a row of probabilities for each."
        )
    inside = shares.sum(axis=0) > 0
    labels = np.where(inside, shares.argmax(axis=0), -1)
    if len(np.unique(labels[inside])) < 2:
        raise ValueError("A template needs at least two networks.")
    if neighbours.shape != (len(labels), len(labels)):
        raise ValueError(
            f"The template has {len(labels)} vertices, but the graph of neighbours is "
            f"{neighbours.shape[0]} by {neighbours.shape[1]}."
        )
    keep = sparse.diags_array(inside.astype(np.float32))
    graph = sparse.csr_array(keep @ neighbours @ keep).astype(np.float32)
    graph = graph.maximum(graph.T)
    graph.eliminate_zeros()
    if not graph.nnz or not width > 0:
        raise ValueError("The distances between neighbours, and the width, must be above 0.")
    blur = Blur(graph, width)
    blurred = blur(shares) + FLOOR
    return MapPrior(labels, blurred / blurred.sum(axis=0), graph, blur)
