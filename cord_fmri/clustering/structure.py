"""Hard blocks or soft ones, and how far to shrink: both are decided by two halves of the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.edges import edges, from_edges
from cord_fmri.clustering.likelihood import block_costs, block_partition
from cord_fmri.clustering.neighbourhoods import Neighbourhoods

CLEAR_GAIN = 2.0  # standard errors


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

    def patterns(self, hard: bool) -> Floats:
        """Two rows of edges about their mean: R's own, and their least-squares fit by structure.

        Fitted so, a weight means the same for a half as for the whole.
        """
        if hard:
            parts = [block_average(self.R, self._blocks)]
        else:
            # Neighbours say little of how strongly a variable follows the global signal.
            strength = self.R.mean(axis=0)
            parts = [self.soft.smoothed(), strength + strength[:, None]]
        rows = np.array([edges(matrix) for matrix in (self.R, *parts)])
        rows -= rows.mean(axis=1, keepdims=True)
        own, basis = rows[0], rows[1:]
        return np.array([own, _least_squares(basis, own) @ basis])


@dataclass(frozen=True)
class Choice:
    hard: bool
    weights: Floats  # of the two patterns


def choose(first: Structure, second: Structure) -> Choice:
    """Keep the G-block model unless soft blocks clearly predict each half better from the other."""
    hard, soft = (np.hstack([first.patterns(h), second.patterns(h)]) for h in (True, False))
    held_out = np.roll(hard[0], hard.shape[1] // 2)
    blend = _weights(soft, held_out)
    blocks, smoothed = (_weights(rows[1:], held_out) for rows in (hard, soft))

    def gain_over(rival: Floats) -> float:
        """How much better the blend predicts, in standard errors."""
        gains = (rival - held_out) ** 2 - (blend @ soft - held_out) ** 2
        return _standard_errors(gains.reshape(2, -1).mean(axis=0), len(first.R))

    if gain_over(blocks @ hard[1:]) <= CLEAR_GAIN:
        return Choice(True, _weights(hard, held_out))
    # The raw edges come in only as far as their gain is clear (a positive-part Stein factor).
    doubt = (CLEAR_GAIN / max(gain_over(smoothed @ soft[1:]), CLEAR_GAIN)) ** 2
    return Choice(False, (1 - doubt) * blend + doubt * np.append(0, smoothed))


def _standard_errors(values: Floats, p: int) -> float:
    """The mean of a value over the edges, in standard errors.

    Edges that share a variable are dependent, which adds the spread between variables.
    """
    by_variable = (from_edges(values, p).sum(axis=1) - 1) / (p - 1)
    variance = 2 * by_variable.var() / p + np.mean(values**2) / len(values)
    return float(values.mean() / np.sqrt(variance + 1e-24))


def _weights(patterns: Floats, target: Floats) -> Floats:
    """Least squares on one or two rows, with no weight below 0 and no total above 1."""
    weights = _least_squares(patterns, target)
    if weights.min() < 0:
        reach = np.maximum(patterns @ target, 0)
        alone = reach / (np.sum(patterns**2, axis=1) + 1e-12)
        weights = alone * (np.arange(len(alone)) == np.argmax(alone * reach))
    return np.asarray(weights / max(weights.sum(), 1))


def _least_squares(rows: Floats, target: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(rows @ rows.T, rows @ target, rcond=1e-12)[0])
