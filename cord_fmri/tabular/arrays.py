"""Tables from arrays: NumPy's files, in which nothing is ever run, and MATLAB's."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError, listing
from cord_fmri.files.damage import explained
from cord_fmri.files.text import MAX_LINES
from cord_fmri.tabular.layout import MAX_COLUMNS, numbered, refuse_repeated_columns

_MATLAB_NUMBERS = ("double", "single", "int", "uint")
_DPABI_SERIES = "ROISignals"
_CONN_TISSUES = ("Grey Matter", "Gray Matter", "White Matter", "CSF", "MotionMask")
_CONN_REGIONS = {"data", "names", "xyz"}
_CONN_DENOISED = {"conditionweights", "data_sessions"}  # only its denoised files have either
_DAMAGE = ("not a whole MATLAB file", "Save it again with save(..., '-v7')")


def array_table(array: NDArray[Any], source: object, names: Sequence[str] = ()) -> pd.DataFrame:
    """Make a table like `read_table`'s of an array, and of its columns' names if it has any."""
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        raise InputError(
            f"{source} holds {array.dtype} of shape {array.shape}. "
            "Give a two-dimensional array of real numbers, with a row a sample or volume."
        )
    _check_limits(array.shape, source)
    refuse_repeated_columns(names, str(source))
    columns = list(names) or numbered(array.shape[1])
    table = pd.DataFrame(np.asarray(array, float), columns=columns, copy=False)
    table.attrs["header"] = bool(names)
    return table


def map_npy(path: Path) -> NDArray[Any]:
    """Map a file, so that a shape that it cannot hold is refused before any allocation."""
    with explained(path, "not a whole NumPy array of numbers", "Write it with numpy.save"):
        return np.lib.format.open_memmap(path, mode="r")


def _check_limits(shape: tuple[int, ...], source: object) -> None:
    if shape[0] > MAX_LINES or math.prod(shape[1:]) > MAX_COLUMNS:
        raise InputError(
            f"{source} has shape {shape}, past the limits of {MAX_LINES:,} rows and "
            f"{MAX_COLUMNS:,} columns. Use a part of it."
        )


def read_mat(path: Path) -> pd.DataFrame:
    """Read a lone matrix, DPABI's ROISignals, or CONN's regions, which set `attrs["conn"]`."""
    from scipy.io import loadmat  # slow to import

    variables = _variables(path)
    is_conn = {name for name, _, _ in variables} >= _CONN_REGIONS
    wanted = [*_CONN_REGIONS, *_CONN_DENOISED] if is_conn else [_only_matrix_name(variables, path)]
    with explained(path, *_DAMAGE):
        content = loadmat(str(path), variable_names=wanted)
        return _conn_regions(content, path) if is_conn else array_table(content[wanted[0]], path)


def is_raw_conn_file(path: Path) -> bool:
    """Tell whether a .mat file is a session's in CONN's data folder, which nothing has denoised."""
    names = {name for name, _, _ in _variables(path)} if path.stat().st_size else set()
    return names >= _CONN_REGIONS and not names & _CONN_DENOISED


def _variables(path: Path) -> list[Any]:
    from scipy.io import matlab

    with explained(path, *_DAMAGE):
        if matlab.matfile_version(str(path))[0] < 2:
            return list(matlab.whosmat(str(path)))
    raise InputError(
        f"{path} is in MATLAB's version 7.3 format, which is not read. Load it in MATLAB, "
        "and save the series with save('series.mat', 'series', '-v7') or writematrix."
    )


def _only_matrix_name(variables: list[Any], path: Path) -> str:
    shapes = {
        str(name): shape
        for name, shape, kind in variables
        if kind.startswith(_MATLAB_NUMBERS) and len(shape) == 2 and min(shape) > 1
    }
    names = [_DPABI_SERIES] if _DPABI_SERIES in shapes else list(shapes)
    if len(names) != 1:
        found = (
            f"{name} ({' x '.join(map(str, shape))} {kind})"
            for name, shape, kind in variables
            if name in names or not names
        )
        raise InputError(
            f"{path} holds {'several matrices' if names else 'no matrix of numbers'}: "
            f"{listing(found) or 'nothing'}. Save the series alone, with "
            "save('series.mat', 'NAME', '-v7')."
        )
    _check_limits(shapes[names[0]], path)
    return names[0]


def _conn_regions(content: dict[str, Any], path: Path) -> pd.DataFrame:
    """Take the regions, which lie between CONN's tissues and its covariates, whose xyz is NaN.

    A condition's file holds every session end to end, with a weight of 0 outside the condition.
    """
    data = {
        str(name.item()): series
        for name, series in zip(content["names"].ravel(), content["data"].ravel(), strict=True)
    }
    placed = [np.isfinite(xyz).any() for xyz in content["xyz"].ravel()]
    names = list(data)[: max(np.flatnonzero(placed)) + 1]
    names = [name for name in names if name not in _CONN_TISSUES]
    if wide := [name for name in names if data[name].shape[1] != 1]:
        raise InputError(
            f"{path} has several series for {listing(wide)}. Let CONN take each region's mean."
        )
    values = np.hstack([data[name] for name in names], dtype=float)
    weights = [weight.ravel() for weight in content.get("conditionweights", np.ones(0)).ravel()]
    inside = weights[0] > 0 if weights else np.ones(len(values), dtype=bool)
    if not inside.any():
        raise InputError(f"{path} has no volume in its condition. Give another condition's file.")
    # The first volume of each later session becomes a gap, so that no lag crosses into it.
    if "data_sessions" in content:
        values[1:][np.diff(content["data_sessions"].ravel()) != 0] = np.nan
    elif len(weights) > 3:  # the fourth counts each session's volumes
        values[1:][inside[:-1] & (np.diff(weights[3]) < 0)] = np.nan
    if "scrubbing" in data:  # what CONN regressed out with a column of its own holds no signal
        values[data["scrubbing"].any(axis=1)] = np.nan
    values[~inside] = np.nan
    first, last = np.flatnonzero(inside)[[0, -1]]
    table = array_table(values[first : last + 1], path, names)
    table.attrs["conn"] = True
    return table
