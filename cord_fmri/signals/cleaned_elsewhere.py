"""The records that XCP-D or another pipeline left of a scan that it has already cleaned."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError
from cord_fmri.inputs.names import column_name
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.confounds import FD_COLUMN
from cord_fmri.signals.nuisance import Nuisance, volume_status
from cord_fmri.signals.regression import PriorRegression
from cord_fmri.tabular.layout import Columns, read_cells
from cord_fmri.tabular.reading import numbers

XCPD_HIGH_PASS = 0.01  # XCP-D's default, in Hz
# XCP-D censors by the filtered displacement, where it has both columns.
_DISPLACEMENT_COLUMNS = (f"{FD_COLUMN}_filtered", FD_COLUMN)


def recorded_nuisance(scan: Scan, values: Floats, cleaning: Cleaning) -> tuple[Floats, Nuisance]:
    """Restore removed volumes as rows of NaN, and read what was censored and regressed out."""
    moved = _censored(scan.outliers.path) if scan.outliers else np.zeros(len(values), dtype=bool)
    if len(values) == np.sum(~moved):
        values = _on_true_times(values, moved)
    elif scan.outliers and len(values) != len(moved):
        raise InputError(
            f"{scan.source.data.path} has {len(values)} rows, but {scan.outliers.path} lists "
            f"{len(moved)} volumes and keeps {np.sum(~moved)}. Use files of one XCP-D run."
        )
    displacement = _displacement(scan.confounds.path) if scan.confounds else None
    if displacement is None or len(displacement) != len(values):
        displacement = np.full(len(values), np.nan)
    status = volume_status(values, cleaning, np.zeros_like(moved), moved)
    no_confounds = pd.DataFrame(index=range(len(values)))
    return values, Nuisance(status, displacement, no_confounds, 0.0, _prior(scan, moved))


def _prior(scan: Scan, moved: Flags) -> PriorRegression | None:
    design = _design(scan.design.path) if scan.design else None
    if design is not None and len(design) == np.sum(~moved):
        design = _on_true_times(design, moved)
    if design is None or len(design) != len(moved):
        # Only the regressors' number is known. Random ones cost about as many samples as theirs.
        count = scan.stated_regressors if design is None else design.shape[1]
        design = np.random.default_rng(1).standard_normal((len(moved), min(count, len(moved))))
    if design.shape[1] == 0:
        return None
    return PriorRegression(np.nan_to_num(design), ~moved, XCPD_HIGH_PASS * scan.repetition_time)


def _design(path: Path) -> Floats:
    """Read XCP-D's regressors, without constants, one-volume spikes and `signal__` columns."""
    table = _read(path)
    removed = [name for name in table if not name.startswith("signal__")]
    design = np.nan_to_num(numbers(table, removed, path)) if removed else np.zeros((0, 0))
    varies = (design != design[:1]).any(axis=0)
    one_hot = np.count_nonzero(design, axis=0) == 1
    return np.asarray(design[:, varies & ~one_hot])


def _censored(path: Path) -> Flags:
    table = _read(path)
    # "denoising" adds the volumes of --censor-between to those that moved.
    name = next((name for name in ("denoising", FD_COLUMN, "1") if name in table), FD_COLUMN)
    flags = numbers(table, [name], path)[:, 0]
    if name == "1" and (len(table) > 1 or not np.isin(flags, (0, 1)).all()):
        raise InputError(
            f"{path} has no header, and is not one column of 0 and 1. "
            f"Head the column that marks the censored volumes with {FD_COLUMN}."
        )
    return np.asarray(flags > 0)


def _displacement(path: Path) -> Floats | None:
    table = _read(path)
    name = next((name for name in _DISPLACEMENT_COLUMNS if name in table), None)
    return numbers(table, [name], path)[:, 0] if name else None


def _read(path: Path) -> Columns:
    """Read a table of XCP-D's. Early ones lack a header, and late ones end names in `_hash-...`."""
    columns = read_cells(path).items()
    return {re.sub(r"_hash_.*", "", column_name(name)): cells for name, cells in columns}


def _on_true_times(values: Floats, censored: Flags) -> Floats:
    spread_out = np.full((len(censored), values.shape[1]), np.nan)
    spread_out[~censored] = values
    return spread_out
