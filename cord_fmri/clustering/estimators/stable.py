"""StableCORD as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from cord_fmri.clustering.estimators import ColumnClusterer
from cord_fmri.clustering.stable import fit_stable


@dataclass(eq=False, repr=False)
class StableCORD(ColumnClusterer):
    """Cluster the columns of a table into networks that hold up on new samples.

    Like CORD, it groups variables that correlate alike with all the others. The first and second
    halves of the rows decide whether the networks have sharp borders, and how far to shrink the
    correlation matrix. Nothing in the fit is random. It takes at least 6 samples, in time order,
    of at most 5,000 variables.

    Parameters
    ----------
    correlation : {"kendall", "pearson"}, default="kendall"
        Kendall's, as sin(pi tau / 2), resists outliers. Pearson's is a little more precise for
        Gaussian data.
    n_clusters : int, optional
        The number of networks; by default chosen from the data. Give it if you expect many small
        ones from few samples.
    n_jobs : int, optional
        The most threads to use; None or -1 is every usable CPU.

    Attributes
    ----------
    labels_ : ndarray of shape (n_variables,)
        Each column's network, from 0.
    n_clusters_ : int
        The number of networks.
    estimate_ : ndarray of shape (n_variables, n_variables)
        The shrunk correlation matrix, which is positive semidefinite.
    confidence_ : ndarray of shape (n_variables,)
        The chance that each column keeps its network in a fit to as many new samples. NaN if
        all columns are together or all apart.
    shrinkage_ : float
        From 0, for the sample matrix, to 1, for its mean correlation alone.

    See Also
    --------
    CORD : The published algorithm.

    References
    ----------
    Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
    minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.tile(rng.normal(size=(200, 2)), 4) + rng.normal(size=(200, 8))
    >>> StableCORD().fit(X).labels_.tolist()
    [0, 1, 0, 1, 0, 1, 0, 1]
    """

    correlation: str = "kendall"
    n_clusters: int | None = None
    _: KW_ONLY
    n_jobs: int | None = None

    def _fit(self, X: ArrayLike) -> None:
        fit = fit_stable(
            self._check_samples(X),
            method=self.correlation,
            n_clusters=self.n_clusters,
            threads=self._threads(),
        )
        self.labels_, self.n_clusters_ = fit.labels, int(fit.labels.max()) + 1
        self.estimate_, self.confidence_, self.shrinkage_ = fit.estimate, fit.confidence, fit.weight
