"""A run's nuisance: which volumes to keep, and which confounds to remove."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals import checks
from cord_fmri.signals.confounds import COMPCOR_HIGH_PASS, Confounds, lacks_cosines
from cord_fmri.signals.motion import BY_VALUES
from cord_fmri.signals.regression import PriorRegression
from cord_fmri.tabular.layout import read_cells

# A volume's status, as the volumes table spells it.
KEPT, DUMMY, MOVED, BLANK, OUTLIER = "kept", "dummy", "motion", "missing", "outlier"
# Fewer regions than this may all be zero by chance, if their values are whole numbers.
_REGIONS_TO_TELL_A_BLANK = 10
# A volume or a run that lacks more than this share of the regions is at fault, not those regions.
MANY_REGIONS = 0.05
_CONVERTED = "the order and units of the motion parameters were inferred from their values"


@dataclass(frozen=True)
class Nuisance:
    """A run's censoring and confounds. Each array has one row per volume."""

    status: NDArray[np.str_]  # KEPT, or why the volume is dropped
    displacement: Floats  # NaN where unknown
    confounds: pd.DataFrame  # those to remove
    high_pass: float  # in Hz
    prior: PriorRegression | None = None
    low_pass: float | None = None  # in Hz; set if the series came filtered, unlike the confounds
    remarks: tuple[str, ...] = ()  # notes for the user on what was inferred from the data
    corrections: tuple[str, ...] = ()  # resulting changes to the cleaning, for the methods text

    @property
    def kept(self) -> Flags:
        return np.asarray(self.status == KEPT)

    @property
    def prior_regressors(self) -> int:
        """The number of regressors that another pipeline removed; for part of a run, its share."""
        if self.prior is None:
            return 0
        volumes, regressors = self.prior.design.shape
        return round(int(regressors) * len(self.status) / int(volumes))

    def noted(self, remark: str, correction: str) -> "Nuisance":
        corrections = (*self.corrections, correction) if correction else self.corrections
        return replace(self, remarks=(*self.remarks, remark), corrections=corrections)

    def part(self, rows: slice) -> "Nuisance":
        """Take some consecutive volumes. Their outlier marks are cleared, to be found again."""
        confounds = self.confounds.iloc[rows]
        steps = [name for name in confounds if re.fullmatch(r"run\d+", str(name))]
        level = [name for name in steps if confounds[name].nunique() < 2]
        return replace(
            self,
            status=np.where(self.status == OUTLIER, KEPT, self.status)[rows],
            displacement=self.displacement[rows],
            confounds=confounds.drop(columns=level) if level else confounds,
            prior=self.prior and replace(self.prior, start=rows.start or 0),
        )


def read_nuisance(
    scan: Scan, values: Floats, cleaning: Cleaning, table: pd.DataFrame | None = None
) -> Nuisance:
    """Read the nuisance of a scan that is not yet cleaned. `table` replaces its confounds file."""
    volumes, confounds = len(values), read_confounds(scan, table)
    regressors: dict[str, Floats] = {}
    displacement, unsteady = None, np.zeros(volumes, dtype=bool)
    if confounds:
        if confounds.rows != volumes:
            raise InputError(
                f"{confounds.source} has {confounds.rows} rows, but its run has {volumes} volumes. "
                "If volumes were cut from the image, restore them and use --dummy-scans instead."
            )
        regressors = confounds.regressors(cleaning.denoise, cleaning.confounds)
        unsteady = confounds.unsteady()
        try:
            displacement = confounds.displacement()
        except InputError:
            if cleaning.fd_thresh:
                raise
    elif cleaning.denoise != "none" or cleaning.confounds:
        option = "--confounds" if cleaning.confounds else f"--denoise {cleaning.denoise}"
        raise InputError(
            f"{scan.source.data.path} has no confounds table of its own "
            "(desc-confounds_timeseries.tsv, or a file in the confounds column of a scan list), "
            f"which {option} needs. Supply it; without it only --denoise none works."
        )
    if displacement is None:
        displacement = np.full(volumes, np.nan)
    moved = displacement > (cleaning.fd_thresh or np.inf)
    return Nuisance(
        volume_status(values, cleaning, unsteady, moved),
        displacement,
        pd.DataFrame(regressors, index=range(volumes)),
        max(cleaning.high_pass, COMPCOR_HIGH_PASS if lacks_cosines(regressors) else 0),
        remarks=(confounds.remark,) if confounds and confounds.remark else (),
        corrections=(_CONVERTED,) if confounds and BY_VALUES in confounds.remark else (),
    )


