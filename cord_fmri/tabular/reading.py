"""Tables of numbers, from text whose separator, title and header have to be found."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted, listing, suggestion
from cord_fmri.files.numerals import is_number, typed_columns
from cord_fmri.files.text import read_lines
from cord_fmri.tabular.layout import (
    NO_ROW,
    Columns,
    Layout,
    find_layout,
    numbered,
    records,
    refuse_repeated_columns,
    split_table,
)

MEAN_HEADING = re.compile(r"(?:NZ)?Mean_(.+)")  # as AFNI's 3dROIstats heads a region
# How its plain table starts, or that of -1Dformat, or that of -1DRformat.
_ROISTATS_START = re.compile(r"#?File\tSub-brick|name\t\t\t(NZ)?Mean_")

_log = logging.getLogger(__name__)


def read_table(path: Path | str, header: bool | None = None, gaps: bool = False) -> pd.DataFrame:
    """Read delimited text: float64 where a column holds only numbers and gaps, else text.

    `header` says whether the first row holds names; None tells it from the row. Without names
    the columns are "1", "2", ..., `attrs["header"]` is False, and `attrs["blank"]` names the empty
    columns, which keep their place. A first column with no name is called `ROW_NAMES`. Blank rows
    are dropped; a row of `n/a` is kept. With `gaps`, for time series, so is a row of empty cells
    among the values, which is how pandas writes one of NaN.
    """
    path = Path(path)
    lines = _roistats_means(read_lines(path), path)
    layout = find_layout(lines, header, path)
    frame, blank = _plain_numbers(lines, layout), []
    if frame is None:
        cells = split_table(lines, layout, path, row_names=not header, blanks=True)
        frame = pd.DataFrame(dict(zip(cells, typed_columns([*cells.values()], path), strict=True)))
        blank = [name for name in cells if not (layout.names or any(map(str.strip, cells[name])))]
    if blank:
        _log.warning(
            f"{path} has no header, and nothing in column {listing(blank)}. Each such column is "
            "read as missing values; delete any that is only a spacer."
        )
    refuse_repeated_columns(frame.columns.tolist(), path)
    if gaps:
        frame = _with_gaps(frame, lines, layout, path)
    frame.attrs = {"header": layout.names is not None, "blank": blank}
    return frame


def numbers(table: pd.DataFrame | Columns, columns: Iterable[str], path: Path | str) -> Floats:
    """Convert some columns of a table from `path` to (rows, columns), NaN where missing."""
    names, present = list(columns), list(table)
    require_columns(names, list(map(str, present)), path)
    if isinstance(table, pd.DataFrame) and names != present:
        table = table[names]
    if isinstance(table, pd.DataFrame) and all(kind.kind in "biuf" for kind in set(table.dtypes)):
        values = table.to_numpy(np.float64, copy=True, na_value=np.nan)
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


def _plain_numbers(lines: list[str], layout: Layout) -> pd.DataFrame | None:
    """Read a full grid of plain numbers, if that is all there is.

    Such a row is a JSON list, which orjson reads exactly, three times as fast as `numpy.loadtxt`.
    """
    rows, mark = [], layout.separator
    try:
        for line in (line.rstrip() for line in lines[layout.start :] if not NO_ROW.match(line)):
            text = ",".join(line.split()) if mark == " " else line.replace(mark, ",")
            text = text.replace("n/a", "null").replace("nan", "null").replace("NaN", "null")
            has_decimal_comma = mark != "," and "," in line
            if has_decimal_comma or text.encode().translate(None, b"0123456789.eE+-, null"):
                return None
            rows.append(np.array(orjson.loads(f"[{text}]"), dtype=np.float64))
        if not rows or "" in (layout.names or []):
            return None
        values = np.stack(rows)
        return pd.DataFrame(values, columns=layout.names or numbered(values.shape[1]), copy=False)
    except ValueError:
        return None


def _roistats_means(lines: list[str], path: Path) -> list[str]:
    """Cut a table of 3dROIstats down to its means. Any other table's lines come back whole."""
    top = next(
        (place for place, line in enumerate(lines[:20]) if _ROISTATS_START.match(line)), None
    )
    if top is None:
        return lines
    top += "_" not in lines[top] and top + 1 < len(lines)  # -1Dformat's names are on the next line
    names = [name.strip() for name in lines[top].split("\t")]
    means = [place for place, name in enumerate(names) if name.startswith("Mean_")]
    means = means or [place for place, name in enumerate(names) if MEAN_HEADING.fullmatch(name)]
    if not means:
        raise InputError(f"{path} has no means, only {listing(names[2:], 3)}. Drop -nomeanout.")
    plain = [""] * top
    for number, line in enumerate(lines[top:], top + 1):
        cells = line.split("\t")
        if number > top + 1 and (line.startswith("#") or not line.strip()):
            plain.append("")
        elif len(cells) > means[-1] and not "".join(cells[len(names) :]).strip():
            # -numROI leaves the cells of an absent region blank.
            plain.append("\t".join(cells[place].strip() or "n/a" for place in means))
        else:
            raise InputError(
                f"{path}, line {number}, does not have a cell under each of 3dROIstats' headings. "
                "Run 3dROIstats again."
            )
    return plain
