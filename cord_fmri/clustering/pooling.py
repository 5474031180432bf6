"""Pooling: one subject's matrix and networks, helped by the other subjects' same session.

Every matrix is p x p, with NaN in the rows and columns of the variables that a subject lacks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.assignment import confidence
from cord_fmri.clustering.edges import edges, from_edges
from cord_fmri.clustering.scoring import spread_labels, spread_matrix, usable
from cord_fmri.clustering.stable import check_n_clusters, check_size
from cord_fmri.clustering.structure import Structure, choose


@dataclass(frozen=True)
class PooledFit:
    labels: Integers  # -1 for a missing variable
    estimate: Floats
    confidence: Floats
    weight: float  # borrowed from the others: 0 keeps the subject's own estimate


@dataclass(frozen=True)
class Summary:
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
        # For each edge, the sums of R, of the estimate and of their products.
        self._moments = np.zeros((5, p * (p - 1) // 2))

    def add(self, R: Floats, estimate: Floats, n_effective: float) -> None:
        """Count one subject in: the sample matrix, the stable estimate and the sample size."""
        present = _present(self.p, R, estimate, n_effective)
        held = np.outer(present, present)
        self._counts[self.n_subjects % 2] += held
        self._sums[self.n_subjects % 2] += np.where(held, R, 0)
        r, e = (edges(np.where(held, matrix, 0)) for matrix in (R, estimate))
        self._moments += [r, e, r * r, r * e, e * e]
        self._inverse_sizes += 1 / n_effective
        self.n_subjects += 1
        self.__dict__.pop("summary", None)

    def mean(self) -> Floats:
        """Each entry's mean over the subjects who have it; NaN if nobody has."""
        return _ratio(self._sums.sum(axis=0), self._counts.sum(axis=0), np.nan)

    def networks(self) -> Integers:
        """The networks of the mean matrix; -1 for a variable that nobody has."""
        return self.summary.labels.copy()

    @property
    def typical_size(self) -> float:
        """The harmonic mean of the subjects' effective sample sizes."""
        if not self.n_subjects:
            raise ValueError("The cohort has no subjects yet.")
        return self.n_subjects / self._inverse_sizes

    @cached_property
    def summary(self) -> Summary:
        n, mean = self.typical_size, self.mean()
        present = usable(mean)
        block, mean = np.ix_(present, present), np.nan_to_num(mean)
        check_n_clusters(self.n_clusters, int(present.sum()))
        halves = _ratio(self._sums, self._counts, mean)
        hard = choose(*(Structure(half[block], n) for half in halves)).hard
        labels = Structure(mean[block], n).partition(hard, self.n_clusters)
        return Summary(spread_labels(labels, present), hard, *self._weights())

    def _weights(self) -> tuple[float, float]:
        """Regress each subject's error on the own estimate E and the others' mean M.

        The error T - E from the true matrix T is unseen, but its two products are known. That with
        E is 0, as E is already shrunk as far as pays. That with M is (R - E) . M, as M is
        independent of the noise in R.
        """
        counts = edges(self._counts.sum(axis=0))
        shared = counts > 1
        r, e, rr, re, ee = self._moments[:, shared]
        others = counts[shared] - 1
        em, rm = np.sum((e * r - re) / others), np.sum((r * r - rr) / others)
        mm = np.sum(((others - 1) * r * r + rr) / others**2)
        own, lent = np.linalg.lstsq([[ee.sum(), em], [em, mm]], [0, max(rm - em, 0)], rcond=1e-9)[0]
        excess = max(-own, 1.0)
        return max(float(-own / excess), 0.0), float(np.clip(lent / excess, 0, 1))

    def without(self, R: Floats) -> tuple[Floats, Floats]:
        """The mean of all but the subject whose matrix is `R`, and how many each entry rests on."""
        counts = self._counts.sum(axis=0) - 1
        if (counts[np.isfinite(R)] < 0).any():
            raise ValueError("This subject was not added to the cohort.")
        return _ratio(self._sums.sum(axis=0) - R, counts, R), counts


def fit_pooled(cohort: Cohort, R: Floats, estimate: Floats, n_effective: float) -> PooledFit:
    """Pool a subject who was added to `cohort` with these same arguments."""
    present = _present(cohort.p, R, estimate, n_effective)
    check_n_clusters(cohort.n_clusters, int(present.sum()))
    block = np.ix_(present, present)
    others, counts = (matrix[block] for matrix in cohort.without(R))
    summary, R, estimate = cohort.summary, R[block], estimate[block]

    # A subject with half the typical sample size has twice the odds of borrowing.
    noisier = cohort.typical_size / n_effective
    scale = noisier / (summary.borrowed * noisier + 1 - summary.borrowed)
    # The mean of m others strays from a subject by 1 + 1 / m times their variance.
    support = counts / (counts + 1) * cohort.n_subjects / max(cohort.n_subjects - 1, 1)
    pooled = estimate + scale * support * (summary.lent * others - summary.borrowed * estimate)

    # The subject keeps the larger say, or everybody's networks would be the cohort's.
    weight = scale * summary.borrowed
    blend = Structure((R + weight * others) / (1 + weight), n_effective)
    labels = blend.partition(summary.hard, cohort.n_clusters)
    costs = blend.costs(summary.hard, labels)
    noise = costs - Structure(others, n_effective).costs(summary.hard, labels)
    confidences = np.full(cohort.p, np.nan)
    confidences[present] = confidence(costs, labels, noise)
    return PooledFit(
        spread_labels(labels, present),
        spread_matrix(from_edges(edges(pooled), len(R)), present),
        confidences,
        weight,
    )


def _present(p: int, R: Floats, estimate: Floats, n_effective: float) -> Flags:
    if R.shape != (p, p) or estimate.shape != (p, p):
        raise ValueError(f"Expected {p} x {p} matrices, not {R.shape} and {estimate.shape}.")
    if not 0 < n_effective < np.inf:
        raise ValueError(f"n_effective must be a positive number, not {n_effective}.")
    present = usable(R)
    if present.sum() < 2 or not np.isfinite((R + estimate)[np.ix_(present, present)]).all():
        raise ValueError("Both matrices must be complete on the same two or more variables.")
    return present


def _ratio(sums: Floats, counts: Floats, fallback: Floats | float) -> Floats:
    return np.where(counts > 0, sums / np.maximum(counts, 1), fallback)