def checked(nuisance: Nuisance, scan: Scan, values: Floats, cleaning: Cleaning) -> Nuisance:
    """Correct for what the series show: joined runs, drift that was left in, or a filter."""
    has_regressors = len(nuisance.confounds.columns) > 0
    kept = np.where(nuisance.kept[:, None], values, np.nan)
    if starts := checks.steps_between_runs(kept).tolist():
        nuisance = _with_steps(nuisance, starts, cleaning)
    longest = max(np.split(np.arange(len(values)), starts), key=len)
    if scan.cleaned and cleaning.high_pass and checks.drift_share(kept[longest]) > checks.DRIFT:
        nuisance = replace(nuisance, high_pass=cleaning.high_pass).noted(
            "was given as cleaned but still drifts, so --high-pass is applied. If it is raw, give "
            "its confounds",
            f"the series still drifted, so cosines below {cleaning.high_pass:.3g} Hz were removed",
        )
    if scan.cleaned or cleaning.low_pass or not (scan.confounds or has_regressors):
        return nuisance
    cycles = checks.top_frequency(values[longest])  # uncensored, since gaps spread the spectrum
    hertz = cycles / scan.repetition_time
    if cycles < checks.FILTERED_CYCLES and nuisance.high_pass < hertz < checks.FILTERED_HZ:
        nuisance = replace(nuisance, low_pass=hertz if has_regressors else None).noted(
            f"is already filtered below about {hertz:.2g} Hz, so any confounds are filtered "
            "alike, or they would put noise back. If it is already cleaned, give --denoise none",
            "the series came low-pass filtered, so they and the confounds were filtered alike, at "
            "the frequency where their spectrum ended"
            if has_regressors
            else "",
        )
    return nuisance


def _with_steps(nuisance: Nuisance, starts: list[int], cleaning: Cleaning) -> Nuisance:
    status, confounds = nuisance.status.copy(), nuisance.confounds
    dummies = cleaning.dummy_scans if isinstance(cleaning.dummy_scans, int) else 0
    for number, start in enumerate(starts, 2):
        confounds = confounds.assign(**{f"run{number}": 1.0 * (np.arange(len(status)) >= start)})
        status[start : start + max(dummies, 1)] = DUMMY  # a gap, which no lag crosses
    return replace(nuisance, status=status, confounds=confounds).noted(
        f"jumps to another level at volume {listing(start + 1 for start in starts)}, as where "
        "runs were joined, so each part gets its own mean",
        "the series jumped to another level, so a step was regressed out and the volume at the "
        "jump counted as unsteady",
    )


def volume_status(
    values: Floats, cleaning: Cleaning, unsteady: Flags, moved: Flags
) -> NDArray[np.str_]:
    """Say why each volume is dropped, by the first reason that applies; or else KEPT."""
    if isinstance(cleaning.dummy_scans, int):
        unsteady = np.arange(len(values)) < cleaning.dummy_scans
    missing = blank(values)
    others = ~(unsteady | moved | missing)
    missing[others] = _worth_dropping(np.isnan(values)[others])
    return np.select([unsteady, moved, missing], [DUMMY, MOVED, BLANK], KEPT)


def blank(values: Floats) -> Flags:
    """Volumes with no signal anywhere, as a dropped frame or another tool's censoring leaves."""
    zero_is_telling = (np.abs(values) > 0).any(axis=0).sum() >= _REGIONS_TO_TELL_A_BLANK
    return np.asarray((np.isnan(values) | (zero_is_telling & (values == 0))).all(axis=1))


def _worth_dropping(absent: Flags) -> Flags:
    """Choose which volumes with n/a in many regions to drop, so that the most values are kept.

    A region that is n/a in any kept volume is lost, so saving it costs all those volumes.
    """
    absent = absent[:, ~absent.all(axis=0)]
    in_many = absent.sum(axis=1) > max(MANY_REGIONS * absent.shape[1], 1)
    # Only these regions can be saved. Those that cost the fewest volumes are saved first.
    absent = absent[:, ~absent[~in_many].any(axis=0)]
    costs = absent.sum(axis=0)
    best = dropped = np.zeros(len(absent), dtype=bool)
    most = 0
    for cost in np.unique(costs):
        dropped = dropped | absent[:, costs == cost].any(axis=1)
        if (kept := np.sum(~dropped) * np.sum(costs <= cost)) > most:
            best, most = dropped, kept
    return best


def read_confounds(scan: Scan, table: pd.DataFrame | None = None) -> Confounds | None:
    if table is not None:
        return Confounds(table, f"The confounds table of {scan.source.data.path}")
    if scan.confounds is None:
        return None
    path, sidecar = scan.confounds.path, scan.confounds_sidecar
    return Confounds(read_cells(path), str(path), sidecar.path if sidecar else None)
