"""How well an estimate from one session predicts the correlations of another.

A fit uses all of its own session's variables. Only the score is confined to those that both
sessions have, so the retest never influences a fit.
"""

from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering._kernels.block_sums import add_to_blocks
from cord_fmri.clustering._kernels.lanes import read_only
from cord_fmri.clustering.agreement import retest_ari
from cord_fmri.clustering.arrays import Floats, Integers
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
        self._kept = usable(R1)
        self._both = self._kept & usable(R2)
        if self._both.sum() < 2:
            raise ValueError("The two sessions have fewer than 2 usable variables in common.")
        self._first = submatrix(R1, self._kept)
        self._retest = self._yardstick = _RetestEdges(submatrix(R2, self._both))
        if pearson2 is not None:
            self._yardstick = _RetestEdges(submatrix(pearson2, self._both))
        self._raw_error = self._retest.compare(submatrix(R1, self._both))[0]

    def score(
        self,
        estimate: Floats,
        labels: Integers | None = None,
        retest_labels: Integers | None = None,
    ) -> Score:
        """Score an estimate, and the labels that go with it."""
        squared, r = self._retest.compare(submatrix(estimate, self._both))
        return self._score(squared, r, labels, retest_labels)

    def score_blocks(self, labels: Integers, retest_labels: Integers | None = None) -> Score:
        """Score the block averages of the first matrix, from K x K sums alone."""
        return self._score(*self.compare_blocks(labels), labels, retest_labels)

    def compare_blocks(self, labels: Integers) -> tuple[float, float]:
        """The squared loss and `retest_r` of `block_estimate(R1, labels)`."""
        codes = _with_singletons(labels[self._kept])
        means = _valid_block_means(self._first, codes)
        return self._retest.compare_blocks(means, codes[self._both[self._kept]])

    def errors(self, squared: float) -> tuple[float, float]:
        """The loss and the error ratio for a squared loss."""
        return squared**0.5, error_ratio(squared, self._raw_error)

    def _score(
        self, squared: float, r: float, labels: Integers | None, retest_labels: Integers | None
    ) -> Score:
        errors, n_shared = self.errors(squared), int(self._both.sum())
        if labels is None:
            return Score(None, None, *errors, np.nan, n_shared, r)
        sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
        shared = labels[self._both]
        ari = np.nan if retest_labels is None else retest_ari(shared, retest_labels[self._both])
        explained = self._yardstick.explained_by(shared)
        return Score(len(sizes), int(np.sum(sizes == 1)), *errors, ari, n_shared, r, explained)


def block_estimate(R: Floats, labels: Integers) -> Floats:
    """The usable variables' block averages, made positive semidefinite.

    A variable that has no label is a cluster of its own.
    """
    kept = usable(R)
    codes = _with_singletons(labels[kept])
    estimate = _valid_block_means(submatrix(R, kept), codes).take(codes, 1).take(codes, 0)
    np.fill_diagonal(estimate, 1)
    return spread_matrix(estimate, kept)


def error_ratio(squared: float, raw: float) -> float:
    """A squared loss over the raw matrix's; NaN for sessions that differ by rounding alone."""
    return squared / raw if raw > 1e-18 else np.nan


class _RetestEdges:
    """A retest's matrix about its mean edge. Sums run over both triangles."""

    def __init__(self, R: Floats) -> None:
        values = edges(R)
        self.R, self.count, self.mean = R, 2 * len(values), float(values.mean())
        self.deviations = values - self.mean
        self.squares = 2 * float(self.deviations @ self.deviations)

    def compare(self, estimate: Floats) -> tuple[float, float]:
        """The squared loss of an estimate, and its correlation with these edges."""
        deviations = centred_edges(estimate)
        product, squares = float(deviations @ self.deviations), float(deviations @ deviations)
        errors = (estimate - self.R).ravel()
        return float(errors @ errors), self._correlation(2 * product, 2 * squares)

    def compare_blocks(self, means: Floats, codes: Integers) -> tuple[float, float]:
        """The squared loss of these block means, and their correlation with the retest's edges."""
        sums, counts = _block_sums(self.R, codes, len(means))
        level = np.vdot(counts, means) / self.count
        product = np.vdot(means - level, sums - self.mean * counts)
        squares = np.vdot(counts, (means - level) ** 2)
        squared = squares - 2 * product + self.squares + self.count * (level - self.mean) ** 2
        return max(float(squared), 0.0), self._correlation(float(product), float(squares))

    def explained_by(self, labels: Integers) -> float:
        """The share of variance that block means explain. Unlabelled variables form one group."""
        groups, codes = np.unique(labels, return_inverse=True)
        undefined = groups.max() < 0 or self.squares < NO_VARIANCE * self.count
        if undefined or len(groups) == len(labels) or len(labels) == 2:  # a block for every edge
            return np.nan
        sums, counts = _block_sums(self.R, codes, len(groups))
        between = np.sum((sums - self.mean * counts) ** 2 / np.maximum(counts, 1))
        return min(float(between / self.squares), 1.0)

    def _correlation(self, product: float, squares: float) -> float:
        if min(squares, self.squares) < NO_VARIANCE * self.count:
            return np.nan
        return float(np.clip(product / np.sqrt(squares * self.squares), -1, 1))


def _with_singletons(labels: Integers) -> Integers:
    """Number the clusters from 0, giving each unlabelled variable one of its own."""
    whole = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return np.unique(whole, return_inverse=True)[1]


def _valid_block_means(R: Floats, codes: Integers) -> Floats:
    sizes = np.bincount(codes)
    sums, counts = _block_sums(R, codes, len(sizes))
    return semidefinite_blocks(sums / np.maximum(counts, 1), sizes)


def _block_sums(R: Floats, codes: Integers, n_clusters: int) -> tuple[Floats, Floats]:
    """The sum and the number of off-diagonal entries in each block. Clusters may be empty."""
    sizes = np.bincount(codes, minlength=n_clusters).astype(np.float64)
    upper = np.zeros((n_clusters, n_clusters))
    add_to_blocks(read_only(np.asarray(R, dtype=np.float64)), 0, 0, codes, upper)
    counts = np.outer(sizes, sizes)
    np.fill_diagonal(counts, sizes * (sizes - 1))
    return upper + upper.T, counts
