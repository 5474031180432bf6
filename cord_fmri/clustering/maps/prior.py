"""A map's prior: where each network is expected, before a scan is seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.maps.blur import Blur, Singles

# In simulations (benchmarks/map_people.py), 8 to 12 mm recover planted borders about equally.
WIDTH_MM = 12.0
# The chance of a network far from where the template has it.
FLOOR = 0.001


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


def indicators(labels: Integers, count: int) -> Singles:
    """Networks by vertices: 1 where the vertex has that label."""
    return np.asarray(labels == np.arange(count)[:, None], dtype=np.float32)
