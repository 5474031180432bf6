"""Template networks as a scikit-learn estimator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.estimators import ColumnClusterer
from cord_fmri.clustering.matrices.correlation import half_correlations
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.clustering.template.networks import profiles


@dataclass(eq=False, repr=False)
class TemplateCORD(ColumnClusterer):
    """Find a template's networks among the columns of a table, under the template's numbers.

    Each column joins the network whose members correlate most like it with all the others, unless
    the evidence is too weak to overrule the template. Nothing in the fit is random.

    `fit` takes at least 6 samples, in time order, with the columns in the template's order. It
    raises a ValueError if they do not resemble the template.

    Parameters
    ----------
    template : array-like of shape (n_variables,), or Template
        Each column's expected network, from 0, with -1 for a column that is free to join any; or
        a cohort's template, whose mean matrix then improves both labels and estimate.
    n_effective : float, optional
        How many independent samples the rows are worth; by default their number. Give it for
        autocorrelated series, or the confidence is too high and the estimate shrunk too little.

    Attributes
    ----------
    labels_ : ndarray of shape (n_variables,)
        Each column's network.
    n_clusters_ : int
        The number of the template's networks. `transform` gives 0 for one that is left empty.
    estimate_ : ndarray of shape (n_variables, n_variables)
        The shrunk Pearson matrix, which is positive semidefinite.
    confidence_ : ndarray of shape (n_variables,)
        The chance that each column keeps its network in another such scan.
    shrinkage_ : float
        The share of `estimate_` that is the template's mean matrix.
    resemblance_ : float
        The correlation between the pattern of the table's matrix and that of the template.

    See Also
    --------
    StableCORD : Networks from one table alone.

    References
    ----------
    Bunea, Giraud, Luo, Royer and Verzelen (2020). Model assisted variable clustering:
    minimax-optimal recovery and algorithms. Annals of Statistics 48, 111-137.

    Examples
    --------
    The last column is free, and the one before it is not where the template has it:

    >>> rng = np.random.default_rng(0)
    >>> X = np.tile(rng.normal(size=(200, 3)), 6) + rng.normal(size=(200, 18))
    >>> TemplateCORD([0, 1, 2] * 5 + [0, 0, -1]).fit(X).labels_[-3:].tolist()
    [0, 1, 2]
    """

    template: ArrayLike | Template
    n_effective: float | None = None

    def _fit(self, X: ArrayLike) -> None:
        samples, template = self._check_samples(X), self.template
        if not isinstance(template, Template):
            template = Template(np.asanyarray(template))
        n, p = samples.shape
        if p != len(template.labels):
            raise ValueError(f"X has {p} columns, but the template has {len(template.labels)}.")
        size = n if self.n_effective is None else self.n_effective
        stable = fit_stable(samples, method="pearson", n_effective=size)
        assert stable.matrix is not None
        half_profiles = np.array([profiles(R) for R in half_correlations(samples, "pearson")])
        fit = fit_template(
            stable.matrix, template, size, stable.estimate, half_profiles=half_profiles
        )
        if not fit.details["Resembles"]:
            raise ValueError(
                f"X does not resemble the template (r = {fit.details['Resemblance']:.2f}). "
                "Check that its columns are in the template's order, or use StableCORD."
            )
        self.labels_, self.n_clusters_ = fit.labels, template.n_networks
        self.estimate_, self.confidence_, self.shrinkage_ = fit.estimate, fit.confidence, fit.weight
        self.resemblance_ = fit.details["Resemblance"]
