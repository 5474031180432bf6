"""Kendall's tau-b, as the correlation sin(pi tau / 2)."""

import math

import numpy as np

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.signs import LONGEST_SERIES, Ranks, sign_distances
from cord_fmri.clustering._kernels.sorted_counts import agreements
from cord_fmri.clustering.arrays import Flags, Floats, Integers

# Timed: sorting is quicker past this many samples for each subset, or for each entry of a tile,
# since bits cost the same up to 64 wide.
_SAMPLES_A_SUBSET, _SAMPLES_AN_ENTRY = 7_000, 5
# Taylor's series for sin(pi x / 2) / x in x squared, highest power first.
_SINE = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1)
)


class Kendall:
    """Gives any tile of the matrix for `series`, variables x samples."""

    def __init__(self, series: Floats) -> None:
        self._ranks = _ranks(series)
        self.series = self._ranks.astype(np.float64)
        self._edges = np.array([0, series.shape[1]])
        self._whole = np.ones((1, 1), np.bool_)
        self._untied = _untied_pairs(self._ranks)[None]
        self._has_ties = self._untied[0] < math.comb(series.shape[1], 2)

    def tile(self, rows: slice, columns: slice) -> Floats:
        tile: Floats = self.subset_tiles(rows, columns, self._edges, self._whole, self._untied)[0]
        return tile

    def subset_tiles(
        self, rows: slice, columns: slice, edges: Integers, subsets: Flags, untied: Floats
    ) -> Floats:
        """The tile for several subsets of the samples, in about the time of one.

        `edges` cuts the samples into stretches, and row s of `subsets` marks those in subset s.
        Row s of `untied` is `untied_pairs` of that subset.
        """
        x, y, symmetric = self._ranks[rows], self._ranks[columns], rows == columns
        pays = len(subsets) * min(_SAMPLES_A_SUBSET, _SAMPLES_AN_ENTRY * len(x) * len(y))
        if x.shape[1] > min(LONGEST_SERIES, pays):
            tiles = np.empty((len(subsets), len(x), len(y)))
            for tile, stretches, counts in zip(tiles, subsets, untied, strict=True):
                marked = stretches.repeat(np.diff(edges))
                agreeing = agreements(x.compress(marked, 1), y.compress(marked, 1), symmetric)
                tile[:] = np.add.outer(counts[rows], counts[columns]) - 2 * agreeing
        else:
            any_ties = bool(self._has_ties[rows].any() or self._has_ties[columns].any())
            tiles = sign_distances(x, None if symmetric else y, any_ties, edges, subsets)
        for tile, counts in zip(tiles, untied, strict=True):
            _to_correlations(tile, counts[rows], counts[columns], symmetric)
        return tiles

    def untied_pairs(self, samples: Flags) -> Floats:
        """Count the pairs of marked samples on which each variable is not tied."""
        untied = np.full(len(self.series), float(math.comb(samples.sum(), 2)))
        tied_series = self.series[self._has_ties].compress(samples, axis=1)
        untied[self._has_ties] = _untied_pairs(_ranks(tied_series))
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
