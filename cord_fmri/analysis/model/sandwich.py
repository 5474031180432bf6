"""Least squares with the CR2 sandwich variance, for rows that are independent between clusters.

The variance is Bell and McCaffrey's (2002). The degrees of freedom are Satterthwaite's for one
column, and those of Pustejovsky and Tipton's (2018) approximate Hotelling test for several.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats, Integers

NEGLIGIBLE = 1e-8  # of a column's length: what rounding leaves when others explain all of it


@dataclass(frozen=True)
class Model:
    """A design matrix, and which of its rows belong together."""

    matrix: Floats  # rows x columns
    people: Integers  # each row's person, from 0
    clusters: Integers  # each row's family, or else its person, from 0
    within: bool = False  # whether each person's mean is taken out of the data and the design

    def among(self, rows: Flags) -> "Model":
        """Keep some rows. People and clusters keep their numbers."""
        return Model(self.matrix[rows], self.people[rows], self.clusters[rows], self.within)

    def person_means(self, values: Floats) -> Floats:
        """Replace each row by the mean of its person's rows."""
        return pd.DataFrame(values).groupby(self.people).transform("mean").to_numpy()

    def centred(self, values: Floats) -> Floats:
        return values - self.person_means(values) if self.within else values

    @cached_property
    def regressors(self) -> Floats:
        """The columns as they are fitted; zero where nothing is left of one within people."""
        columns = self.centred(self.matrix)
        return np.where(_lengths(columns) > NEGLIGIBLE * _lengths(self.matrix), columns, 0)

    @cached_property
    def _slots(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.clusters, kind="stable")
        _, first, cluster = np.unique(self.clusters, return_index=True, return_inverse=True)
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        return cluster, place - place[first][cluster]

    def stacked(self, values: Floats) -> Floats:
        """Arrange rows x columns as clusters x the largest cluster's rows x columns, with zeros."""
        cluster, place = self._slots
        stack = np.zeros((cluster.max() + 1, place.max() + 1, values.shape[1]))
        stack[cluster, place] = values
        return stack


@dataclass(frozen=True)
class Sandwich:
    """The variance of some weighted sums of rows. All arrays are `Model.stacked`."""

    span: Floats  # an orthonormal basis of the design
    weights: Floats  # a column for each sum

    @cached_property
    def adjusted(self) -> Floats:
        """The weights that turn a cluster's residuals into its share of the variance."""
        return leverage_correction(self.span) @ self.weights

    @cached_property
    def loadings(self) -> Floats:
        """Clusters x sums x basis: what fitting the design takes out of each such share."""
        return self.adjusted.mT @ self.span

    @cached_property
    def overlap(self) -> Floats:
        """Sums x basis x sums x basis: the loadings' products, added over the clusters."""
        return np.tensordot(self.loadings, self.loadings, (0, 0))

    @cached_property
    def df(self) -> float:
        """The denominator's degrees of freedom, for orthonormal weights.

        They are 0 if one cluster alone decides a sum, whose variance nothing then shows.
        """
        count, fitted = self.weights.shape[2], self.loadings @ self.loadings.mT
        own = self.adjusted.mT @ self.adjusted - fitted
        if not np.allclose(own.sum(axis=0), np.eye(count), atol=1e-5):
            return 0.0
        pairs = np.sum(self.overlap * (self.overlap + self.overlap.transpose(2, 1, 0, 3)))
        variance = pairs - _wishart_variance(fitted) + _wishart_variance(own)
        return float(count * (count + 1) / variance - count + 1)

    def covariance(self, residuals: Floats) -> Floats:
        """Outcomes x sums x sums."""
        shares = (self.adjusted.mT @ residuals).transpose(2, 1, 0)
        return np.asarray(shares @ shares.mT)


def tested_sandwich(model: Model, columns: Sequence[int]) -> Sandwich | None:
    """Weigh by what the other columns leave of the tested ones; None if that is not enough.

    The weights are also the first columns of the `span`.
    """
    others = basis(np.delete(model.regressors, columns, axis=1))
    tested = model.regressors[:, columns]
    left = without(others, tested) / np.maximum(_lengths(tested), np.finfo(float).tiny)
    directions, sizes, _ = np.linalg.svd(left, full_matrices=False)
    if np.sum(sizes > NEGLIGIBLE) < len(columns):
        return None
    return Sandwich(model.stacked(np.hstack([directions, others])), model.stacked(directions))


def wald(sums: NDArray[np.floating], covariance: Floats) -> Floats:
    """Wald's statistic for each row of `sums`. For one column it is t squared."""
    if sums.shape[1] == 1:
        return np.asarray(sums[:, 0] ** 2 / covariance[:, 0, 0])
    return np.asarray(np.sum(sums * np.linalg.solve(covariance, sums[:, :, None])[:, :, 0], axis=1))


def leverage_correction(span: Floats) -> Floats:
    """Each cluster's (I - H)^(-1/2), which undoes the shrinking of its residuals by the fit."""
    room, axes = np.linalg.eigh(np.eye(span.shape[1]) - span @ span.mT)
    scale = (room > NEGLIGIBLE) / np.sqrt(np.maximum(room, NEGLIGIBLE))
    return np.asarray((axes * scale[:, None]) @ axes.mT)


def with_residuals(span: Floats, weights: Floats) -> Floats:
    """Keep the part of stacked weights that falls on rows which the design does not fit exactly."""
    correction = leverage_correction(span)
    adjusted = correction @ weights
    return np.asarray(correction @ (adjusted - span @ (span.mT @ adjusted)))


def basis(columns: Floats) -> Floats:
    """Orthonormal columns that span the given ones, whatever their units."""
    lengths = _lengths(columns)
    unit = columns[:, lengths > 0] / lengths[lengths > 0]
    directions, sizes, _ = np.linalg.svd(unit, full_matrices=False)
    return np.asarray(directions[:, sizes > NEGLIGIBLE])


def without(orthonormal: Floats, values: Floats) -> Floats:
    """The residuals of `values` on a basis. Both may be stacked."""
    flat, rows = _flat(orthonormal), _flat(values)
    return np.asarray(rows - flat @ (flat.T @ rows)).reshape(values.shape)


def _flat(stack: Floats) -> Floats:
    return stack.reshape(np.prod(stack.shape[:-1]), stack.shape[-1]) if stack.ndim > 1 else stack


def _lengths(columns: Floats) -> Floats:
    return np.asarray(np.linalg.norm(columns, axis=0))


def _wishart_variance(blocks: Floats) -> float:
    return float(np.sum(np.trace(blocks, axis1=1, axis2=2) ** 2) + np.sum(blocks**2))
