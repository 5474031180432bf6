"""Hard blocks or soft ones, and how far to shrink: both are decided by two halves of the data."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.assignment import reassign
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.edges import edges, from_edges
from cord_fmri.clustering.likelihood import block_costs, block_partition
from cord_fmri.clustering.neighbourhoods import Neighbourhoods


class Structure:
    """One correlation matrix from `n` effective samples, read as hard blocks or as soft ones."""

    def __init__(self, R: Floats, n: float) -> None:
        self.R, self.n, self.soft = R, n, Neighbourhoods(R)

    @cached_property
    def _blocks(self) -> Integers:
        return block_partition(self.soft.definite, self.n)

    def partition(self, hard: bool, n_clusters: int | None = None) -> Integers:
        if not hard:
            return self.soft.partition(n_clusters)
        return (
            block_partition(self.soft.definite, self.n, n_clusters) if n_clusters else self._blocks
        )

    def costs(self, hard: bool, labels: Integers) -> Floats:
        return block_costs(self.soft.definite, labels) if hard else self.soft.costs(labels)

    def refine(self, hard: bool, labels: Integers) -> Integers:
        return reassign(partial(self.costs, hard), labels)

    def patterns(self, hard: bool) -> Floats:
        """Two rows of edges about their mean: R's own, and its structure's, scaled to fit them.

        On that scale, a weight means the same for a half as for the whole.
        """
        structure = block_average(self.R, self._blocks) if hard else self.soft.smoothed()
        rows = np.array([edges(self.R), edges(structure)])
        rows -= rows.mean(axis=1, keepdims=True)
        rows[1] *= rows[1] @ rows[0] / (rows[1] @ rows[1] + 1e-12)
        return rows


@dataclass(frozen=True)
class Choice:
    hard: bool
    weights: Floats  # of the two patterns


def choose(first: Structure, second: Structure) -> Choice:
    """Keep the G-block model unless soft blocks clearly predict each half better from the other."""
    hard, soft = (np.hstack([first.patterns(h), second.patterns(h)]) for h in (True, False))
    held_out = np.roll(hard[0], hard.shape[1] // 2)
    weights = _weights(soft, held_out)
    blocks_alone = _weights(hard[1:], held_out) @ hard[1:]
    gains = (blocks_alone - held_out) ** 2 - (weights @ soft - held_out) ** 2
    # Edges that share a variable are dependent, so the standard error is taken over variables.
    p = len(first.R)
    by_variable = from_edges(gains.reshape(2, -1).mean(axis=0), p).sum(axis=1) - 1
    if by_variable.mean() > 2 * by_variable.std(ddof=1) / np.sqrt(p / 2):
        return Choice(False, weights)
    return Choice(True, _weights(hard, held_out))


def _weights(patterns: Floats, target: Floats) -> Floats:
    """Least squares on one or two rows, with no weight below 0 and no total above 1."""
    products, reach = patterns @ patterns.T, patterns @ target
    weights = np.linalg.lstsq(products, reach, rcond=1e-9)[0]
    if weights.min() < 0:
        alone = np.maximum(reach, 0) / (np.diag(products) + 1e-12)
        weights = alone * (np.arange(len(alone)) == np.argmax(alone * reach))
    return np.asarray(weights / max(weights.sum(), 1))
