"""Ordering sessions by their names, where those leave no doubt, and finding those for training."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.inputs.names import find_label

# Each is a study's stages in time order; a bar joins the spellings of one stage.
_USUAL_NAMES = (
    ("baseline|base|bl|before|pre", "mid", "post|after", "followup|fu"),
    ("test|scan", "retest|rescan"),
    ("first", "second", "third", "fourth", "fifth"),
)
# Later letters stand for words, as in 6m and 6w, or L and R.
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


def by_name(labels: Sequence[str]) -> list[str] | None:
    """The labels in time order, or None if their names do not say."""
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
    """The subject's labels that --train-sessions means."""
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
    """Whether numbers such as 1219 and 0120 could be dates that sort otherwise."""
    if all(re.fullmatch(r"(19|20)[0-9]{2}", number) for number in numbers):
        return False  # years
    ascending = sorted(numbers, key=int)
    for spelling in _DATE_FORMATS.get(max(map(len, numbers)), ()):
        with suppress(ValueError):
            dates = [_date(number, spelling) for number in ascending]
            first, last = min(dates).year, max(dates).year
            plausible = first >= 1900 and (spelling != "%m%y" or last - first <= _MOST_YEARS_APART)
            # Without a year, December and January are nearer the other way round.
            spans_new_year = "y" not in spelling.lower() and (max(dates) - min(dates)).days > 183
            if plausible and (dates != sorted(dates) or spans_new_year):
                return True
    return False


def _date(number: str, spelling: str) -> datetime:
    if "y" in spelling.lower():
        return datetime.strptime(number, spelling)
    return datetime.strptime(f"{number} 2000", f"{spelling} %Y")  # a leap year, which has every day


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
