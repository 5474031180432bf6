"""A whole CORD fit: from samples or a matrix to labels, with the threshold chosen as asked."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering._kernels.distances import Distances
from cord_fmri.clustering._kernels.lanes import padded
from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.cord.crossvalidation import (
    MIN_CV_SAMPLES,
    LossCurve,
    cross_validate,
    misfits,
)
from cord_fmri.clustering.cord.distance import (
    DENSE_LIMIT,
    from_distances,
    from_matrix,
    from_series,
)
from cord_fmri.clustering.cord.folds import Folds, kept_memory
from cord_fmri.clustering.cord.partition import (
    LONGEST_GRID,
    ThresholdPath,
    alpha_for,
    check_threshold,
    follow,
    grid_path,
    partition,
    theory_alpha,
)
from cord_fmri.clustering.matrices.correlation import check_method, correlator, working_memory
from cord_fmri.clustering.validation import (
    as_correlations,
    as_distances,
    as_samples,
    check_n_clusters,
    check_n_effective,
    refuse_correlation_matrix,
    require_memory,
)


@dataclass(frozen=True, eq=False)
class CordFit:
    """The labels, the threshold that gave them, and what was learnt in choosing it.

    Attributes
    ----------
    labels : ndarray of shape (n_variables,)
        Each variable's cluster, from 0 in the order the clusters were found.
    alpha : float
        The threshold used.
    theory_alpha : float
        The theoretical threshold; NaN for a matrix whose sample size was not given.
    cv_alpha : float or None
        The cross-validated threshold, if it was needed or asked for.
    path : ThresholdPath or None
        `alphas`, `n_clusters` and `labels`, from all singletons to one cluster.
    curve : LossCurve or None
        `alphas`, `loss` and `error` of cross-validation.
    """

    labels: Integers
    alpha: float
    theory_alpha: float
    cv_alpha: float | None = None
    path: ThresholdPath | None = None
    curve: LossCurve | None = None


def fit_cord(
    X: ArrayLike,
    *,
    method: str = "kendall",
    alpha: float | str = "cv",
    n_clusters: int | None = None,
    n_effective: float | None = None,
    R: ArrayLike | None = None,
    path: bool = False,
    threads: int = 1,
) -> CordFit:
    """Cluster the columns of a table with CORD, as `CORD` does but without scikit-learn.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_variables)
        The table, with no missing value and no constant column.
    method : {"kendall", "pearson"}, default="kendall"
        The correlation; see `correlation`.
    alpha : {"cv", "theory"} or float, default="cv"
        The threshold on the CORD distance; a larger one tends to give fewer clusters. "cv" chooses
        it by cross-validation over five stretches of rows. "theory" is 2 sqrt(log p / n), which is
        quicker but more often splits a true cluster.
    n_clusters : int, optional
        Overrides `alpha` with a threshold that gives this many clusters, or as near as any does.
    n_effective : float, optional
        The n of the theoretical threshold; by default the number of rows. Give the number of
        independent samples if the rows are autocorrelated.
    R : array_like of shape (n_variables, n_variables), optional
        ``correlation(X, method)``, if it is already known.
    path : bool, default=False
        Keep the path and the cross-validation curve even if the labels need neither.
    threads : int, default=1
        Threads to use past 512 variables. They never change the result.

    Returns
    -------
    CordFit
        The labels, and the thresholds considered.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1, whose algorithm this is.
    .. [2] Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
       minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.
       doi:10.1214/18-AOS1794

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.tile(rng.normal(size=(200, 2)), 4) + rng.normal(size=(200, 8))
    >>> np.bincount(fit_cord(X).labels).tolist()
    [4, 4]
    """
    check_method(method)
    samples = as_samples(X)
    refuse_correlation_matrix(samples)
    n, p = samples.shape
    _check_choice(alpha, n_clusters, n_effective, p)
    theory = theory_alpha(p, n if n_effective is None else n_effective)
    by_cv = alpha == "cv" and n_clusters is None
    if by_cv and n < MIN_CV_SAMPLES:
        raise ValueError(
            f"Too few rows: cross-validation needs {MIN_CV_SAMPLES} samples, not {n}. "
            "Give a threshold or a number of clusters."
        )
    validating = (by_cv or path) and n >= MIN_CV_SAMPLES
    needed = fit_memory(n, p, method, "cv" if validating else "theory", threads)
    require_memory(needed, f"CORD on {p:,} variables")
    folds = Folds(samples, method) if validating else None
    if R is None:
        source = correlator(samples, method) if folds is None else folds.whole
        distances = from_series(source, threads)
    elif np.shape(R) != (p, p):
        raise ValueError(f"R has shape {np.shape(R)}, but X has {p} variables.")
    else:
        distances = from_matrix(as_correlations(R), threads)
    if folds is None:
        return _fit_directly(distances, alpha, n_clusters, theory, path)

    candidates = grid_path(distances)
    misfit = misfits(distances, candidates, threads)
    direct = None if by_cv else _fit_directly(distances, alpha, n_clusters, theory, path=False)
    shown = _shown_path(distances, candidates, [theory, direct.alpha if direct else theory])
    del distances  # the folds need the room
    place, curve = cross_validate(folds, candidates, misfit, threads)
    cv_alpha = float(candidates.alphas[place])
    fit = direct or CordFit(candidates.labels[place].copy(), cv_alpha, theory)
    return replace(fit, cv_alpha=cv_alpha, path=shown, curve=curve)


def fit_matrix(
    matrix: ArrayLike,
    *,
    is_distance: bool,
    alpha: float | str,
    n_clusters: int | None = None,
    n_effective: float | None = None,
    path: bool = False,
) -> CordFit:
    """Fit CORD to a correlation matrix, or a CORD matrix, of `n_effective` samples."""
    values = as_distances(matrix) if is_distance else as_correlations(matrix)
    _check_choice(alpha, n_clusters, n_effective, len(values))
    if n_clusters is None and (alpha == "cv" or (alpha == "theory" and n_effective is None)):
        raise ValueError(
            "A matrix has no samples to choose a threshold from. Give a number as alpha, "
            "or n_clusters, or alpha='theory' with the sample size as n_effective."
        )
    theory = np.nan if n_effective is None else theory_alpha(len(values), n_effective)
    distances = from_distances(values) if is_distance else from_matrix(values)
    return _fit_directly(distances, alpha, n_clusters, theory, path)


def fit_memory(
    n_samples: int,
    n_variables: int,
    method: str = "kendall",
    alpha: float | str = "cv",
    threads: int = 1,
) -> int:
    """An upper estimate of the memory that `fit_cord` takes, beyond the interpreter and the table.

    Parameters
    ----------
    n_samples : int
        Rows of the table.
    n_variables : int
        Its columns.
    method : {"kendall", "pearson"}, default="kendall"
        The correlation; see `correlation`.
    alpha : {"cv", "theory"} or float, default="cv"
        As for `fit_cord`. A fit with ``path=True`` takes as much as with "cv".
    threads : int, default=1
        As for `fit_cord`. Each takes some tens of MB.

    Returns
    -------
    int
        Bytes.

    Examples
    --------
    >>> round(fit_memory(300, 20_000, "pearson", "theory") / 1e9, 1)
    1.6
    """
    check_method(method)
    entries = n_variables * padded(n_variables)
    # The rounded matrix takes 2 bytes an entry, its bounds 1, and a held-out matrix 2.
    per_entry = (4 if alpha == "cv" else 3) + (8 if n_variables <= DENSE_LIMIT else 0)
    paths = 5 * 8 * LONGEST_GRID * n_variables
    data = 2 * 8 * n_samples * n_variables
    kept = kept_memory(n_variables) if alpha == "cv" and method == "kendall" else 0
    working = working_memory(n_samples, n_variables, method, threads)
    return per_entry * entries + kept + paths + data + working


def _check_choice(alpha: object, n_clusters: object, n_effective: object, p: int) -> None:
    if not isinstance(alpha, str):
        check_threshold(alpha)
    elif alpha not in ("cv", "theory"):
        raise ValueError(f"The threshold alpha must be 'cv', 'theory' or a number, not {alpha!r}.")
    check_n_clusters(n_clusters, p)
    check_n_effective(n_effective)


def _fit_directly(
    distances: Distances, alpha: float | str, n_clusters: int | None, theory: float, path: bool
) -> CordFit:
    if n_clusters is not None:
        alpha = alpha_for(distances, n_clusters)
    used = theory if alpha == "theory" else float(alpha)
    shown = _shown_path(distances, grid_path(distances), [theory, used]) if path else None
    return CordFit(partition(distances, used), used, theory, path=shown)


def _shown_path(distances: Distances, on_grid: ThresholdPath, marked: list[float]) -> ThresholdPath:
    """The grid's path, with the thresholds that a reader will look for."""
    extra = follow(distances, np.unique([alpha for alpha in marked if not np.isnan(alpha)]))
    alphas, first = np.unique(np.append(on_grid.alphas, extra.alphas), return_index=True)
    labels = np.vstack([on_grid.labels, extra.labels])[first]
    return ThresholdPath(alphas, labels.max(axis=1) + 1, labels)
