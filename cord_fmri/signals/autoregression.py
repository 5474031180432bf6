"""Burg's autoregressive lattice, on series that are broken into unbroken stretches.

`depth[t]` is how many rows of the same stretch come before row `t`, and so how far back a
prediction of that row may look. Burg's estimate needs no correction for short stretches, and its
filter is always stable.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers

MAX_ORDER = 20
ROWS_PER_COEFFICIENT = 10
# No scanner's noise is 30 dB below the signal: a spectrum that falls so far was filtered.
STOP_BAND = 1e-3
# For filtered series the fit pretends that this much white noise is present, so that it evens
# out the pass band without raising the stop band, which holds leakage and rounding error.
NOISE_FLOOR = 0.1


@dataclass(frozen=True)
class Filter:
    """Each array has one column, or one for each series."""

    depth: Integers
    reflections: Floats  # a row an order, from 1
    weights: Floats  # a row a sample

    def __call__(self, series: Floats) -> Floats:
        """The weighted errors of predicting each row from those before it."""
        errors = series.copy()
        for rows, ahead in _stages(series, self.depth, self.reflections):
            errors[rows] = ahead
        return errors * self.weights

    def averaged(self) -> "Filter":
        """One filter that is typical of the series' own."""
        means = (one.mean(axis=1, keepdims=True) for one in (self.reflections, self.weights))
        return Filter(self.depth, *means)


def no_filter(times: Integers) -> Filter:
    return Filter(np.zeros_like(times), np.empty((0, 1)), np.ones((len(times), 1)))


def fit_filter(series: Floats, times: Integers, *, shared: bool) -> Filter:
    """Fit standardised series, with the order that BIC prefers.

    The first rows of a stretch use the lags they have. What is left in them is partly the slow
    signal that neighbouring stretches share, so they are weighted down by how much is left.
    """
    rows = np.arange(len(times))
    starts = np.where(np.diff(times, prepend=times[0] - 2) > 1, rows, 0)
    depth = rows - np.maximum.accumulate(starts)
    reflections, polynomial = _burg(series, depth, shared=True, floor=0.0)
    floor = NOISE_FLOOR if _is_filtered(polynomial[:, 0]) else 0.0
    if floor or not shared:
        reflections, _ = _burg(series, depth, shared=shared, floor=floor)
    stages = chain([series], (ahead for _, ahead in _stages(series, depth, reflections)))
    left = np.array([np.mean(one**2, None if shared else 0) for one in stages]) + 1e-12
    weights = np.minimum(left[-1] / left, 1).reshape(len(left), -1)
    return Filter(depth, reflections, weights[np.minimum(depth, len(reflections))])


def _stages(
    series: Floats, depth: Integers, reflections: Floats
) -> Iterator[tuple[Integers, Floats]]:
    """For each order, the rows that can look so far back, and their prediction errors."""
    forward, backward = series.copy(), series.copy()
    for order, reflection in enumerate(reflections, 1):
        rows = np.flatnonzero(depth >= order)
        _advance(forward, backward, rows, reflection)
        yield rows, forward[rows]


def _advance(forward: Floats, backward: Floats, rows: Integers, reflection: Floats) -> None:
    ahead, behind = forward[rows], backward[rows - 1]
    forward[rows] = ahead - reflection * behind
    backward[rows] = behind - reflection * ahead


def _burg(series: Floats, depth: Integers, *, shared: bool, floor: float) -> tuple[Floats, Floats]:
    """The reflection coefficients, and the prediction-error polynomial of the highest order."""
    width, independent = (1, _independent_columns(series)) if shared else (series.shape[1], 1.0)
    axis = None if shared else 0
    forward, backward = series.copy(), series.copy()
    polynomial = np.ones((1, width))
    reflections, evidence = [np.zeros(width)], [np.zeros(width)]
    for order in range(1, MAX_ORDER + 1):
        rows = np.flatnonzero(depth >= order)
        if len(rows) < ROWS_PER_COEFFICIENT * order:
            break
        ahead, behind = forward[rows], backward[rows - 1]
        polynomial = np.vstack([polynomial, np.zeros(width)])
        cross = np.mean(ahead * behind, axis) + floor * np.sum(polynomial * polynomial[::-1], 0)
        power = np.mean(ahead**2 + behind**2, axis) / 2 + floor * np.sum(polynomial**2, 0)
        reflection = cross / (power + 1e-12)
        _advance(forward, backward, rows, reflection)
        polynomial = polynomial - reflection * polynomial[::-1]
        count = len(rows) * independent
        reflections.append(reflection)
        evidence.append(evidence[-1] - count * np.log1p(-(reflection**2)) - np.log(count))
    best = np.argmax(evidence, axis=0)
    chosen = np.where(np.arange(len(reflections))[:, None] <= best, reflections, 0.0)
    return chosen[1 : best.max() + 1], polynomial


def _independent_columns(series: Floats) -> float:
    """How many uncorrelated series would carry as much evidence about the filter."""
    n, p = series.shape
    gram = series.T @ series if p <= n else series @ series.T
    return float((n * p) ** 2 / np.sum(gram**2))


def _is_filtered(polynomial: Floats) -> bool:
    spectrum = 1 / np.maximum(np.abs(np.fft.rfft(polynomial, 512)) ** 2, 1e-24)
    return bool(spectrum.min() < STOP_BAND * spectrum.mean())
