"""The cells of a table as text."""

import csv
from pathlib import Path

from cord_fmri.files.text import read_lines


def read_columns(path: Path) -> dict[str, list[str | None]]:
    """Read a table that we wrote: each column's text by its name, with None for what is missing."""
    rows = filter(None, csv.reader(read_lines(path), delimiter="\t"))
    return {name: list(map(cell_text, cells)) for name, *cells in zip(*rows, strict=False)}


def cell_text(cell: str) -> str | None:
    return None if cell.strip() in ("", "n/a") else unescaped(cell.strip())


def unescaped(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running text as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
