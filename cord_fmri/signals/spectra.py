"""Spectra and autocorrelations of series with gaps, on their true times."""

import math

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats, Integers


def fast_length(least: int) -> int:
    """The next multiple of a large power of two, which the FFT is quick at."""
    step = 1 << max(least.bit_length() - 3, 1)
    return math.ceil(least / step) * step


def fourier(series: Floats, times: Integers, length: int) -> NDArray[np.complex128]:
    """Transform to columns x frequencies, with zeros in the gaps and from the end to `length`."""
    if times[-1] == len(times) - 1:
        return fft.rfft(np.ascontiguousarray(series.T), length)
    on_clock = np.zeros((series.shape[1], length))
    on_clock[:, times] = series.T
    return fft.rfft(on_clock)


def periodogram(series: Floats, times: Integers, length: int) -> Floats:
    """The mean power of the columns at each frequency."""
    transformed = fourier(series, times, length)
    return cross_power(transformed, transformed) / len(transformed)


def cross_power(first: NDArray[np.complex128], second: NDArray[np.complex128]) -> Floats:
    """The real part of two transforms' cross-spectrum, summed over their columns."""
    products = np.einsum("jf,jf->f", first.view(float), second.view(float))
    return np.asarray(products[::2] + products[1::2])


def autocorrelation(series: Floats, times: Integers, lags: int) -> Floats:
    """The mean autocorrelation of columns of mean 0, at lags 1 to `lags`."""
    pairs = pair_counts(times, lags)
    covariance = _lagged_products(series, times, lags) * (pairs > 0) / np.maximum(pairs, 1)
    return np.asarray(covariance[1:] / covariance[0])


def pair_counts(times: Integers, lags: int) -> Floats:
    """Count the pairs of times that lie 0 to `lags` apart."""
    return np.rint(_lagged_products(np.ones((len(times), 1)), times, lags))


def _lagged_products(series: Floats, times: Integers, lags: int) -> Floats:
    length = fast_length(int(times[-1]) + 1 + lags)
    return fft.irfft(periodogram(series, times, length), length)[: lags + 1]
