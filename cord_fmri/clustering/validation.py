"""Checks that turn what a caller gives into arrays the kernels can trust."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Flags, Floats, Integers, unmasked
from cord_fmri.errors import listing

MIN_SAMPLES = 3
LONGEST_SIDE = 100_000  # of a table: its samples, and its variables
MAX_STABLE_VARIABLES = 5_000
MATRICES_HELD = 30  # at once, by a stable fit
TOLERANCE = 1e-6  # of the largest entry: allows for a matrix computed in float32


def as_samples(X: ArrayLike, *, may_lack: bool = False) -> Floats:
    """Samples x variables as float64; a ValueError names any column without a correlation.

    If the table `may_lack` variables, a column that is all NaN passes.
    """
    shape = np.shape(X)
    if len(shape) != 2 or not shape[1]:
        raise ValueError(f"Expected a table of samples x variables, but its shape is {shape}.")
    n, p = shape
    if n < MIN_SAMPLES:
        raise ValueError(f"Too few rows: correlations need {MIN_SAMPLES} samples, not {n}.")
    if max(n, p) > LONGEST_SIDE:
        raise ValueError(
            f"The table has {n:,} samples and {p:,} variables, past the limits of "
            f"{LONGEST_SIDE:,} samples and {LONGEST_SIDE:,} variables. Use a part of it."
        )
    values = _as_numbers(X)
    lacking = np.isnan(values).all(axis=0) if may_lack else np.False_
    low, high = _column_ranges(X, values, lacking)
    _refuse(X, low == high, "Constant values", "A constant has no correlation: drop it")
    return values


def _refuse(X: ArrayLike, faulty: Flags, fault: str, remedy: str) -> None:
    columns = np.flatnonzero(faulty)
    if columns.size:
        names = getattr(X, "columns", range(faulty.size))
        noun = "column" if columns.size == 1 else "columns"
        listed = listing((names[column] for column in columns), most=5)
        raise ValueError(f"{fault} in {noun} {listed}. {remedy}.")


def as_codes(labels: ArrayLike, p: int) -> Integers:
    """Labels of any kind, numbered from 0 in their sorted order."""
    values = np.asarray(unmasked(labels))
    if values.shape != (p,):
        raise ValueError(f"Expected a label for each of {p} variables, not shape {values.shape}.")
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise ValueError("Some labels are missing (NaN). Leave those variables out.")
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def check_n_clusters(n_clusters: object, n_variables: int) -> None:
    """Refuse anything but None or a whole number from 1 to `n_variables`."""
    whole = isinstance(n_clusters, Integral) and not isinstance(n_clusters, bool)
    if n_clusters is not None and not (whole and n_clusters in range(1, n_variables + 1)):
        raise ValueError(
            f"n_clusters must be a whole number from 1 to the {n_variables} variables, "
            f"not {n_clusters!r}."
        )


def check_n_effective(n_effective: object) -> None:
    """Refuse anything but None or a positive, finite number."""
    if n_effective is None:
        return
    if isinstance(n_effective, bool) or not (
        isinstance(n_effective, Real) and 0 < float(n_effective) < math.inf
    ):
        raise ValueError(f"n_effective must be a positive number, not {n_effective!r}.")


def check_size(n_variables: int) -> None:
    """Refuse more variables than the eigendecompositions can take."""
    if n_variables > MAX_STABLE_VARIABLES:
        raise ValueError(
            f"Stable and template networks take at most {MAX_STABLE_VARIABLES:,} variables, "
            f"not {n_variables:,}. Use fewer variables, or CORD."
        )
    require_memory(8 * MATRICES_HELD * n_variables**2, "finding stable or template networks")


def require_memory(needed: int, job: str) -> None:
    """Refuse a job that would run out of memory part of the way through."""
    if needed < 50e6:  # asking the system costs more than a small job
        return
    available = min(psutil.virtual_memory().available, _address_space_left())
    if needed > available:
        raise ValueError(
            f"Not enough memory: {job} needs {needed / 1e9:.1f} GB and {available / 1e9:.1f} GB "
            "is available. Use fewer variables, or run it with more memory."
        )


def _address_space_left() -> float:
    """Bytes that `ulimit -v` still allows. Only Linux enforces it; Grid Engine and PBS set it."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    return math.inf if limit == psutil.RLIM_INFINITY else max(limit - process.memory_info().vms, 0)


def as_symmetric(matrix: ArrayLike, name: str) -> Floats:
    """A square, finite, symmetric matrix as C-ordered float64."""
    shape = np.shape(matrix)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"A {name} must be square, but its shape is {shape}.")
    values = np.ascontiguousarray(_as_numbers(matrix))
    low, high = _column_ranges(matrix, values)
    tolerance = TOLERANCE * max(-low.min(), high.max())
    for start in range(0, len(values), 64):
        strip = slice(start, start + 64)
        excess = np.abs(values[start:, strip] - values[strip, start:].T)
        if excess.max() > tolerance:
            a, b = np.add(np.unravel_index(excess.argmax(), excess.shape), start)
            raise ValueError(
                f"A {name} must be symmetric, but entry ({a}, {b}) is {values[a, b]:g} "
                f"and entry ({b}, {a}) is {values[b, a]:g}."
            )
    return values


def as_correlations(matrix: ArrayLike) -> Floats:
    values = as_symmetric(matrix, "correlation matrix")
    if not _is_correlation(values):
        raise ValueError(
            "A correlation matrix has 1 on its diagonal and entries from -1 to 1, and this has "
            "not. Scale a covariance matrix first."
        )
    return values


def as_distances(matrix: ArrayLike) -> Floats:
    values = as_symmetric(matrix, "CORD matrix")
    if values.min() < 0 or np.diag(values).any():
        raise ValueError(
            "A CORD matrix has 0 on its diagonal and no negative entry, and this has not. "
            "Is it a correlation matrix?"
        )
    return values


def refuse_correlation_matrix(samples: Floats) -> None:
    """Refuse a matrix given as samples, which would yield plausible clusters of the wrong thing."""
    n, p = samples.shape
    if n == p and _is_correlation(samples) and np.allclose(samples, samples.T):
        raise ValueError(
            "This is a correlation matrix, not a table of samples x variables. "
            "Give the samples, or use CORD(input='cor') in Python."
        )


def _is_correlation(values: Floats) -> bool:
    within = max(values.max(), -values.min()) <= 1 + TOLERANCE
    return bool(within and np.diag(values).min() >= 1 - TOLERANCE)


def _as_numbers(X: Any) -> Floats:
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        kinds = np.array([dtype.kind for dtype in X.dtypes])
        _refuse(
            X, ~np.isin(kinds, list("biuf")), "Values that are not numbers", "Drop or convert them"
        )
        return np.asarray(X.to_numpy(dtype=np.float64, na_value=np.nan))
    if np.iscomplexobj(X):
        raise ValueError("Complex numbers have no order or real correlation. Give real numbers.")
    return np.asarray(unmasked(X), dtype=np.float64)


def _column_ranges(
    X: ArrayLike, values: Floats, lacking: Flags | np.bool_ = np.False_
) -> tuple[Floats, Floats]:
    low, high = values.min(axis=0), values.max(axis=0)
    _refuse(X, np.isnan(low) & ~lacking, "Missing values (NaN)", "Drop or fill them")
    _refuse(X, np.isinf(low) | np.isinf(high), "Infinite values (inf)", "Drop or replace them")
    return low, high
