"""Shrinking a scan's correlation matrix towards a template's mean, or towards its own blocks."""

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.matrices.edges import edges, from_edges

# These were chosen on the odd-numbered people of benchmarks/cohorts.py, and on simulations, for the
# least error on the retest.
#
# Real scans differ in state too, such as arousal and motion, and so the strength of their
# correlations varies far more than sampling makes it. Each pair below is for a cohort whose scans
# differ by person and sampling alone, then for one whose scans differ in state.
STRENGTH_SPREADS = 0.09, 0.13
# Sampling noise alone calls for a power of 1.
POWERS = 1.0, 1.5
# The stable estimate smooths away some of what is personal, and this share of raw edges restores
# it. In a real scan, most of what it smooths away does not come back.
RAW_SHARES = 0.8, 0.25
# A scan far from the mean is more often in an odd state than of an odd person, so its own distance
# counts for this much, and the usual distance for the rest.
OWN_DISTANCE_SHARE = 0.25
# A mean of more people than this earns no more trust, and one of an unknown number earns as much.
AMPLE_SUBJECTS = 16
TINY = 1e-12


def sampling_variance(correlations: Floats, n_effective: float) -> float:
    """The mean variance of these correlations over scans of this size."""
    return float(np.mean((1 - correlations**2) ** 2) / n_effective)


def strength(correlations: Floats) -> float:
    """How strong a scan's pattern of correlations is: the log of their variance."""
    return float(np.log(np.var(correlations) + TINY))


def towards_blocks(R: Floats, labels: Integers, n_effective: float) -> Floats:
    """Shrink `R` towards its block means, as far as it differs from them by noise."""
    blocks = block_average(R, labels)
    noise = sampling_variance(edges(R), n_effective)
    kept = _signal_share(noise, float(np.mean(edges(R - blocks) ** 2))) ** POWERS[1]
    return np.asarray(blocks + kept * (R - blocks))


def towards_mean(
    R: Floats,
    own: Floats,
    mean: Floats,
    n_effective: float,
    variance: float,
    n_subjects: int,
    strength_spread: float,
) -> tuple[Floats, float]:
    """Improve the estimate `own` with a template's `mean`; also return the mean's weight.

    `variance` is that of people's noiseless edges about the mean, and `strength_spread` the
    standard deviation of their `strength`; either may be NaN. An edge whose mean is unknown keeps
    its own estimate.
    """
    estimate, known = edges(own), np.isfinite(edges(mean))
    if not known.any():
        return own, 0.0
    raw, alone, others = edges(R)[known], estimate[known], edges(mean)[known]
    spread = STRENGTH_SPREADS[1] if np.isnan(strength_spread) else strength_spread
    power, raw_share = (np.interp(spread, STRENGTH_SPREADS, pair) for pair in (POWERS, RAW_SHARES))
    # The mean correlation depends on how a study was denoised, so the scan keeps its own, unless
    # that is within two standard errors of the template's.
    level, offset = raw.mean(), raw.mean() - others.mean()
    level_noise = 2 * (level * (1 - level)) ** 2 / n_effective
    others += offset * _signal_share(2**2 * level_noise, offset**2)
    noise, distance = sampling_variance(raw, n_effective), float(np.var(raw - others))
    if np.isfinite(variance):
        distance = distance**OWN_DISTANCE_SHARE * (variance + noise) ** (1 - OWN_DISTANCE_SHARE)
    kept = float(_signal_share(noise, distance) ** power)
    pooled = others + kept * (alone + raw_share * (raw - alone) - others)
    # One scan understates what borrowing is worth, the more so if the mean is of many.
    people = min(n_subjects or AMPLE_SUBJECTS, AMPLE_SUBJECTS)
    most = _found_in_others(raw, alone, others, noise) * (1 + people / 4)
    need = min(most / (1 - kept + TINY), 1.0)
    estimate[known] += need * (pooled - alone)
    return from_edges(estimate, len(R)), need * (1 - kept)


def _signal_share(noise: float, mean_square: float) -> float:
    """The share of a deviation's mean square that is not noise."""
    return float(max(1 - noise / (mean_square + TINY), 0))


def _found_in_others(raw: Floats, alone: Floats, others: Floats, noise: float) -> float:
    """How much of what the own estimate discarded is found in others, and so was not noise.

    With true blocks that is nothing. An estimate that has kept most of the noise sets no limit.
    """
    discarded = raw - alone
    if np.var(discarded) < noise / 2:
        return 1.0
    slope = np.mean(discarded * (others - others.mean())) / (np.var(others - alone) + TINY)
    return max(float(slope), 0.0)
