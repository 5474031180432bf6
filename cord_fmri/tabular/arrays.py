"""Tables that NumPy or MATLAB saved. Nothing in such a file is ever run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError, listing
from cord_fmri.files.cells import MAX_COLUMNS, refuse_repeated_columns
from cord_fmri.files.stamps import require_content
from cord_fmri.files.text import MAX_LINES
from cord_fmri.tabular.reading import numbered

_MATLAB_NUMBERS = ("double", "single", "int", "uint")
_DPABI_SERIES = "ROISignals"
_CONN_TISSUES = ("Grey Matter", "White Matter", "CSF")


def array_table(array: NDArray[Any], source: object) -> pd.DataFrame:
    """An array as `read_table` would give it from a file without a header."""
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        raise InputError(
            f"{source} holds {array.dtype} of shape {array.shape}. "
            "Give a two-dimensional array of real numbers, with a row a sample or volume."
        )
    _check_limits(array.shape, source)
    table = pd.DataFrame(np.asarray(array, float), columns=numbered(array.shape[1]), copy=False)
    table.attrs["header"] = False
    return table


def map_npy(path: Path) -> NDArray[Any]:
    """Mapped, so that a shape that the file cannot hold is refused before any allocation."""
    require_content(path)
    with _explained(path, "NumPy array of numbers", "Write it with numpy.save"):
        return np.lib.format.open_memmap(path, mode="r")


def read_npy(path: Path) -> pd.DataFrame:
    return array_table(map_npy(path), path)


def read_mat(path: Path) -> pd.DataFrame:
    """The one matrix in a MATLAB file, DPABI's ROISignals, or the regions of CONN's ROI file."""
    from scipy.io import matlab  # slow to import

    require_content(path)
    with _explained(path, "MATLAB file", "Save it again with save(..., '-v7')"):
        is_hdf5 = matlab.matfile_version(str(path))[0] == 2
        variables = [] if is_hdf5 else matlab.whosmat(str(path))
    if is_hdf5:
        raise InputError(
            f"{path} is in MATLAB's version 7.3 format, which is not read. Load it in MATLAB, "
            "and save the series with save('series.mat', 'series', '-v7') or writematrix."
        )
    is_conn = {"data", "names"} <= {name for name, _, kind in variables if kind == "cell"}
    wanted = (
        ["data", "names", "source", "data_sessions"]
        if is_conn
        else [_only_matrix_name(variables, path)]
    )
    with _explained(path, "MATLAB file", "Save it again with save(..., '-v7')"):
        content = matlab.loadmat(str(path), variable_names=wanted)
        return _conn_regions(content, path) if is_conn else array_table(content[wanted[0]], path)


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
    """CONN lists its tissue masks, then the regions, then covariates, which have no `source`."""
    if len(np.unique(content.get("data_sessions", []))) > 1:
        raise InputError(
            f"{path} joins several of CONN's sessions. Define a condition for each session, and "
            "give those conditions' files."
        )
    names = [str(name.item()) for name in content["names"].ravel()]
    entries = list(zip(names, content["data"].ravel(), strict=True))
    entries = entries[: content.get("source", content["names"]).size]
    regions = [(name, series) for name, series in entries if name not in _CONN_TISSUES]
    if wide := [name for name, series in regions if series.shape[1] != 1]:
        raise InputError(
            f"{path} has several series for {listing(wide)}. Let CONN take each region's mean."
        )
    table = array_table(np.hstack([series for _, series in regions]), path)
    refuse_repeated_columns([name for name, _ in regions], path)
    table.columns = pd.Index([name for name, _ in regions])
    table.attrs["header"] = True
    return table


def _check_limits(shape: tuple[int, ...], source: object) -> None:
    if shape[0] > MAX_LINES or math.prod(shape[1:]) > MAX_COLUMNS:
        raise InputError(
            f"{source} has shape {shape}, past the limits of {MAX_LINES:,} rows and "
            f"{MAX_COLUMNS:,} columns. Use a part of it."
        )


@contextmanager
def _explained(path: Path, kind: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The libraries' parsers raise many kinds on a damaged file.
        raise InputError(f"{path} is not a whole {kind} ({error!s:.200}). {remedy}.") from error
