"""The reader of free-form tables, whose separator, title and header have to be found."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted
from cord_fmri.files.cells import refuse_repeated_columns, require_columns
from cord_fmri.files.numerals import is_number, typed_columns
from cord_fmri.files.text import read_lines
from cord_fmri.files.tsv import not_a_number
from cord_fmri.tabular.afni import without_row_titles
from cord_fmri.tabular.layout import Layout, extent, find_layout, records

ROW_NAMES = "(row names)"

_log = logging.getLogger(__name__)


def read_table(path: Path | str, header: bool | None = None, gaps: bool = False) -> pd.DataFrame:
    """Read delimited text: float64 where a column holds only numbers and gaps, else text.

    `header` says whether the first row holds names; None tells it from the row. Without names
    the columns are "1", "2", ... and `attrs["header"]` is False. A first column with no name is
    called `ROW_NAMES`. Blank rows are dropped; a row of `n/a` is kept. With `gaps`, for time
    series, so is a row of empty cells among the values, which is how pandas writes one of NaN.
    """
    path = Path(path)
    lines = without_row_titles(read_lines(path), path)
    layout = find_layout(lines, header, path)
    frame = _clean_numbers(lines, layout)
    if frame is None:
        frame = _any_cells(lines, layout, header, path)
    refuse_repeated_columns(list(frame.columns), path)
    if gaps:
        frame = _with_gaps(frame, lines, layout, path)
    frame.attrs["header"] = layout.names is not None
    return frame


def numbers(frame: pd.DataFrame, columns: Iterable[str], path: Path | str) -> Floats:
    """Some columns of a table that was read from `path`, (rows, columns), NaN where missing."""
    names = list(columns)
    require_columns(names, list(frame.columns), path)
    chosen = frame[names]
    for name, dtype in zip(names, chosen.dtypes, strict=True):
        if dtype.kind not in "fiu" and len(cells := frame[name].dropna()):
            row = next((row for row in cells.index if not is_number(str(cells[row]))), None)
            row = cells.index[0] if row is None else row
            raise not_a_number(path, name, row, cells[row])
    values = chosen.to_numpy(dtype=np.float64, copy=True)
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise not_a_number(path, names[column], frame.index[row], values[row, column])
    return values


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


def _any_cells(lines: list[str], layout: Layout, header: bool | None, path: Path) -> pd.DataFrame:
    names, columns = split_table(lines, layout, header, path)
    return pd.DataFrame(dict(enumerate(typed_columns(columns, path)))).set_axis(names, axis=1)


def split_table(
    lines: list[str], layout: Layout, header: bool | None, path: Path
) -> tuple[list[str], list[Sequence[str]]]:
    """The columns' names, and their cells as text."""
    body = list(records(lines, layout.separator, path, layout.start))
    rows = [row for _, row in body]
    names = layout.names
    if names and not header and _has_row_names(names, rows):
        names = ["", *names]
    width = len(names) if names else Counter(map(extent, rows)).most_common(1)[0][0]
    for line, row in body:
        if len(row) < width or extent(row) > width:
            raise InputError(
                f"{path}, line {line}, has {max(extent(row), min(len(row), width))} cells where "
                f"the table has {width} columns. Correct or remove that line."
            )
    columns = [*zip(*rows, strict=False)][:width] or [()] * width
    kept = [
        place
        for place, cells in enumerate(columns)
        if (names and names[place]) or any(map(str.strip, cells))
    ]
    if names:
        names = [
            names[place] or (ROW_NAMES if place == kept[0] else f"column {place + 1}")
            for place in kept
        ]
    return names or numbered(len(kept)), [columns[place] for place in kept]


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives each row a name, and the header no cell above those."""
    return (
        bool(rows)
        and all(
            len(row) == len(names) + 1 and (row[0].isdecimal() or not is_number(row[0]))
            for row in rows
        )
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]
