"""What is measured on a map: its networks' extent and connectivity, and its scores on a retest."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cord_fmri.clustering.arrays import Flags, Floats, Integers, Singles, ratio
from cord_fmri.clustering.maps import fit_posterior
from cord_fmri.clustering.maps.prior import MapPrior
from cord_fmri.clustering.maps.series import UnitSeries, indicators, sample_of, unit_rows

WINDOW_SECONDS = 120
# One window to choose the networks, and half as much again to measure them.
FEWEST_SECONDS = 180
# Losing 18% of a simulated network moved its area by 0.8 SD; losing under 16%, by 0.1 at most.
LEAST_COVERED = 0.9
# Membership near 0 or 1 is skewed. Testing it from 0.05 gave 23% false findings where groups
# differed in scan length, and from 0.15, 7%.
LEAST_CONTESTED = 0.2
# Nearer vertices correlate mostly through smoothing.
FAR_MM = 20
SAMPLED_VERTICES = 2000
SCORES = "agreement", "moved", "homogeneity", "homogeneity_fixed", "explained", "explained_fixed"


@dataclass(frozen=True)
class MapMeasures:
    """All NaN for a scan under `FEWEST_SECONDS`; so is a network that is not well covered."""

    membership: Singles  # vertices x networks; rows sum to 1, or are NaN where unlabelled
    areas: Floats  # each network's share of the cortex
    connectivity: Floats  # the mean correlation between two networks' vertices, or within one


def measure_map(
    series: Singles, prior: MapPrior, vertex_areas: Floats, repetition_time: float
) -> MapMeasures:
    """Map each window, and measure its networks' connectivity on volumes outside it.

    A short scan's map stays nearer the template than a long one's, so its sizes would tell of the
    scan's length. Hence the mean over windows of one fixed length.
    """
    count, total = prior.n_networks, len(series)
    if total * repetition_time < FEWEST_SECONDS:
        nothing = np.full((len(prior.labels), count), np.nan, dtype=np.float32)
        return MapMeasures(nothing, np.full(count, np.nan), np.full((count, count), np.nan))
    inside = prior.labels >= 0
    covered = UnitSeries(series, inside).covered
    length = round(WINDOW_SECONDS / repetition_time)
    starts = np.linspace(0, total - length, -(-total // length)).astype(int)
    shares, sums, pairs = np.zeros_like(prior.probabilities), *np.zeros((2, count, count))
    for start in starts:
        window = _without_global(series[start : start + length], covered)
        own = fit_posterior(window, prior).membership
        shares += own / len(starts)
        others = (start + length + np.arange(min(length, total - length))) % total
        held_out = UnitSeries(_centred(series[others]), covered)
        # Vertices that only the prior holds in a network would pass off its shape as connectivity.
        labels, unaided = own.argmax(axis=0), window.correlations(window.sums(own)).argmax(axis=0)
        window_sums, window_pairs = _block_sums(
            held_out, indicators(labels, count) * (labels == unaided)
        )
        sums += window_sums
        pairs += window_pairs
    # An uncovered vertex keeps its prior, so that a gap does not enlarge the other networks.
    weights = vertex_areas * inside
    expected = indicators(prior.labels, count)
    seen = ratio(expected @ (weights * covered), expected @ weights) >= LEAST_COVERED
    return MapMeasures(
        np.where(covered, shares, np.float32(np.nan)).T,
        np.where(seen, shares @ weights / weights.sum(), np.nan),
        np.where(np.outer(seen, seen), ratio(sums, pairs), np.nan),
    )


def _without_global(rows: Singles, covered: Flags) -> UnitSeries:
    """Regress out the mean signal, whose strength varies with arousal and would move borders."""
    rows = _centred(rows)
    mean = unit_rows(UnitSeries(rows, covered).total())
    rows[:, ~covered] = 0
    return UnitSeries(rows - mean.T @ (mean @ rows), covered)


def contested(mean_membership: Singles) -> Flags:
    """Flag the vertices at which a cohort's membership of a network is worth testing."""
    return np.asarray(np.abs(mean_membership - 0.5) <= 0.5 - LEAST_CONTESTED)


def score_map(
    labels: Integers, retest_labels: Integers, retest: Singles, prior: MapPrior, places: Floats
) -> dict[str, float]:
    """The `SCORES` of a map on a retest's series, over the vertices that both cover.

    `agreement` is the share of vertices with the same network in both maps, and `moved` the share
    outside the template's. `homogeneity` is the mean correlation within networks, weighted by
    size. `explained` is the share of the variance of correlations between far vertices that the
    networks' means explain, in a fixed sample of vertices, whose `places` are in mm.
    """
    unit = UnitSeries(retest, (labels >= 0) & (retest_labels >= 0))
    both = np.flatnonzero(unit.covered)
    if not both.size:
        return dict.fromkeys(SCORES, np.nan)
    scores = {
        "agreement": np.mean(labels[both] == retest_labels[both]),
        "moved": np.mean(labels[both] != prior.labels[both]),
    }
    sample = sample_of(unit.covered, SAMPLED_VERTICES)
    columns = unit.values[:, sample] * unit.scale[sample]
    far = (cdist(places[sample], places[sample]) > FAR_MM).astype(np.float32)
    deviations = columns.T @ columns * far
    deviations -= far * np.float32(ratio(deviations.sum(), far.sum()))
    for suffix, partition in (("", labels), ("_fixed", prior.labels)):
        members = indicators(partition, prior.n_networks)
        within = np.nan_to_num(ratio(*_block_sums(unit, members)).diagonal())
        scores["homogeneity" + suffix] = within[partition[both]].mean()
        some = members[:, sample]
        between = np.nansum(ratio((some @ deviations @ some.T) ** 2, some @ far @ some.T))
        scores["explained" + suffix] = ratio(between, np.square(deviations).sum(dtype=float))
    return {name: float(scores[name]) for name in SCORES}


def _block_sums(unit: UnitSeries, members: Singles) -> tuple[Floats, Floats]:
    """The sum of correlations between distinct vertices of each two networks, and their number."""
    sizes = members @ unit.covered.astype(float)
    signals = unit.sums(members).astype(float)
    return signals @ signals.T - np.diag(sizes), np.outer(sizes, sizes) - np.diag(sizes)


def _centred(values: Singles) -> Singles:
    return np.asarray(values - values.mean(axis=0), dtype=np.float32)
