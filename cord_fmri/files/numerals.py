"""Converting a table's cells to numbers or text, however its locale spells numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.text import unescaped

MISSING_CELLS = frozenset(
    {"", "n/a", "N/A", "NA", "na", "NaN", "nan", "NAN", "#N/A", "NULL", "null"}
)
_SPACES = " \u00a0\u202f'\u2019"


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})++|\d++"
    digits = rf"(?:{whole})(?:[{decimal}]\d*+)?|[{decimal}]\d++"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+\u2212]?\d++)?", re.ASCII)


_NUMBER_BY_MARK = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("\u2212", "-", "," + _SPACES),
    ",": str.maketrans("\u2212,", "-.", "." + _SPACES),
}


def is_number(cell: str) -> bool:
    """Whether a stripped cell is a number, with a decimal point or a decimal comma."""
    return any(spelling.fullmatch(cell) for spelling in _NUMBER_BY_MARK.values())


def typed_columns(
    columns: Sequence[Sequence[str]], path: Path
) -> list[NDArray[np.float64] | list[str | None]]:
    """Convert each column to floats if its cells are all numbers or missing, and else to text."""
    plain = [_plain(cells) for cells in columns]
    others = {
        place: [cell.strip() for cell in cells]
        for place, cells in enumerate(columns)
        if plain[place] is None
    }
    local = {
        place: cells
        for place, cells in others.items()
        if all(cell in MISSING_CELLS or is_number(cell) for cell in cells)
    }
    if local:
        numeric = [
            cells for cells, values in zip(columns, plain, strict=True) if values is not None
        ]
        mark = _decimal_mark([*local.values(), *numeric], path)
        for place, cells in enumerate(columns):
            if place in local or (mark == "," and plain[place] is not None):
                plain[place] = _localised(cells, mark)
    return [
        [None if cell.strip() in MISSING_CELLS else unescaped(cell.strip()) for cell in cells]
        if values is None
        else values
        for cells, values in zip(columns, plain, strict=True)
    ]


def _plain(cells: Sequence[str]) -> NDArray[np.float64] | None:
    # float() would read the label 1_2 as twelve, and the digits of any script.
    if re.search(r"_|[^\D0-9]", "".join(cells)):
        return None
    with suppress(ValueError):
        return np.array(cells, dtype=np.float64)
    with suppress(ValueError):
        return np.array(
            [np.nan if cell.strip() in MISSING_CELLS else float(cell) for cell in cells]
        )
    return None


def _localised(cells: Sequence[str], mark: str) -> NDArray[np.float64] | None:
    stripped = [cell.strip() for cell in cells]
    if all(cell in MISSING_CELLS or _NUMBER_BY_MARK[mark].fullmatch(cell) for cell in stripped):
        return _plain([cell.translate(_TO_PLAIN[mark]) for cell in stripped])
    return None


def _decimal_mark(columns: Sequence[Sequence[str]], path: Path) -> str:
    """The table's decimal mark. Only a cell that can be read one way counts as evidence."""
    commas = [cell.strip() for cells in columns for cell in cells if "," in cell]
    points = [cell.strip() for cells in columns for cell in cells if "." in cell]
    if not commas:
        return "."
    remedy = "Save the table with decimal points and no thousands separators."
    if decimal := next((cell for cell in commas if not _NUMBER_BY_MARK["."].fullmatch(cell)), None):
        grouped = any("," in cell for cell in points)
        for cell in points:
            if not (grouped and _NUMBER_BY_MARK[","].fullmatch(cell)):
                raise InputError(
                    f"{path} mixes decimal commas ({decimal!r}) and points ({cell!r}). {remedy}"
                )
        return ","
    if all(_NUMBER_BY_MARK[","].fullmatch(cell) for cell in commas):
        raise InputError(
            f"{path} is ambiguous: the comma in {commas[0]!r} could mark decimals or thousands. "
            + remedy
        )
    return "."
