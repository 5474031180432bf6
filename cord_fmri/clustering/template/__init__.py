"""Template networks: a person's own version of networks that are numbered alike in everybody.

Every matrix is p x p, with NaN in the rows and columns of the regions that a scan lacks.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers, unmasked
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.missing import (
    spread_clustering,
    spread_labels,
    submatrix,
    usable,
)
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.partitions import MAX_SWEEPS
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.template.confidence import keeping_chances
from cord_fmri.clustering.template.estimate import towards_blocks, towards_mean
from cord_fmri.clustering.template.networks import (
    Evidence,
    expected_penalty,
    likeness,
    profiles,
    weigh_evidence,
)
from cord_fmri.clustering.template.resemblance import resemblance
from cord_fmri.clustering.validation import as_correlations, check_n_effective, check_size


@dataclass(frozen=True, eq=False)
class Template:
    """Networks to look for in a scan, and the mean matrix of the people they came from.

    What is derived from it is computed once, so use one object for all scans.

    Parameters
    ----------
    labels : array-like of shape (n_regions,)
        Each region's network, from 0; -1 for a region that is free to join any.
    matrix : array-like of shape (n_regions, n_regions), optional
        The mean Pearson matrix, NaN where unknown. None for an atlas's labels alone.
    variance : float, default=nan
        The variance of a person's correlations about `matrix`, less that of sampling. If NaN,
        each scan's own distance from `matrix` is used.
    n_subjects : int, default=0
        How many people `matrix` is the mean of; 0 if unknown. Less is borrowed from few.
    strength_spread : float, default=nan
        The standard deviation, over people, of the log variance of their correlations. Scans that
        differ in state have more than 0.13, and are shrunk further. If NaN, the scans are assumed
        to differ in state.

    See Also
    --------
    cord_fmri.clustering.pooling.Cohort : Makes a template from scans.

    Examples
    --------
    >>> Template([0, 0, 1, 1, -1]).n_networks
    2
    """

    labels: Integers
    matrix: Floats | None = None
    variance: float = np.nan
    n_subjects: int = 0
    strength_spread: float = np.nan

    def __post_init__(self) -> None:
        labels = _as_labels(self.labels)
        check_size(len(labels))
        object.__setattr__(self, "labels", labels)
        if self.matrix is not None:
            object.__setattr__(self, "matrix", _as_mean(self.matrix, len(labels)))
        for name in ("variance", "strength_spread"):
            value = getattr(self, name)
            if np.ndim(value) or value < 0 or np.isinf(value):
                raise ValueError(f"A template's {name} must be one number, at least 0, or NaN.")
            object.__setattr__(self, name, float(value))
        if np.ndim(self.n_subjects) or not 0 <= self.n_subjects < np.inf:
            raise ValueError("A template's n_subjects must be one number, at least 0.")
        object.__setattr__(self, "n_subjects", int(self.n_subjects))

    @property
    def n_networks(self) -> int:
        """How many networks are numbered; some may be empty.

        Returns
        -------
        int
            One more than the highest label.

        Examples
        --------
        >>> Template([0, 0, 2, 2]).n_networks
        3
        """
        return int(self.labels.max()) + 1

    def _settled(self) -> "Template":
        """Move each region to the network that the template's own matrix puts it in."""
        labels = self.labels[self._known]
        if not (labels >= 0).any():
            return self
        for _ in range(MAX_SWEEPS):
            before = labels
            labels = likeness(self._profiles, before, self.n_networks).argmax(axis=1)
            if np.array_equal(labels, before):
                break
        settled = replace(self, labels=spread_labels(labels, self._known))
        vars(settled)["_profiles"] = self._profiles  # the slow part, which labels do not change
        return settled

    @cached_property
    def _known(self) -> Flags:
        return np.zeros(len(self.labels), bool) if self.matrix is None else usable(self.matrix)

    @cached_property
    def _filled(self) -> Floats:
        assert self.matrix is not None
        return without_gaps(submatrix(self.matrix, self._known))

    @cached_property
    def _profiles(self) -> Floats:
        return profiles(self._filled)

    @cached_property
    def _penalty(self) -> Floats:
        """Penalties, as regions x networks; NaN for a region that the matrix lacks."""
        penalty = np.full((len(self.labels), self.n_networks), np.nan)
        labels = self.labels[self._known]
        if len(labels) > 1 and labels.max() >= 0:
            penalty[self._known] = expected_penalty(self._profiles, labels, self.n_networks)
        return penalty


