"""Telling the file in which XCP-D joined a session's runs from a run that has no number."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cord_fmri.inputs.names import BidsFile, acquisition, same_label

_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_VALUES_COMPARED = 5

_log = logging.getLogger(__name__)


def joins_runs(file: BidsFile, files: list[BidsFile]) -> bool:
    """Whether a series file joins others of `files`, whose names add a run or dir to its own."""
    parts = [
        other
        for other in files
        if file.entities.items() < other.entities.items()
        and file.entities.get("ses") == other.entities.get("ses")
        and acquisition(file.entities) != acquisition(other.entities)
    ]
    if any(_holds_start_of(file.path, part.path) for part in parts):
        return True
    # Beside a single run, or runs numbered from 2, it is a run itself.
    if len(parts) < 2 or not any(same_label("1", part.entities.get("run", "1")) for part in parts):
        return False
    _log.warning(
        f"{file.path.name} is not used: by its name it joins the session's other runs, though its "
        "values differ from theirs. If it is a run of its own, give it a run number."
    )
    return True


def _holds_start_of(whole: Path, part: Path) -> bool:
    start = next(_rows(part), None)
    return start is not None and start in _rows(whole)


def _rows(path: Path) -> Iterator[list[str]]:
    """The first values of each row that is no gap, rounded, since joining rewrites them."""
    # A file that cannot be read is reported when it is used.
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
        next(lines, None)
        for line in lines:
            numerals = [match[0] for match in islice(_DECIMAL.finditer(line), _VALUES_COMPARED)]
            if len(set(numerals)) > 1:
                yield [f"{float(numeral):.5g}" for numeral in numerals]
