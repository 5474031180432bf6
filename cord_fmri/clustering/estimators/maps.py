"""A map of networks as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cord_fmri.clustering.arrays import unmasked
from cord_fmri.clustering.maps import condense, fit_map, map_prior
from cord_fmri.clustering.maps.prior import WIDTH_MM
from cord_fmri.clustering.maps.series import SLOWEST_SECONDS

FEWEST_SAMPLES = 20


class NetworkMapper(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Find one person's version of a template's networks, vertex by vertex or voxel by voxel.

    Time and memory grow in step with the size of `X`. The same input gives the same map.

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

    def __init__(
        self,
        template: ArrayLike,
        neighbours: Any,
        width: float = WIDTH_MM,
        points: ArrayLike | None = None,
    ) -> None:
        self.template = template
        self.neighbours = neighbours
        self.width = width
        self.points = points

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Assign the columns of `X` to the template's networks.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_vertices)
            At least 20 cleaned volumes, in time order.
        y : None
            Ignored.

        Returns
        -------
        NetworkMapper
            This estimator, fitted.

        Raises
        ------
        ValueError
            If `X` does not show the template's networks, as noise does not.

        Examples
        --------
        >>> X = np.repeat(np.random.default_rng(0).normal(size=(50, 2)), 4, axis=1)
        >>> NetworkMapper([0] * 4 + [1] * 4, 5 * np.eye(8, k=1)).fit(X).n_clusters_
        2
        """
        values = self._checked(X, ensure_min_samples=FEWEST_SAMPLES)
        prior = map_prior(self.template, csr_array(self.neighbours), self.width)
        points = None if self.points is None else np.asarray(self.points, dtype=float)
        if points is not None and points.shape != (len(prior.labels), 3):
            raise ValueError(f"points must be {len(prior.labels)} by 3, not {points.shape}.")
        found = fit_map(condense(values, SLOWEST_SECONDS)[0], prior, places=points)
        if found.problem:
            raise ValueError(found.problem)
        self.labels_, self.confidence_ = found.labels, found.confidence
        self.weight_, self.resemblance_ = found.weight, found.resemblance
        self.n_clusters_ = self._n_features_out = prior.n_networks
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Average each network's columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_vertices)
            Series of the vertices that were mapped.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The mean of each network in each row; 0 for a network that is empty.

        Examples
        --------
        >>> X = np.repeat(np.random.default_rng(0).normal(size=(50, 2)), 4, axis=1)
        >>> model = NetworkMapper([0] * 4 + [1] * 4, 5 * np.eye(8, k=1)).fit(X)
        >>> model.transform([[1, 1, 3, 3, 5, 5, 5, 5]]).tolist()
        [[2.0, 5.0]]
        """
        check_is_fitted(self, "labels_")
        vertices = np.flatnonzero(self.labels_ >= 0)
        networks = self.labels_[vertices]
        weights = 1 / np.bincount(networks).astype(np.float32)[networks]
        means = csr_array((weights, (vertices, networks)), (len(self.labels_), self.n_clusters_))
        return self._checked(X, reset=False) @ means

    def _checked(self, X: ArrayLike, **options: Any) -> Any:
        return validate_data(
            self, unmasked(X), dtype=np.float32, ensure_all_finite=False, **options
        )
