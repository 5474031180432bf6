"""CORD as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike

from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.estimators.base import ColumnClusterer


class CORD(ColumnClusterer):
    """Cluster the columns of a table by how they correlate with all the others."""

    def __init__(
        self, alpha: float | str = "cv", correlation: str = "kendall", n_clusters: int | None = None
    ) -> None:
        self.alpha = alpha
        self.correlation = correlation
        self.n_clusters = n_clusters

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        fit = fit_cord(
            self._check_samples(X),
            method=self.correlation,
            alpha=self.alpha,
            n_clusters=self.n_clusters,
        )
        self._set_labels(fit.labels)
        self.alpha_ = fit.alpha
        return self
