"""What every estimator that clusters columns has in common."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cord_fmri.clustering.arrays import Floats, Integers, unmasked
from cord_fmri.clustering.cpus import usable_cpus
from cord_fmri.clustering.validation import MIN_SAMPLES, as_samples


class ColumnClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Base class: a subclass's `fit` calls `_check_samples(X)`, then `_set_labels(labels)`."""

    labels_: Integers
    n_clusters_: int
    n_jobs: int | None

    def _check_samples(self, X: ArrayLike) -> Floats:
        return as_samples(self._check_table(X, MIN_SAMPLES))

    def _check_table(self, X: ArrayLike, min_rows: int = 1) -> ArrayLike:
        """Note the columns' names, and leave faulty values to checks that name their column."""
        is_frame = hasattr(X, "iloc") and hasattr(X, "columns")
        table: ArrayLike = validate_data(
            self,
            unmasked(X),
            skip_check_array=is_frame,
            dtype=np.float64,
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )
        return table

    def _threads(self) -> int:
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, Integral) or not jobs:
            raise ValueError(f"n_jobs must be a whole number other than 0, not {jobs!r}.")
        return int(jobs if jobs > 0 else max(usable_cpus() + 1 + jobs, 1))

    def _set_labels(self, labels: Integers) -> None:
        self.labels_ = labels
        self.n_clusters_ = self._n_features_out = int(labels.max()) + 1

    def transform(self, X: ArrayLike) -> Any:
        """Average each cluster's columns.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_variables)
            A table with the columns that were clustered.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The mean of each cluster in each row; 0 for a cluster that is empty.

        Examples
        --------
        >>> from cord_fmri import CORD
        >>> model = CORD(alpha=0.1).fit([[1, 2, 4, 8], [2, 4, 3, 6], [3, 6, 2, 4], [4, 8, 1, 2]])
        >>> model.transform([[1, 3, 10, 20]]).tolist()
        [[2.0, 15.0]]
        """
        check_is_fitted(self, "labels_")
        values = validate_data(self, unmasked(X), dtype=np.float64, reset=False)
        weights = 1 / np.bincount(self.labels_)[self.labels_]
        places = np.arange(weights.size), self.labels_
        return values @ csr_array((weights, places), shape=(weights.size, self.n_clusters_))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Give each variable its cluster's column.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_clusters)
            A value for each cluster in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_variables)
            Those values, repeated for the cluster's variables.

        Examples
        --------
        >>> from cord_fmri import CORD
        >>> model = CORD(alpha=0.1).fit([[1, 2, 4, 8], [2, 4, 3, 6], [3, 6, 2, 4], [4, 8, 1, 2]])
        >>> model.inverse_transform([[2, 15]]).tolist()
        [[2.0, 2.0, 15.0, 15.0]]
        """
        check_is_fitted(self, "labels_")
        means: Floats = check_array(unmasked(X), dtype=np.float64)
        if means.shape[1] != self.n_clusters_:
            raise ValueError(f"X has {means.shape[1]} columns for {self.n_clusters_} clusters.")
        return means[:, self.labels_]
