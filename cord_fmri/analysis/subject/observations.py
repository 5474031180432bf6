"""One session's series as the methods see them, with the matrices and fits made from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cord_fmri.analysis.methods import METHODS, MatrixKind, chosen_methods
from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.matrices.correlation import correlation, half_correlations
from cord_fmri.clustering.matrices.missing import spread_clustering, spread_matrix, submatrix
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.template import Template, template_labels
from cord_fmri.clustering.template.networks import profiles
from cord_fmri.inputs.settings import Fitting
from cord_fmri.results.template_file import NamedTemplate


@dataclass(eq=False)
class Observations:
    """One session as a method sees it. Matrices and fits are over all regions, usable or not.

    Attributes
    ----------
    whitened, denoised : ndarray of shape (n_kept_volumes, n_usable_regions)
        The series after and before prewhitening. `denoised` is None if they needed none.
    usable : ndarray of bool, of shape (n_regions,)
        Which regions the series have.
    options : Fitting
        The clustering options.
    found : dict of str to Clustering
        The fits that gave networks, by method.
    """

    whitened: Floats
    denoised: Floats | None
    usable: Flags
    options: Fitting
    n_effective: float | None = None
    n_effective_denoised: float | None = None
    template: NamedTemplate | None = None
    n_runs: int = 1  # that were put end to end
    threads: int = 1
    needs_confidence: bool = True  # if not, the template is spared the profiles of the halves
    fits: dict[str, Clustering | None] = field(default_factory=dict)
    _matrices: dict[str, Floats] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that the library's fits share."""
        return {
            "method": self.options.correlation,
            "n_clusters": self.options.n_clusters,
            "n_effective": self.n_effective,
            "threads": self.threads,
        }

    @property
    def found(self) -> dict[str, Clustering]:
        """The chosen methods' fits that gave networks, in the order of the table of methods."""
        return {name: fit for name, fit in self._chosen_fits().items() if fit.labels.max() >= 0}

    @property
    def unmatched(self) -> list[str]:
        """The chosen methods that applied, and gave no network."""
        return [name for name, fit in self._chosen_fits().items() if fit.labels.max() < 0]

    def _chosen_fits(self) -> dict[str, Clustering]:
        names = chosen_methods(self.options.methods)
        return {name: fit for name in names if (fit := self.fits.get(name))}

    def matrix(self, kind: MatrixKind) -> Floats:
        """The matrix of the whitened series, or Pearson's of the denoised series."""
        if kind == "whitened" or self.denoised is None:
            kind, series, method = "whitened", self.whitened, self.options.correlation
        else:
            series, method = self.denoised, "pearson"
        if kind not in self._matrices:
            R = correlation(series, method, threads=self.threads)
            self._matrices[kind] = spread_matrix(R, self.usable)
        return self._matrices[kind]

    @cached_property
    def profiles(self) -> Floats:
        """The usable regions' profiles in Pearson's matrix, by which any template is fitted."""
        return profiles(submatrix(self.matrix("denoised"), self.usable))

    @cached_property
    def halves(self) -> Floats:
        """The Pearson matrices of the two halves of the denoised series."""
        return halves(self.whitened if self.denoised is None else self.denoised, self.usable)

    @cached_property
    def half_profiles(self) -> Floats:
        """The profiles in each of the `halves`."""
        return np.array([profiles(submatrix(R, self.usable)) for R in self.halves])

    def clustering(self, method: str) -> Clustering | None:
        """Fit a method, once. Its fit may be of the usable regions alone."""
        if method not in self.fits:
            fit = METHODS[method].fit
            found = fit(self) if fit else None
            if found and len(found.labels) < len(self.usable):
                found = spread_clustering(found, self.usable)
            self.fits[method] = found
        return self.fits[method]


def halves(series: Floats, usable: Flags) -> Floats:
    """The Pearson matrices of the two halves of the usable regions' series, over all regions."""
    return np.array([spread_matrix(R, usable) for R in half_correlations(series, "pearson")])


def crossed_halves(
    halves: Floats, template: Template, profiles: Floats
) -> list[tuple[Integers, Floats]]:
    """Each half's own networks with the other half's matrix, which did not choose them."""
    first, second = (
        template_labels(R, template, profiles=rows)
        for R, rows in zip(halves, profiles, strict=True)
    )
    return [(first, halves[1]), (second, halves[0])]
