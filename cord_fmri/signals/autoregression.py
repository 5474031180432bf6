"""Burg's autoregressive lattice, on series that gaps break into stretches.

`depth[t]` is how many rows of the same stretch come before row `t`, and so how far back a
prediction of that row may look. Burg's estimate needs no correction for short stretches, and its
filter is always stable.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cord_fmri.clustering.arrays import Floats, Integers

MAX_ORDER = 20
ROWS_PER_COEFFICIENT = 10  # with fewer, BIC picks order 10 for some 30 rows of order 1
# No scanner's noise is 30 dB below the signal: a spectrum that falls so far was filtered.
STOP_BAND = 1e-3
# For filtered series the fit pretends that this much white noise is present, so that it evens
# out the pass band without raising the stop band, which holds leakage and rounding error.
NOISE_FLOOR = 0.1


@dataclass(frozen=True)
class Autoregression:
    """A fitted model. Each array has one column for all series, or one for each."""

    reflections: Floats  # one row per order, from 1 to the order that BIC prefers
    errors: Floats  # the mean squared prediction error, one row per order from 0
    polynomial: Floats  # the prediction-error filter of the highest order tried

    def spectrum(self, length: int) -> Floats:
        """The power at the frequencies of an FFT of this length, with a mean of 1."""
        return _spectrum(self.polynomial, length)

    @property
    def has_stop_band(self) -> bool:
        return _has_stop_band(self.polynomial)

    def innovations(self, series: Floats, depth: Integers) -> Floats:
        """The errors of predicting each row from those before it.

        The first rows of a stretch use the lags they have. What is left in them is partly the slow
        signal that neighbouring stretches share, so they are weighted down by how much is left.
        """
        order = len(self.reflections)
        filters = np.zeros((order + 1, *self.errors.shape))  # by order, lag and column
        filters[:, 0] = 1
        for lags, reflection in enumerate(self.reflections, 1):
            lower = filters[lags - 1, : lags + 1]
            filters[lags, : lags + 1] = lower - reflection * lower[::-1]
        filters *= np.minimum(self.errors[-1] / self.errors, 1)[:, None]
        padded = np.pad(series, ((order, 0), (0, 0)))
        past = sliding_window_view(padded, order + 1, axis=0)[:, :, ::-1]
        errors: Floats = np.einsum("tjk,kj->tj", past, filters[-1])
        for lags in range(order):
            errors[depth == lags] = np.einsum("tjk,kj->tj", past[depth == lags], filters[lags])
        return errors

    def averaged(self) -> "Autoregression":
        """Average the series' own models into one."""
        arrays = (self.reflections, self.errors, self.polynomial)
        return Autoregression(*(array.mean(axis=1, keepdims=True) for array in arrays))


WHITE_NOISE = Autoregression(np.empty((0, 1)), np.ones((1, 1)), np.ones((1, 1)))


def stretch_depth(times: Integers) -> Integers:
    """Count, for each row, how many consecutive times lead up to its own."""
    rows = np.arange(len(times))
    starts = np.where(np.diff(times, prepend=times[0] - 2) > 1, rows, 0)
    return np.asarray(rows - np.maximum.accumulate(starts))


def burg(series: Floats, depth: Integers, *, shared: bool, floor: float = 0.0) -> Autoregression:
    """Fit standardised series, as if white noise of variance `floor` were added to them.

    A shared fit with no floor stops once it shows a stop band, as it must be redone with a floor.
    """
    width, independent = (1, _independent_columns(series)) if shared else (series.shape[1], 1.0)
    forward, backward = (series.copy("C" if shared else "F") for _ in range(2))
    polynomial = np.ones((1, width))
    reflections, errors, evidence = [np.zeros(width)], [np.ones(width)], [np.zeros(width)]
    for order in range(1, MAX_ORDER + 1):
        rows = np.count_nonzero(depth >= order)
        if rows < ROWS_PER_COEFFICIENT * order:
            break
        forward, backward = forward[1:], backward[:-1]
        too_early = depth[order:] < order
        forward[too_early] = backward[too_early] = 0
        ahead, behind = forward.reshape(-1, width).T, backward.reshape(-1, width).T
        cross, front, back = (
            np.vecdot(*pair) / (rows * series.shape[1] / width)
            for pair in ((ahead, behind), (ahead, ahead), (behind, behind))
        )
        polynomial = np.vstack([polynomial, np.zeros(width)])
        reflection = (cross + floor * np.sum(polynomial * polynomial[::-1], axis=0)) / (
            (front + back) / 2 + floor * np.sum(polynomial**2, axis=0) + 1e-12
        )
        factor = reflection.squeeze()  # NumPy is much quicker with a scalar
        predicted = factor * backward
        backward -= factor * forward
        forward -= predicted
        polynomial = polynomial - reflection * polynomial[::-1]
        count = rows * independent
        reflections.append(reflection)
        errors.append(np.maximum(front - 2 * reflection * cross + reflection**2 * back, 1e-12))
        evidence.append(evidence[-1] - count * np.log1p(-(reflection**2)) - np.log(count))
        if shared and not floor and _has_stop_band(polynomial):
            break
    best = np.argmax(evidence, axis=0)
    orders = np.arange(best.max() + 1)[:, None]
    chosen = np.where(orders <= best, reflections[: len(orders)], 0.0)
    left = np.take_along_axis(np.array(errors), np.minimum(orders, best), axis=0)
    return Autoregression(chosen[1:], left, polynomial)


def _spectrum(polynomial: Floats, length: int) -> Floats:
    power = 1 / np.maximum(np.abs(np.fft.rfft(polynomial[:, 0], length)) ** 2, 1e-24)
    return np.asarray(power / power.mean())


def _has_stop_band(polynomial: Floats) -> bool:
    return bool(_spectrum(polynomial, 512).min() < STOP_BAND)


def _independent_columns(series: Floats) -> float:
    """The number of uncorrelated series that would carry as much evidence about the filter."""
    n, p = series.shape
    gram = series.T @ series if p <= n else series @ series.T
    return float((n * p) ** 2 / np.sum(gram**2))
