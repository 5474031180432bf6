"""Prewhitening: removing the dependence between one volume and the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats, some_columns, standardise, unmasked
from cord_fmri.errors import InputError
from cord_fmri.inputs.settings import WHITENING_MODES
from cord_fmri.signals.autoregression import NOISE_FLOOR, WHITE_NOISE, burg, stretch_depth
from cord_fmri.signals.regression import PriorRegression, Regression
from cord_fmri.signals.sample_size import (
    REPORTED_LAGS,
    correlogram,
    draw_surrogates,
    effective_size,
)
from cord_fmri.signals.smoothing import has_networks, smooth, smoothing_width


@dataclass(frozen=True)
class Whitened:
    series: Floats  # standardised; NaN in censored rows and unusable columns
    n_effective: float
    n_effective_before: float
    order: int  # the largest, where each column has its own
    smoothing: float  # the standard deviation of the kernel, in rows
    autocorrelation_before: Floats  # mean over columns, from lag 1
    autocorrelation_after: Floats


def prewhiten(X: Any, mode: str = "shared") -> Any:
    """Remove the autocorrelation of time series, as far as their correlations allow.

    An autoregressive filter whitens the columns. Where that would bury their correlations in
    fast noise, as at a short TR, the result is smoothed again until they keep nine tenths of
    their size. Such series, and those that were low-passed, stay somewhat autocorrelated.

    Parameters
    ----------
    X : array-like, pandas.DataFrame or pandas.Series of shape (n_samples, n_variables)
        One row per time point; one dimension means one variable. A row that is all NaN is a gap,
        which no lag crosses. Masked values count as NaN.
    mode : {"shared", "per-roi", "none"}, default "shared"
        One filter for all columns, one for each, or none. Filters that differ shift the columns
        against each other and weaken their correlations.

    Returns
    -------
    numpy.ndarray, pandas.DataFrame or pandas.Series
        Of the shape, kind and labels of `X`, with columns of mean 0 and variance 1. Gaps, and
        columns that are constant or all NaN, are NaN.

    Raises
    ------
    InputError
        If there are under 3 rows, or a column holds text or lacks only some of its values.

    References
    ----------
    .. [1] Burg, J. P. (1975). Maximum entropy spectral analysis. PhD thesis, Stanford University.

    Examples
    --------
    >>> import numpy as np
    >>> from cord_fmri import prewhiten
    >>> walks = np.random.default_rng(0).standard_normal((500, 4)).cumsum(axis=0)
    >>> white = prewhiten(walks)
    >>> white.shape
    (500, 4)
    >>> bool(abs(np.mean(white[1:] * white[:-1])) < 0.1)
    True
    """
    if isinstance(X, pd.Series):
        return prewhiten(X.to_frame(), mode).iloc[:, 0].rename(X.name)
    if isinstance(X, pd.DataFrame):
        text = X.select_dtypes(exclude=["number", "bool"]).columns
        if len(text):
            raise InputError(
                f"Column {text[0]!r} does not hold numbers. Drop it, or make it the index."
            )
        series = prewhiten(X.to_numpy(float, na_value=np.nan), mode)
        return pd.DataFrame(series, index=X.index, columns=X.columns)
    values = np.asarray(unmasked(X), dtype=float)
    if values.ndim not in (1, 2):
        raise InputError(f"X has {values.ndim} dimensions; give samples x variables.")
    columns = values[:, None] if values.ndim == 1 else values
    return whiten(columns, mode).series.reshape(values.shape)


def whiten(
    values: Floats,
    mode: str = "shared",
    removed: Regression | None = None,
    prior: PriorRegression | None = None,
    unfiltered: Floats | None = None,
) -> Whitened:
    """Whiten one run. Our regression (`removed`) and a `prior` one lower its effective size.

    If we low-passed series that another pipeline had cleaned, `unfiltered` is how they came.
    """
    if mode not in WHITENING_MODES:
        raise InputError(
            f"Unknown prewhitening {mode!r}; choose from {', '.join(WHITENING_MODES)}."
        )
    times = np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(times) < 3:
        raise InputError(f"Prewhitening needs at least 3 rows of numbers, and has {len(times)}.")
    usable, depth = _usable_columns(values[times]), stretch_depth(times)
    before = standardise(values[np.ix_(times, usable)])
    sampled = some_columns(before)

    described = burg(sampled, depth, shared=True)
    floor = NOISE_FLOOR if described.has_stop_band else 0.0
    if mode == "none":
        model = WHITE_NOISE
    elif mode == "per-roi":
        model = burg(before, depth, shared=False, floor=floor)
    else:
        model = burg(sampled, depth, shared=True, floor=floor) if floor else described
    after = standardise(model.innovations(before, depth))
    order = len(model.reflections)

    centring = Regression(np.full((len(times), 1), len(times) ** -0.5))
    removed = removed or centring
    if unfiltered is None:
        unrelated = draw_surrogates(sampled, times, described, removed, prior)
    else:
        # Match surrogates before our filter, which would hide the earlier pipeline's pass band.
        given = some_columns(standardise(unfiltered[np.ix_(times, usable)]))
        spectrum = burg(given, depth, shared=True)
        unrelated = removed.residuals(draw_surrogates(given, times, spectrum, centring, prior))
    width = smoothing_width(sampled, some_columns(after), times, depth) if order else 0.0
    if width and has_networks(sampled, unrelated):
        after = standardise(smooth(after, depth, width))
    else:
        width = 0.0
    unrelated_after = smooth(model.averaged().innovations(unrelated, depth), depth, width)
    series = np.full(values.shape, np.nan)
    series[np.ix_(times, usable)] = after
    curve_before = correlogram(sampled, times)
    curve_after = correlogram(some_columns(after), times)
    return Whitened(
        series,
        effective_size(curve_after, unrelated_after, times, removed.freedom),
        effective_size(curve_before, unrelated, times, removed.freedom),
        order,
        width,
        curve_before[:REPORTED_LAGS],
        curve_after[:REPORTED_LAGS],
    )


def _usable_columns(rows: Floats) -> Flags:
    broken = ~np.isfinite(rows).all(axis=0) & ~np.isnan(rows).all(axis=0)
    if broken.any():
        raise InputError(
            f"Column {np.argmax(broken) + 1} has missing or infinite values in rows where other "
            "columns have numbers. Fill them, drop the column, or make those whole rows NaN."
        )
    usable = np.ptp(rows, axis=0) > 0
    if not usable.any():
        raise InputError("Every column is constant, so there is nothing to whiten.")
    return np.asarray(usable)
