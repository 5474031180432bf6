"""Least squares on the kept volumes: removing regressors, and keeping a band of frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers

# A slow wave that lies almost wholly in a gap is left out of the pass band: on the kept volumes
# it is a blip at the gap's edge. This is its amplitude there, against that of a wave fully seen.
_LEAST_SEEN = 0.02


@dataclass(frozen=True)
class Regression:
    """A regression and any low-pass filter, as orthonormal bases over the kept volumes."""

    removed: Floats  # of the regressors and a constant
    band: Floats | None = None  # of the frequencies that a low-pass filter keeps

    def residuals(self, values: Floats) -> Floats:
        filtered = values if self.band is None else self.band @ (self.band.T @ values)
        return np.asarray(filtered - self.removed @ (self.removed.T @ filtered))

    @property
    def freedom(self) -> int:
        """The degrees of freedom that are left."""
        dimensions = len(self.removed) if self.band is None else self.band.shape[1]
        return int(dimensions - self.removed.shape[1])


@dataclass(frozen=True)
class PriorRegression:
    """The regression that another pipeline applied to a run. Arrays have one row per volume."""

    design: Floats  # before any filter
    fitted: Flags  # the volumes that it was fitted on
    high_pass: float = 0.0  # in cycles a volume; assumed only of series that prove filtered
    start: int = 0  # the volume at which our series begin


def regression(design: Floats, passed: Floats | None = None) -> Regression:
    """Build the regression that removes `design` and a constant, whatever their units and rank.

    With `passed`, the cosines of a pass band, data and design are first replaced by their fits to
    those. So the regression cannot put back what the filter removed, and no gap is filled in.
    """
    varying = design[:, np.ptp(design, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    constant = np.ones((len(design), 1))
    columns = np.hstack([constant, centred / np.abs(centred).max(axis=0)])
    if passed is None:
        return Regression(_basis(columns, 1e-10))
    band = _basis(np.hstack([constant, np.sqrt(2) * passed]), _LEAST_SEEN)
    # The constant must be in the band exactly, since the mean of BOLD dwarfs its changes.
    band = np.hstack([constant / np.sqrt(len(design)), _basis(band - band.mean(axis=0), 0.5)])
    return Regression(band @ _basis(band.T @ columns, 1e-10), band)


def cosines(times: Integers, volumes: int, terms: Sequence[int]) -> Floats:
    """Terms of a run's discrete cosine basis at these times. Term 0 is the constant."""
    return np.cos(np.pi / volumes * np.outer(times + 0.5, terms))


def _basis(columns: Floats, tolerance: float) -> Floats:
    vectors, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, strengths > max(tolerance * strengths[0], 1e-12)]
