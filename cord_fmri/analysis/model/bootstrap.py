"""The wild bootstrap: each cluster's residuals of the null model get a random sign, and the same
statistic is taken again (as in Guillaume et al. 2014).

Only large statistics matter to a correction. The estimates of all resamples are one matrix product,
so their variances, which cost far more, are taken from the largest estimate down, in bands of
doubling size, until no statistic of a whole band comes near being large. Where that would
reach far down, as with few people, more matrix products show which of the rest may be large.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cord_fmri.analysis.model.sandwich import Sandwich, leverage_correction, wald, without
from cord_fmri.clustering.arrays import Flags, Floats, Integers, Singles

_FIRST_BAND, _SMALLEST_BAND = 0.004, 1000  # as a share of all statistics, and as their number
_NEAR = 0.85  # of a large statistic: a band that comes this near is not the last
# Measured: screening all statistics costs as much as a band of this share for each column fitted.
_BAND_A_COLUMN = 0.02
_CELLS_AT_ONCE = 2**17
_TIE = 1e-4  # resamples are in single precision; this near the observed value counts as equal


@dataclass(frozen=True)
class Resampling:
    count: int
    seed: int = 0
    threads: int = 1  # changes no result

    def signs(self, n_clusters: int) -> Singles:
        """Resamples x clusters."""
        rng = np.random.default_rng(self.seed)
        return 2 * rng.integers(2, size=(self.count, n_clusters), dtype=np.int8) - np.float32(1)


class EdgeGraph:
    """The edges above a diagonal, for the network-based statistic (Zalesky et al. 2010)."""

    def __init__(self, n_regions: int) -> None:
        self.n_regions = n_regions
        self.first, self.second = np.triu_indices(n_regions, 1)

    def components(self, chosen: Flags) -> Integers:
        """Each chosen edge's component, from 1 for that with most edges; 0 for the other edges."""
        edges = np.flatnonzero(chosen)
        joined = self._join(np.zeros_like(edges), edges, 1)
        _, labels, sizes = np.unique(joined, return_inverse=True, return_counts=True)
        numbers = np.zeros(len(chosen), np.int64)
        numbers[edges] = 1 + np.argsort(np.argsort(-sizes, kind="stable"))[labels]
        return numbers

    def largest(self, graphs: Integers, edges: Integers, n_graphs: int) -> Integers:
        """The number of edges in each graph's largest component; `edges[i]` is in `graphs[i]`."""
        joined = self._join(graphs, edges, n_graphs)
        sizes = np.zeros(n_graphs, np.int64)
        np.maximum.at(sizes, graphs, np.bincount(joined)[joined])
        return sizes

    def _join(self, graphs: Integers, edges: Integers, n_graphs: int) -> Integers:
        """Label the edges' components, with all graphs laid side by side as one."""
        offsets, size = graphs * self.n_regions, n_graphs * self.n_regions
        ends = (offsets + self.first[edges], offsets + self.second[edges])
        adjacency = coo_array((np.ones(len(edges)), ends), shape=(size, size))
        return np.asarray(connected_components(adjacency, directed=False)[1][ends[0]])


