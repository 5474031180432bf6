"""Reading a file's lines, and refusing what is not a text table."""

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
