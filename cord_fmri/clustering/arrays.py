"""The kinds of array that the package passes around, and the arithmetic that all layers need."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAD_TO_SD = 1.4826  # from a median absolute deviation to a Gaussian's standard deviation
# What all columns share is measured as well on this many as on any number.
SAMPLED_COLUMNS = 1024


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """A quotient that is NaN, with no warning, wherever `bottom` is not above 0."""
    divisor = np.asarray(bottom, dtype=float)
    return np.asarray(np.asarray(top) / np.where(divisor > 0, divisor, np.nan))


def unmasked(values: Any) -> Any:
    """A masked array with NaN where it is masked, since NumPy's conversions drop the mask."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.where(values.mask, np.nan, values.data) if np.ma.is_masked(values) else values.data


def standardise(values: Floats) -> Floats:
    """Columns of mean 0 and variance 1."""
    centred = values - values.mean(axis=0)
    return np.asarray(centred / centred.std(axis=0))


def some_columns(values: Floats, most: int = SAMPLED_COLUMNS) -> Floats:
    """All columns, or an even sample of very many."""
    return values[:, :: math.ceil(values.shape[1] / most)]
