"""Kendall's tau-b, as the correlation sin(pi tau / 2)."""

import math

import numpy as np

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.rank_buckets import Ranks, agreements
from cord_fmri.clustering._kernels.sign_bits import sign_distances
from cord_fmri.clustering.arrays import Flags, Floats, Integers

# Timed: past this many samples for each subset, buckets are quicker than one plane of bits.
_LONG_SERIES = 1_250
# Taylor's series for sin(pi x / 2) / x in x squared, highest power first.
_SINE = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1)
)


class Kendall:
    """Gives any tile of the matrix for `series`, variables x samples, which it keeps as ranks."""

    def __init__(self, series: Floats) -> None:
        self.series = _ranks(series)
        self._has_ties = _untied_pairs(self.series) < math.comb(series.shape[1], 2)

    def tile(self, rows: slice, columns: slice) -> Floats:
        edges, whole = np.array([0, self.series.shape[1]]), np.ones((1, 1), np.bool_)
        return np.asarray(self.subset_tiles(rows, columns, edges, whole)[0])

    def subset_tiles(self, rows: slice, columns: slice, edges: Integers, subsets: Flags) -> Floats:
        """The tile for several subsets of the samples; for short series, in about the time of one.

        `edges` cuts the samples into stretches, and row s of `subsets` marks those in subset s.
        """
        sides = [rows] if rows == columns else [rows, columns]
        ranks = [self.series[side] for side in sides]
        has_ties = [self._has_ties[side] for side in sides]
        # With a tenth of the variables tied, most groups need three planes, which fill the cache.
        cost = 4 if max(flags.mean() for flags in has_ties) > 0.1 else 1
        by_bits = edges[-1] * cost <= _LONG_SERIES * len(subsets)
        if by_bits:
            tiles = sign_distances(ranks, has_ties, edges, subsets)
        else:
            tiles = np.empty((len(subsets), len(ranks[0]), len(ranks[-1])))
        for tile, marked in zip(tiles, subsets.repeat(np.diff(edges), axis=1), strict=True):
            untied = self._untied(rows, marked), self._untied(columns, marked)
            if not by_bits:
                own = [self._ranks_among(side, marked) for side in sides]
                tile[:] = np.add.outer(*untied) - 2 * agreements(own[0], own[-1], rows == columns)
            _to_correlations(tile, *untied, rows == columns)
        return tiles

    def _ranks_among(self, variables: slice | Integers, samples: Flags) -> Ranks:
        if samples.all():
            return self.series[variables]
        return _ranks(self.series[variables].compress(samples, axis=1).astype(np.float64))

    def _untied(self, variables: slice, samples: Flags) -> Floats:
        """Count the pairs of marked samples on which each variable is not tied."""
        tied = self._has_ties[variables]
        untied = np.full(len(tied), float(math.comb(np.count_nonzero(samples), 2)))
        if tied.any():
            ranks = self._ranks_among(variables.start + np.flatnonzero(tied), samples)
            untied[tied] = _untied_pairs(ranks)
        return untied


def _ranks(series: Floats) -> Ranks:
    ranks = np.empty(series.shape, np.int32)
    _count_smaller(series, np.argsort(series, axis=1), ranks)
    return ranks


def _untied_pairs(ranks: Ranks) -> Floats:
    """A rank counts the smaller samples, so it counts each untied pair once."""
    untied: Floats = ranks.sum(axis=1, dtype=np.float64)
    return untied


@kernel
def _count_smaller(series: Floats, order: Integers, ranks: Ranks) -> None:
    for v in range(len(series)):
        rank = 0
        for k in range(series.shape[1]):
            if k and series[v, order[v, k]] != series[v, order[v, k - 1]]:
                rank = k
            ranks[v, order[v, k]] = rank


@kernel
def _to_correlations(tile: Floats, rows: Floats, columns: Floats, symmetric: bool) -> None:
    """Turn distances of signs into correlations, given the untied pairs of the rows and columns."""
    for a in range(len(tile)):
        entries, own = tile[a], rows[a]
        for b in range(a + 1 if symmetric else len(entries)):
            entries[b] = _correlation((own + columns[b] - entries[b]) / 2, own, columns[b])
        for b in range(a if symmetric else 0):
            tile[b, a] = entries[b]


@helper
def kendall_entry(x: Floats, y: Floats) -> float:
    """One entry of the matrix, from the definition."""
    agreement = x_untied = y_untied = 0
    for i in range(len(x)):
        for j in range(i):
            x_sign = int(x[j] < x[i]) - int(x[j] > x[i])
            y_sign = int(y[j] < y[i]) - int(y[j] > y[i])
            agreement += x_sign * y_sign
            x_untied += x_sign & 1
            y_untied += y_sign & 1
    return _correlation(float(agreement), float(x_untied), float(y_untied))


@helper
def _correlation(agreement: float, x_untied: float, y_untied: float) -> float:
    """The correlation for a count of concordant less discordant pairs; 0 for a constant."""
    # np.divide and a polynomial vectorise; `/` checks for zero, and libm's sine is a call each.
    tau = np.divide(agreement, np.sqrt(max(x_untied * y_untied, 1.0)))
    total = 0.0
    for coefficient in _SINE:
        total = total * (tau * tau) + coefficient
    return float(min(max(total * tau, -1.0), 1.0))
