"""Checks that turn what a caller gives into arrays the kernels can trust."""

from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Flags, Floats

MIN_SAMPLES = 3
MAX_SAMPLES = 100_000
MAX_VARIABLES = 100_000
TOLERANCE = 1e-6  # of the largest entry: allows for a matrix computed in float32


def as_samples(X: ArrayLike) -> Floats:
    """Samples x variables as float64; a ValueError names any column without a correlation."""
    shape = np.shape(X)
    if len(shape) != 2 or not shape[1]:
        raise ValueError(f"Expected a table of samples x variables, but its shape is {shape}.")
    n, p = shape
    if n < MIN_SAMPLES:
        raise ValueError(f"Too few rows: correlations need {MIN_SAMPLES} samples, not {n}.")
    if n > MAX_SAMPLES or p > MAX_VARIABLES:
        raise ValueError(
            f"The table has {n:,} samples and {p:,} variables, past the limits of "
            f"{MAX_SAMPLES:,} samples and {MAX_VARIABLES:,} variables. Use a part of it."
        )
    values = _as_numbers(X)
    low, high = _column_ranges(X, values)
    _refuse(X, low == high, "Constant values", "A constant has no correlation: drop it")
    return values


def _refuse(X: ArrayLike, faulty: Flags, fault: str, remedy: str) -> None:
    columns = np.flatnonzero(faulty)
    if columns.size:
        names = getattr(X, "columns", range(faulty.size))
        listed = ", ".join(str(names[column]) for column in columns[:5])
        more = f" and {columns.size - 5} more" if columns.size > 5 else ""
        raise ValueError(f"{fault} in column{'s' * (columns.size > 1)} {listed}{more}. {remedy}.")


def require_memory(needed: int, job: str) -> None:
    """Refuse a job that would run out of memory part of the way through."""
    if needed < 50e6:  # asking the system costs more than a small job
        return
    available = psutil.virtual_memory().available
    if needed > available:
        raise ValueError(
            f"Not enough memory: {job} needs {needed / 1e9:.1f} GB and {available / 1e9:.1f} GB "
            "is available. Use fewer variables or a larger machine."
        )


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
    """Its rows would pass for samples, and give plausible clusters of the wrong thing."""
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
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    return np.asarray(X, dtype=np.float64)


def _column_ranges(X: ArrayLike, values: Floats) -> tuple[Floats, Floats]:
    low, high = values.min(axis=0), values.max(axis=0)
    _refuse(X, np.isnan(low), "Missing values (NaN)", "Drop or fill them")
    _refuse(X, np.isinf(low) | np.isinf(high), "Infinite values (inf)", "Drop or replace them")
    return low, high
