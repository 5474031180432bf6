"""The effective sample size of autocorrelated series.

It is calibrated on surrogates: unrelated series that look like a run's own, and have been cleaned
as those were.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy import fft

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.signals.autoregression import Autoregression, stretch_depth
from cord_fmri.signals.regression import PriorRegression, Regression, regression
from cord_fmri.signals.spectra import autocorrelation, fast_length, pair_counts, periodogram

REPORTED_LAGS = 10
# The 4,560 correlations among this many surrogates fix the effective size to about 2%.
SURROGATES = 96
_TRIAL = 40  # the surrogates that are drawn while their spectrum is being adjusted
_MOST_VALUES = 2**22
# With one round for the cutoff, XCP-D's series at a TR of 0.8 s get a size 16% too small.
_CUTOFF_ROUNDS, _MOST_ROUNDS = 4, 7
_MATCHED = 0.02  # the mean relative error of the power, at which matching stops
_BANDS = 48  # of frequencies, in which the surrogates' power is matched to the series'
# Spectra that end below this, in cycles per row, were filtered. Unfiltered ones reach 0.36.
_FILTERED_BELOW = 0.29


def correlogram(series: Floats, times: Integers) -> Floats:
    """The mean autocorrelation from lag 1, at least as far as `effective_size` needs it."""
    return autocorrelation(series, times, max(_lags(times), REPORTED_LAGS))


def effective_size(curve: Floats, surrogates: Floats, times: Integers, most: int) -> float:
    """Estimate one over the variance that the correlation of two unrelated series would have.

    Bartlett's formula gives it from their `correlogram`, the `curve`, but knows nothing of
    regressors and gaps. So it is scaled by how far it is out on `surrogates`.
    """
    surrogates = surrogates - surrogates.mean(axis=0)
    R = np.corrcoef(surrogates.T)
    variance = (np.sum(R**2) - len(R)) / (R.size - len(R))
    size = _bartlett(correlogram(surrogates, times), times) / (variance * _bartlett(curve, times))
    return float(np.clip(size, 1, max(1, most)))


def pooled_size(rows: Sequence[int], effective: Sequence[float]) -> float:
    """The effective size of standardised runs put end to end."""
    return sum(rows) ** 2 / sum(n**2 / size for n, size in zip(rows, effective, strict=True))


def _lags(times: Integers) -> int:
    """The number of lags to use. Farther ones would add more noise than they hold signal."""
    return int(min(len(times) // 4, 2 * np.sqrt(len(times))))


def _bartlett(curve: Floats, times: Integers) -> float:
    """The variance of a null correlation."""
    n, lags = len(times), _lags(times)
    return float(n + 2 * pair_counts(times, lags)[1:] @ curve[:lags] ** 2) / n**2


def draw_surrogates(
    series: Floats,
    times: Integers,
    model: Autoregression,
    ours: Regression,
    prior: PriorRegression | None,
) -> Floats:
    """Draw noise that has the spectrum of `series` after the same gaps and regressions.

    It starts with the spectrum of `model`, or of a Butterworth filter if another pipeline filtered
    the series, and is then adjusted for what the regressions take away.
    """
    depth = stretch_depth(times)
    volumes = len(prior.fitted) if prior else int(times[-1]) + 1
    cutoff = top = _top_frequency(series, depth)
    filtered = ours.band is None and top < _FILTERED_BELOW
    length = fast_length(2 * volumes if filtered and prior else volumes + 100)
    count = int(np.clip(_MOST_VALUES // length, 32, SURROGATES))
    white = np.random.default_rng(0).standard_normal((count, length))
    noise = fft.rfft(_padded(white[:, :volumes], length) if filtered and prior else white)
    frequencies = np.linspace(0, 0.5, length // 2 + 1)

    def cleaned(gain: Floats, theirs: Regression | None, count: int = _TRIAL) -> Floats:
        drawn = fft.irfft(noise[:count] * gain, length).T
        if prior and theirs:
            fitted = np.flatnonzero(prior.fitted)
            drawn[fitted] = theirs.residuals(drawn[fitted])
            drawn = drawn[prior.start :]
        return ours.residuals(drawn[times])

    if filtered:
        for _ in range(_CUTOFF_ROUNDS):
            band = partial(_butterworth, low=prior.high_pass if prior else 0.0, high=cutoff)
            gain, theirs = band(frequencies), _prior_regression(prior, band)
            cutoff = min(cutoff * top / _top_frequency(cleaned(gain, theirs), depth), 0.49)
    else:
        # A low-pass filter of our own gives the surrogates their stop band itself.
        gain = np.sqrt(model.spectrum(length)) if ours.band is None else np.ones(len(frequencies))
        theirs = _prior_regression(prior, None)
    wanted = _band_power(series, times, length)
    for _ in range(_MOST_ROUNDS):
        found = _band_power(cleaned(gain, theirs), times, length)
        if np.abs(found - wanted).sum() < _MATCHED:
            break
        gain = gain * np.sqrt(np.clip(wanted / found, 0.1, 10))
    return cleaned(gain, theirs, count)


def _top_frequency(series: Floats, depth: Integers) -> float:
    """Estimate where the spectrum ends, in cycles a row, from stretches as short as four rows.

    Differencing multiplies a wave by twice the sine of pi times its frequency, so that after a
    few differences the fastest waves outweigh the others.
    """
    second, whole = np.diff(series, 2, axis=0), depth[3:] >= 3
    power = np.sum(second[1:][whole] ** 2 + second[:-1][whole] ** 2) / 2
    if power == 0:
        return 0.5
    growth = np.sqrt(np.sum(np.diff(second, axis=0)[whole] ** 2) / power)
    return float(np.arcsin(np.clip(growth / 2, 1e-4, 1)) / np.pi)


def _butterworth(frequencies: Floats, low: float, high: float) -> Floats:
    """The gain of XCP-D's default filter: of order 2, run forwards and backwards."""
    warped = np.tan(np.pi * np.clip(frequencies, 1e-9, 0.5 - 1e-9))
    lower, upper = np.tan(np.pi * min(low, high / 2)), np.tan(np.pi * high)
    return np.asarray(1 / (1 + ((warped**2 - lower * upper) / (warped * (upper - lower))) ** 4))


