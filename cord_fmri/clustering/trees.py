"""SciPy's hierarchical clustering, cut into an exact number of clusters."""

from typing import Literal

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges


class Dendrogram:
    """The merges of two or more variables, from the matrix of their squared distances."""

    def __init__(self, squared_distances: Floats, method: Literal["average", "ward"]) -> None:
        from scipy.cluster.hierarchy import linkage  # late: it takes longer than a whole CORD fit

        self._merges = linkage(np.sqrt(np.maximum(edges(squared_distances), 0)), method)
        # Heights become ranks, since tied ones would leave fewer clusters than asked.
        self._merges[:, 2] = np.arange(1, len(squared_distances))

    def cut(self, n_clusters: int) -> Integers:
        """Labels from 0."""
        from scipy.cluster.hierarchy import fcluster

        n_merges = len(self._merges) + 1 - n_clusters
        return fcluster(self._merges, n_merges, "distance").astype(np.int64) - 1
