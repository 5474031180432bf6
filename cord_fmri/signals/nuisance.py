"""What cleaning must know of each volume of a run: whether to keep it, and its confounds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.confound_files import read_confounds
from cord_fmri.signals.confounds import COMPCOR_HIGH_PASS, Confounds, lacks_cosines
from cord_fmri.signals.regression import PriorRegression

# A volume's status, as the volumes table spells it.
KEPT, DUMMY, MOVED, BLANK, OUTLIER = "kept", "dummy", "motion", "missing", "outlier"
# Fewer regions than this may all be zero by chance, if their values are whole numbers.
_REGIONS_TO_TELL_A_BLANK = 10
# A volume or a run that lacks more than this share of the regions is at fault, not those regions.
MANY_REGIONS = 0.05


@dataclass(frozen=True)
class Nuisance:
    """Each array has a row a volume."""

    status: NDArray[np.str_]  # KEPT, or why the volume is dropped
    displacement: Floats  # NaN where unknown
    confounds: pd.DataFrame  # those to remove
    high_pass: float  # in Hz
    prior: PriorRegression | None = None

    @property
    def kept(self) -> Flags:
        return np.asarray(self.status == KEPT)

    @property
    def prior_regressors(self) -> int:
        """How many regressors another pipeline removed; for part of a run, its share of them."""
        if self.prior is None:
            return 0
        volumes, regressors = self.prior.design.shape
        return round(int(regressors) * len(self.status) / int(volumes))

    def part(self, rows: slice) -> "Nuisance":
        """Some consecutive volumes, among which outliers are still to be found."""
        return Nuisance(
            np.where(self.status == OUTLIER, KEPT, self.status)[rows],
            self.displacement[rows],
            self.confounds.iloc[rows],
            self.high_pass,
            self.prior and replace(self.prior, start=rows.start or 0),
        )


def read_nuisance(
    scan: Scan, values: Floats, cleaning: Cleaning, table: pd.DataFrame | None = None
) -> Nuisance:
    """For a scan that nobody has cleaned. A `table` takes the place of its confounds file."""
    volumes, confounds = len(values), _confounds(scan, len(values), table)
    regressors: dict[str, Floats] = {}
    displacement, unsteady = None, np.zeros(volumes, dtype=bool)
    if confounds:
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
    )


def volume_status(
    values: Floats, cleaning: Cleaning, unsteady: Flags, moved: Flags
) -> NDArray[np.str_]:
    """Why each volume is dropped, by the first reason that applies; or else KEPT."""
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


def _confounds(scan: Scan, volumes: int, table: pd.DataFrame | None) -> Confounds | None:
    if table is not None:
        return Confounds(table, f"The confounds table of {scan.source.data.path}", volumes)
    if scan.confounds is None:
        return None
    path, sidecar = scan.confounds.path, scan.confounds_sidecar
    return Confounds(read_confounds(path), str(path), volumes, sidecar.path if sidecar else None)
