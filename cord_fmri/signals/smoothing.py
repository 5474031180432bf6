"""Smoothing in time, which gives back what whitening would lose to noise.

Whitening gives every frequency the same weight. Above the haemodynamic band that is weight for
thermal noise and breathing, so correlations shrink: the shorter the TR, the more. A Gaussian
kernel takes it off again. Its width comes from the series, and so needs no TR.
"""

from functools import lru_cache

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.signals.spectra import cross_power, fast_length, fourier

# Shares that whitened series must keep of the input's correlation size, and of the best width's
# clarity (size over sampling error). Series that keep the TOLERATED shares are left as they
# are, since smoothing costs samples; the others are smoothed until they keep the WANTED ones.
# Set on the simulated BOLD of tests/synthetic_runs.py. Clarity decides under heavy thermal noise.
TOLERATED_SIZE, WANTED_SIZE = 0.75, 0.92
TOLERATED_CLARITY, WANTED_CLARITY = 0.9, 0.99
# Standard deviations of the kernel, in rows. The widest is 3.2 s at a TR of 0.4 s.
WIDTHS = np.concatenate([[0.0], np.geomspace(0.35, 8, 48)])
# Smoothing this wide leaves the slow signal, in which networks are strongest.
SLOW_WIDTH = 2.5
# How many standard errors show that slow signal is more strongly correlated than fast signal.
# Without this test, plain autoregressive series with weak networks lose 30% of their samples.
CLEARLY_SLOWER = 3.0


def smooth(series: Floats, depth: Integers, width: float) -> Floats:
    """Convolve each stretch of rows with a Gaussian kernel whose centre has a weight of 1."""
    smoothed = series.copy()
    for lag, weight in enumerate(_kernel(width), 1):
        weights = weight * (depth[lag:, None] >= lag)
        smoothed[lag:] += weights * series[:-lag]
        smoothed[:-lag] += weights * series[lag:]
    return smoothed


def smoothing_width(before: Floats, after: Floats, times: Integers, depth: Integers) -> float:
    """Choose the kernel's width, often 0, from standardised series `before` and `after` whitening.

    The correlations of each half of the run are measured along the pattern of the other half, so
    that sampling error does not count as signal.
    """
    if before.shape[1] < 3:
        return 0.0
    halves = np.array_split(smooth(after, depth, SLOW_WIDTH), 2)
    patterns = [_pattern(half) for half in reversed(halves)]

    def along_pattern(series: Floats) -> Floats:
        pairs = zip(np.array_split(series, 2), patterns, strict=True)
        return np.vstack([half @ pattern for half, pattern in pairs])

    length = fast_length(int(times[-1]) + 1)
    transformed = fourier(after, times, length)
    power = cross_power(transformed, transformed)
    shared = cross_power(transformed, fourier(along_pattern(after), times, length))
    gains = _gains(length)
    sizes = gains @ shared / (gains @ power)
    original = np.vdot(before, along_pattern(before)) / before.size
    if original <= 0 or not _is_stronger_when_slow(shared, power):
        return 0.0
    clarity = gains @ shared / np.sqrt(gains**2 @ power**2)
    if min(sizes.max(), clarity.max()) <= 0:
        return 0.0
    # A drift that regions share is in the input's correlations, and no width brings it back.
    size, clarity = sizes / min(original, sizes.max()), clarity / clarity.max()
    if size[0] >= TOLERATED_SIZE and clarity[0] >= TOLERATED_CLARITY:
        return 0.0
    return float(WIDTHS[max(np.argmax(size >= WANTED_SIZE), np.argmax(clarity >= WANTED_CLARITY))])


def has_networks(series: Floats, unrelated: Floats) -> bool:
    """Whether the correlations of the two halves agree well beyond those of `unrelated` series.

    Unrelated series agree a little too, since one regression over the run ties its halves together.
    """
    found, by_chance = (
        np.mean(np.multiply(*map(_pattern, np.array_split(values, 2))))
        for values in (series, unrelated)
    )
    return bool(found > 2 * by_chance)


def _kernel(width: float) -> Floats:
    """The Gaussian kernel's weights, from lag 1."""
    return np.exp(-0.5 * (np.arange(1, int(3.5 * width) + 1) / width) ** 2)


@lru_cache(maxsize=8)
def _gains(length: int) -> Floats:
    """The factor by which smoothing multiplies the power, as widths x frequencies."""
    kernels = np.zeros((len(WIDTHS), len(_kernel(WIDTHS[-1])) + 1))
    for row, weights in zip(kernels, map(_kernel, WIDTHS), strict=True):
        row[1 : len(weights) + 1] = weights
    return np.asarray((1 + 2 * np.fft.rfft(kernels, length).real) ** 2)


def _pattern(series: Floats) -> Floats:
    """The correlations less their mean, which a global signal sets; zero on the diagonal."""
    scaled = series / (np.linalg.norm(series, axis=0) + 1e-12)
    R = scaled.T @ scaled
    R -= (R.sum() - np.trace(R)) / (R.size - len(R))
    np.fill_diagonal(R, 0)
    return np.asarray(R)


def _is_stronger_when_slow(shared: Floats, power: Floats) -> bool:
    """Test whether slow signal is the more correlated, over the nearly independent frequencies."""
    excess = shared - power * shared.sum() / power.sum()
    slowness = np.cos(np.linspace(0, np.pi, len(power)))
    scores = excess * (slowness - np.average(slowness, weights=power))
    return bool(scores.sum() > CLEARLY_SLOWER * np.linalg.norm(scores))
