"""The reader of tables with a header in their first row: BIDS tables, scan lists and our own."""

import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.cells import (
    NO_ROW,
    cell_text,
    find_separator,
    require_columns,
    split_columns,
    unescaped,
)
from cord_fmri.files.numerals import is_number, typed_columns
from cord_fmri.files.text import read_lines

_INTEGER = re.compile(r"\s*[-+]?\d{1,15}\s*")


def read_tsv(
    path: Path | str,
    numbers: Collection[str] | Callable[[str], bool] = (),
    *,
    rename: Callable[[str], str] = str,
    header: bool = True,
    finite: bool = True,
) -> pd.DataFrame:
    """Read a table of tabs, commas or semicolons, as written or as a spreadsheet saves it.

    Parameters
    ----------
    path : path
        The file. Blank rows, and spaces around a cell, are dropped.
    numbers : collection of str, or callable, default ()
        The columns to convert where the table has them, or a test of a column's name. A column
        is int64 if every cell is spelled as an integer, and else float64 with NaN for what is
        missing. Other columns stay text as typed, in which only `n/a` and nothing are missing.
    rename : callable, default str
        Applied to each column's name, before `numbers` is looked up.
    header : bool, default True
        If False, the first row holds values and the columns are "1", "2", ...
    finite : bool, default True
        Whether to refuse an infinite number.

    Returns
    -------
    pandas.DataFrame
        The columns in the file's order, and the rows numbered from 0.
    """
    path = Path(path)
    lines = read_lines(path)
    is_asked = numbers if callable(numbers) else set(numbers).__contains__
    if header and (table := _clean_table(lines, path, is_asked, rename)) is not None:
        return table
    cells = split_columns(lines, path, rename, header)
    converted = _converted({name: cells[name] for name in cells if is_asked(name)}, path, finite)
    columns: dict[str, object] = {}
    for name, texts in cells.items():
        if name not in converted:
            columns[name] = pd.Series(map(cell_text, texts), dtype="str")
        elif all(map(_INTEGER.fullmatch, texts)):
            columns[name] = converted[name].astype(np.int64)
        else:
            columns[name] = converted[name]
    return pd.DataFrame(columns)


def to_numbers(
    table: pd.DataFrame, columns: Sequence[str], path: Path | str
) -> NDArray[np.float64]:
    """Convert columns of a table from `path` to (rows, columns), NaN where missing."""
    require_columns(columns, list(table.columns), path)
    cells = table[list(columns)].astype("string").to_numpy(dtype=object, na_value="n/a")
    converted = _converted(dict(zip(columns, cells.T.tolist(), strict=True)), Path(path), True)
    return np.array([converted[name] for name in columns]).reshape(cells.T.shape).T


def not_a_number(path: Path | str, column: str, row: int, value: object) -> InputError:
    return InputError(
        f"{path}: column {column!r}, data row {row + 1}, holds {str(value)[:40]!r}, which is not "
        "a finite number. Correct it, or write n/a if it is missing."
    )


def _converted(
    cells: Mapping[str, Sequence[str]], path: Path, finite: bool
) -> dict[str, NDArray[np.float64]]:
    converted = {}
    for name, column in zip(cells, typed_columns(list(cells.values()), path), strict=True):
        if isinstance(column, list):
            row = int(np.argmax([text is not None and not is_number(text) for text in column]))
            raise not_a_number(path, name, row, cells[name][row])
        if finite and np.isinf(column).any():
            row = int(np.isinf(column).argmax())
            raise not_a_number(path, name, row, cells[name][row])
        converted[name] = column
    return converted


def _clean_table(
    lines: list[str], path: Path, is_asked: Callable[[str], bool], rename: Callable[[str], str]
) -> pd.DataFrame | None:
    """A shortcut through pandas' parser, for a full grid of plain numbers with little text."""
    separator = find_separator(lines, path)
    top, *body = filterfalse(NO_ROW.match, lines)
    names = [rename(unescaped(cell.strip())) for cell in top.split(separator)]
    texts = [name for name in names if not is_asked(name)]
    grid = "\n".join(body)
    distinct = "" not in names and len(set(names)) == len(names)
    full = {line.count(separator) for line in body} == {len(names) - 1}
    if not (distinct and full) or '"' in top + grid or len(texts) > len(names) // 2:
        return None
    table = pd.read_csv(
        io.BytesIO(grid.encode()),
        sep=separator,
        names=names,
        converters=dict.fromkeys(texts, cell_text),
        na_values=["n/a"],
        keep_default_na=False,
        low_memory=False,
    ).copy()  # joins the columns into one block, which makes all later steps quick
    values = table.drop(columns=texts).to_numpy()
    if values.dtype.kind not in "if" or np.isinf(values).any():
        return None
    for name in texts:  # not astype, with which pandas 2 would spell out what is missing
        table[name] = pd.Series(table[name].tolist(), dtype="str")
    return table
