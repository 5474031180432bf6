"""The CORD distance between variables."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats


@njit(cache=True, nogil=True)
def _distances(R):
    p = len(R)
    D = np.zeros((p, p))
    for a in range(p):
        row = D[a]
        for c in range(p):
            if c != a:
                kept = row[c]
                r = R[a, c]
                other = R[c]
                for b in range(a):
                    row[b] = max(row[b], abs(r - other[b]))
                row[c] = kept
    return D + D.T


def cord_distance(R: ArrayLike) -> Floats:
    """CORD(a, b), the largest |R[a, c] - R[b, c]| over all c other than a and b."""
    return _distances(np.ascontiguousarray(R, dtype=np.float64))
