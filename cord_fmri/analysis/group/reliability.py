"""Test-retest statistics over people. Rows are people or scans, and NaN marks what one lacks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri, stdtrit

from cord_fmri.clustering.agreement import adjusted_rands
from cord_fmri.clustering.arrays import Flags, Floats, Integers, ratio

# Comparing each person with this many others keeps the cost linear and the error negligible.
MOST_STRANGERS = 50


def similarity(chunks: Iterable[NDArray[np.float32]], rows: slice, n_others: int) -> Floats:
    """Pearson's r of some rows with the first `n_others`, over the columns that both have.

    The table comes in chunks of columns, which are overwritten. Its rows should be about centred.
    """
    shape = rows.stop - rows.start, n_others
    products, count = np.zeros((2, *shape), np.float32)
    own, other = np.zeros((2, *shape), np.float32), np.zeros((2, *shape[::-1]), np.float32)
    every_pair = (rows.start, rows.stop) == (0, n_others)
    for chunk in chunks:
        absent = np.isnan(chunk)
        chunk[absent] = 0
        some, others = chunk[rows], chunk[:n_others]
        products += some @ others.T
        _add_shared(count, (~absent[rows]).astype(np.float32), absent[:n_others])
        for power in (1, 2):
            _add_shared(own[power - 1], some**power, absent[:n_others])
            if not every_pair:
                _add_shared(other[power - 1], others**power, absent[rows])
    (sums, squares) = own
    (other_sums, other_squares) = (own if every_pair else other).mT
    spread = (count * squares - sums**2) * (count * other_squares - other_sums**2)
    return ratio(count * products - sums * other_sums, np.sqrt(np.abs(spread)))


def scan_matches(similar: Floats, start: int, owners: Integers) -> dict[str, NDArray[Any]]:
    """Tell whether each scan from `start` on is nearest its own person's other scan.

    Scans are numbered as the columns are: first sessions, then their first retests; later retests
    follow. A first session is matched among the first retests, and a retest among the first
    sessions (Finn et al. 2015). For discriminability (Bridgeford et al. 2021) `strangers` counts
    the scans of others in either, and `nearer` those less similar than the person's own.
    """
    rows, people = np.arange(len(owners)), similar.shape[1] // 2
    sought = (start + rows < people).astype(int)
    others = similar.reshape(len(rows), 2, people).copy()
    own = others[rows, sought, owners]
    others[rows, :, owners] = np.nan
    rivals = np.nan_to_num(others[rows, sought], nan=-1)
    rivals[rows, owners] = -np.inf
    closest, margin = rivals.argmax(axis=1), own[:, None, None] - others
    return {
        "own_r": own,
        "closest": closest,
        "closest_r": others[rows, sought, closest],
        "identified": own > rivals[rows, closest],
        "nearer": np.sum(margin > 0, axis=(1, 2)) + np.sum(margin == 0, axis=(1, 2)) / 2,
        "strangers": np.isfinite(margin).sum(axis=(1, 2)),
    }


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


def _add_shared(total: NDArray[np.float32], values: NDArray[np.float32], absent: Flags) -> None:
    """Add, for each row of `values` and each of `absent`, the sum over what the latter has."""
    total += values.sum(axis=1, keepdims=True)
    gappy = absent.any(axis=0) & values.any(axis=0)
    if gappy.any():
        total -= values[:, gappy] @ absent[:, gappy].astype(np.float32).T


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
