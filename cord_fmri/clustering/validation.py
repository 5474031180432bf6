"""Checks that turn what a caller gives into arrays the kernels can trust."""

import numpy as np
import psutil
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Flags, Floats

MIN_SAMPLES = 3
MAX_SAMPLES = 100_000
MAX_VARIABLES = 100_000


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
    values = np.asarray(X, dtype=np.float64)
    low, high = values.min(axis=0), values.max(axis=0)
    _refuse(X, np.isnan(low), "Missing values (NaN)", "Drop or fill them")
    _refuse(X, np.isinf(low) | np.isinf(high), "Infinite values", "Drop or replace them")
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
    available = psutil.virtual_memory().available
    if needed > available:
        raise ValueError(
            f"Not enough memory: {job} needs {needed / 1e9:.1f} GB and {available / 1e9:.1f} GB "
            "is available. Use fewer variables or a larger machine."
        )
