"""Finding volumes that stand far out from the rest of their run, as a spike or a jolt leaves."""

import numpy as np

from cord_fmri.clustering.arrays import MAD_TO_SD, Flags, Floats, Integers

# tests/signals/test_outliers.py holds the spikes, bursts and clean runs that these limits separate.
# An outlier is this many times the run's median, and this many robust standard deviations from
# it on a log scale. The second guards runs of few regions, whose volumes differ more by chance.
TIMES_MEDIAN = 2.5
DEVIATIONS = 5.0
CERTAIN = 5.0  # a volume this many times the median is an outlier, whatever the spread


def outlying(residuals: Floats, times: Integers) -> Flags:
    """Flag the worst outliers among the rows. The caller refits without them, and calls again.

    A row is measured over all regions: by its distance from the mean, which finds bursts, and by
    the smaller of the steps to its two neighbours (DVARS), which finds lone spikes. Where the
    global signal swings widely it hides both, so the steps are also measured without it.
    """
    scaled = residuals / np.mean(np.abs(residuals), axis=0)
    changes, excess = np.diff(scaled, axis=0), _excess(_root_mean_square(scaled))
    for sizes in (_root_mean_square(changes), changes.std(axis=1)):
        steps = np.where(np.diff(times) == 1, sizes, np.nan)
        excess = np.fmax(excess, _excess(np.minimum(np.r_[np.nan, steps], np.r_[steps, np.nan])))
    # Regression spreads a large spike over other volumes, which are innocent.
    return np.asarray(excess > max(1, excess.max() / 2))


def _root_mean_square(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("tj,tj->t", values, values) / values.shape[1]))


def _excess(sizes: Floats) -> Floats:
    """Divide each size by the limit for an outlier, so that outliers exceed 1."""
    # A volume with a regressor of its own has no residual, and says nothing of the others.
    logs = np.log(sizes[sizes > 1e-6])
    if len(logs) < 10:
        return np.zeros(len(sizes))
    centre = np.median(logs)
    spread = MAD_TO_SD * np.median(np.abs(logs - centre))
    limit = np.clip(np.exp(DEVIATIONS * spread), TIMES_MEDIAN, CERTAIN)
    return np.asarray(sizes / (limit * np.exp(centre)))
