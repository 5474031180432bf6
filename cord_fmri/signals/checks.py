"""Checking a user's data for what its file's name and header would have us assume.

The thresholds lie between what real scans give and what the fault gives; docs/inputs.md has the
figures, and benchmarks/bench_checks.py measures them. Whether a table is transposed is tested in
`tabular.orientation`, since tables of any kind need it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import fft

from cord_fmri.clustering.arrays import Floats, Integers, ratio, some_columns, standardise
from cord_fmri.signals.spectra import fast_length

HEAD_RADIUS_MM = 50
# Rotations move a real head 0.2 to 0.8 times as far as translations; wrong units, 57 times more.
ROTATION_SHARES = (0.04, 6.0)
WIDEST_TURN = np.radians(20)  # of a head in its coil, over a run, but for a few volumes
# Degrees read as radians move even a still head by more than this from volume to volume, in mm.
STILL_DEGREES_MM = 0.25
# A step that marks joined runs: its least size in SDs, and its least ratio to the file's others.
LEAST_STEP, STEP_OVER_OTHERS = 0.6, 3.5
GAP_TOLERANCE = 1.5  # changes across a gap are scaled down to this many times the usual one
# Series count as not detrended if a quadratic trend holds DRIFT of their variance, beyond
# DRIFT_OVER_NOISE times what their slow noise would put there.
DRIFT, DRIFT_OVER_NOISE = 0.1, 4
# Where a filtered spectrum ends at most, in cycles a volume and in Hz. Raw ones reach 0.5 cycles,
# and quiet ones that slice timing has smoothed 0.34 at a TR of 2 s, or 0.37 Hz at 0.72 s.
FILTERED_CYCLES, FILTERED_HZ = 0.31, 0.16
# The least `network_fit` that shows networks, and the factor by which one region order must win.
SOME_NETWORKS, CLEARLY_BETTER = 0.1, 1.1

_SHORTEST_RUN = 30  # volumes
_MOST_REGIONS = 64  # enough for a median


class Units(NamedTuple):
    """The order and units of six motion parameters. Translations are always in mm."""

    rotations_first: bool
    degrees: bool

    def __str__(self) -> str:
        parts = ["translations in mm", f"rotations in {'degrees' if self.degrees else 'radians'}"]
        return ", then ".join(parts[::-1] if self.rotations_first else parts)

    def converted(self, motion: Floats) -> Floats:
        """Convert `motion` to translations in mm, followed by rotations in radians."""
        ordered = np.roll(motion, 3 * self.rotations_first, axis=1)
        return np.asarray(ordered * np.repeat([1, np.pi / 180 if self.degrees else 1], 3))


def displacements(motion: Floats) -> tuple[Floats, Floats]:
    """The volumes' displacement in mm by translation, and by rotation (Power et al. 2012)."""
    steps = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
    return steps[:, :3].sum(axis=1), HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)


def motion_units(motion: Floats, stated: list[Units]) -> Units | None:
    """Choose the units that give plausible head motion, trying those in `stated` first.

    Radians show by their size. Degrees look like mm, so only `stated` can give their order.
    """
    for units in (*stated, Units(False, False), Units(True, False)):
        converted = units.converted(motion)
        if np.diff(np.quantile(converted[:, 3:], [0.02, 0.98], axis=0), axis=0).max() > WIDEST_TURN:
            continue
        shifted, turned = map(np.median, displacements(converted))
        if ROTATION_SHARES[0] * shifted < turned < ROTATION_SHARES[1] * shifted:
            return units
        if units in stated[:1] and not units.degrees and turned < STILL_DEGREES_MM:
            return units
    return stated[0] if stated else None


def steps_between_runs(values: Floats) -> Integers:
    """Find the volumes at which the regions jump to another level and stay there."""
    times, series = standardised_sample(values)
    if len(series) < 2 * _SHORTEST_RUN:
        return times[:0]
    sizes = step_sizes(times, series)
    # The response to a task's block rises over several volumes, and a join in one.
    beside = np.maximum(np.r_[0, sizes[:-1]], np.r_[sizes[1:], 0])
    found = np.flatnonzero(sizes > np.maximum(least_step(sizes), 2 * beside))
    return np.asarray(times[found + _SHORTEST_RUN])


def least_step(sizes: Floats) -> float:
    return max(LEAST_STEP, STEP_OVER_OTHERS * float(np.quantile(sizes, 0.95)))


def step_sizes(times: Integers, series: Floats) -> Floats:
    """Measure the regions' step at each volume, in SDs, as far as it is both sudden and lasting."""
    span = _SHORTEST_RUN
    sums = np.pad(np.cumsum([series, series**2], axis=1), ((0, 0), (1, 0), (0, 0)))
    means, squares = (sums[:, span:] - sums[:, :-span]) / span
    variances = squares - means**2
    spread = np.sqrt(np.maximum(variances[span:] + variances[:-span], 1e-12) / 2)
    sudden = _changes_a_volume(times, series)[span - 1 : len(series) - span] / spread
    lasting = (means[span:] - means[:-span]) / spread
    size = np.sqrt(np.mean(lasting**2, axis=1)) + 1e-12
    return np.asarray(np.minimum(size, np.mean(lasting * sudden, axis=1) / size))


