"""The times of a subject's sessions, as `acq_time` records them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.files.cells import cell_text
from cord_fmri.inputs.names import column_name, find_label
from cord_fmri.tabular.layout import read_cells

# BIDS asks that anonymised dates be moved to this year or before.
_LAST_ANONYMISED_YEAR = 1925
_LONGEST_GAP_YEARS = 10
_HEADINGS = {"acq_time", "session_id", "filename"}


@dataclass(frozen=True)
class AcqTime:
    session: str
    text: str
    table: Path


def recorded_times(folder: Path, labels: Sequence[str]) -> Iterator[list[AcqTime]]:
    """The times of these sessions in a subject's sessions.tsv, then those in its scans.tsv."""
    for pattern in ("sub-*_sessions.tsv", "ses-*/sub-*_scans.tsv"):
        yield [
            AcqTime(label, text, path)
            for path in sorted(folder.glob(pattern))
            for session, text in _read_times(path)
            if (label := find_label(session.removeprefix("ses-"), labels))
        ]


def session_starts(times: Sequence[AcqTime]) -> list[dict[str, datetime]]:
    """Find when each dated session began, with the dates read month first, and day first."""
    readings = []
    for day_first in (False, True):
        with suppress(ValueError, OverflowError):
            dated = [
                (start, time.session) for time in times if (start := _parse(time.text, day_first))
            ]
            starts = {session: start for start, session in sorted(dated, reverse=True)}
            readings.append(_without_placeholder(starts))
    if not readings:
        raise unclear_times(times, "cannot all be read as dates")
    return readings


def could_be_placeholder(day: datetime) -> bool:
    """Whether sessions may share this date only because it was replaced, or cut to its month."""
    return day.year <= _LAST_ANONYMISED_YEAR or day.day == 1


def unclear_times(times: Sequence[AcqTime], cause: str) -> InputError:
    return InputError(
        f"The acq_time values in {times[0].table}, such as {times[0].text!r}, {cause}. "
        "Write them as 2020-01-31T09:30:00, or give the order with --session-label."
    )


def _read_times(path: Path) -> list[tuple[str, str]]:
    columns = read_cells(path, lambda cells: bool(_HEADINGS.intersection(map(column_name, cells))))
    table = {column_name(name): list(map(cell_text, cells)) for name, cells in columns.items()}
    times = table.get("acq_time", [])
    if path.name.endswith("_sessions.tsv"):
        rows = zip(table.get("session_id", []), times, strict=False)
        return [(session, time) for session, time in rows if session and time]
    # A session's anatomical scan may have been borrowed from another day.
    files = zip(table.get("filename", []), times, strict=False)
    functional = [time for name, time in files if (name or "").startswith("func")]
    return [(path.parent.name, time) for time in functional or times if time]


def _parse(text: str, day_first: bool) -> datetime | None:
    """Parse a date. Text without a whole one, such as a time of day, gives None."""
    from dateutil.parser import parse

    if not re.search("[1-9]", text):
        return None
    if re.fullmatch(r"[0-9]{1,6}([.,][0-9]*)?", text):
        raise ValueError(text)  # a spreadsheet's count of days, a time, or a date in any order
    year_first = text[:4].isdigit()
    time, with_other_default = (
        parse(text, default=default, ignoretz=True, dayfirst=day_first and not year_first)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if time != with_other_default:
        return None
    leading = re.match(r"([0-9]{1,2})[-./][0-9]", text)
    if leading and int(leading[1]) != (time.day if day_first else time.month):
        raise ValueError(text)  # dateutil would swap the fields of this date alone
    return time


def _without_placeholder(starts: dict[str, datetime]) -> dict[str, datetime]:
    """Drop a New Year's Day long before the other sessions: 1900-01-01 means "unknown"."""
    last_year = max((start.year for start in starts.values()), default=0)
    return {
        session: start
        for session, start in starts.items()
        if (start.month, start.day) != (1, 1) or last_year - start.year <= _LONGEST_GAP_YEARS
    }
