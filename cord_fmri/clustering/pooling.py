"""A cohort's template, and each subject's fit against the template of the others.

Every matrix is p x p, with NaN in the rows and columns of the regions that a subject lacks.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from operator import add, sub
from typing import Any, Self

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.missing import spread_labels, submatrix, usable
from cord_fmri.clustering.matrices.spectrum import low_rank_spectrum, spectrum
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.stable.hard_blocks import HardBlocks
from cord_fmri.clustering.stable.soft_blocks import SoftBlocks
from cord_fmri.clustering.template import Template, checked_scan, fit_template, without_gaps
from cord_fmri.clustering.template.estimate import sampling_variance, strength
from cord_fmri.clustering.template.resemblance import FEWEST_REGIONS, pattern
from cord_fmri.clustering.validation import check_n_clusters, check_size

FEWEST_TO_SHARE = 3  # from a mean of two, either person could work out the other's matrix
# Variance up to this multiple of sampling's is taken for noise; effective sizes are not exact.
NOISE_MARGIN = 1.1


@dataclass(frozen=True)
class _Sums:
    """Sums over subjects: for each entry, then of one number a subject."""

    counts: Floats
    correlations: Floats
    squares: Floats
    subjects: int = 0
    sampling_variances: float = 0.0
    strengths: float = 0.0
    squared_strengths: float = 0.0

    @classmethod
    def of_scan(cls, R: Floats, n_effective: float, p: int) -> Self:
        """One subject's terms; zeros if the scan is only noise."""
        present = checked_scan(R, p, n_effective)[1]
        if _is_noise(present, n_effective):
            return cls(*np.zeros((3, p, p)))
        known, own = np.isfinite(R), edges(present)
        values = np.where(known, R, 0.0)
        noise = sampling_variance(own, n_effective)
        x = strength(own)
        return cls(known.astype(np.float64), values, values**2, 1, noise, x, x**2)

    def combined(self, other: Self, operation: Callable[[Any, Any], Any]) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(operation(own, added) for own, added in pairs))

    def mean(self, fewest: int = 1) -> Floats:
        return self.correlations / np.where(self.counts >= max(fewest, 1), self.counts, np.nan)

    def variance(self) -> float:
        """The variance of a new person's noiseless correlations about the mean."""
        degrees = edges(np.maximum(self.counts - 1, 0)).sum()
        if not degrees:
            return np.nan
        between = edges(self.squares - self.correlations**2 / np.maximum(self.counts, 1)).sum()
        with_error_of_mean = between / degrees * (1 + 1 / self.subjects)
        return max(float(with_error_of_mean - self.sampling_variances / self.subjects), 0.0)

    def strength_spread(self) -> float:
        if self.subjects < FEWEST_TO_SHARE:
            return np.nan
        squares = self.squared_strengths - self.strengths**2 / self.subjects
        return float(np.sqrt(max(squares, 0) / (self.subjects - 1)))