def fit_template(
    R: Floats,
    template: Template,
    n_effective: float,
    estimate: Floats | None = None,
    *,
    profiles: Floats | None = None,
    half_profiles: Floats | None = None,
) -> Clustering:
    """Find a template's networks in one scan, and estimate the scan's correlations.

    Parameters
    ----------
    R : ndarray of shape (n_regions, n_regions)
        Pearson's matrix of the denoised series; NaN in the row and column of a missing region.
    template : Template
        The networks to look for.
    n_effective : float
        How many independent samples the series are worth.
    estimate : ndarray of shape (n_regions, n_regions), optional
        The scan's stable estimate. Without it, `R` is shrunk towards its block means, which
        predicts another scan less well.
    profiles : ndarray of shape (n_usable_regions, n_usable_regions), optional
        `template.networks.profiles` of the usable part of `R`, if at hand. They take most of the
        time, and are the same for any template.
    half_profiles : ndarray of shape (2, n_usable_regions, n_usable_regions), optional
        The profiles of the scan's halves, with which the confidence allows for its noise.

    Returns
    -------
    Clustering
        `labels` are the template's numbers, or -1 for a missing region. `confidence` is the chance
        that a region keeps its network in another such scan. `estimate` is positive semidefinite,
        and `weight` is the share of it that is the template's mean. `details` has "Resemblance",
        the correlation of the scan's pattern with the template's, and "Resembles". If that is
        False, every label is -1, the confidence is NaN and nothing is borrowed.

    References
    ----------
    Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
    minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.

    Examples
    --------
    The last region is not where the template has it:

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))[:, [0, 1, 2] * 5 + [2]] + rng.normal(size=(200, 16))
    >>> fit = fit_template(np.corrcoef(X.T), Template([0, 1, 2] * 5 + [0]), 200)
    >>> fit.labels[-4:].tolist(), fit.details["Resembles"]
    ([0, 1, 2, 2], True)
    """
    kept, R = checked_scan(R, len(template.labels), n_effective)
    own = None if estimate is None else _checked_estimate(estimate, kept)
    correlation, evidence = _match(R, kept, template, profiles)
    details = {"Resembles": evidence is not None, "Resemblance": correlation}
    labels, chances, weight = np.full(len(R), -1), np.full(len(R), np.nan), 0.0
    if evidence is not None:
        labels = evidence.labels
        chances = keeping_chances(evidence, n_effective, half_profiles)
    if own is None:
        own = towards_blocks(R, labels, n_effective)
    if evidence is not None and template.matrix is not None:
        mean = submatrix(template.matrix, kept)
        people = template.variance, template.n_subjects, template.strength_spread
        own, weight = towards_mean(R, own, mean, n_effective, *people)
    fit = Clustering(labels, semidefinite(own), R, chances, weight, details)
    return spread_clustering(fit, kept)


def template_labels(R: Floats, template: Template, *, profiles: Floats | None = None) -> Integers:
    """Find the labels that `fit_template` would give, and no more."""
    kept, R = checked_scan(R, len(template.labels), None)
    evidence = _match(R, kept, template, profiles)[1]
    return spread_labels(np.full(len(R), -1) if evidence is None else evidence.labels, kept)


def checked_scan(R: Floats, p: int, n_effective: float | None) -> tuple[Flags, Floats]:
    """Which regions a scan has, and their matrix."""
    check_n_effective(n_effective)
    R = np.asarray(unmasked(R), dtype=np.float64)
    if R.shape != (p, p):
        raise ValueError(f"Expected a {p} x {p} matrix, one row a region, not shape {R.shape}.")
    kept = usable(R)
    R = submatrix(R, kept)
    if len(R) < 2 or not np.isfinite(R).all():
        raise ValueError("The matrix must be complete on two or more regions.")
    return kept, as_correlations(R)


def without_gaps(mean: Floats) -> Floats:
    """Give the mean correlation to pairs of regions that nobody has together."""
    known = np.isfinite(mean)
    if known.all():
        return mean
    return np.where(known, mean, np.nansum(edges(mean)) / max(edges(known).sum(), 1))


def _match(
    R: Floats, kept: Flags, template: Template, ready: Floats | None = None
) -> tuple[float, Evidence | None]:
    """A scan's resemblance to the template and, if that suffices, the evidence for its networks."""
    labels, known = template.labels[kept], template._known[kept]
    placed = labels >= 0
    if not placed.any():
        return 0.0, None
    if 2 * known.sum() > placed.sum():
        compared, expected = known, submatrix(template._filled, kept[template._known])
    else:
        compared, expected = placed, (labels[placed] == labels[placed, None]).astype(np.float64)
    correlation, enough = resemblance(submatrix(R, compared), expected)
    if not enough:
        return correlation, None
    rows = profiles(R) if ready is None else ready
    return correlation, weigh_evidence(rows, labels, template._penalty[kept])


def _checked_estimate(estimate: Floats, kept: Flags) -> Floats:
    estimate = np.asarray(unmasked(estimate), dtype=np.float64)
    if estimate.shape != (len(kept), len(kept)) or not np.isfinite(submatrix(estimate, kept)).all():
        raise ValueError("The estimate must have the shape of R, and be complete on its regions.")
    return submatrix(estimate, kept)


def _as_labels(given: Integers) -> Integers:
    labels = np.asarray(unmasked(given))
    if not (
        labels.ndim == 1
        and labels.size
        and labels.dtype.kind in "iuf"
        and np.isin(labels, np.arange(-1, max(len(labels), 1_000))).all()
    ):
        raise ValueError(
            "A template needs a label for each region: its network's number, counted from 0, "
            "or -1 if it is free to join any."
        )
    return labels.astype(np.int64)


def _as_mean(given: Floats, p: int) -> Floats:
    matrix = np.array(unmasked(given), dtype=np.float64)
    if matrix.shape != (p, p):
        raise ValueError(f"The template has {p} labels, but a matrix of shape {matrix.shape}.")
    if (np.abs(matrix) > 1 + 1e-6).any() or (np.abs(matrix - matrix.T) > 1e-6).any():
        raise ValueError("A template's matrix must be symmetric, with entries from -1 to 1.")
    return matrix
