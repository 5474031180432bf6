"""Scoring a method, and the baselines beside it, against a retest.

Matrices are p x p, with NaN in the row and column of a variable that their session cannot use;
its label is -1.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.baselines import Partitioner, PartitionMethod, ledoit_wolf, scaled
from cord_fmri.clustering.cord.partition import ThresholdPath
from cord_fmri.clustering.matrices.missing import spread_labels, spread_matrix, submatrix, usable
from cord_fmri.clustering.scoring.retest import RetestScorer, Score, block_estimate
from cord_fmri.clustering.validation import MIN_SAMPLES

CURVE_POINTS = 12  # enough to draw; each takes a k-means fit and up to four eigendecompositions


class CurvePoint(NamedTuple):
    """One method's retest loss at one number of clusters."""

    method: str
    n_clusters: int
    alpha: float  # NaN but for CORD
    loss: float
    error_ratio: float


def score(
    estimate: Floats,
    R1: Floats,
    R2: Floats,
    labels: Integers | None = None,
    retest_labels: Integers | None = None,
    *,
    pearson2: Floats | None = None,
) -> Score:
    """Score an estimate from one session against the matrix of a retest.

    Parameters
    ----------
    estimate : ndarray of shape (n_variables, n_variables)
        The first session's estimate of the correlation matrix.
    R1, R2 : ndarray of shape (n_variables, n_variables)
        The two sessions' sample matrices, of the kind that `estimate` estimates. Variables that
        are NaN in either are left out.
    labels : ndarray of shape (n_variables,), optional
        The first session's clusters, from 0, with -1 for none. Needed for the counts and
        `explained`.
    retest_labels : ndarray of shape (n_variables,), optional
        The same method's clusters in the retest. Needed for `ari`; give none for a fixed atlas.
    pearson2 : ndarray of shape (n_variables, n_variables), optional
        The retest's matrix on which to take `explained`, so that methods that estimate different
        matrices can be compared. By default `R2`.

    Returns
    -------
    Score
        With `loss`, `error_ratio`, `retest_r`, `ari`, `explained` and the counts.

    Examples
    --------
    >>> R1, R2 = (np.array([[1, r, 0], [r, 1, 0], [0, 0, 1]]) for r in (0.8, 0.4))
    >>> round(score((R1 + np.eye(3) / 3) * 0.75, R1, R2).error_ratio, 2)
    0.25
    """
    return RetestScorer(R1, R2, pearson2).score(estimate, labels, retest_labels)


def baseline_scores(
    R1: Floats,
    R2: Floats,
    n_clusters: int,
    X1: Floats | None = None,
    atlas: Integers | None = None,
    seed: int = 0,
    *,
    method: str = "kendall",
) -> dict[str, Score]:
    """Score every baseline against a retest.

    Parameters
    ----------
    R1, R2 : ndarray of shape (n_variables, n_variables)
        The two sessions' sample matrices.
    n_clusters : int
        The number of clusters for kmeans, average and ward.
    X1 : ndarray of shape (n_samples, n_variables), optional
        The first session's samples in time order, without which scaled and ledoit-wolf are
        left out.
    atlas : ndarray of shape (n_variables,), optional
        A fixed partition to score too.
    seed : int, default=0
        Seeds k-means.
    method : {"kendall", "pearson"}, default="kendall"
        How `R1` was made from `X1`.

    Returns
    -------
    dict of str to Score
        For kmeans, average, ward, atlas, raw, scaled, ledoit-wolf and identity.

    Examples
    --------
    >>> R1, R2 = (np.array([[1, r, 0], [r, 1, 0], [0, 0, 1]]) for r in (0.8, 0.4))
    >>> baseline_scores(R1, R2, 2)["ward"].ari
    1.0
    """
    baselines = Baselines(R1, R2, seed=seed)
    fixed = {} if atlas is None else {"atlas": baselines.atlas(atlas)}
    return baselines.partitions(n_clusters) | fixed | baselines.estimates(X1, method)