def _changes_a_volume(times: Integers, series: Floats) -> Floats:
    """Changes from row to row, scaled down across a gap, where smooth series have moved further."""
    lags = np.minimum(np.diff(times), _SHORTEST_RUN)
    usual = np.ones(_SHORTEST_RUN + 1)
    for lag in {1, *lags}:
        usual[lag] = np.median(np.linalg.norm(series[lag:] - series[:-lag], axis=1))
    scales = np.fmin(ratio(GAP_TOLERANCE * usual[1], usual[lags]), 1)
    return np.asarray(np.diff(series, axis=0) * scales[:, None])


def drift_share(values: Floats) -> float:
    """The share of the median region's variance in a quadratic trend, beyond its slow noise.

    The next eight polynomials measure that noise, of which a short or filtered run has much.
    """
    times, series = standardised_sample(values)
    if len(series) < _SHORTEST_RUN:
        return 0.0
    trends = np.linalg.qr(np.vander(np.interp(times, times[[0, -1]], [-1, 1]), 11, True))[0]
    shares = (trends.T @ series) ** 2 / len(series)
    noise = 2 * shares[3:].mean(axis=0)
    return float(np.median(shares[1:3].sum(axis=0) - DRIFT_OVER_NOISE * noise))


def top_frequency(values: Floats) -> float:
    """Find where the spectrum ends, in cycles a volume. Differencing keeps drift from hiding it."""
    times, series = standardised_sample(values)
    if len(series) < 2 * _SHORTEST_RUN:
        return 0.5
    changes = np.diff(series, axis=0) * (np.diff(times) == 1)[:, None]
    tapered = (changes - changes.mean(axis=0)) * np.hanning(len(changes))[:, None]
    power = np.cumsum(np.sum(np.abs(fft.rfft(tapered, axis=0)) ** 2, axis=1))
    return float(np.searchsorted(power, 0.99 * power[-1]) / len(changes)) or 0.5


def network_fit(values: Floats, networks: "pd.Series[str]") -> float:
    """Measure how well series follow `networks`: correlate each pair's r with sharing a network."""
    changes = values[3:] - values[:-3]  # without drift, but with most of the slow signal
    changes = changes[np.isfinite(changes).any(axis=1)]
    usable = changes.std(axis=0) > 0 if len(changes) else np.zeros(0, dtype=bool)
    labels = pd.factorize(networks)[0][np.flatnonzero(usable)]
    pairs = np.triu_indices(len(labels), 1)
    together = (labels[:, None] == labels)[pairs]
    if together.all() or not together.any():
        return 0.0
    R = np.asarray(np.corrcoef(changes[:, usable].T))
    return float(np.corrcoef(R[pairs], together)[0, 1])


def agreement(first: Floats, second: Floats) -> float:
    """The median over regions of the correlation of two runs' changes, at their best time shift.

    A copy may have been rescaled, or cut at either end, or joined to other runs.
    """
    ours, theirs = _changes(first), _changes(second)
    length = fast_length(len(ours) + len(theirs) + 1)
    spectra = [fft.rfft(np.nan_to_num(changes), length, axis=0) for changes in (ours, theirs)]
    fits = fft.irfft(np.einsum("fj,fj->f", spectra[0], spectra[1].conj()), length)
    shift = (int(fits.argmax()) + len(theirs)) % length - len(theirs)
    ours, theirs = ours[max(shift, 0) :], theirs[max(-shift, 0) :]
    count = min(len(ours), len(theirs))
    both = np.isfinite(ours[:count] + theirs[:count])
    ours, theirs = np.where(both, ours[:count], 0), np.where(both, theirs[:count], 0)
    spread = np.sqrt(np.sum(ours**2, axis=0) * np.sum(theirs**2, axis=0))
    # A few volumes can agree by chance.
    enough = max(10, min(_SHORTEST_RUN, len(first) // 2, len(second) // 2))
    compared = (spread > 0) & (both.sum(axis=0) >= enough)
    products = np.sum(ours * theirs, axis=0)[compared]
    return float(np.median(products / spread[compared])) if len(products) else 0.0


def _changes(values: Floats) -> Floats:
    """Changes from volume to volume, without the drift, large steps and task that runs share."""
    steps = np.diff(some_columns(values, _MOST_REGIONS), axis=0)
    seen = np.isfinite(steps).any(axis=1)
    if not seen.any():
        return steps
    steps -= np.median(np.nan_to_num(steps[seen]), axis=0)
    limit = np.quantile(np.abs(np.nan_to_num(steps[seen])), 0.75, axis=0)
    steps = np.clip(ratio(steps, limit), -1, 1)
    return np.asarray(steps - np.nan_to_num(steps).mean(axis=1, keepdims=True))


def standardised_sample(values: Floats) -> tuple[Integers, Floats]:
    """Return the times of the volumes with data, and a standardised sample of varying regions."""
    times = np.flatnonzero(np.isfinite(values).any(axis=1))
    series = some_columns(values, 4 * _MOST_REGIONS)[times]
    if not (len(times) and (varies := series.std(axis=0) > 0).any()):
        return times[:0], series[:0]
    return times, standardise(some_columns(series[:, varies], _MOST_REGIONS))
