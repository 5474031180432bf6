"""Test-retest statistics over people. Rows are people or scans, and NaN marks what one lacks."""

import numpy as np
from scipy.special import fdtri, stdtrit

from cord_fmri.clustering.agreement import adjusted_rands
from cord_fmri.clustering.arrays import Flags, Floats, Integers, ratio

# Comparing each person with this many others keeps the cost linear and the error negligible.
MOST_STRANGERS = 50


def intraclass_correlation(first: Floats, second: Floats) -> Floats:
    """ICC(2,1) of each column (Shrout and Fleiss 1979); NaN with fewer than three people."""
    return _agreement(*_mean_squares(first, second))


def icc_interval(first: Floats, second: Floats, fitted: int = 1) -> tuple[Floats, Floats, Floats]:
    """ICC(2,1) of each column, and the two ends of its 95% interval (Shrout and Fleiss 1979).

    `fitted` counts the regressors, the mean among them, that the values are net of.
    """
    people, sessions, error, n = _mean_squares(first, second, fitted)
    icc = _agreement(people, sessions, error, n)
    # Satterthwaite's degrees of freedom for the mix of the sessions' and the error's mean squares.
    of_sessions, of_error = 2 * icc * sessions, (n * (1 + icc) - 2 * icc) * error
    df = ratio((of_sessions + of_error) ** 2, of_sessions**2 + ratio(of_error**2, n - fitted))
    low = _agreement(ratio(people, fdtri(n - fitted, df, 0.975)), sessions, error, n)
    high = _agreement(ratio(people, fdtri(n - fitted, df, 0.025)), sessions, error, n)
    return icc, np.where(icc == 1, 1, low), np.where(icc == 1, 1, high)


def column_correlation(values: Floats, covariate: Floats) -> tuple[Floats, Floats]:
    """Each column's r with the covariate, and the |r| that p = 0.05 needs; NaN under 4 people."""
    known = np.isfinite(values) & np.isfinite(covariate)[:, None]
    n = known.sum(axis=0)
    x, y = _centred(values, known, n)[0], _centred(covariate[:, None], known, n)[0]
    spread = np.sqrt(_products(x, x) * _products(y, y))
    r = ratio(_products(x, y), np.where((n >= 4) & (spread > 1e-12), spread, 0))
    sizes, which = np.unique(np.maximum(n - 2, 1), return_inverse=True)
    t = stdtrit(sizes, 0.975)
    return r, (t / np.sqrt(t**2 + sizes))[which]


def own_and_strangers(first: Integers, second: Integers) -> tuple[Floats, Floats]:
    """Each person's ARI with their own retest, and their mean ARI with other people's."""
    people = len(first)
    shifts = np.unique(np.linspace(1, people - 1, min(people - 1, MOST_STRANGERS)).round())
    first, second = first.astype(np.int32), second.astype(np.int32)  # they sort sooner
    own, *others = (adjusted_rands(first, np.roll(second, -int(n), axis=0)) for n in (0, *shifts))
    return own, ratio(np.nansum(others, axis=0), np.isfinite(others).sum(axis=0))


def mean_interval(values: Floats) -> tuple[float, float, float]:
    """The mean of the known values, and its 95% t interval."""
    known = values[np.isfinite(values)]
    mean = float(ratio(known.sum(), len(known)))
    if len(known) < 2:
        return mean, np.nan, np.nan
    margin = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / len(known) ** 0.5)
    return mean, mean - margin, mean + margin


def _mean_squares(
    first: Floats, second: Floats, fitted: int = 1
) -> tuple[Floats, Floats, Floats, Integers]:
    """The two-way ANOVA's mean squares of people, sessions and error, and the number of people."""
    both = first + second
    known = np.isfinite(both)
    n = known.sum(axis=0)
    sums = _centred(both, known, n)[0]
    (changes, change) = _centred(second - first, known, n)
    people, error = (ratio(_products(values, values) / 2, n - fitted) for values in (sums, changes))
    return people, n * change**2 / 2, error, n


def _agreement(people: Floats, sessions: Floats, error: Floats, n: Integers) -> Floats:
    icc = ratio(people - error, people + error + ratio(2 * (sessions - error), n))
    return np.where(n >= 3, icc, np.nan)


def _centred(values: Floats, known: Flags, count: Integers) -> tuple[Floats, Floats]:
    """Each column's known values less their mean, and zeros for the rest; and the means."""
    centred = np.where(known, values, 0.0)
    means = centred.sum(axis=0) / np.maximum(count, 1)
    return np.subtract(centred, means, out=centred, where=known), means


def _products(x: Floats, y: Floats) -> Floats:
    return np.asarray(np.einsum("i...,i...->...", x, y))
