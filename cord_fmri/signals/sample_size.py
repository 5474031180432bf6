"""The effective sample size of autocorrelated series."""

from collections.abc import Sequence

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.signals.spectra import autocorrelation, pair_counts

REPORTED_LAGS = 10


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
