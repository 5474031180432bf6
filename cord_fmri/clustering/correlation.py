"""The correlation matrix that CORD starts from."""

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.kendall import kendall_tau
from cord_fmri.clustering.validation import as_samples, require_memory

METHODS = ("kendall", "pearson")


def correlation(X: ArrayLike, method: str = "kendall") -> Floats:
    """Pearson's correlation of the columns, or sin(pi tau / 2) with Kendall's tau-b."""
    if method not in METHODS:
        raise ValueError(f"The correlation must be 'kendall' or 'pearson', not {method!r}.")
    values = as_samples(X)
    require_memory(8 * values.shape[1] ** 2, "the correlation matrix")
    R = np.sin(np.pi / 2 * kendall_tau(values)) if method == "kendall" else np.corrcoef(values.T)
    R = np.atleast_2d((R + R.T) / 2)
    np.fill_diagonal(R, 1)
    return R
