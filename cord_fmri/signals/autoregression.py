"""Burg's autoregressive lattice, on series that are broken into unbroken stretches.

`depth[t]` is how many rows of the same stretch come before row `t`, and so how far back a
prediction of that row may look. Burg's estimate needs no correction for short stretches, and its
filter is always stable.
"""

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers

MAX_ORDER = 20
ROWS_PER_COEFFICIENT = 10
# No scanner's noise is 30 dB below the signal: a spectrum that falls so far was filtered.
STOP_BAND = 1e-3
# For filtered series the fit pretends that this much white noise is present, so that it evens
# out the pass band without raising the stop band, which holds leakage and rounding error.
NOISE_FLOOR = 0.1


def stretch_depth(times: Integers) -> Integers:
    rows = np.arange(len(times))
    starts = np.where(np.diff(times, prepend=times[0] - 2) > 1, rows, 0)
    return rows - np.maximum.accumulate(starts)


def fit_reflections(series: Floats, depth: Integers, *, shared: bool) -> Floats:
    """Reflection coefficients, order x (1 or columns), of standardised series, cut by BIC."""
    _, polynomial = _burg(series, depth, shared=True, floor=0.0)
    floor = NOISE_FLOOR if _is_filtered(polynomial[:, 0]) else 0.0
    return _burg(series, depth, shared=shared, floor=floor)[0]


def innovations(series: Floats, depth: Integers, reflections: Floats) -> Floats:
    """Prediction errors of equal variance. Early rows of a stretch use the lags they have."""
    errors, forward, backward = series.copy(), series.copy(), series.copy()
    for order, reflection in enumerate(reflections, 1):
        rows = np.flatnonzero(depth >= order)
        _advance(forward, backward, rows, reflection)
        ahead = forward[rows]
        spread = np.sqrt(np.mean(ahead**2, axis=0))
        errors[rows] = ahead / np.maximum(spread, np.finfo(float).tiny)
    return errors


def _advance(forward: Floats, backward: Floats, rows: Integers, reflection: Floats) -> None:
    ahead, behind = forward[rows], backward[rows - 1]
    forward[rows] = ahead - reflection * behind
    backward[rows] = behind - reflection * ahead


def _burg(series: Floats, depth: Integers, *, shared: bool, floor: float) -> tuple[Floats, Floats]:
    """The reflection coefficients, and the prediction-error polynomial that they make."""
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
