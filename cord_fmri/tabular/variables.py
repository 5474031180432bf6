"""The variables of a table, told from its dates, labels and counters."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError
from cord_fmri.files.numerals import is_number
from cord_fmri.tabular.arrays import array_table, map_npy, read_mat
from cord_fmri.tabular.layout import ROW_NAMES
from cord_fmri.tabular.orientation import transposed
from cord_fmri.tabular.reading import numbers, read_table

_IDENTIFIER = re.compile(
    r"(.*[\W_])?id|(subject|participant|patient|sample)_?(id)?|subj?|run|session|date|year|month"
)
_TIME = re.compile(
    r"(t|tr|time|date|timestamp|timepoint|day|week|epoch|onset|seconds|frame|volume|vol|scan"
    r"|index|idx|row|obs|trial|no|unnamed)([\W_].*|time)?"
)
_IDENTIFIER_OR_TIME = re.compile(f"{_IDENTIFIER.pattern}|{_TIME.pattern}", re.IGNORECASE)
# A number with a sign, unit or currency that a spreadsheet has dressed it in.
_DRESSED = re.compile(
    r"[-+(]?[$€£<>]?\s?-?(\d[\d,]*\.\d+|\d+,\d+)\s?\D{0,8}|-?[$€£]\d+|-?\d+ ?\D{1,3}"
)
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sums?|means?|averages?|medians?|std|sd)\W*", re.I)
_FEWEST_STEPS = 6


@dataclass(frozen=True)
class Variables:
    path: Path | str  # or what to call an array
    names: list[str]
    values: Floats  # samples x variables, NaN where missing
    named: bool  # False if the names are only positions
    set_aside: dict[str, str]  # each other column, with the reason

    @property
    def is_symmetric(self) -> bool:
        """Tell whether this is a matrix of correlations or distances, not samples."""
        X = self.values
        return len(X) == X.shape[1] > 1 and np.allclose(X, X.T, atol=1e-6, equal_nan=True)

    @property
    def only_numbered(self) -> bool:
        """Tell whether the names merely count, as 0, 1, 2 or V1, V2 do, and so could be times."""
        counts = (
            [f"{prefix}{number}" for number in range(start, start + len(self.names))]
            for prefix in ("", "V", "X", "t")
            for start in (0, 1, 2)  # from 2 if a first column was set aside
        )
        return not self.named or self.names in counts


def is_array_file(path: Path | str) -> bool:
    return Path(path).suffix.lower() in (".npy", ".mat")


def read_any_table(path: Path, header: bool | None = None, gaps: bool = True) -> pd.DataFrame:
    """Read a .npy or .mat file, or else text, as `read_table` does."""
    if path.suffix.lower() == ".npy":
        return array_table(map_npy(path), path)
    return read_mat(path) if is_array_file(path) else read_table(path, header, gaps)


def read_variables(
    path: Path,
    header: bool | None = None,
    keep: Collection[str] = (),
    ignore: Collection[str] = (),
    transpose: bool = False,
    in_time: bool = False,
) -> Variables:
    """Read a table of samples. `keep` and `ignore` overrule what is taken for a variable.

    `in_time` says that the samples are time points, among which an empty row is a gap.
    """
    frame = read_any_table(path, header, gaps=in_time and not transpose)
    return find_variables(transposed(frame, path) if transpose else frame, path, keep, ignore)


def find_variables(
    frame: pd.DataFrame, path: Path | str, keep: Collection[str] = (), ignore: Collection[str] = ()
) -> Variables:
    columns, set_aside = frame.columns.tolist(), {}
    # Numbers in uneven steps under a plain name, as most columns are, need no closer look.
    start = frame.head(3).select_dtypes(float)
    with np.errstate(all="ignore"):
        steps = np.diff(start.to_numpy(), axis=0)
        uneven = (np.abs(steps[1:] - steps[:1]) > 1e-5 * np.abs(steps[:1])).any(axis=0)
    measured = set(start.columns[uneven].tolist()) - {ROW_NAMES}
    for name in columns:
        is_plain = name in measured and not _IDENTIFIER_OR_TIME.fullmatch(name)
        if name in ignore:
            set_aside[name] = "as asked"
        elif not (is_plain or name in keep) and (reason := _why_no_variable(name, frame[name])):
            set_aside[name] = reason
    names = [name for name in columns if name not in set_aside]
    values = numbers(frame, names, path)
    refuse_summary_row((frame[name].iloc[-1] for name in set_aside), values, path)
    return Variables(path, names, values, frame.attrs["header"], set_aside)


def read_square(path: Path, header: bool | None = None) -> Variables:
    """Read a matrix of variables x variables, whose first column may name its rows."""
    frame = read_any_table(path, header, gaps=False)
    frame = frame.drop(columns=frame.attrs.get("blank", []))  # as their empty rows were
    rows, columns = frame.shape
    if columns - rows not in (0, 1) or not rows:
        raise InputError(
            f"{path} has {rows} rows and {columns} columns, so it is no square matrix. "
            "Samples x variables need --input data."
        )
    names = list(frame.columns[columns - rows :])
    named = frame.attrs.get("header", False)
    values = numbers(frame, names, path)
    if columns > rows and frame.dtypes.iloc[0].kind != "f":
        row_names = [str(name) for name in frame.iloc[:, 0]]
        if named and row_names != names:
            raise InputError(f"{path} names its rows and columns differently. Make them the same.")
        names, named = row_names, True
    return Variables(path, names, values, named, {})


def _why_no_variable(name: str, column: "pd.Series[float]") -> str | None:
    if name == ROW_NAMES:
        return "no name"
    if column.dtype.kind != "f":
        cells = column.dropna().astype(str)
        # Measurements with a slip among them are to be corrected, not quietly left out.
        measured = sum(is_number(cell) or bool(_DRESSED.fullmatch(cell)) for cell in cells)
        return "text" if _IDENTIFIER_OR_TIME.fullmatch(name) or 4 * measured < len(cells) else None
    values = column.to_numpy()
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if not steps.any():
        return None
    if _IDENTIFIER.fullmatch(name.lower()) and not (values % 1).any():
        return "labels"
    if _TIME.fullmatch(name.lower()) and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9:
        return "times or counts"
    if len(steps) >= _FEWEST_STEPS and np.ptp(steps) <= 1e-6 * abs(steps[0]):
        return "a counter"
    return None


def refuse_summary_row(last_labels: Iterable[object], values: Floats, path: Path | str) -> None:
    """Refuse a spreadsheet's row of totals, which would pass for a far outlying sample."""
    if len(values) <= _FEWEST_STEPS or not values.size:
        return
    titled = any(_SUMMARY.fullmatch(str(cell)) for cell in last_labels)
    with np.errstate(all="ignore"):
        sums = np.nansum(values[:-1], axis=0)
        added = np.isclose(values[-1], sums, rtol=1e-3, atol=0) & (sums != 0)
    if titled or added.all():
        raise InputError(f"{path} ends with a row of totals or means. Remove that row.")
