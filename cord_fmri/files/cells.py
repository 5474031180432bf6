"""The cells of a table as text. Neither NumPy nor pandas is imported, so planning stays quick."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from pathlib import Path

from cord_fmri.errors import InputError, counted, listing, suggestion
from cord_fmri.files.text import read_lines

MAX_COLUMNS = 100_000
# An empty row, or the line with which Excel can be told the separator.
NO_ROW = re.compile(r'[\s,;"]*$|"?sep=.["\s,;]*$')


def read_columns(path: Path, *, rename: Callable[[str], str] = str) -> dict[str, list[str | None]]:
    """Each column's text by its name, with None for what is missing. See `tsv.read_tsv`."""
    columns = split_columns(read_lines(path), path, rename)
    return {name: list(map(cell_text, cells)) for name, cells in columns.items()}


def split_columns(
    lines: list[str], path: Path, rename: Callable[[str], str], header: bool = True
) -> dict[str, Sequence[str]]:
    """Each column's cells as they stand. Columns with neither a name nor a value are dropped."""
    (top_line, top), *below = split_rows(lines, find_separator(lines, path), path)
    names = [unescaped(cell.strip()) for cell in top]
    width = max(place + 1 for place, name in enumerate(names) if name)
    for line, row in below:
        # A spreadsheet pads a title to the table's width, so one name covers only one column.
        if len(row) < width or any(map(str.strip, row[len(top) if width > 1 else 1 :])):
            raise InputError(
                f"{path}, line {line}, has {counted(len(row), 'cell')} where line {top_line} has "
                f"{width}. Give each row a cell for every column, with n/a for what is missing, "
                "and remove any title above the column names or note below the table."
            )
    padded = (row + [""] * (len(top) - len(row)) for _, row in below)
    columns = []
    for place, cells in enumerate(zip(top, *padded, strict=False)):
        if not any(map(str.strip, cells)):
            continue
        if header:
            columns.append((rename(names[place] or f"column {place + 1}"), cells[1:]))
        else:
            columns.append((str(place + 1), cells))
    refuse_repeated_columns([name for name, _ in columns], path)
    return dict(columns)


def find_separator(lines: list[str], path: Path) -> str:
    """A tab if the first row has one, else a semicolon, else a comma."""
    rows = list(islice(filterfalse(NO_ROW.match, lines), 2))
    if not rows:
        raise InputError(f"{path} is empty. Check that it was saved or copied whole.")
    unquoted = re.sub(r'"[^"]*"', "", rows[0])
    if not re.search("[\t;,]", unquoted) and re.fullmatch(r"[^\d\t]+[;,][^\t]+", rows[-1]):
        # The first row is a title; take the separator from the header below.
        unquoted = rows[-1]
    separator = next((mark for mark in "\t;," if mark in unquoted), "\t")
    if unquoted.count(separator) >= MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns, the limit. Split it up.")
    return separator


def cell_text(cell: str) -> str | None:
    return None if cell.strip() in ("", "n/a") else unescaped(cell.strip())


def unescaped(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running text as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def require_columns(wanted: Collection[str], names: Sequence[str], path: Path | str) -> None:
    present = set(names)
    for name in wanted:
        if name not in present:
            raise InputError(f"{path} has no column {name!r}. {suggestion(name, names)}")


def refuse_repeated_columns(names: Sequence[str], path: Path | str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{path} has more than one column named {listing(map(repr, repeated))}. "
            "Give each column its own name."
        )


def split_rows(lines: list[str], separator: str, path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold something, each with the number of the line on which it ends."""
    blanked = ("" if NO_ROW.match(line) else line for line in lines)
    return list(filled_rows(blanked, separator, path))


def filled_rows(
    lines: Iterable[str], separator: str, path: Path, lines_above: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """As `split_rows`, a row at a time, where lines to skip are already blanked."""
    texts = (line.strip(" ") + "\n" for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield lines_above + reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"{path}, line {lines_above + reader.line_num}: {error}. "
            "Look for a stray or unclosed quotation mark."
        ) from error
