"""How many independent samples a set of autocorrelated series is worth."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import fft

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.edges import edges

# Their 18,336 correlations fix the spread to about 1%.
SURROGATES = 192
_MOST_VALUES = 2**23
_MATCHING_ROUNDS = 5


def autocorrelation(series: Floats, times: Integers, lags: int) -> tuple[Floats, Floats]:
    """Mean autocorrelation of columns of mean 0 at lags 1 to `lags`, and the pairs at each."""
    size = _fast_length(int(times[-1]) + 1 + lags)

    def lagged_products(values: Floats) -> Floats:
        on_clock = np.zeros((values.shape[1], size))
        on_clock[:, times] = values.T
        power = np.mean(np.abs(fft.rfft(on_clock)) ** 2, axis=0)
        return np.asarray(fft.irfft(power, size)[: lags + 1])

    pairs = np.rint(lagged_products(np.ones((len(times), 1))))
    covariance = np.where(pairs > 0, lagged_products(series) / np.maximum(pairs, 1), 0.0)
    return covariance[1:] / covariance[0], pairs[1:]


def effective_size(
    whitened: Floats,
    times: Integers,
    removed: Floats,
    lag_one: float,
    whiten: Callable[[Floats], Floats],
) -> float:
    """One over the variance that the correlation of two unrelated series like these would have.

    Bartlett's formula gives it from the autocorrelation left in `whitened`, but knows nothing of
    regressors and gaps. So it is scaled by how far it is out on unrelated series, with the same
    `lag_one` before whitening, that are put through the same censoring, regression and filter.
    """
    null = whiten(_surrogates(times, removed, lag_one))
    spread = np.mean(edges(np.asarray(np.corrcoef(null.T))) ** 2)
    size = _bartlett(null - null.mean(axis=0), times) / (spread * _bartlett(whitened, times))
    return float(np.clip(size, 1, max(1, len(times) - removed.shape[1])))


def pooled_size(rows: Sequence[int], effective: Sequence[float]) -> float:
    """The effective size of standardised runs put end to end."""
    return sum(rows) ** 2 / sum(n**2 / size for n, size in zip(rows, effective, strict=True))


def _bartlett(series: Floats, times: Integers) -> float:
    """The variance of a null correlation. Far lags would add more noise than they hold signal."""
    n = len(times)
    rho, pairs = autocorrelation(series, times, int(min(n // 4, 2 * np.sqrt(n))))
    return float(n + 2 * pairs @ rho**2) / n**2


def _surrogates(times: Integers, removed: Floats, lag_one: float) -> Floats:
    """Residuals of AR(1) series, whose memory is adjusted for what the regression takes away."""
    size = _fast_length(int(times[-1]) + 200)
    count = int(np.clip(_MOST_VALUES // size, 32, SURROGATES))
    noise = fft.rfft(np.random.default_rng(0).standard_normal((count, size)))
    adjacent, memory = np.flatnonzero(np.diff(times) == 1), lag_one
    for _ in range(_MATCHING_ROUNDS if removed.shape[1] > 1 and len(adjacent) else 1):
        memory = float(np.clip(memory, -0.98, 0.98))
        drawn = fft.irfft(noise / fft.rfft([1, -memory], size), size).T[times]
        residuals: Floats = drawn - removed @ (removed.T @ drawn)
        products = np.sum(residuals[adjacent] * residuals[adjacent + 1]) / max(len(adjacent), 1)
        memory += lag_one - products * len(times) / np.sum(residuals**2)
    return residuals


def _fast_length(least: int) -> int:
    """The next multiple of a large power of two, which the FFT is quick at."""
    step = 1 << max(least.bit_length() - 3, 0)
    return -(-least // step) * step
