"""How well a map, and the fixed template beside it, describe a scan that they never saw."""

import numpy as np
from scipy.spatial.distance import cdist

from cord_fmri.clustering.arrays import Floats, Integers, ratio
from cord_fmri.clustering.maps.blur import Singles
from cord_fmri.clustering.maps.measures import block_sums
from cord_fmri.clustering.maps.prior import MapPrior, indicators
from cord_fmri.clustering.maps.series import UnitSeries, sample_of

# Nearer vertices correlate mostly through smoothing.
FAR_MM = 20
SAMPLED_VERTICES = 2000
SCORES = (
    "agreement",
    "moved",
    "homogeneity",
    "homogeneity_fixed",
    "explained",
    "explained_fixed",
)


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
        within = np.nan_to_num(ratio(*block_sums(unit, members)).diagonal())
        scores["homogeneity" + suffix] = within[partition[both]].mean()
        some = members[:, sample]
        between = np.nansum(ratio((some @ deviations @ some.T) ** 2, some @ far @ some.T))
        scores["explained" + suffix] = ratio(between, np.square(deviations).sum(dtype=float))
    return {name: float(scores[name]) for name in SCORES}
