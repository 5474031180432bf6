"""Head motion as each program writes it, brought to mm and radians under fMRIPrep's names."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted, listing
from cord_fmri.signals.checks import Units, motion_units
from cord_fmri.tabular.layout import Columns, numbered
from cord_fmri.tabular.reading import numbers

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
# AFNI's names, in its order: about and along z, x and y.
AFNI_COLUMNS = ("roll", "pitch", "yaw", "ds", "dl", "dp")
_FROM_AFNI = [1, 2, 0, 4, 5, 3]
BY_VALUES = "as its values show"

_SPM, _FSL = Units(False, degrees=False), Units(True, degrees=False)
_HCP, _AFNI = Units(False, degrees=True), Units(True, degrees=True)
# What a file's name suggests, the likeliest first.
_BY_NAME = {
    "rp_*.txt": [_SPM, _HCP],
    "*.par": [_FSL, _HCP],
    "*movement_regressors*.txt": [_HCP],
    "*.1d": [_AFNI],
}


def motion_headings(table: Columns, source: str) -> list[str]:
    """Name the columns of a confounds table that hold the six parameters; none if it lacks any."""
    names = list(table)
    if not names or names != numbered(len(names)):
        found = (known for known in (MOTION_COLUMNS, AFNI_COLUMNS) if set(known) <= set(names))
        return list(next(found, ()))
    if len(names) in (6, 12):  # the HCP's last six are derivatives, which we derive ourselves
        return names[:6]
    if len(names) == 9 and [*numbers(table, ["1"], source)[:2, 0]] == [0, 1]:  # 3dvolreg -dfile
        return names[1:7]
    raise InputError(
        f"{source} has no header and {counted(len(names), 'column')}, not the 6 of motion "
        f"parameters. Add a row of names, with {listing(MOTION_COLUMNS)} for motion."
    )


def settled_motion(values: Floats, headings: list[str], source: str) -> tuple[Floats, str]:
    """Convert motion to `MOTION_COLUMNS`, with a remark on how, unless it was already so."""
    name = Path(source).name.lower()
    stated = next((units for pattern, units in _BY_NAME.items() if fnmatch(name, pattern)), [])
    stated = {"trans_x": [_SPM, _HCP], "roll": [_AFNI]}.get(headings[0], stated)
    complete = values[np.isfinite(values).all(axis=1)]
    units = motion_units(complete, stated) if len(complete) else next(iter(stated), None)
    if units is None:
        raise InputError(
            f"{source} has no header, and neither its name nor its values say which columns are "
            f"rotations, in degrees or radians. Add a row of names: {listing(MOTION_COLUMNS)}."
        )
    motion = units.converted(values)[:, _FROM_AFNI if units == _AFNI else slice(None)]
    if (headings[0], units) == ("trans_x", _SPM):
        return motion, ""
    settled_by = "as its name suggests" if units in stated[:1] else BY_VALUES
    return motion, f"has motion parameters that are read as {units}, {settled_by}"
