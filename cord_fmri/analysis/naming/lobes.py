"""The coarse part of an adult brain in which an MNI coordinate lies.

Planes take the place of the sulci and the tentorium. They are exact enough to describe a cluster of
regions, but not to label one point near a border.
"""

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
