"""StableCORD: networks and an estimate of the correlation matrix from one session."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.assignment import confidence
from cord_fmri.clustering.correlation import correlator, dense, usable_cpus
from cord_fmri.clustering.edges import edges, from_edges
from cord_fmri.clustering.structure import Structure, choose, soft_choice
from cord_fmri.clustering.validation import MIN_SAMPLES, as_samples, require_memory

MAX_VARIABLES = 5_000
MATRICES_HELD = 30


@dataclass(frozen=True)
class StableFit:
    labels: Integers
    estimate: Floats
    confidence: Floats
    shrinkage: float  # 0 keeps `matrix` at full strength; 1 leaves only its mean correlation
    matrix: Floats  # the sample matrix that was clustered and shrunk
    hard_blocks: bool  # the G-block model held; otherwise the blocks were soft


def fit_stable(
    X: ArrayLike,
    *,
    method: str = "kendall",
    n_clusters: int | None = None,
    n_effective: float | None = None,
    R: Floats | None = None,
    unwhitened: ArrayLike | None = None,
) -> StableFit:
    """Cluster the columns of `X`, whose rows are in time order, and estimate their correlations.

    `R` is `correlation(X, method)`, if already known. `unwhitened` is `X` before whitening; if
    the blocks prove soft, its Pearson matrix is averaged with `R`.
    """
    X = as_samples(X)
    n, p = X.shape
    before = None if unwhitened is None else as_samples(unwhitened)
    _check(n, p, n_clusters, n_effective)
    if before is not None and before.shape != X.shape:
        raise ValueError(f"The unwhitened series have shape {before.shape}, but X has {X.shape}.")
    if R is not None and (np.shape(R) != (p, p) or not np.isfinite(R).all()):
        raise ValueError(f"R must be a {p} x {p} matrix of numbers.")

    matrix = _correlation(X, method) if R is None else R
    if p == 1:
        return StableFit(np.zeros(1, dtype=np.int64), matrix, np.ones(1), 0.0, matrix, True)
    size, halves = n_effective or n, (slice(n // 2), slice(n // 2, None))
    first, second = (Structure(_correlation(X[rows], method), size / 2) for rows in halves)
    choice = choose(first, second)
    if before is not None and not choice.hard:
        # Only now: the series' slow noise would pass for structure within true blocks.
        matrix = (matrix + _correlation(before, "pearson")) / 2
        first, second = (
            Structure((half.R + _correlation(before[rows], "pearson")) / 2, size / 2)
            for half, rows in zip((first, second), halves, strict=True)
        )
        choice = soft_choice(first, second)
    whole = Structure(matrix, size)
    labels = whole.partition(choice.hard, n_clusters)
    patterns = whole.patterns(choice.hard)
    shrunk = choice.weights @ patterns
    spread = patterns[0] @ patterns[0]
    noise = first.costs(choice.hard, labels) - second.costs(choice.hard, labels)
    return StableFit(
        labels,
        from_edges(edges(matrix).mean() + shrunk, p),
        confidence(whole.costs(choice.hard, labels), labels, noise),
        float(np.clip(1 - shrunk @ patterns[0] / spread, 0, 1)) if spread else 0.0,
        matrix,
        choice.hard,
    )


def check_size(p: int) -> None:
    """Refuse more variables than the eigendecompositions can take."""
    if p > MAX_VARIABLES:
        raise ValueError(
            f"StableCORD takes at most {MAX_VARIABLES:,} variables, not {p:,}. "
            "Use fewer variables, or CORD."
        )
    require_memory(8 * MATRICES_HELD * p**2, "StableCORD")


def check_n_clusters(n_clusters: int | None, p: int) -> None:
    if n_clusters is not None and not (isinstance(n_clusters, Integral) and 1 <= n_clusters <= p):
        raise ValueError(f"n_clusters must be a whole number from 1 to {p}, not {n_clusters!r}.")


def _check(n: int, p: int, n_clusters: int | None, n_effective: float | None) -> None:
    check_size(p)
    check_n_clusters(n_clusters, p)
    if n < 2 * MIN_SAMPLES:
        raise ValueError(
            f"Too few rows: StableCORD compares two halves, so needs {2 * MIN_SAMPLES} samples, "
            f"not {n}."
        )
    if n_effective is not None and not 0 < n_effective < np.inf:
        raise ValueError(f"n_effective must be a positive number, not {n_effective}.")


def _correlation(X: Floats, method: str) -> Floats:
    """A column that is constant in these rows, as a rare event can be, correlates with nothing."""
    return dense(correlator(X, method), usable_cpus())
