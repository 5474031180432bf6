"""Tab-separated tables, with `n/a` for what is missing."""

import csv
import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import ArrayLike

from cord_fmri.files.atomic import write_bytes

Table = pd.DataFrame | Mapping[str, Any]  # arrays by name spare the making of a DataFrame


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a table whole or not at all, without its index."""
    write_bytes(path, table_bytes(frame))


def table_bytes(table: Table, header: bool = True) -> bytes:
    """Floats keep nine digits; text stays text."""
    columns = [_cells(column) for _, column in table.items()]
    names = [list(map(_cell, table.keys()))] if header else []
    rows = chain(names, zip(*columns, strict=True))
    return _encoded("".join("\t".join(row) + "\n" for row in rows))


def matrix_bytes(
    values: ArrayLike, columns: Sequence[str], rows: Sequence[str] | None = None
) -> bytes:
    """Numbers in single precision under the names `columns`; `rows` adds a first column Node."""
    matrix = np.ascontiguousarray(values, dtype=np.float32)
    if matrix.shape != (len(matrix if rows is None else rows), len(columns)):
        raise ValueError(f"the names do not fit a matrix of shape {matrix.shape}")
    header = "\t".join(map(_cell, columns if rows is None else ["Node", *columns]))
    pieces, has_gaps = [_encoded(header)], np.asarray(~np.isfinite(matrix).all(axis=1))
    for place, row in enumerate(matrix):
        # orjson spells numbers some twenty times faster than pandas, and takes no time to import.
        line = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b"\t")
        pieces.append(b"\n" if rows is None else _encoded(f"\n{_cell(rows[place])}\t"))
        pieces.append(line.replace(b"null", b"n/a") if has_gaps[place] else line)
    return b"".join([*pieces, b"\n"])


def _cells(column: Any) -> list[str]:
    is_float = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
    return list(map(_float_cell if is_float else _cell, column.tolist()))


def _float_cell(value: float) -> str:
    return "n/a" if value != value else f"{value:.9g}"


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    if isinstance(value, (float, np.floating)):
        return _float_cell(float(value))
    if isinstance(value, int):
        return str(value)
    return "n/a" if value is None or value is pd.NA or value is pd.NaT else _quoted(str(value))


@lru_cache(maxsize=2**13)  # the regions' names recur in nearly every table
def _text_cell(text: str) -> str:
    # A spreadsheet runs such text as a formula, unless an apostrophe leads.
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return _quoted(f"'{text}" if is_formula else text or "n/a")


def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter="\t", lineterminator="\n").writerow([text.replace("\r", "\n")])
    return line.getvalue()[:-1]


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