class Cohort:
    """Running sums over one session of each subject, from which templates are made.

    Its size does not grow with the number of subjects.

    Parameters
    ----------
    p : int
        The number of regions.
    n_clusters : int, optional
        The number of networks; by default chosen from the mean matrix.

    Attributes
    ----------
    n_subjects : int
        How many scans are in the sums.
    n_left_out : int
        How many more were added, but could not be told from noise.
    counts : ndarray of shape (p, p)
        How many scans each entry of the mean rests on.

    Examples
    --------
    >>> from cord_fmri.clustering.gmodels import sample, talk_model
    >>> cohort = Cohort(200)
    >>> for seed in range(3):
    ...     cohort.add(np.corrcoef(sample(talk_model("block"), 100, seed).T), None, 100)
    >>> cohort.template().n_networks
    10
    """

    def __init__(self, p: int, n_clusters: int | None = None) -> None:
        check_size(p)
        check_n_clusters(n_clusters, p)
        self.p, self.n_clusters, self.n_left_out = p, n_clusters, 0
        self._sums = _Sums(*np.zeros((3, p, p)))
        self._labels: Integers | None = None

    n_subjects = property(lambda self: self._sums.subjects)
    counts = property(lambda self: self._sums.counts)

    def add(self, R: Floats, estimate: Floats | None, n_effective: float) -> None:
        """Count one subject in, unless the scan cannot be told from noise.

        Parameters
        ----------
        R : ndarray of shape (p, p)
            Pearson's matrix of the denoised series; NaN for a missing region.
        estimate : ndarray of shape (p, p), or None
            The stable estimate. It is not used here, but lets one tuple serve `fit_pooled` too.
        n_effective : float
            How many independent samples the series are worth.

        Examples
        --------
        >>> cohort = Cohort(20)
        >>> cohort.add(np.eye(20), None, 100)
        >>> cohort.n_subjects, cohort.n_left_out
        (0, 1)
        """
        scan = _Sums.of_scan(R, n_effective, self.p)
        self.n_left_out += 1 - scan.subjects
        self._sums, self._labels = self._sums.combined(scan, add), None

    def merge(self, other: "Cohort") -> None:
        """Count in all the subjects of another cohort.

        Parameters
        ----------
        other : Cohort
            Other subjects, with the same regions.

        Examples
        --------
        >>> cohort, other = Cohort(2), Cohort(2)
        >>> other.add(np.array([[1, 0.5], [0.5, 1]]), None, 100)
        >>> cohort.merge(other)
        >>> cohort.n_subjects
        1
        """
        if other.p != self.p:
            raise ValueError(f"Cannot merge cohorts of {self.p} and {other.p} regions.")
        self.n_left_out += other.n_left_out
        self._sums, self._labels = self._sums.combined(other._sums, add), None

    def mean(self) -> Floats:
        """Average the subjects' matrices.

        Returns
        -------
        ndarray of shape (p, p)
            Each entry's mean over the subjects who have it; NaN if nobody has.

        Examples
        --------
        >>> cohort = Cohort(2)
        >>> for r in (0.25, 0.75):
        ...     cohort.add(np.array([[1, r], [r, 1]]), None, 100)
        >>> cohort.mean().tolist()
        [[1.0, 0.5], [0.5, 1.0]]
        """
        return self._sums.mean()

    def networks(self) -> Integers:
        """Cluster the mean: into hard blocks if they explain all but its noise, else soft ones.

        Returns
        -------
        ndarray of shape (p,)
            Each region's network, from 0; -1 for a region that nobody has.

        Examples
        --------
        >>> cohort = Cohort(6)
        >>> cohort.add((np.kron(np.eye(2), np.ones((3, 3))) + np.eye(6)) / 2, None, 200)
        >>> cohort.networks().tolist()
        [0, 0, 0, 1, 1, 1]
        """
        if not self.n_subjects + self.n_left_out:
            raise ValueError("The cohort has no subjects yet.")
        if self._labels is None:
            self._labels = self._cluster() if self.n_subjects else np.full(self.p, -1)
        return self._labels.copy()

    def template(self, without: tuple[Floats, Floats | None, float] | None = None) -> Template:
        """Make the template of all the subjects, or of all but one.

        Parameters
        ----------
        without : tuple, optional
            The arguments with which a subject was added. That scan is taken out of the mean, and
            the regions are assigned to the cohort's networks again without it.

        Returns
        -------
        Template
            Its networks are numbered as in `networks`.

        Examples
        --------
        >>> R = (np.kron(np.eye(2), np.ones((3, 3))) + np.eye(6)) / 2
        >>> cohort = Cohort(6)
        >>> cohort.add(R, None, 200)
        >>> cohort.add(R**2, None, 200)
        >>> float(cohort.template(without=(R, None, 200)).matrix[0, 1])
        0.25
        """
        sums = self._sums
        if without is not None:
            sums = sums.combined(_Sums.of_scan(without[0], without[2], self.p), sub)
        mean = sums.mean(min(FEWEST_TO_SHARE, (sums.subjects + 1) // 2))
        # Taking a stranger out leaves negative counts or variances.
        if (sums.counts < 0).any() or (sums.correlations * mean > sums.squares + 1e-3).any():
            raise ValueError("This subject was not added to the cohort.")
        figures = sums.variance(), sums.subjects, sums.strength_spread()
        template = Template(self.networks(), np.clip(mean, -1, 1), *figures)
        return template if without is None else template._settled()

    def shareable_template(self) -> Template:
        """Make the template for others to use, without what fewer than three people have.

        Returns
        -------
        Template
            Such entries are NaN, and such regions have the label -1.

        Examples
        --------
        >>> cohort = Cohort(2)
        >>> cohort.add(np.array([[1, 0.5], [0.5, 1]]), None, 100)
        >>> cohort.shareable_template().labels.tolist()
        [-1, -1]
        """
        mean = self._sums.mean(FEWEST_TO_SHARE)
        variance = self._sums.variance() if self.n_subjects >= FEWEST_TO_SHARE else np.nan
        labels = np.where(usable(mean), self.networks(), -1)
        return Template(labels, mean, variance, self.n_subjects, self._sums.strength_spread())

    def _arrays(self) -> dict[str, Any]:
        """The sums and the networks, from which `_from_arrays` makes the same cohort."""
        return vars(self._sums) | {"networks": self.networks()}

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        cohort = cls(len(arrays["networks"]))
        cohort._sums = _Sums(*(arrays[field.name][()] for field in fields(_Sums)))
        cohort._labels = arrays["networks"]
        return cohort

    def _cluster(self) -> Integers:
        kept = usable(self.mean())
        check_n_clusters(self.n_clusters, int(kept.sum()))
        mean = without_gaps(submatrix(self.mean(), kept))
        noise = self._sums.sampling_variances / self.n_subjects**2
        found = low_rank_spectrum(mean) or spectrum(mean)
        hard = HardBlocks(found, sampling_variance(edges(mean), 1) / max(noise, 1e-12))
        misfit = np.mean(edges(mean - block_average(mean, hard.partition())) ** 2)
        blocks = hard if misfit < NOISE_MARGIN * noise else SoftBlocks(mean, found)
        return spread_labels(blocks.partition(self.n_clusters), kept)


def fit_pooled(
    cohort: Cohort, R: Floats, estimate: Floats | None, n_effective: float
) -> Clustering:
    """Fit a subject against the template of the rest of their cohort.

    Parameters
    ----------
    cohort : Cohort
        The subject must have been added to it, with the arguments below.
    R : ndarray of shape (p, p)
        Pearson's matrix of the denoised series; NaN for a missing region.
    estimate : ndarray of shape (p, p), or None
        The stable estimate.
    n_effective : float
        How many independent samples the series are worth.

    Returns
    -------
    Clustering
        As from `fit_template`; `weight` is the share borrowed from the others.

    Examples
    --------
    >>> from cord_fmri.clustering.gmodels import sample, talk_model
    >>> scans = [sample(talk_model("block"), 100, seed) for seed in range(3)]
    >>> subjects = [(np.corrcoef(X.T), None, 100) for X in scans]
    >>> cohort = Cohort(200)
    >>> for subject in subjects:
    ...     cohort.add(*subject)
    >>> np.array_equal(fit_pooled(cohort, *subjects[0]).labels, cohort.networks())
    True
    """
    return fit_template(R, cohort.template((R, estimate, n_effective)), n_effective, estimate)


def _is_noise(R: Floats, n_effective: float) -> bool:
    """Whether the edges vary no more than by sampling, once a global signal is set aside."""
    p = len(R)
    if p < FEWEST_REGIONS:
        return False
    degrees = p * (p - 3) / 2
    variance = np.sum(pattern(R) ** 2) / (2 * degrees)
    noise = (1 - edges(R).mean()) ** 2 / n_effective
    return bool(variance < noise * (NOISE_MARGIN + 2 * np.sqrt(2 / degrees)))