def large_statistics(
    sandwich: Sandwich, values: Floats, signs: Singles, least: float
) -> tuple[Integers, Integers, Floats]:
    """The outcome, the resample and the value of each Wald statistic above `least`."""
    count, columns = sandwich.loadings.shape[1:]
    residuals = _null_residuals(sandwich, values)
    residuals /= np.linalg.norm(residuals, axis=(0, 1))  # any unit must fit single precision
    shares = (sandwich.adjusted.mT @ residuals).T  # outcomes x sums x clusters
    whitening = np.linalg.inv(np.linalg.cholesky(shares @ shares.mT + 1e-12 * np.eye(count)))
    parts = _singles(whitening @ (sandwich.weights.mT @ residuals).T)
    sizes = reduce(np.add, (np.square(part @ signs.T) for part in parts.swapaxes(0, 1))).ravel()
    rows, own = _singles(residuals.T), _singles(shares.swapaxes(0, 1))
    span = _singles(sandwich.span.swapaxes(0, 1)).reshape(-1, columns)
    loadings = _singles(sandwich.loadings.transpose(1, 2, 0))

    def statistics(places: Integers) -> Floats:
        outcome, resample = np.divmod(places, len(signs))
        flips = signs[resample]
        fit = (rows[outcome] * flips[:, None]).reshape(len(places), len(span)) @ span
        left = own[:, outcome] * flips - fit @ loadings
        covariance = np.einsum("irc,jrc->rij", left, left) + 1e-12 * np.eye(count)
        return wald(fit[:, :count], covariance)

    ranked = np.sort(sizes[:: 1 + len(sizes) // 10_000])[::-1]
    # With few degrees of freedom, a small variance alone can make a statistic large.
    share = max(_FIRST_BAND, _SMALLEST_BAND / len(sizes), (4 / sandwich.df) ** 3)
    upper, found = np.inf, []
    while upper >= 0:
        lower = ranked[int(share * len(ranked))] if share < 1 else -1
        chosen = sizes >= lower
        if count == 1 and share > _BAND_A_COLUMN * columns:
            lower, chosen = -1, sizes >= _NEAR * least * _variances(sandwich, residuals, signs)
        band = np.flatnonzero(chosen & (sizes < upper))
        pieces = np.array_split(band, 1 + len(band) * len(span) * count // _CELLS_AT_ONCE)
        exact = np.concatenate([statistics(piece) for piece in pieces])
        found.append((band[exact > least], exact[exact > least]))
        share, upper = 2 * share, lower if np.any(exact > _NEAR * least) or not len(band) else -1
    places, exact = map(np.concatenate, zip(*found, strict=True))
    return *np.divmod(places, len(signs)), exact


def corrected_p(observed: Floats, null: Floats) -> Floats:
    """The share of resamples, the data among them, whose largest statistic reaches each value."""
    reached = len(null) - np.searchsorted(np.sort(null), observed * (1 - _TIE))
    return np.where(np.isfinite(observed), (1 + reached) / (1 + len(null)), np.nan)


def _variances(sandwich: Sandwich, residuals: Floats, signs: Singles) -> Singles:
    """The variance of one column's estimate in each resample, relative to the null residuals'.

    Expanding the sum of squares makes it matrix products, but costs digits.
    """
    shares = sandwich.adjusted.mT @ residuals  # clusters x 1 x outcomes
    unit = np.sqrt(np.sum(shares**2, axis=0) + 1e-12)
    fits = sandwich.span.mT @ residuals / unit
    losses = 2 * sandwich.loadings.mT * shares / unit - sandwich.overlap[0, :, 0] @ fits
    forms, lost = _singles(np.stack([fits, losses], axis=1).reshape(len(fits), -1).T), []
    for some in np.array_split(signs, 1 + len(forms) * len(signs) // _CELLS_AT_ONCE):
        sums = (forms @ some.T).reshape(2, *fits.shape[1:], len(some))
        lost.append(np.einsum("kor,kor->or", *sums))
    return _singles(1 - np.hstack(lost)).ravel()


def _null_residuals(sandwich: Sandwich, values: Floats) -> Floats:
    """Fit the null model, giving less weight to the clusters that count most in the test.

    It would otherwise absorb part of a small group's chance departure, which no resample could then
    repeat: 4 people with twice the SD of 30 others gave 13% false findings.
    """
    clusters, rows, count = sandwich.weights.shape
    leverage = np.sum(sandwich.weights**2, axis=(1, 2), keepdims=True) + 1 / clusters
    null = sandwich.span[:, :, count:] / np.sqrt(leverage)
    null = np.linalg.qr(null.reshape(clusters * rows, null.shape[2]))[0].reshape(null.shape)
    residuals = without(null, values / np.sqrt(leverage))
    return np.asarray(leverage_correction(null) @ residuals * np.sqrt(leverage))


def _singles(values: Floats) -> Singles:
    return np.ascontiguousarray(values, np.float32)
