"""Reading a table's lines and cells, and refusing what is not a text table."""

import csv
import io
import re
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import require_content

MAX_TEXT_BYTES = 256 * 2**20
MAX_LINES = 1_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_lines(path: Path) -> list[str]:
    from charset_normalizer import from_bytes  # late: a command that reads no table starts sooner

    require_content(path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_TEXT_BYTES >> 20} MB, the limit for a text table. "
            "Split it up."
        )
    # With one character as its sample, the library takes the first encoding that fits the file.
    decoded = from_bytes(
        path.read_bytes(), steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            f"{path} holds binary data, not a text table. "
            "If it is a workbook or is compressed, save it as plain CSV or TSV."
        )
    if "\r" in text:
        text = re.sub(r"\r+\n?", "\n", text)
    lines = text.split("\n", MAX_LINES + 1)
    if len(lines) > MAX_LINES + 1:
        raise InputError(f"{path} has more than {MAX_LINES:,} lines, the limit. Split it up.")
    return lines


def own_rows(content: bytes) -> list[dict[str, str | None]]:
    """Read a table that we wrote as text, with None for what is missing."""
    names, *rows = csv.reader(io.StringIO(content.decode()), delimiter="\t")
    return [dict(zip(names, map(cell_text, row), strict=True)) for row in rows]


def cell_text(cell: str) -> str | None:
    return None if cell.strip() in ("", "n/a") else unescaped(cell.strip())


def unescaped(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running text as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
