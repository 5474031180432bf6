"""The chance that a region keeps its template network in another scan.

It is a logistic regression on pairs of scans. `benchmarks/fit_confidence.py` fits the weights.
"""

import numpy as np
from scipy.special import expit

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.template.networks import Evidence, likeness

# By `situation`: with a cohort's template, stayed and moved; with labels alone, stayed and moved.
WEIGHTS = {
    "intercept": (0.83, 0.06, -0.01, -1.28),
    "margin": (0.2, 0.63, 0.33, 0.39),
    "support": (1.03, 0.33, 1.17, 0.08),
    "likeness": (14.08, -1.48, 6.95, 4.34),
    "log_noise": (-0.21, -1.49, -0.28, -1.19),
    "margin_over_noise": (0.49, -0.01, 0.59, 0.32),
    "log_share_moved": (-0.08, 0.4, 0.17, -0.38),
    "log_scatter": (0.75, -0.99, -0.13, -0.36),
    "log_samples": (0.16, 0.18, 0.3, 0.13),
}
# In units of the scatter: the noise that is assumed without the halves, and the cap on a margin.
USUAL_NOISE, LARGEST_MARGIN = 1.3, 12.0
# The weights were fitted within these.
NOISE_RANGE, SCATTER_RANGE, SAMPLES_RANGE = (0.4, 2.5), (0.01, 0.12), (20, 1_000)


def keeping_chances(
    evidence: Evidence, n_effective: float, half_profiles: Floats | None = None
) -> Floats:
    """Each region's chance. Without the profiles of the scan's halves, usual noise is assumed."""
    found = predictors(evidence, n_effective, half_profiles)
    column = situation(evidence)
    return np.asarray(expit(sum(np.take(WEIGHTS[name], column) * found[name] for name in WEIGHTS)))


def situation(evidence: Evidence) -> Integers:
    """Each region's column of `WEIGHTS`. A retest returns to a cohort more than to an atlas."""
    return np.asarray(2 * evidence.from_atlas + _moved(evidence))


def predictors(
    evidence: Evidence, n_effective: float, half_profiles: Floats | None
) -> dict[str, Floats | float]:
    """What one scan shows of how firmly each region belongs."""
    regions = np.arange(len(evidence.likeness))
    own = regions, evidence.labels
    score = (evidence.likeness - evidence.penalty) / evidence.scatter
    margins = score[own][:, None] - score
    margins[own] = LARGEST_MARGIN
    rival = regions, margins.argmin(axis=1)
    noise = USUAL_NOISE if half_profiles is None else _noise(evidence, rival[1], half_profiles)
    return {
        "intercept": 1.0,
        "margin": -np.log(np.exp(-margins).sum(axis=1)),  # smaller if several networks are near
        "support": (evidence.penalty[rival] - evidence.penalty[own]) / evidence.scatter,
        "likeness": evidence.likeness[own] - evidence.likeness[own].mean(),
        "log_noise": np.log(noise),
        "margin_over_noise": margins[rival] / noise,
        "log_share_moved": np.log(np.mean(_moved(evidence)) + 0.02),
        "log_scatter": np.log(np.clip(evidence.scatter, *SCATTER_RANGE) / 0.05),
        "log_samples": np.log(np.clip(n_effective, *SAMPLES_RANGE) / 100),
    }


def _moved(evidence: Evidence) -> Flags:
    paid = evidence.penalty[np.arange(len(evidence.penalty)), evidence.labels]
    return np.asarray(paid > evidence.penalty.min(axis=1))


def _noise(evidence: Evidence, rivals: Integers, half_profiles: Floats) -> float:
    """How much a region's lead over its rival network differs between the halves, in scatters."""
    labels, regions = evidence.labels, np.arange(len(rivals))
    tables = [likeness(rows, labels, evidence.likeness.shape[1]) for rows in half_profiles]
    first, second = (table[regions, labels] - table[regions, rivals] for table in tables)
    known = np.isfinite(first)  # a rival may have lost its last member
    if not known.any():
        return USUAL_NOISE
    difference = np.sqrt(np.mean((first[known] - second[known]) ** 2))
    return float(np.clip(difference / evidence.scatter, *NOISE_RANGE))
