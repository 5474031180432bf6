"""Cross-validation folds that keep neighbouring samples together."""

import numpy as np

from cord_fmri.clustering.arrays import Integers


def contiguous_folds(n_samples: int, n_folds: int) -> list[tuple[Integers, Integers]]:
    """(train, test) rows of each fold: one stretch is held out, and all the rest trains.

    Neighbouring samples of a time series are alike, so shuffled folds would leak.
    """
    rows = np.arange(n_samples)
    return [(np.delete(rows, test), test) for test in np.array_split(rows, n_folds)]
