"""Whether a scan's matrix resembles a template's more than it would with its regions shuffled.

This is Mantel's test, with a gamma distribution in place of the permutations.
"""

import numpy as np
from scipy.special import gammainccinv

from cord_fmri.clustering.arrays import Floats

FALSE_ALARMS = 1e-4  # so that even a large study gives networks to no scan of noise
# Among few regions so strict a test would refuse a scan for one region in another network.
FEW_REGIONS, FALSE_ALARMS_WITH_FEW = 20, 0.01
# With many regions, a resemblance too faint to matter is significant.
LEAST_RESEMBLANCE = 0.06
# With few, not even a perfect one is.
AMPLE_RESEMBLANCE = 0.7
FEWEST_REGIONS = 4  # among fewer, the regions' means explain every edge


def resemblance(R: Floats, expected: Floats) -> tuple[float, bool]:
    """The correlation of two matrices' patterns, and whether it is enough."""
    if len(R) < FEWEST_REGIONS:
        return 0.0, False
    found, expected = _unit(pattern(R)), _unit(pattern(expected))
    correlation = float(np.vdot(found, expected))
    # By Chebyshev's inequality, whatever the skewness, which takes long to find among many regions.
    certain = min(AMPLE_RESEMBLANCE, _deviation(len(R)) / np.sqrt(FALSE_ALARMS))
    enough = correlation >= LEAST_RESEMBLANCE and (
        correlation >= certain or correlation > _reached_by_chance(found, expected)
    )
    return correlation, bool(enough)


def pattern(matrix: Floats) -> Floats:
    """The edges less their regions' mean edges, which a global signal sets; the diagonal is 0."""
    p = len(matrix)
    means = (matrix.sum(axis=0) - np.diagonal(matrix)) / (p - 2)
    means -= means.sum() / (2 * (p - 1))
    centred = matrix - means
    centred -= means[:, None]
    np.fill_diagonal(centred, 0)
    return np.asarray(centred)


def _unit(matrix: Floats) -> Floats:
    length = np.linalg.norm(matrix)
    return np.asarray(matrix / length if length > 1e-9 else 0 * matrix)


def _deviation(p: int) -> float:
    """The standard deviation of the correlation over shuffles."""
    return float(np.sqrt(2 / (p * (p - 3))))


def _reached_by_chance(first: Floats, second: Floats) -> float:
    """The correlation that nearly all shuffles stay under."""
    p, deviation = len(first), _deviation(len(first))
    # The third moment's leading terms: triangles that land on triangles, and edges on edges.
    triangles = np.prod([np.vdot(matrix @ matrix.T, matrix) for matrix in (first, second)])
    cubes = np.prod([np.vdot(matrix * matrix, matrix) for matrix in (first, second)])
    third = (8 * triangles / (p - 2) + 4 * cubes) / (p * (p - 1))
    false_alarms = FALSE_ALARMS if len(first) >= FEW_REGIONS else FALSE_ALARMS_WITH_FEW
    shape = 4 / max(third / deviation**3, 0.01) ** 2
    return float(deviation * (gammainccinv(shape, false_alarms) - shape) / np.sqrt(shape))
