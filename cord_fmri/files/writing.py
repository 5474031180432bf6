"""Tab-separated tables, with `n/a` for what is missing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import ArrayLike

from cord_fmri.files.atomic import write_bytes

Table = pd.DataFrame | Mapping[str, Any]  # arrays or lists by name are quicker than a DataFrame


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a table whole or not at all, without its index."""
    write_bytes(path, table_bytes(frame))


def table_bytes(*parts: Table) -> bytes:
    """Join tables of the same columns. Floats keep nine digits, and text stays text."""
    lines = ["\t".join(map(_cell, parts[0].keys()))]
    for part in parts:
        if list(part.keys()) != list(parts[0].keys()):
            raise ValueError("the tables to be joined differ in their columns")
        lines += map("\t".join, zip(*(_cells(column) for _, column in part.items()), strict=True))
    return _encoded("\n".join([*lines, ""]))


def matrix_bytes(
    values: ArrayLike, columns: Sequence[str], rows: Sequence[str] | None = None
) -> bytes:
    """Numbers in single precision under the names `columns`; `rows` adds a first column Node."""
    matrix = np.ascontiguousarray(values, dtype=np.float32)
    if matrix.shape != (len(matrix if rows is None else rows), len(columns)):
        raise ValueError(f"the names do not fit a matrix of shape {matrix.shape}")
    lines = [_encoded("\t".join(map(_cell, columns if rows is None else ["Node", *columns])))]
    has_gaps = np.asarray(~np.isfinite(matrix).all(axis=1))
    for place, row in enumerate(matrix):
        # orjson spells numbers some twenty times faster than pandas, and takes no time to import.
        line = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b"\t")
        line = line.replace(b"null", b"n/a") if has_gaps[place] else line
        lines.append(line if rows is None else _encoded(_cell(rows[place]) + "\t") + line)
    return b"\n".join([*lines, b""])


def _cells(column: Any) -> Iterable[str]:
    values = column if isinstance(column, list) else column.tolist()
    kinds = set(map(type, values))
    if kinds == {float}:
        return ["n/a" if value != value else f"{value:.9g}" for value in values]
    return map(str if kinds == {int} else _text_cell if kinds == {str} else _cell, values)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    if value is None or value is pd.NA or value != value:
        return "n/a"
    return f"{value:.9g}" if isinstance(value, float | np.floating) else _quoted(str(value))


@lru_cache(maxsize=2**13)  # the regions' names recur in nearly every table
def _text_cell(text: str) -> str:
    # A spreadsheet runs such text as a formula, unless an apostrophe leads.
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return _quoted(f"'{text}" if is_formula else text or "n/a")


def _quoted(text: str) -> str:
    text = text.replace("\r", "\n")
    return '"' + text.replace('"', '""') + '"' if re.search('[\t\n"]', text) else text


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
