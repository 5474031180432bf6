"""StableCORD: networks and an estimate of the correlation matrix from one session."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, unmasked
from cord_fmri.clustering.matrices.correlation import correlator, dense
from cord_fmri.clustering.matrices.edges import edges, from_edges
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.matrices.spectrum import MANY_VARIABLES, low_rank_spectrum, spectrum
from cord_fmri.clustering.matrices.tiling import blas_threads
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.stable.confidence import keeping_chances
from cord_fmri.clustering.stable.hard_blocks import HardBlocks
from cord_fmri.clustering.stable.soft_blocks import SoftBlocks
from cord_fmri.clustering.stable.split_half import CLEAR_GAIN, Blocks, SplitHalf
from cord_fmri.clustering.validation import (
    MIN_SAMPLES,
    as_samples,
    check_n_clusters,
    check_n_effective,
    check_size,
    refuse_correlation_matrix,
)

# Unrelated series give correlations of variance 1 / n; this multiple allows for an error in n.
CHANCE_VARIANCE = 1.35


def fit_stable(
    X: ArrayLike,
    *,
    method: str = "kendall",
    n_clusters: int | None = None,
    n_effective: float | None = None,
    R: Floats | None = None,
    unwhitened: ArrayLike | None = None,
    n_runs: int = 1,
    threads: int = 1,
) -> Clustering:
    """Find the networks of one session, and estimate its correlation matrix.

    This is the function behind `StableCORD`, with the options that prewhitened series need.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_variables)
        At least 6 samples, in time order, of at most 5,000 variables.
    method : {"kendall", "pearson"}, default="kendall"
        How to correlate the columns of `X`.
    n_clusters : int, optional
        The number of networks; by default chosen from the data.
    n_effective : float, optional
        How many independent samples the rows are worth; by default their number.
    R : ndarray of shape (n_variables, n_variables), optional
        `correlation(X, method)`, if already known.
    unwhitened : array-like of shape (n_samples, n_variables), optional
        `X` before whitening. The estimate is then one of these series' Pearson matrix, and
        otherwise one of `R`.
    n_runs : int, default=1
        How many runs were stacked to make `X`. The halves of several runs differ as a retest will,
        so that less has to be shrunk away for caution's sake.
    threads : int, default=1
        The most threads to use. Only more than 512 variables use more than one.

    Returns
    -------
    Clustering
        The networks' `labels`; a positive semidefinite `estimate`; the `matrix` that it was shrunk
        from, by `weight`; each variable's `confidence`; and `details["HardBlocks"]`, whether the
        G-block model held.

    References
    ----------
    Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
    minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.

    Examples
    --------
    >>> from cord_fmri.clustering.gmodels import sample, talk_model
    >>> fit = fit_stable(sample(talk_model("block", 40, 4), 300))
    >>> np.bincount(fit.labels).tolist(), fit.details["HardBlocks"]
    ([10, 10, 10, 10], True)
    """
    X = as_samples(X)
    before = None if unwhitened is None else as_samples(unwhitened)
    _check(X, before, R, n_clusters, n_effective)
    n, p = X.shape
    # The whole, then its two halves.
    parts = slice(None), slice(n // 2), slice(n // 2, None)
    R = _correlation(X, method, threads) if R is None else R
    if p == 1:
        alone = np.zeros(1, dtype=np.int64)
        return Clustering(alone, R, R, np.full(1, np.nan), details={"HardBlocks": True})
    matrices = [R, *(_correlation(X[rows], method, threads) for rows in parts[1:])]
    pearsons = None
    if before is not None:
        pearsons = [_correlation(before[rows], "pearson", threads) for rows in parts]
    with blas_threads(threads if p > MANY_VARIABLES else 1):
        return _fit(matrices, pearsons, n_effective or n, n_clusters, n_runs)


def _fit(
    matrices: list[Floats],
    pearsons: list[Floats] | None,
    n: float,
    n_clusters: int | None,
    n_runs: int,
) -> Clustering:
    """Fit from lists that hold the whole session's matrix, then each half's."""
    targets, halves = pearsons or matrices, _better_blocks(matrices[1:], n / 2)
    hard = isinstance(halves[0], HardBlocks)
    if pearsons and not hard:
        # One regression over a whole run makes even the chance correlations of its halves agree.
        if n * edges(matrices[0]).var() < CHANCE_VARIANCE:
            n_clusters = n_clusters or 1
        # Blend in the unwhitened matrices only after choosing soft blocks: their slow noise would
        # pass for structure within true blocks.
        matrices = [(R + pearson) / 2 for R, pearson in zip(matrices, pearsons, strict=True)]
        del halves  # before their successors take as much memory
        halves = [SoftBlocks(R, spectrum(R, rough=True)) for R in matrices[1:]]
    exact = low_rank_spectrum(matrices[0]) or spectrum(matrices[0])
    whole: Blocks = HardBlocks(exact, n) if hard else SoftBlocks(matrices[0], exact)
    labels, patterns = whole.partition(n_clusters), whole.patterns(targets[0])
    split = SplitHalf(halves, targets[1:])
    weights = split.doubled_weights() if hard or n_runs > 1 else split.cautious_weights()
    raw, shrunk = patterns[0], weights @ patterns
    return Clustering(
        labels,
        estimate=semidefinite(from_edges(edges(targets[0]).mean() + shrunk, len(labels))),
        matrix=targets[0] if hard else matrices[0],
        confidence=keeping_chances(labels, whole, halves),
        weight=float(np.clip(1 - shrunk @ raw / (raw @ raw), 0, 1)) if raw.any() else 0.0,
        details={"HardBlocks": hard},
    )


def _better_blocks(halves: list[Floats], n: float) -> Sequence[Blocks]:
    """Keep the G-block model unless soft blocks clearly predict each half better from the other."""
    spectra = [spectrum(R, rough=True) for R in halves]  # a half only sets a few weights
    hard = [HardBlocks(own, n) for own in spectra]
    soft = [SoftBlocks(R, own) for R, own in zip(halves, spectra, strict=True)]
    gain = SplitHalf(soft, halves).gain_over(SplitHalf(hard, halves).by_structure())
    return hard if gain <= CLEAR_GAIN else soft


def _check(
    X: Floats,
    unwhitened: Floats | None,
    R: Floats | None,
    n_clusters: int | None,
    n_effective: float | None,
) -> None:
    n, p = X.shape
    check_size(p)
    refuse_correlation_matrix(X)
    check_n_clusters(n_clusters, p)
    check_n_effective(n_effective)
    if n < 2 * MIN_SAMPLES:
        raise ValueError(
            f"Too few rows: StableCORD compares two halves, so needs {2 * MIN_SAMPLES} samples, "
            f"not {n}."
        )
    if unwhitened is not None and unwhitened.shape != X.shape:
        raise ValueError(
            f"The unwhitened series have shape {unwhitened.shape}, but X has {X.shape}."
        )
    if R is not None and (np.shape(R) != (p, p) or not np.isfinite(unmasked(R)).all()):
        raise ValueError(f"R must be a {p} x {p} matrix of numbers.")


def _correlation(X: Floats, method: str, threads: int) -> Floats:
    """The matrix of these rows, in which a constant column correlates with nothing."""
    return dense(correlator(X, method), threads)
