"""Recognising one scan that is present twice."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy import fft

from cord_fmri.clustering.arrays import Floats, some_columns
from cord_fmri.errors import InputError
from cord_fmri.signals.runs import Run
from cord_fmri.signals.spectra import fast_length

# Two acquisitions never agree so well from one volume to the next. A copy does, even if it was
# rescaled or saved with fewer digits.
SAME_SCAN = 0.99
_MOST_REGIONS = 64
_FEWEST_VOLUMES = 10  # fewer can agree by chance


def refuse_copies(runs: Sequence[Run]) -> None:
    """A copy would count twice in its session, or score a perfect retest."""
    steps = [_steps(run.raw.values) for run in runs]
    length = fast_length(2 * max(map(len, steps), default=1))
    spectra = [fft.rfft(np.nan_to_num(values), length, axis=0) for values in steps]
    for first, second in combinations(range(len(runs)), 2):
        # A copy may have lost volumes at either end, so the two are lined up where they fit best.
        fits = fft.irfft(np.einsum("fj,fj->f", spectra[first], spectra[second].conj()), length)
        shift = (int(fits.argmax()) + length // 2) % length - length // 2
        ours, theirs = steps[first][max(shift, 0) :], steps[second][max(-shift, 0) :]
        count = min(len(ours), len(theirs))
        if _agreement(ours[:count], theirs[:count]) > SAME_SCAN:
            raise InputError(
                f"{runs[first].path} and {runs[second].path} hold the same scan. Remove the copy, "
                "or leave it out with --bids-filter-file or --session-label."
            )


def _steps(values: Floats) -> Floats:
    """Changes from volume to volume, without the drift and the large steps that runs can share."""
    steps = np.diff(some_columns(values, _MOST_REGIONS), axis=0)
    steps -= np.median(np.nan_to_num(steps), axis=0)
    seen = np.isfinite(steps).any(axis=1)
    if not seen.any():
        return steps
    limit = np.quantile(np.abs(np.nan_to_num(steps[seen])), 0.75, axis=0)
    return np.asarray(np.clip(steps / np.where(limit > 0, limit, np.nan), -1, 1))


def _agreement(ours: Floats, theirs: Floats) -> float:
    """The median correlation of the regions, over the volumes that neither run has censored."""
    both = np.isfinite(ours + theirs)
    ours, theirs = np.where(both, ours, 0), np.where(both, theirs, 0)
    spread = np.sqrt(np.sum(ours**2, axis=0) * np.sum(theirs**2, axis=0))
    compared = (spread > 0) & (both.sum(axis=0) >= _FEWEST_VOLUMES)
    products = np.sum(ours * theirs, axis=0)[compared]
    return float(np.median(products / spread[compared])) if len(products) else 0.0
