"""How many independent samples a set of autocorrelated series is worth."""

from collections.abc import Sequence

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers


def autocorrelation(series: Floats, times: Integers, lags: int) -> tuple[Floats, Floats]:
    """Mean autocorrelation of standardised series at lags 0 to `lags`, and the pairs at each."""
    size = int(times[-1]) + 1 + lags

    def lagged_products(values: Floats) -> Floats:
        power = np.mean(np.abs(_spectrum(values, times, size)) ** 2, axis=1)
        return np.fft.irfft(power, size)[: lags + 1]

    pairs = np.rint(lagged_products(np.ones((len(times), 1))))
    return np.where(pairs > 0, lagged_products(series) / np.maximum(pairs, 1), 0.0), pairs


def effective_size(series: Floats, times: Integers, removed: Floats) -> float:
    """The `n` at which unrelated white series would have correlations as widely spread as these.

    With `S` the series' covariance over time, a null correlation has variance tr(S²) / tr(S)².
    `S` is the measured autocorrelation with the regressors (`removed`, orthonormal columns)
    projected out, so a regressor in a band that is already empty is not charged for twice.
    """
    n = len(times)
    lags = int(min(n // 4, 2 * np.sqrt(n)))
    rho, pairs = autocorrelation(series, times, lags)
    size = int(times[-1]) + 1 + 2 * lags
    kernel = np.concatenate([rho, np.zeros(size - 2 * lags - 1), rho[:0:-1]])
    response = np.fft.rfft(kernel)[:, None]
    smeared = np.fft.irfft(_spectrum(removed, times, size) * response, size, axis=0)[times]
    inner = removed.T @ smeared
    trace = n - np.trace(inner)
    squares = 2 * pairs @ rho**2 - n - 2 * np.sum(smeared**2) + np.sum(inner**2)
    return float(np.clip(trace**2 / squares, 1, max(1, n - removed.shape[1])))


def pooled_size(rows: Sequence[int], effective: Sequence[float]) -> float:
    """The effective size of standardised runs put end to end."""
    return sum(rows) ** 2 / sum(n**2 / size for n, size in zip(rows, effective, strict=True))


def _spectrum(values: Floats, times: Integers, size: int) -> np.ndarray:
    on_clock = np.zeros((size, values.shape[1]))
    on_clock[times] = values
    return np.fft.rfft(on_clock, axis=0)
