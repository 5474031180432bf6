"""Words for where clusters lie, which tell them apart."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cord_fmri.analysis.naming.lobes import LOBES
from cord_fmri.clustering.arrays import Flags, Floats, Integers

# A cluster is on one side, or by the midline, if this share of its regions is.
MOSTLY = 0.8
MIDLINE_MM = 18
# Two centres must lie this far apart for a word such as "anterior" to mean something.
APART_MM = 6
_DIRECTION_WORDS = ("medial", "posterior", "inferior", "lateral", "anterior", "superior")
_ADJECTIVES = {"insula": "insular", "subcortex": "subcortical", "cerebellum": "cerebellar"}
_NEAREST_REGIONS = 6


class ClusterPlaces:
    """The anatomy of each cluster, from its regions' MNI coordinates, which may be NaN."""

    def __init__(self, labels: Integers, points: Floats, lobes: Integers) -> None:
        n_clusters = labels.max(initial=-1) + 1
        placed = (labels >= 0) & np.isfinite(points).all(axis=1)
        self._labels, self._points = labels[placed], points[placed]
        self._sizes = np.maximum(np.bincount(labels[labels >= 0], minlength=n_clusters), 1)
        self.placed = np.bincount(self._labels, minlength=n_clusters) > self._sizes / 2
        lobes, x = lobes[placed], self._points[:, 0]
        self._lobe_shares = np.column_stack(
            [self._means(lobes == lobe) for lobe in range(len(LOBES))]
        )
        self._sides = {"left": self._means(x < 0) >= MOSTLY, "right": self._means(x > 0) >= MOSTLY}
        self._medial = self._means(np.abs(x) < MIDLINE_MM) >= MOSTLY
        # With the hemispheres folded together, as a network's centre would be between them.
        self._folded = np.column_stack([np.abs(x), self._points[:, 1:]])
        self._centres = np.column_stack([self._means(values) for values in self._folded.T])

    def side(self, cluster: int) -> str:
        """The hemisphere that a cluster keeps to, or nothing."""
        return next((side for side, holds in self._sides.items() if holds[cluster]), "")

    def lobes(self, cluster: int) -> str:
        """A cluster's side and its one or two main lobes: "left frontal and parietal"."""
        shares, side = self._lobe_shares[cluster], self.side(cluster)
        first, second = np.argsort(-shares, kind="stable")[:2]
        if shares[first] + shares[second] <= 0.5:
            return f"{side} widespread".strip()
        alone = shares[first] > max(0.5, 2 * shares[second])
        main = [LOBES[lobe] for lobe in ([first] if alone else sorted([first, second]))]
        if not side and self._medial[cluster] and "cingulate" not in main:
            side = "medial"
        return f"{side} {' and '.join(_ADJECTIVES.get(lobe, lobe) for lobe in main)}".strip()

    def directions(self, clusters: Sequence[int]) -> list[str]:
        """The direction in which each of these clusters lies beyond the rest, if any."""
        words = [""] * len(clusters)
        if len(clusters) > 1:
            centres = self._centres[list(clusters)]
            reach = np.hstack([-centres, centres])
            runner_up, furthest = np.sort(reach, axis=0)[-2:]
            leads = furthest - runner_up
            for direction in np.argsort(leads, kind="stable"):
                if leads[direction] >= APART_MM:
                    words[reach[:, direction].argmax()] = _DIRECTION_WORDS[direction]
        return words

    def central_points(self) -> dict[int, str]:
        """The coordinates of the region nearest each cluster's centre."""
        distances = np.linalg.norm(self._folded - self._centres[self._labels], axis=1)
        order = np.argsort(-distances, kind="stable")
        nearest = dict(zip(self._labels[order].tolist(), order.tolist(), strict=True))
        rounded = np.rint(self._points).astype(int).tolist()
        return {cluster: "{}, {}, {}".format(*rounded[row]) for cluster, row in nearest.items()}

    def _means(self, values: Floats | Flags) -> Floats:
        return np.bincount(self._labels, values, len(self._sizes)) / self._sizes


def touching(labels: Integers, points: Floats) -> list[set[int]]:
    """The clusters that each cluster's regions lie nearest to. Any space will do."""
    from scipy.spatial import KDTree  # late: only many clusters need it

    placed = (labels >= 0) & np.isfinite(points).all(axis=1)
    found: dict[int, set[int]] = defaultdict(set)
    if placed.sum() > _NEAREST_REGIONS:
        nearest = KDTree(points[placed]).query(points[placed], _NEAREST_REGIONS + 1)[1]
        clusters = labels[placed]
        for own, others in zip(clusters.tolist(), clusters[nearest].tolist(), strict=True):
            found[own].update(others)
            for other in others:
                found[other].add(own)
    return [found[cluster] for cluster in range(labels.max(initial=-1) + 1)]
