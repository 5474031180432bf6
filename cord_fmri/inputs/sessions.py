"""Putting sessions in order. The first is the one that is clustered, so no order is guessed."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cord_fmri.errors import InputError, listing
from cord_fmri.files.cells import cell_text
from cord_fmri.inputs.names import column_name, find_label, natural_order
from cord_fmri.inputs.session_names import by_name
from cord_fmri.tabular.layout import read_cells

# BIDS asks that anonymised dates be moved to this year or before.
_LAST_ANONYMISED_YEAR = 1925
_LONGEST_GAP_YEARS = 10
_HEADINGS = {"acq_time", "session_id", "filename"}


class AcqTime(NamedTuple):
    session: str
    text: str
    table: Path


def in_time_order(labels: Sequence[str], folders: Sequence[Path]) -> tuple[list[str], str]:
    """The labels in order, and what decided it. `folders` may hold the subject's scan times."""
    tables = (
        [
            AcqTime(label, text, path)
            for path in sorted(folder.glob(pattern))
            for session, text in _read_times(path)
            if (label := find_label(session.removeprefix("ses-"), labels))
        ]
        for folder in folders
        for pattern in ("sub-*_sessions.tsv", "ses-*/sub-*_scans.tsv")
    )
    return by_date_or_name(labels, tables, str(folders[0]))


def by_date_or_name(
    labels: Sequence[str], tables: Iterable[list[AcqTime]], subject: str
) -> tuple[list[str], str]:
    """The labels in order, by the first table whose dates settle it, or else by their names."""
    if len(labels) < 2:
        return list(labels), "their names"
    named, partial = by_name(labels), []
    for times in filter(None, tables):
        readings = _session_starts(times)
        orders = [_by_start(starts, subject) for starts in readings]
        if not orders or orders[0] != orders[-1]:
            cause = "could be day-first or month-first" if orders else "cannot all be read as dates"
            raise InputError(
                f"The acq_time values in {times[0].table}, such as {times[0].text!r}, {cause}. "
                "Write them as 2020-01-31T09:30:00, or give the order with --session-label."
            )
        if orders[0] and len(orders[0]) == len(labels):
            return orders[0], "acq_time"
        partial.append(readings[0])
    if named is None:
        raise _ask(subject, labels, "neither their names nor dates in acq_time give their order")
    for starts in partial:
        days = [starts[label].date() for label in named if label in starts]
        if days != sorted(days):
            raise _ask(subject, labels, "only some have a date, and those contradict the names")
    return named, "their names"


def _by_start(starts: dict[str, datetime], subject: str) -> list[str] | None:
    """Order sessions by date, or by name on a placeholder date. None if the dates say nothing."""
    order: list[str] = []
    by_time = sorted(starts, key=starts.__getitem__)
    days = [list(day) for _, day in groupby(by_time, key=lambda label: starts[label].date())]
    for labels in days:
        named = by_name(labels)
        timed = len({starts[label] for label in labels}) == len(labels)
        # Sessions may share a date only because it was replaced, or cut to its month.
        if timed and starts[labels[0]].year > _LAST_ANONYMISED_YEAR and starts[labels[0]].day > 1:
            if named not in (None, labels):
                cause = "share a date, which may be a placeholder, and their times contradict"
                raise _ask(subject, labels, f"they {cause} their names")
            order += labels
        elif named and len(days) > 1:
            order += named
        else:
            return None
    return order


def _ask(subject: str, labels: Sequence[str], cause: str) -> InputError:
    shown = [label or "(none)" for label in sorted(labels, key=natural_order)]
    return InputError(
        f"{subject} has the sessions {listing(shown)}, but {cause}. List the study's sessions "
        "with --session-label, the one to cluster first; a subject may lack any of the later ones."
    )


def _session_starts(times: Sequence[AcqTime]) -> list[dict[str, datetime]]:
    """Find when each dated session began, with the dates read month first, and day first."""
    readings = []
    for day_first in (False, True):
        with suppress(ValueError, OverflowError):
            dated = [
                (start, time.session) for time in times if (start := _parse(time.text, day_first))
            ]
            starts = {session: start for start, session in sorted(dated, reverse=True)}
            readings.append(_without_placeholder(starts))
    return readings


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