def _prior_regression(
    prior: PriorRegression | None, band: Callable[[Floats], Floats] | None
) -> Regression | None:
    """Rebuild another pipeline's regression, its regressors filtered to `band` like its data."""
    if prior is None:
        return None
    volumes, fitted = np.arange(len(prior.fitted)), np.flatnonzero(prior.fitted)
    design = prior.design - prior.design[fitted].mean(axis=0)
    if band and (spread := design[fitted].std(axis=0)).any():
        design = design[:, spread > 0] / spread[spread > 0]
        if _top_frequency(design[fitted], stretch_depth(fitted)) >= _FILTERED_BELOW:
            filled = np.array([np.interp(volumes, fitted, column[fitted]) for column in design.T])
            length = fast_length(2 * len(volumes))
            frequencies = np.linspace(0, 0.5, length // 2 + 1)
            design = fft.irfft(fft.rfft(_padded(filled, length)) * band(frequencies)).T
    return regression(design[fitted])


def _padded(rows: Floats, length: int) -> Floats:
    """Continue rows by their end values around a circle, as XCP-D pads before it filters.

    The filter then rings at both ends of the run, which costs samples too.
    """
    before = (length - rows.shape[1]) // 2
    padded = np.pad(rows, ((0, 0), (before, length - rows.shape[1] - before)), "edge")
    return np.roll(padded, -before, axis=1)


def _band_power(series: Floats, times: Integers, length: int) -> Floats:
    """The share of the power around each frequency."""
    power = periodogram(series, times, length)
    reach = max(len(power) // _BANDS // 2, 1)
    summed = np.convolve(np.pad(power, reach, "reflect"), np.ones(2 * reach + 1), "valid")
    return np.asarray(summed / summed.sum() + 1e-15)
