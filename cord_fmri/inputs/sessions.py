"""Putting sessions in order. The first is the one that is clustered, so no order is guessed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.text import cell_text, read_lines
from cord_fmri.inputs.names import bare, find_label, natural_order, session_heading, session_key
from cord_fmri.tabular.layout import known_layout, split_table

# BIDS asks that anonymised dates be moved to this year or before.
_LAST_ANONYMISED_YEAR = 1925
_LONGEST_GAP_YEARS = 10
# Each tuple lists a study's stages in time order; a bar joins the spellings of one stage.
_USUAL_NAMES = (
    ("baseline|base|bl|before|pre", "mid", "post|after", "followup|fu"),
    ("test|scan", "retest|rescan"),
    ("first", "second", "third", "fourth", "fifth"),
)
# The letters that may count sessions. Later ones stand for words, as in 6m and 6w, or L and R.
_COUNTING_LETTERS = set("abcdefg")
_DATE_FORMATS = {
    4: ("%m%y", "%d%m", "%m%d"),
    6: ("%y%m%d", "%d%m%y", "%m%d%y"),
    8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
}
# Many four-digit numbers read as a month and year; they are dates only if these lie close.
_MOST_YEARS_APART = 10
_DAY_COUNT = re.compile(r"(d|days?)[0-9]{1,4}|[0-9]{1,4}(d|days?)")  # as OASIS's d0129
# The days in each unit of time. A bare m may be minutes too, so it is compared only with itself.
_DAYS = {"min(?:ute)?s?": 1 / 1440, "h(?:ou)?rs?|h": 1 / 24, "days?|d": 1, "weeks?|wks?|w": 7}
_DAYS |= {"months?|mths?|mos?|mon": 30.4, "years?|yrs?|y": 365, "m": 30.4}
_STARTS = {"screening": -1, "baseline": 0, "base": 0, "bl": 0, "pre": 0, "before": 0}

_Rank = tuple[float, ...]


class AcqTime(NamedTuple):
    session: str
    text: str
    table: Path


def in_time_order(labels: Sequence[str], folders: Sequence[Path]) -> tuple[list[str], str]:
    """Order labels, and say what decided it. `folders` may hold the subject's scan times."""
    tables = (
        [time for path in sorted(folder.glob(pattern)) for time in _read_times(path, labels)]
        for folder in folders
        for pattern in ("sub-*_sessions.tsv", "ses-*/sub-*_scans.tsv")
    )
    return by_date_or_name(labels, tables, str(folders[0]))


def by_date_or_name(
    labels: Sequence[str], tables: Iterable[list[AcqTime]], subject: str
) -> tuple[list[str], str]:
    """Order labels by the first table whose dates settle it, or else by their names."""
    if len(labels) < 2:
        return list(labels), "their names"
    named, partial = _by_name(labels), []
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
        named = _by_name(labels)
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
    """Find each session's start, with dates read month first and day first, where each parses."""
    readings = []
    for day_first in (False, True):
        with suppress(ValueError, OverflowError):
            parsed = [(_parse(time.text, day_first), time.session) for time in times]
            by_month = [(_parse(time.text, day_first, months=True), time.session) for time in times]
            if by_month != parsed and any(start for start, _ in parsed):
                continue  # a month alone cannot be placed among the days of that month
            dated = [(start, session) for start, session in by_month if start]
            starts = {session: start for start, session in sorted(dated, reverse=True)}
            readings.append(_without_placeholder(starts))
    return readings


def _read_times(path: Path, labels: Sequence[str]) -> Iterator[AcqTime]:
    lines = read_lines(path)
    layout = known_layout(lines, lambda cells: "acqtime" in map(bare, cells), path)
    columns = split_table(lines, layout, path) if layout else {}
    bids_last = sorted(columns, key=lambda name: name in ("session_id", "acq_time"))
    table = {bare(name): list(map(cell_text, columns[name])) for name in bids_last}
    times, sessions = table.get("acqtime", []), table.get(session_heading(table) or "", [])
    if path.name.endswith("_scans.tsv"):
        # A session's anatomical scan may have been borrowed from another day.
        files = zip(table.get("filename", []), times, strict=False)
        times = [time for name, time in files if (name or "").startswith("func")] or times
        sessions = [path.parent.name] * len(times)
    for session, time in zip(sessions, times, strict=False):
        if session and time and (label := find_label(session_key(session), labels)):
            yield AcqTime(label, time, path)


def _parse(text: str, day_first: bool, months: bool = False) -> datetime | None:
    """Parse a date, or with `months` a month as its first day. Less, such as a time, gives None."""
    from dateutil.parser import parse

    if not re.search("[1-9]", text):
        return None
    if re.fullmatch(r"[0-9]{1,6}([.,][0-9]*)?", text):
        raise ValueError(text)  # a spreadsheet's count of days, a time, or a date in any order
    year_first = text[:4].isdigit()
    time, with_other_default = (
        parse(text, default=default, ignoretz=True, dayfirst=day_first and not year_first)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 1 if months else 3))
    )
    if time.month == with_other_default.month and time.year != with_other_default.year:
        raise ValueError(text)  # Jun-20 may be a day or a year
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


