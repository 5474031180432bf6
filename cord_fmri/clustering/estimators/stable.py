"""StableCORD as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike

from cord_fmri.clustering.estimators.base import ColumnClusterer
from cord_fmri.clustering.stable import fit_stable


class StableCORD(ColumnClusterer):
    """Cluster the columns of a table into networks that hold up on new samples.

    Parameters
    ----------
    correlation : "kendall" or "pearson"
    n_clusters : int, optional
        Chosen from the data unless given.

    Attributes
    ----------
    labels_, n_clusters_
        Each column's cluster, from 0, and how many there are.
    estimate_
        The shrunk correlation matrix.
    confidence_
        For each column, from 0 to 1, how firmly it belongs to its cluster.
    shrinkage_
        From 0, for the sample matrix, to 1, for its mean correlation alone.
    """

    def __init__(self, correlation: str = "kendall", n_clusters: int | None = None) -> None:
        self.correlation = correlation
        self.n_clusters = n_clusters

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        fit = fit_stable(
            self._check_samples(X), method=self.correlation, n_clusters=self.n_clusters
        )
        self._set_labels(fit.labels)
        self.estimate_ = fit.estimate
        self.confidence_ = fit.confidence
        self.shrinkage_ = fit.shrinkage
        return self
