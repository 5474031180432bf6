"""A run's nuisance: which volumes to keep, and which confounds to remove."""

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
from cord_fmri.signals.regression import PriorRegression
from cord_fmri.tabular.layout import read_cells

# A volume's status, as the volumes table spells it.
KEPT, DUMMY, MOVED, BLANK, OUTLIER = "kept", "dummy", "motion", "missing", "outlier"
# Fewer regions than this may all be zero by chance, if their values are whole numbers.
_REGIONS_TO_TELL_A_BLANK = 10
# A volume or a run that lacks more than this share of the regions is at fault, not those regions.
MANY_REGIONS = 0.05


@dataclass(frozen=True)
class Nuisance:
    """A run's censoring and confounds. Each array has a row a volume."""

    status: NDArray[np.str_]  # KEPT, or why the volume is dropped
    displacement: Floats  # NaN where unknown
    confounds: pd.DataFrame  # those to remove
    high_pass: float  # in Hz
    prior: PriorRegression | None = None
    low_pass: float | None = None  # in Hz, where the series came filtered and the confounds did not
    remarks: tuple[str, ...] = ()  # what the numbers showed that the files did not say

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

    def part(self, rows: slice) -> "Nuisance":
        """Take some consecutive volumes, among which outliers are still to be found."""
        confounds = self.confounds.iloc[rows]
        steps = confounds.filter(regex=r"^run\d+$")
        return replace(
            self,
            status=np.where(self.status == OUTLIER, KEPT, self.status)[rows],
            displacement=self.displacement[rows],
            confounds=confounds.drop(columns=steps.columns[steps.nunique() < 2]),
            prior=self.prior and replace(self.prior, start=rows.start or 0),
        )


def read_nuisance(
    scan: Scan, values: Floats, cleaning: Cleaning, table: pd.DataFrame | None = None
) -> Nuisance:
    """Read the nuisance of a scan that nobody has cleaned. A `table` replaces its file."""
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
    )


def checked(nuisance: Nuisance, scan: Scan, values: Floats, cleaning: Cleaning) -> Nuisance:
    """Correct for what the series show: joined runs, drift that was left in, or a filter."""
    values = np.where(nuisance.kept[:, None], values, np.nan)
    status, confounds = nuisance.status.copy(), nuisance.confounds
    high_pass, low_pass, remarks = nuisance.high_pass, None, list(nuisance.remarks)
    starts = checks.steps_between_runs(values).tolist()
    for number, start in enumerate(starts, 2):
        confounds = confounds.assign(**{f"run{number}": 1.0 * (np.arange(len(values)) >= start)})
        dummies = cleaning.dummy_scans if isinstance(cleaning.dummy_scans, int) else 0
        status[start : start + max(dummies, 1)] = DUMMY  # a gap, which no lag crosses
    if starts:
        remarks.append(
            f"jumps to another level at volume {listing(start + 1 for start in starts)}, as where "
            "runs were joined, so each part gets its own mean"
        )
    longest = max(np.split(values, starts), key=len)
    if scan.cleaned and cleaning.high_pass and checks.drifts(longest):
        high_pass = cleaning.high_pass
        remarks.append(
            "was given as cleaned but still drifts, so --high-pass is applied. If it is raw, give "
            "its confounds"
        )
    has_confounds = not scan.cleaned and (scan.confounds or len(nuisance.confounds.columns))
    if has_confounds and not cleaning.low_pass:
        cycles = checks.top_frequency(longest)
        hertz = cycles / scan.repetition_time
        if cycles < checks.FILTERED_CYCLES and high_pass < hertz < checks.FILTERED_HZ:
            low_pass = hertz if len(nuisance.confounds.columns) else None
            remarks.append(
                f"is already filtered below about {hertz:.2g} Hz, so any confounds are filtered "
                "alike, or they would put noise back. If it is already cleaned, give --denoise none"
            )
    return Nuisance(
        status, nuisance.displacement, confounds, high_pass, nuisance.prior, low_pass, (*remarks,)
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
    """The volumes that are n/a in many regions, where losing them keeps the most values.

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
