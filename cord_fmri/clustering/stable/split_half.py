"""Hard blocks or soft ones, and how far to shrink: both are decided by two halves of the data."""

from collections.abc import Sequence

import numpy as np

from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.matrices.edges import centred_edges, from_edges
from cord_fmri.clustering.stable.hard_blocks import HardBlocks
from cord_fmri.clustering.stable.soft_blocks import SoftBlocks, least_squares

Blocks = HardBlocks | SoftBlocks
CLEAR_GAIN = 2.0  # standard errors, by convention


class SplitHalf:
    """Each half's target matrix, predicted from the other half's edges and blocks.

    Weights come in pairs: one for the edges and one for the blocks, as in `patterns`.
    """

    def __init__(self, halves: Sequence[Blocks], targets: list[Floats]) -> None:
        self._p = len(targets[0])
        self._patterns = np.hstack([halves[0].patterns(targets[0]), halves[1].patterns(targets[1])])
        self._held_out = np.hstack([centred_edges(target) for target in targets[::-1]])
        self._blend = _bounded_weights(self._patterns, self._held_out)
        self._structure_alone = np.append(0, _bounded_weights(self._patterns[1:], self._held_out))

    def by_structure(self) -> Floats:
        """The prediction without the raw edges."""
        return np.asarray(self._structure_alone @ self._patterns)

    def gain_over(self, rival: Floats) -> float:
        """How much better edges and structure together predict, in standard errors."""
        errors = self._blend @ self._patterns - self._held_out
        gains = (rival - self._held_out) ** 2 - errors**2
        return _standard_errors(gains.reshape(2, -1).mean(axis=0), self._p)

    def doubled_weights(self) -> Floats:
        """Weights for twice a half's data, by Spearman and Brown's formula.

        They are right if the halves differ in all the ways in which a retest will.
        """
        kept = np.cumsum(self._blend)  # of the edges about their structure, and of the structure
        return np.diff(2 * kept / (1 + kept), prepend=0)

    def cautious_weights(self) -> Floats:
        """A half's weights, with the raw edges only as far as their gain is clear.

        Two halves of one run share its state, in which a retest will differ too.
        """
        doubt = (CLEAR_GAIN / max(self.gain_over(self.by_structure()), CLEAR_GAIN)) ** 2
        return np.asarray((1 - doubt) * self._blend + doubt * self._structure_alone)


def _standard_errors(values: Floats, p: int) -> float:
    """The mean of a value over the edges, in standard errors.

    Edges that share a variable are dependent, which adds the spread between variables.
    """
    by_variable = (from_edges(values, p).sum(axis=1) - 1) / (p - 1)
    variance = 2 * by_variable.var() / p + np.mean(values**2) / len(values)
    return float(values.mean() / np.sqrt(variance + 1e-24))


def _bounded_weights(patterns: Floats, target: Floats) -> Floats:
    """Least squares on one or two rows, with no weight below 0 and no total above 1."""
    weights = least_squares(patterns, target)
    if weights.min() < 0:
        reach = np.maximum(patterns @ target, 0)
        alone = reach / (np.sum(patterns**2, axis=1) + 1e-12)
        weights = alone * (np.arange(len(alone)) == np.argmax(alone * reach))
    return np.asarray(weights / max(weights.sum(), 1))