def loss_against_k(
    path: ThresholdPath, R1: Floats, R2: Floats, seed: int = 0, counts: Sequence[int] | None = None
) -> list[CurvePoint]:
    """Find the retest loss of CORD, kmeans, average and ward at the same numbers of clusters.

    Parameters
    ----------
    path : ThresholdPath
        CORD's partitions of the usable variables of `R1`, such as `CORD(path=True).fit(X).path_`.
    R1, R2 : ndarray of shape (n_variables, n_variables)
        The two sessions' sample matrices.
    seed : int, default=0
        Seeds k-means.
    counts : sequence of int, optional
        The numbers of clusters; the nearest on the path are used. By default a dozen, from 2 to
        the number of variables.

    Returns
    -------
    list of CurvePoint
        Named tuples of `method`, `n_clusters`, `alpha`, `loss` and `error_ratio`.

    Examples
    --------
    >>> from cord_fmri import CORD, correlation
    >>> from cord_fmri.clustering.gmodels import sample, talk_model
    >>> X1, X2 = (sample(talk_model("block", 40, 4), 300, seed) for seed in (1, 2))
    >>> path = CORD(path=True).fit(X1).path_
    >>> points = loss_against_k(path, correlation(X1), correlation(X2), counts=[4])
    >>> [point.method for point in points if point.error_ratio < 1]
    ['CORD', 'kmeans', 'ward']
    """
    return Baselines(R1, R2, seed=seed).loss_against_k(path, counts)


class Baselines:
    """The baselines for one pair of sessions. Trees are built once for every K."""

    def __init__(
        self, R1: Floats, R2: Floats, *, pearson2: Floats | None = None, seed: int = 0
    ) -> None:
        self.scorer = RetestScorer(R1, R2, pearson2)
        self._R1, self._R2, self._seed = R1, R2, seed

    def partitions(self, n_clusters: int) -> dict[str, Score]:
        """Score kmeans, average and ward, each asked for `n_clusters` in both sessions."""
        kept, kept2 = usable(self._R1), usable(self._R2)
        retest_count = min(n_clusters, int(kept2.sum()))
        return {
            method: self.scorer.score_blocks(
                spread_labels(self._first.partition(method, n_clusters), kept),
                spread_labels(self._second.partition(method, retest_count), kept2),
            )
            for method in get_args(PartitionMethod)
        }

    def atlas(self, labels: Integers) -> Score:
        """Score a partition that is the same in every session, and so has no ARI."""
        return self.scorer.score_blocks(np.where(usable(self._R1), labels, -1))

    def estimates(self, X1: Floats | None = None, method: str = "kendall") -> dict[str, Score]:
        """Score raw, scaled, ledoit-wolf and identity.

        `X1` is samples x all variables, from which `method` made `R1`; the middle two need it.
        """
        kept, found = usable(self._R1), {"raw": self._R1}
        if X1 is not None:
            R, X = submatrix(self._R1, kept), X1[:, kept]
            if len(X) >= 2 * MIN_SAMPLES:  # enough for two halves
                found["scaled"] = spread_matrix(scaled(R, X, method), kept)
            found["ledoit-wolf"] = spread_matrix(ledoit_wolf(X), kept)
        found["identity"] = np.eye(len(kept))
        return {name: self.scorer.score(estimate) for name, estimate in found.items()}

    def loss_against_k(
        self, path: ThresholdPath, counts: Sequence[int] | None = None
    ) -> list[CurvePoint]:
        """The loss of CORD's partitions on `path`, and of the baselines at the same counts."""
        kept = usable(self._R1)
        wanted = np.geomspace(2, kept.sum(), CURVE_POINTS) if counts is None else np.asarray(counts)
        nearest = (np.abs(path.n_clusters - count).argmin() for count in wanted)
        steps = sorted({int(path.n_clusters[step]): step for step in nearest}.items())
        points = [
            CurvePoint("CORD", count, float(path.alphas[step]), *self._errors(path.labels[step]))
            for count, step in steps
        ]
        for method in ("kmeans", "average", "ward"):
            for cord in points[: len(steps)]:
                errors = cord.loss, cord.error_ratio  # with all variables apart, all are alike
                if cord.n_clusters < kept.sum():
                    errors = self._errors(self._first.partition(method, cord.n_clusters))
                points.append(CurvePoint(method, cord.n_clusters, np.nan, *errors))
        return points

    def _errors(self, labels: Integers) -> tuple[float, float]:
        return self.scorer.errors(block_estimate(self._R1, spread_labels(labels, usable(self._R1))))

    @cached_property
    def _first(self) -> Partitioner:
        return Partitioner(submatrix(self._R1, usable(self._R1)), self._seed)

    @cached_property
    def _second(self) -> Partitioner:
        return Partitioner(submatrix(self._R2, usable(self._R2)), self._seed)
