"""What every estimator that clusters columns has in common."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.validation import MIN_SAMPLES, as_samples


class ColumnClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Base class: a subclass's `fit` calls `_check_samples(X)`, then `_set_labels(labels)`."""

    labels_: Integers
    n_clusters_: int

    def _check_samples(self, X: ArrayLike) -> Floats:
        return as_samples(self._check_table(X, MIN_SAMPLES))

    def _check_table(self, X: ArrayLike, min_rows: int = 1) -> ArrayLike:
        """Note the columns' names, and leave faulty values to checks that name their column."""
        is_frame = hasattr(X, "iloc") and hasattr(X, "columns")
        table: ArrayLike = validate_data(
            self,
            X,
            skip_check_array=is_frame,
            dtype=np.float64,
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )
        return table

    def _set_labels(self, labels: Integers) -> None:
        self.labels_ = labels
        self.n_clusters_ = self._n_features_out = int(labels.max()) + 1

    def transform(self, X: ArrayLike) -> Any:
        """The mean of each cluster's columns: samples x clusters."""
        check_is_fitted(self, "labels_")
        values = validate_data(self, X, dtype=np.float64, reset=False)
        weights = 1 / np.bincount(self.labels_)[self.labels_]
        return values @ csr_array((weights, (np.arange(weights.size), self.labels_)))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Give each variable its cluster's column: samples x variables."""
        check_is_fitted(self, "labels_")
        means: Floats = check_array(X, dtype=np.float64)
        if means.shape[1] != self.n_clusters_:
            raise ValueError(f"X has {means.shape[1]} columns for {self.n_clusters_} clusters.")
        return means[:, self.labels_]
