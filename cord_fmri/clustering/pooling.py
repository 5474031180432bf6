"""Pooling: one subject's matrix and networks, helped by the other subjects' same session.

Every matrix is p x p, with NaN in the rows and columns of the variables that a subject lacks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.assignment import confidence
from cord_fmri.clustering.edges import edges, from_edges
from cord_fmri.clustering.stable import check_n_clusters, check_size
from cord_fmri.clustering.structure import Structure, choose


@dataclass(frozen=True)
class PooledFit:
    labels: Integers  # -1 for a missing variable
    estimate: Floats
    confidence: Floats
    weight: float  # borrowed from the others: 0 keeps the subject's own estimate


@dataclass(frozen=True)
class _Summary:
    labels: Integers
    hard: bool
    borrowed: float  # the share of its own estimate that a typical subject gives up
    lent: float  # the weight that it puts on the others' mean


class Cohort:
    """Running sums over the subjects of one session; their size does not grow with the cohort."""

    def __init__(self, p: int, n_clusters: int | None = None) -> None:
        check_size(p)
        check_n_clusters(n_clusters, p)
        self.p, self.n_clusters, self.n_subjects = p, n_clusters, 0
        self._inverse_sizes = 0.0
        # Alternate subjects are kept apart, as two halves to validate on.
        self._counts, self._sums = np.zeros((2, 2, p, p))
        self._estimates, self._rr, self._re, self._ee = np.zeros((4, p, p))

    def add(self, R: Floats, estimate: Floats, n_effective: float) -> None:
        """Count one subject in: the sample matrix, the stable estimate and the sample size."""
        present = _present(self.p, R, estimate, n_effective)
        held = np.outer(present, present)
        R, estimate = np.where(held, R, 0), np.where(held, estimate, 0)
        self._counts[self.n_subjects % 2] += held
        self._sums[self.n_subjects % 2] += R
        self._estimates += estimate
        self._rr += R * R
        self._re += R * estimate
        self._ee += estimate * estimate
        self._inverse_sizes += 1 / n_effective
        self.n_subjects += 1
        self.__dict__.pop("_summary", None)

    def mean(self) -> Floats:
        """Each entry's mean over the subjects who have it; NaN if nobody has."""
        return _ratio(self._sums.sum(axis=0), self._counts.sum(axis=0), np.nan)

    def networks(self) -> Integers:
        """The networks of the mean matrix; -1 for a variable that nobody has."""
        return self._summary.labels.copy()

    @property
    def typical_size(self) -> float:
        """The harmonic mean of the subjects' effective sample sizes."""
        if not self.n_subjects:
            raise ValueError("The cohort has no subjects yet.")
        return self.n_subjects / self._inverse_sizes

    @cached_property
    def _summary(self) -> _Summary:
        n, mean = self.typical_size, self.mean()
        present = np.isfinite(np.diag(mean))
        block, mean = np.ix_(present, present), np.nan_to_num(mean)
        check_n_clusters(self.n_clusters, int(present.sum()))
        halves = _ratio(self._sums, self._counts, mean)
        hard = choose(*(Structure(half[block], n) for half in halves)).hard
        labels = np.full(self.p, -1)
        labels[present] = Structure(mean[block], n).partition(hard, self.n_clusters)
        return _Summary(labels, hard, *self._weights())

    def _weights(self) -> tuple[float, float]:
        """Regress each subject's error on the own estimate E and the others' mean M.

        The error T - E from the true matrix T is unseen, but its two products are known. That with
        E is 0, as E is already shrunk as far as pays. That with M is (R - E) . M, as M is
        independent of the noise in R.
        """
        counts = edges(self._counts.sum(axis=0))
        shared = counts > 1
        r, e, rr, re, ee = (
            edges(total)[shared]
            for total in (self._sums.sum(axis=0), self._estimates, self._rr, self._re, self._ee)
        )
        others = counts[shared] - 1
        em, rm = np.sum((e * r - re) / others), np.sum((r * r - rr) / others)
        mm = np.sum(((others - 1) * r * r + rr) / others**2)
        own, lent = np.linalg.lstsq([[ee.sum(), em], [em, mm]], [0, max(rm - em, 0)], rcond=1e-9)[0]
        excess = max(-own, 1.0)
        return max(float(-own / excess), 0.0), float(np.clip(lent / excess, 0, 1))

    def others(self, R: Floats, fallback: Floats) -> Floats:
        """The mean without the subject whose matrix is `R`; `fallback` where nobody else is left."""
        return _ratio(self._sums.sum(axis=0) - R, self._counts.sum(axis=0) - 1, fallback)


def fit_pooled(cohort: Cohort, R: Floats, estimate: Floats, n_effective: float) -> PooledFit:
    """Pool a subject who was added to `cohort` with these same arguments."""
    present = _present(cohort.p, R, estimate, n_effective)
    block, summary = np.ix_(present, present), cohort._summary
    if (summary.labels[present] < 0).any():
        raise ValueError("This subject was not added to the cohort.")
    # A subject with half the typical sample size has twice the odds of borrowing.
    noisier = cohort.typical_size / n_effective
    scale = noisier / (summary.borrowed * noisier + 1 - summary.borrowed)
    weight = scale * summary.borrowed
    others = cohort.others(R, np.nan)[block]
    alone, own = np.isnan(others), estimate[block]
    pooled = np.where(alone, own, (1 - weight) * own + scale * summary.lent * others)
    others = np.where(alone, R[block], others)

    blend = Structure((1 - weight) * R[block] + weight * others, n_effective)
    labels = blend.refine(summary.hard, np.unique(summary.labels[present], return_inverse=True)[1])
    costs = blend.costs(summary.hard, labels)
    noise = costs - Structure(others, n_effective).costs(summary.hard, labels)

    fit = PooledFit(
        np.full(cohort.p, -1), np.full(R.shape, np.nan), np.full(cohort.p, np.nan), weight
    )
    fit.labels[present] = labels
    fit.estimate[block] = from_edges(edges(pooled), len(labels))
    fit.confidence[present] = confidence(costs, labels, noise)
    return fit


def _present(p: int, R: Floats, estimate: Floats, n_effective: float) -> Flags:
    if R.shape != (p, p) or estimate.shape != (p, p):
        raise ValueError(f"Expected {p} x {p} matrices, not {R.shape} and {estimate.shape}.")
    if not 0 < n_effective < np.inf:
        raise ValueError(f"n_effective must be a positive number, not {n_effective}.")
    present = np.isfinite(np.diag(R))
    if present.sum() < 2 or not np.isfinite((R + estimate)[np.ix_(present, present)]).all():
        raise ValueError("Both matrices must be complete on the same two or more variables.")
    return np.asarray(present)


def _ratio(sums: Floats, counts: Floats, fallback: Floats | float) -> Floats:
    return np.where(counts > 0, sums / np.maximum(counts, 1), fallback)
