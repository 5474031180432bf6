"""Where in an adult brain MNI coordinates lie, and words for that which tell clusters apart.

Planes take the place of the sulci and the tentorium. They are exact enough to describe a cluster of
regions, but not to label one point near a border.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.inputs.names import Entities
from cord_fmri.inputs.spaces import ADULT_MNI

NOT_CORTEX = ("brainstem", "cerebellum", "subcortex")
LOBES = (
    *NOT_CORTEX,
    *("insula", "cingulate", "occipital", "temporal", "orbitofrontal", "frontal", "parietal"),
)
MNI_BOX = np.array([[-80.0, -115.0, -80.0], [80.0, 82.0, 90.0]])
# A cluster is on one side, or by the midline, if this share of its regions is.
MOSTLY = 0.8
MIDLINE_MM = 18
# Two centres must lie this far apart for a word such as "anterior" to mean something.
APART_MM = 6
_DIRECTION_WORDS = ("medial", "posterior", "inferior", "lateral", "anterior", "superior")
_ADJECTIVES = {"insula": "insular", "subcortex": "subcortical", "cerebellum": "cerebellar"}
_NEAREST_REGIONS = 6


def coordinates(regions: pd.DataFrame) -> Floats:
    """A row of x, y, z for each region, with NaN for what the table lacks."""
    if "x" not in regions:
        return np.full((len(regions), 3), np.nan)
    return np.column_stack([regions[axis].to_numpy(float) for axis in "xyz"])


def in_mni(entities: Entities, points: Floats) -> bool:
    """Whether these points may be taken for places in an adult MNI brain."""
    space, known = entities.get("space"), points[np.isfinite(points).all(axis=1)]
    inside = ((known >= MNI_BOX[0]) & (known <= MNI_BOX[1])).all(axis=1)
    standard = space is None or space.casefold() in map(str.casefold, (*ADULT_MNI, "fsLR"))
    return bool(standard and len(known) and inside.mean() > 0.95)


def lobe_numbers(points: Floats) -> Integers:
    """Each point's place in `LOBES`, or -1 if it has no coordinates. Points are rows of x, y, z."""
    x, y, z = np.abs(points[:, 0]), points[:, 1], points[:, 2]
    tentorium = np.minimum(np.maximum(4 - 0.85 * x, -15 - 0.2 * x), 23 + 0.42 * y)
    tentorium = np.minimum(tentorium, np.where(x > 10, -50 - 0.8 * y, 4))
    sylvian_fissure = np.minimum(-1 - 0.55 * y, 23)
    central_sulcus = np.minimum(-2 - 0.55 * (z - 25), 0) - 0.25 * np.maximum(40 - x, 0)
    medial_wall = (x < 25) & (z > -2)  # above the temporal lobe, where the precuneus comes down
    inside = {
        "brainstem": (x < 14) & (y > -42) & (y < -12) & (z < -8),
        "cerebellum": (y < -28) & (z < tentorium),
        "subcortex": _in_ellipsoid(x, y, z, centre=(10, -4, 4), radii=(24, 33, 20)),
        "insula": _in_ellipsoid(x, y, z, centre=(37, 3, 3), radii=(12, 32, 19)),
        "cingulate": _in_ellipsoid(x, y, z, centre=(0, -2, 16), radii=(17, 55, 36)) & (z > -2),
        "occipital": y < np.minimum(-45 - 0.45 * x, -52 - 0.55 * z),
        "temporal": (z < sylvian_fissure) & (y < np.minimum(0.7 * x - 8, 24)) & ~medial_wall,
        "orbitofrontal": (y > 0) & (z < -8),
        "frontal": y > central_sulcus,
        "parietal": y <= central_sulcus,
    }
    # Of those that hold, the first in LOBES decides.
    numbers = np.select([inside[lobe] for lobe in LOBES], range(len(LOBES)), -1)
    return np.where(np.isfinite(points).all(axis=1), numbers, -1)


def _in_ellipsoid(
    x: Floats, y: Floats, z: Floats, centre: tuple[int, ...], radii: tuple[int, ...]
) -> Flags:
    return np.asarray(np.linalg.norm((np.column_stack([x, y, z]) - centre) / radii, axis=1) < 1)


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
    placed = (labels >= 0) & np.isfinite(points).all(axis=1)
    found: list[set[int]] = [set() for _ in range(labels.max(initial=-1) + 1)]
    if placed.sum() > _NEAREST_REGIONS:
        from scipy.spatial import KDTree  # late: it is slow to import

        nearest = KDTree(points[placed]).query(points[placed], _NEAREST_REGIONS + 1)[1]
        clusters = labels[placed]
        pairs = np.column_stack([clusters.repeat(nearest.shape[1]), clusters[nearest].ravel()])
        for own, other in pairs.tolist():
            found[own].add(other)
            found[other].add(own)
    return found
