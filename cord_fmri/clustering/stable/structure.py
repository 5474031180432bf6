"""One correlation matrix, read as hard blocks or as soft ones."""

from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.matrices.edges import centred_edges
from cord_fmri.clustering.stable.likelihood import block_costs, block_partition
from cord_fmri.clustering.stable.neighbourhoods import Neighbourhoods


class Structure:
    """The networks in a correlation matrix from `n` effective samples, and what they predict.

    `rough` is passed to `Neighbourhoods`.
    """

    def __init__(self, R: Floats, n: float, *, rough: bool = False) -> None:
        self.R, self.n, self.soft = R, n, Neighbourhoods(R, rough=rough)

    def partition(self, hard: bool, n_clusters: int | None = None) -> Integers:
        """Labels from 0. Unless given, the number of clusters is chosen from the matrix."""
        if not hard:
            return self.soft.partition(n_clusters)
        if n_clusters:
            return block_partition(self.soft.definite, self.n, n_clusters)
        return self._blocks

    def costs(self, hard: bool, labels: Integers) -> Floats:
        """How badly each variable (rows) fits each cluster (columns)."""
        return block_costs(self.soft.definite, labels) if hard else self.soft.costs(labels)

    def hard_patterns(self, R: Floats) -> Floats:
        """Two rows of centred edges: those of `R`, and of its average over the hard blocks."""
        return np.array([centred_edges(R), centred_edges(block_average(R, self._blocks))])

    @cached_property
    def soft_patterns(self) -> Floats:
        """Two rows of centred edges: the matrix's own, and their least-squares fit by soft blocks.

        Fitted so, a weight means the same for a half as for the whole.
        """
        # Neighbours say little of how strongly a variable follows the global signal.
        strength = self.R.mean(axis=0)
        parts = self.soft.smoothed(), strength + strength[:, None]
        own = centred_edges(self.R)
        basis = np.array([centred_edges(part) for part in parts])
        return np.array([own, least_squares(basis, own) @ basis])

    @cached_property
    def _blocks(self) -> Integers:
        return block_partition(self.soft.definite, self.n)


def least_squares(rows: Floats, target: Floats) -> Floats:
    """The weights of a few long rows whose sum comes nearest to `target`."""
    return np.asarray(np.linalg.lstsq(rows @ rows.T, rows @ target, rcond=1e-12)[0])
