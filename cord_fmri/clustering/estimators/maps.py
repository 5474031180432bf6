"""A map of networks as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils.validation import validate_data

from cord_fmri.clustering.arrays import unmasked
from cord_fmri.clustering.estimators import ColumnClusterer
from cord_fmri.clustering.maps import fit_map
from cord_fmri.clustering.maps.prior import WIDTH_MM, map_prior
from cord_fmri.clustering.maps.series import SLOWEST_SECONDS, condense

FEWEST_SAMPLES = 20


@dataclass(eq=False, repr=False)
class NetworkMapper(ColumnClusterer):
    """Find one person's version of a template's networks, vertex by vertex or voxel by voxel.

    `fit` takes at least 20 cleaned volumes, in time order, with a column for each vertex. It raises
    a ValueError if they do not show the template's networks, as noise does not. Time and memory
    grow in step with their size. The same input gives the same map.

    Parameters
    ----------
    template : array-like of shape (n_vertices,) or (n_vertices, n_networks)
        Each vertex's expected network, from 0, with -1 outside the cortex; or each network's
        probability, with rows of 0 outside the cortex.
    neighbours : sparse array of shape (n_vertices, n_vertices)
        The distance in mm between each two adjacent vertices.
    width : float, default=12
        How far, in mm, a border is expected to lie from the template's.
    points : array-like of shape (n_vertices, 3), optional
        The vertices' MNI coordinates, with which a misregistered scan is refused. Give them for
        voxels, or smoothed noise may pass for networks.

    Attributes
    ----------
    labels_ : ndarray of shape (n_vertices,)
        Each vertex's network; -1 outside the cortex, and for a column that is constant or has NaN.
    confidence_ : ndarray of shape (n_vertices,)
        The chance that each vertex keeps its network in another such scan.
    n_clusters_ : int
        The number of the template's networks.
    weight_ : float
        The weight of the data against the template, which grows with their amount and quality.
    resemblance_ : float
        How far the data alone choose the template's networks: 0 by chance, 1 at most.

    See Also
    --------
    TemplateCORD : A template's networks among regions.

    Examples
    --------
    A line of 60 vertices, 3 mm apart, whose border lies 6 mm beyond the template's:

    >>> from scipy.sparse import diags_array
    >>> neighbours = diags_array(np.full(59, 3.0), offsets=1)
    >>> rng = np.random.default_rng(0)
    >>> X = np.repeat(rng.normal(size=(200, 2)), [32, 28], axis=1) + rng.normal(size=(200, 60))
    >>> np.bincount(NetworkMapper([0] * 30 + [1] * 30, neighbours).fit(X).labels_).tolist()
    [32, 28]
    """

    _accepted: ClassVar[dict[str, Any]] = {"dtype": np.float32, "ensure_all_finite": False}

    template: ArrayLike
    neighbours: Any
    width: float = WIDTH_MM
    points: ArrayLike | None = None

    def _fit(self, X: ArrayLike) -> None:
        accepted = self._accepted | {"ensure_min_samples": FEWEST_SAMPLES}
        values = validate_data(self, unmasked(X), **accepted)
        prior = map_prior(self.template, csr_array(self.neighbours), self.width)
        points = None if self.points is None else np.asarray(self.points, dtype=float)
        if points is not None and points.shape != (len(prior.labels), 3):
            raise ValueError(f"points must be {len(prior.labels)} by 3, not {points.shape}.")
        found = fit_map(condense(values, SLOWEST_SECONDS)[0], prior, places=points)
        if found.problem:
            raise ValueError(found.problem)
        self.labels_, self.confidence_ = found.labels, found.confidence
        self.weight_, self.resemblance_ = found.weight, found.resemblance
        self.n_clusters_ = prior.n_networks
