"""Tables of numbers, from text whose separator, title and header have to be found."""

import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted, suggestion
from cord_fmri.files.numerals import is_number, typed_columns
from cord_fmri.files.text import read_lines
from cord_fmri.tabular.afni import roistats_means
from cord_fmri.tabular.layout import (
    Columns,
    Layout,
    find_layout,
    numbered,
    records,
    refuse_repeated_columns,
    split_table,
)

_log = logging.getLogger(__name__)


def read_table(path: Path | str, header: bool | None = None, gaps: bool = False) -> pd.DataFrame:
    """Read delimited text: float64 where a column holds only numbers and gaps, else text.

    `header` says whether the first row holds names; None tells it from the row. Without names
    the columns are "1", "2", ... and `attrs["header"]` is False. A first column with no name is
    called `ROW_NAMES`. Blank rows are dropped; a row of `n/a` is kept. With `gaps`, for time
    series, so is a row of empty cells among the values, which is how pandas writes one of NaN.
    """
    path = Path(path)
    lines = roistats_means(read_lines(path), path)
    layout = find_layout(lines, header, path)
    frame = _clean_numbers(lines, layout)
    if frame is None:
        cells = split_table(lines, layout, path, row_names=not header)
        frame = pd.DataFrame(dict(zip(cells, typed_columns([*cells.values()], path), strict=True)))
    refuse_repeated_columns(list(frame.columns), path)
    if gaps:
        frame = _with_gaps(frame, lines, layout, path)
    frame.attrs["header"] = layout.names is not None
    return frame


def numbers(table: pd.DataFrame | Columns, columns: Iterable[str], path: Path | str) -> Floats:
    """Convert some columns of a table from `path` to (rows, columns), NaN where missing."""
    names = list(columns)
    require_columns(names, list(map(str, table)), path)
    if isinstance(table, pd.DataFrame) and all(kind.kind in "biuf" for kind in table[names].dtypes):
        values = table[names].to_numpy(np.float64, copy=True, na_value=np.nan)
    else:
        typed = typed_columns([list(map(_text, table[name])) for name in names], Path(path))
        for name, cells in zip(names, typed, strict=True):
            if isinstance(cells, list):
                row = int(np.argmax([cell is not None and not is_number(cell) for cell in cells]))
                raise _not_a_number(path, name, row, cells[row])
        values = np.array(typed, dtype=np.float64).T
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise _not_a_number(path, names[column], row, values[row, column])
    return values


def require_columns(wanted: Collection[str], names: Sequence[str], path: Path | str) -> None:
    present = set(names)
    for name in wanted:
        if name not in present:
            raise InputError(f"{path} has no column {name!r}. {suggestion(name, names)}")


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else "" if pd.isna([cell])[0] else str(cell)


def _not_a_number(path: Path | str, column: str, row: int, value: object) -> InputError:
    return InputError(
        f"{path}: column {column!r}, data row {row + 1}, holds {str(value)[:40]!r}, which is not "
        "a finite number. Correct it, or write n/a if it is missing."
    )


def _with_gaps(frame: pd.DataFrame, lines: list[str], layout: Layout, path: Path) -> pd.DataFrame:
    """Put back the rows of empty cells that lie between the first row of values and the last."""
    separator, least = layout.separator, max(frame.shape[1] - 1, 1)
    empty = [
        number
        for number, line in enumerate(lines[layout.start :], layout.start + 1)
        if not line.strip(f'{separator} "') and line.count(separator) >= least
    ]
    if not empty or frame.empty:
        return frame
    filled = [number for number, _ in records(lines, separator, path, layout.start)]
    gaps = [number for number in empty if filled[0] < number < filled[-1]]
    is_double_spaced = len(set(np.searchsorted(filled, gaps))) == len(filled) - 1
    if not gaps or is_double_spaced:
        return frame
    if layout.names:  # then this is how the file spells a gap, as for its dummy volumes
        gaps = [number for number in empty if number < filled[-1]]
    _log.warning(
        f"{path} has {counted(len(gaps), 'row')} of empty cells, the first on line {gaps[0]}. Each "
        "is read as a missing time point; delete any that is not one."
    )
    return frame.set_axis(filled).reindex(sorted(filled + gaps)).reset_index(drop=True)


def _clean_numbers(lines: list[str], layout: Layout) -> pd.DataFrame | None:
    """Read a full grid of plain numbers without making a Python string of each cell."""
    body = [line.replace("n/a", "nan") for line in lines[layout.start :] if line.strip()]
    if not body or "" in (layout.names or []):
        return None
    separator = None if layout.separator == " " else layout.separator
    try:
        values = np.loadtxt(body, delimiter=separator, comments=None, ndmin=2)
        return pd.DataFrame(values, columns=layout.names or numbered(values.shape[1]), copy=False)
    except ValueError:
        return None
