"""How well an estimate from one session predicts the correlations of another.

A fit uses all of its own session's variables. Only the score is confined to those that both
sessions have, so the retest never influences a fit.
"""

from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.agreement import retest_ari
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_sums
from cord_fmri.clustering.matrices.edges import centred_edges, edges
from cord_fmri.clustering.matrices.missing import spread_matrix, submatrix, usable
from cord_fmri.clustering.matrices.semidefinite import semidefinite_blocks

# A variance of correlations below this is rounding error.
NO_VARIANCE = 1e-14


@dataclass(frozen=True)
class Score:
    """How well one method's result holds up in a retest. What does not apply is NaN or None.

    Attributes
    ----------
    n_clusters, n_singletons : int or None
        How many clusters the method found, and how many of them have one member.
    loss : float
        The Frobenius norm of the estimate minus the retest's matrix.
    error_ratio : float
        The squared loss over that of the raw matrix; below 1 is better than the raw matrix.
    ari : float
        The adjusted Rand index of the two sessions' clusters; NaN if true by construction.
    n_rois : int
        The number of variables that both sessions have, on which the score is taken.
    retest_r : float
        The correlation, over edges, of the estimate with the retest's matrix.
    explained : float
        The share of the variance of the retest's edges that its own block means explain, under
        the first session's labels. It grows with the number of clusters.
    """

    n_clusters: int | None
    n_singletons: int | None
    loss: float
    error_ratio: float
    ari: float
    n_rois: int
    retest_r: float = np.nan
    explained: float = np.nan


class RetestScorer:
    """Scores any number of results from the session of `R1` against the retest's `R2`."""

    def __init__(self, R1: Floats, R2: Floats, pearson2: Floats | None = None) -> None:
        self._R1, self._both = R1, usable(R1) & usable(R2)
        if self._both.sum() < 2:
            raise ValueError("The two sessions have fewer than 2 usable variables in common.")
        self._R2 = submatrix(R2, self._both)
        self._pearson2 = self._R2 if pearson2 is None else submatrix(pearson2, self._both)
        self._deviations, self._raw_error = centred_edges(self._R2), self._squared_loss(R1)

    def score(
        self,
        estimate: Floats,
        labels: Integers | None = None,
        retest_labels: Integers | None = None,
    ) -> Score:
        """Score an estimate, and the labels that go with it."""
        errors, n_shared = self.errors(estimate), int(self._both.sum())
        r = _correlation(centred_edges(submatrix(estimate, self._both)), self._deviations)
        if labels is None:
            return Score(None, None, *errors, np.nan, n_shared, r)
        sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
        shared = labels[self._both]
        ari = np.nan if retest_labels is None else retest_ari(shared, retest_labels[self._both])
        explained = _explained(self._pearson2, shared)
        return Score(len(sizes), int(np.sum(sizes == 1)), *errors, ari, n_shared, r, explained)

    def score_blocks(self, labels: Integers, retest_labels: Integers | None = None) -> Score:
        """Score the block averages of the first matrix."""
        return self.score(block_estimate(self._R1, labels), labels, retest_labels)

    def errors(self, estimate: Floats) -> tuple[float, float]:
        """The loss and the error ratio of an estimate."""
        squared = self._squared_loss(estimate)
        return squared**0.5, error_ratio(squared, self._raw_error)

    def _squared_loss(self, estimate: Floats) -> float:
        errors = submatrix(estimate, self._both) - self._R2
        return float(np.vdot(errors, errors))


def block_estimate(R: Floats, labels: Integers) -> Floats:
    """The usable variables' block averages, made positive semidefinite.

    A variable that has no label is a cluster of its own.
    """
    kept = usable(R)
    own = np.where(labels < 0, -1 - np.arange(len(labels)), labels)[kept]
    _, codes, sizes = np.unique(own, return_inverse=True, return_counts=True)
    sums, counts = block_sums(submatrix(R, kept), codes)
    means = semidefinite_blocks(sums / np.maximum(counts, 1), sizes)
    estimate = means.take(codes, axis=1).take(codes, axis=0)
    np.fill_diagonal(estimate, 1)
    return spread_matrix(estimate, kept)


def error_ratio(squared: float, raw: float) -> float:
    """A squared loss over the raw matrix's; NaN for sessions that differ by rounding alone."""
    return squared / raw if raw > 1e-18 else np.nan


def _correlation(first: Floats, second: Floats) -> float:
    """Pearson's correlation of two centred vectors; NaN if either is constant."""
    squares = first @ first, second @ second
    if min(squares) < NO_VARIANCE * len(first):
        return np.nan
    return float(np.clip(first @ second / np.sqrt(np.prod(squares)), -1, 1))


def _explained(R: Floats, labels: Integers) -> float:
    """The share of the edges' variance between blocks. Unlabelled variables form one group."""
    groups, codes = np.unique(labels, return_inverse=True)
    variance = edges(R).var()
    a_block_an_edge = len(groups) == len(labels) or len(labels) == 2
    if groups.max() < 0 or variance < NO_VARIANCE or a_block_an_edge:
        return np.nan
    sums, counts = block_sums(R, codes)
    excess = sums - counts * sums.sum() / counts.sum()
    return min(float(np.sum(excess**2 / np.maximum(counts, 1)) / (variance * counts.sum())), 1.0)
