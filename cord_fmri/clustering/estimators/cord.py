"""CORD as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from cord_fmri.clustering.cord import fit_cord, fit_matrix
from cord_fmri.clustering.estimators import ColumnClusterer


@dataclass(eq=False, repr=False)
class CORD(ColumnClusterer):
    """Cluster the columns of a table by how each correlates with all the others.

    Two variables belong together if they correlate alike with every third one. They need not
    correlate strongly with each other. The number of clusters follows from a threshold.

    Parameters
    ----------
    alpha : {"cv", "theory"} or float, default="cv"
        The threshold on the CORD distance; a larger one tends to give fewer clusters. "cv" chooses
        it by cross-validation over five stretches of rows. "theory" is 2 sqrt(log p / n), which is
        quicker but more often splits a true cluster.
    correlation : {"kendall", "pearson"}, default="kendall"
        Kendall's, as sin(pi tau / 2), withstands outliers and skewed data. Pearson's is quicker,
        and a little more precise for Gaussian data.
    n_clusters : int, optional
        Overrides `alpha` with a threshold that gives this many clusters, or as near as any does.
    input : {"data", "cor", "dist"}, default="data"
        Whether `fit` gets samples x variables, a correlation matrix or a matrix of CORD distances.
        A matrix cannot be cross-validated.
    n_effective : float, optional
        The n of the theoretical threshold; by default the number of rows. Give the number of
        independent samples if the rows are autocorrelated, or for a matrix.
    path : bool, default=False
        Keep the path and the cross-validation curve even if the labels need neither.
    n_jobs : int, optional
        Threads to use past 512 variables; None or -1 is one for each usable CPU. They never change
        the result.

    Attributes
    ----------
    labels_ : ndarray of shape (n_variables,)
        Each column's cluster, from 0 in the order the clusters were found.
    n_clusters_ : int
        The number of clusters.
    alpha_ : float
        The threshold used.
    theory_alpha_ : float
        The theoretical threshold; NaN for a matrix without `n_effective`.
    cv_alpha_ : float or None
        The cross-validated threshold, if it was needed or asked for.
    path_ : ThresholdPath or None
        `alphas`, `n_clusters` and `labels` (thresholds x variables), from all singletons to one
        cluster.
    cv_curve_ : LossCurve or None
        `alphas`, the held-out `loss`, and the standard `error` of its excess over the least loss.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1, whose algorithm this is.
    .. [2] Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
       minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.
       doi:10.1214/18-AOS1794

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.tile(rng.normal(size=(200, 2)), 4) + rng.normal(size=(200, 8))
    >>> CORD().fit(X).n_clusters_
    2
    """

    alpha: float | str = "cv"
    correlation: str = "kendall"
    n_clusters: int | None = None
    _: KW_ONLY
    input: str = "data"
    n_effective: float | None = None
    path: bool = False
    n_jobs: int | None = None

    def _fit(self, X: ArrayLike) -> None:
        names = "alpha", "n_clusters", "n_effective", "path"
        choice = {name: getattr(self, name) for name in names}
        if self.input == "data":
            samples = self._check_samples(X)
            fit = fit_cord(samples, method=self.correlation, threads=self._threads(), **choice)
        elif self.input in ("cor", "dist"):
            fit = fit_matrix(self._check_table(X), is_distance=self.input == "dist", **choice)
        else:
            raise ValueError(f"input must be 'data', 'cor' or 'dist', not {self.input!r}.")
        self.labels_, self.n_clusters_ = fit.labels, int(fit.labels.max()) + 1
        self.alpha_, self.theory_alpha_, self.cv_alpha_ = fit.alpha, fit.theory_alpha, fit.cv_alpha
        self.path_, self.cv_curve_ = fit.path, fit.curve

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.input != "data"
        return tags
