"""Each person's networks, vertex by vertex. A voxel counts as a vertex.

Series are volumes by vertices, each run through `condense`. They are never copied
whole. A column that is constant or holds NaN is a vertex that the scan did not cover.
"""

from cord_fmri.clustering.maps.fit import ROUNDS, NetworkMap, fit_map
from cord_fmri.clustering.maps.measures import MapMeasures, measure_map, score_map
from cord_fmri.clustering.maps.prior import MapPrior, map_prior
from cord_fmri.clustering.maps.series import condense

__all__ = [
    "ROUNDS",
    "MapMeasures",
    "MapPrior",
    "NetworkMap",
    "condense",
    "fit_map",
    "map_prior",
    "measure_map",
    "score_map",
]