def _by_name(labels: Sequence[str]) -> list[str] | None:
    """Put labels in time order, or give None if their names do not say."""
    if len(labels) < 2:
        return list(labels)
    # Punctuation counts only between digits: follow-up is followup, but 1_10 is not 110.
    names = [re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", label.casefold()) for label in labels]
    candidates = [_by_number(names), _by_letter(names), _by_time_passed(names)]
    candidates += [_by_stage(names, stages) for stages in _USUAL_NAMES]
    for ranks in candidates:
        if ranks and len(set(ranks)) == len(labels):
            return [label for _, label in sorted(zip(ranks, labels, strict=True))]
    return None


def training_labels(wanted: Sequence[str], labels: Sequence[str], subject: str) -> list[str]:
    """Find the subject's labels that --train-sessions means."""
    found = {name: find_label(name, labels) for name in wanted}
    if absent := [name for name, label in found.items() if label is None]:
        raise InputError(
            f"--train-sessions names {listing(absent)}, which sub-{subject} lacks. "
            f"{suggestion(absent[0], labels)} Or leave the subject out with --participant-label."
        )
    return list(filter(None, found.values()))


def _by_number(names: list[str]) -> list[_Rank] | None:
    """Rank names that differ in one number, as wave2 and wave10 do."""
    pieces = [re.split(r"([0-9]+)", name) for name in names]
    words = {tuple(parts[::2]) for parts in pieces}
    # As decimals, 1p25 would come before 1p5.
    if len(words) > 1 or re.search(r"[0-9][.,p][0-9]", names[0]):
        return None
    columns = zip(*(parts[1::2] for parts in pieces), strict=True)
    varying = [numbers for numbers in columns if len(set(map(int, numbers))) > 1]
    if len(varying) != 1:
        return None
    if not _DAY_COUNT.fullmatch(names[0]) and _are_dates_in_another_order(varying[0]):
        return None
    return [(int(number),) for number in varying[0]]


def _are_dates_in_another_order(numbers: Sequence[str]) -> bool:
    """Tell whether numbers such as 1219 and 0120 could be dates that sort otherwise."""
    if all(re.fullmatch(r"(19|20)[0-9]{2}", number) for number in numbers):
        return False  # years
    ascending = sorted(numbers, key=int)
    for spelling in _DATE_FORMATS.get(max(map(len, numbers)), ()):
        # A date without a year is given a leap year, which has every day.
        year, mark = ("", "") if "y" in spelling.lower() else (" 2000", " %Y")
        with suppress(ValueError):
            dates = [datetime.strptime(number + year, spelling + mark) for number in ascending]
            first, last = min(dates).year, max(dates).year
            plausible = first >= 1900 and (spelling != "%m%y" or last - first <= _MOST_YEARS_APART)
            # Without a year, December and January are nearer the other way round.
            spans_new_year = year and (max(dates) - min(dates)).days > 183
            if plausible and (dates != sorted(dates) or spans_new_year):
                return True
    return False


def _by_time_passed(names: list[str]) -> list[_Rank] | None:
    """Rank names that give the time since the start, as baseline, 6weeks and month3 do."""
    ranks: list[_Rank] = []
    units = set()
    for name in names:
        time = re.sub("^(followup|fu|post)|(followup|fu|post)$", "", name)
        found = (unit for unit in _DAYS if re.fullmatch(rf"[0-9]+({unit})|({unit})[0-9]+", time))
        if unit := next(found, None):
            ranks.append((float(re.sub("[a-z]", "", time)) * _DAYS[unit],))
            units.add(unit)
        elif name in _STARTS:
            ranks.append((_STARTS[name],))
        else:
            return None
    has_start = len(units) > 1 or not _STARTS.keys().isdisjoint(names)  # else `_by_number` decides
    return ranks if has_start and ("m" not in units or len(units) == 1) else None


def _by_letter(names: list[str]) -> list[_Rank] | None:
    """Rank names that differ in their last letter, as visitA and visitB do."""
    if len({name[:-1] for name in names}) > 1 or {name[-1:] for name in names} - _COUNTING_LETTERS:
        return None
    return [(ord(name[-1]),) for name in names]


def _by_stage(names: list[str], stages: tuple[str, ...]) -> list[_Rank] | None:
    """Rank names that differ in a usual word and perhaps a number: preop, postop; bl, fu2."""
    place = {word: index for index, words in enumerate(stages) for word in words.split("|")}
    pattern = re.compile(rf"(.*?)({'|'.join(place)})(\D*)([0-9]*)")
    matches = [match for name in names if (match := pattern.fullmatch(name))]
    if len(matches) < len(names) or len({match.group(1, 3) for match in matches}) > 1:
        return None
    ranks: list[_Rank] = [(place[match[2]], int(match[4] or 0)) for match in matches]
    # pre2 may come before or after post1.
    return ranks if sorted(ranks) == sorted(ranks, key=lambda rank: rank[::-1]) else None
