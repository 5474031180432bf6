"""Cross-validation folds that keep neighbouring samples together."""

import numpy as np

from cord_fmri.clustering.arrays import Integers


def contiguous_folds(n_samples: int, n_folds: int) -> list[tuple[Integers, Integers]]:
    """(train, test) rows of each fold: one stretch is held out, and all the rest trains.

    Neighbouring samples of a time series are alike, so shuffled folds would leak.

    >>> [(train.tolist(), test.tolist()) for train, test in contiguous_folds(4, 2)]
    [([2, 3], [0, 1]), ([0, 1], [2, 3])]
    """
    if not 2 <= n_folds <= n_samples:
        raise ValueError(f"Cannot make {n_folds} folds of {n_samples} samples.")
    rows = np.arange(n_samples)
    return [(np.delete(rows, test), test) for test in np.array_split(rows, n_folds)]
