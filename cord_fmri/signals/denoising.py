"""Denoising: one regression on confounds and slow drifts, fitted on the kept volumes."""

from dataclasses import replace

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers, some_columns
from cord_fmri.errors import InputError
from cord_fmri.inputs.scans import Scan
from cord_fmri.signals.nuisance import OUTLIER, Nuisance
from cord_fmri.signals.outliers import outlying
from cord_fmri.signals.regression import Regression, cosines, regression

# With fewer degrees of freedom than this, correlations are little but noise.
MIN_FREEDOM = 10
MAX_DESIGN_CELLS = 50_000_000
# Each round finds the outliers that are at least half the worst, so these span a millionfold.
_OUTLIER_ROUNDS = 20


class TooShortError(InputError):
    """The error for a run with too few volumes left. That run is skipped and the others go on."""


def regressor_names(scan: Scan, nuisance: Nuisance) -> list[str]:
    """Name the regressors that we remove."""
    names = [*nuisance.confounds, *_drifts(scan, nuisance)]
    return ["constant", *names] if names or not scan.cleaned else []


def denoise(
    scan: Scan, values: Floats, nuisance: Nuisance, low_pass: float | None
) -> tuple[Floats, Nuisance, Regression]:
    """Return the denoised series, the nuisance with its outliers marked, and the regression.

    The series are NaN in dropped volumes and unusable regions.
    """
    _check_filters(scan, nuisance, low_pass)
    for rounds_left in reversed(range(_OUTLIER_ROUNDS + 1)):
        times = np.flatnonzero(nuisance.kept)
        removed = _regression(scan, nuisance, times, None)
        residuals, usable = _residuals(values[times], removed)
        if not (rounds_left and usable.any()):
            break
        found = times[outlying(some_columns(residuals), times)]
        if not len(found):
            break
        marked = np.isin(np.arange(len(values)), found)
        nuisance = replace(nuisance, status=np.where(marked, OUTLIER, nuisance.status))
    if low_pass:
        removed = _regression(scan, nuisance, times, low_pass)
        residuals, usable = _residuals(values[times], removed)
    series = np.full(values.shape, np.nan)
    cells = (times[:, None], np.flatnonzero(usable))
    as_given = not (low_pass or regressor_names(scan, nuisance))
    series[cells] = values[cells] if as_given else residuals
    return series, nuisance, removed


def _regression(
    scan: Scan, nuisance: Nuisance, times: Integers, low_pass: float | None
) -> Regression:
    volumes, drifts = len(nuisance.status), list(_drifts(scan, nuisance).values())
    count = 1 + nuisance.confounds.shape[1] + len(drifts) + nuisance.prior_regressors
    if len(times) >= MIN_FREEDOM:
        design = np.hstack([nuisance.confounds.iloc[times], cosines(times, volumes, drifts)])
        band = None
        if low_pass:
            band = cosines(times, volumes, range(1, _terms(scan, nuisance, low_pass) + 1))
        removed = regression(design.astype(float), band)
        # What another pipeline removed was spread over all frequencies, not our band alone.
        if removed.freedom - (0 if low_pass else nuisance.prior_regressors) >= MIN_FREEDOM:
            return removed
    raise TooShortError(
        f"{len(times)} of its {volumes} volumes are left, too few for {count} regressors"
        + (f" below --low-pass {low_pass:g}" if low_pass else "")
    )


def _residuals(values: Floats, removed: Regression) -> tuple[Floats, Flags]:
    """The residuals of the usable regions, and which those are."""
    usable = np.array(np.isfinite(values).all(axis=0))
    values = values[:, usable]
    residuals = removed.residuals(values)
    # What is left of a constant, or of a copy of a confound, is rounding error.
    varies = np.abs(residuals).max(axis=0) > 1e-9 * np.abs(values).max(axis=0)
    usable[usable] = varies
    return residuals[:, varies], usable


def _drifts(scan: Scan, nuisance: Nuisance) -> dict[str, int]:
    """Name and number the cosines below the high-pass cutoff that the confounds do not yet hold."""
    terms = range(1, _terms(scan, nuisance, nuisance.high_pass) + 1)
    named = {f"cosine{term - 1:02d}": term for term in terms}
    return {name: term for name, term in named.items() if name not in nuisance.confounds}


def _terms(scan: Scan, nuisance: Nuisance, frequency: float) -> int:
    """Count the run's cosines at or below a frequency in Hz."""
    return int(2 * len(nuisance.status) * frequency * scan.repetition_time)


def _check_filters(scan: Scan, nuisance: Nuisance, low_pass: float | None) -> None:
    path, nyquist = scan.source.data.path, 0.5 / scan.repetition_time
    if nuisance.high_pass >= nyquist:
        raise InputError(
            f"--high-pass {nuisance.high_pass:g} would remove every frequency of {path}. "
            "Give it in Hz, such as 0.008, not in seconds."
        )
    if low_pass and not nuisance.high_pass < low_pass < nyquist:
        raise InputError(
            f"--low-pass {low_pass:g} must lie between the high-pass cutoff, "
            f"{nuisance.high_pass:.3g} Hz, and the highest frequency of {path}, {nyquist:.3g} Hz. "
            "Give it in Hz, such as 0.08, or leave it out."
        )
    volumes = len(nuisance.status)
    terms = nuisance.confounds.shape[1] + _terms(scan, nuisance, low_pass or nuisance.high_pass)
    if volumes * terms > MAX_DESIGN_CELLS:
        raise InputError(
            f"{path} needs {terms:,} regressors over {volumes:,} volumes, past the limit of "
            f"{MAX_DESIGN_CELLS:,} values. Lower --{'low' if low_pass else 'high'}-pass."
        )
