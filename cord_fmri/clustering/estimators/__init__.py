"""scikit-learn faces of the algorithms, kept apart because scikit-learn is slow to import."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cord_fmri.clustering.arrays import Floats, Integers, unmasked
from cord_fmri.clustering.cpus import usable_cpus
from cord_fmri.clustering.validation import MIN_SAMPLES, as_samples


class ColumnClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What every estimator that clusters columns has in common.

    A subclass is a dataclass of its parameters, which keeps scikit-learn's equality and `repr`.
    """

    labels_: Integers
    n_clusters_: int
    n_jobs: int | None
    _accepted: ClassVar[dict[str, Any]] = {"dtype": np.float64}  # by `transform`

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the columns.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_variables)
            The table, with rows in time order if they have one. The class says what else it needs.
        y : object, optional
            Ignored.

        Returns
        -------
        object
            This estimator, fitted.

        Examples
        --------
        >>> from cord_fmri import CORD
        >>> model = CORD(alpha=0.1).fit([[1, 2, 4, 8], [2, 4, 3, 6], [3, 6, 2, 4], [4, 8, 1, 2]])
        >>> model.labels_.tolist()
        [0, 0, 1, 1]
        """
        self._fit(X)
        self._n_features_out = self.n_clusters_
        return self

    def _fit(self, X: ArrayLike) -> None:
        """Set `labels_`, `n_clusters_` and the method's own attributes."""
        raise NotImplementedError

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
        values = validate_data(self, unmasked(X), reset=False, **self._accepted)
        columns = np.flatnonzero(self.labels_ >= 0)
        clusters = self.labels_[columns]
        weights = 1 / np.bincount(clusters).astype(self._accepted["dtype"])[clusters]
        means = csr_array((weights, (columns, clusters)), (len(self.labels_), self.n_clusters_))
        return values @ means

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Give each variable its cluster's column.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_clusters)
            A value for each cluster in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_variables)
            Those values, repeated for the cluster's variables; NaN for a variable that has none.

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
        return np.where(self.labels_ >= 0, means[:, self.labels_], np.nan)
