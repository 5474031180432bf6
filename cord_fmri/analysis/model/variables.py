"""Reading a column of the participants file as a number or a factor that a model can use."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.numerals import is_number, typed_columns
from cord_fmri.inputs.names import column_name
from cord_fmri.inputs.participants import CLASH

_log = logging.getLogger(__name__)

SITE_WORDS = {
    *("site", "scanner", "serial", "station"),
    *("centre", "center", "clinic", "hospital", "institution"),
}
_GROUPING = SITE_WORDS | {
    *("arm", "batch", "cohort", "condition", "dataset", "diagnosis", "dx", "ethnicity"),
    *("gender", "group", "race", "sex", "study"),
}
_IDENTIFYING = {"id", "code", "serial"}
_FILLERS = {
    *("id", "code", "no", "num", "number", "name", "rel"),
    *("scan", "mri", "acquisition", "imaging", "device"),
}
# By preference. The first few also count as a part of a level, as in "healthy volunteer".
_CONTROLS = ("control", "controls", "healthy", "placebo", "sham", "baseline", "waitlist", "typical")
_REFERENCES = (
    *_CONTROLS,
    *("ctrl", "ctl", "con", "hc", "hv", "nc", "cn", "td", "tdc", "neurotypical", "normal"),
    *("comparison", "pbo", "tau", "untreated", "pre", "before", "none", "no", "never"),
)
_ABBREVIATIONS = {"male": "m", "female": "f", "yes": "y", "no": "n"}
# Such as -9, 77, 98, 777, 999 and -9999.
_CODE_FOR_MISSING = re.compile(r"-\d|-?(77|88|9[7-9]|([5-9])\2\2+|99+[5-8]|inf)")
_FEW_CODES = range(3, 7)
_NAME_BY_FORM = {"plain": "{}", "factor": "{}", "log": "log({})", "square": "I({}**2)"}


@dataclass(frozen=True)
class Variable:
    column: str
    form: str = "plain"  # a key of _NAME_BY_FORM; a plain one is whatever its column suggests

    @property
    def name(self) -> str:
        return _NAME_BY_FORM[self.form].format(self.column)


def is_factor(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def words_of(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def names_one_of(column: str, words: Collection[str]) -> bool:
    """Whether a heading such as SITE_ID or DxGroup means one of the words, and nothing more."""
    parts = set(words_of(column)) - _FILLERS
    return bool(parts) and all(part in words or part.removesuffix("id") in words for part in parts)


def find_column(name: str, columns: Iterable[str], source: str) -> str:
    """The column's own spelling."""
    known = {column_name(column): column for column in columns}
    if column_name(name) not in known:
        raise InputError(f"{source} has no column {name!r}. {suggestion(name, known.values())}")
    return known[column_name(name)]


def level_key(cell: str) -> str:
    """Spell a cell so that Male and m, or 01 and 1.0, are equal."""
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    whole = re.fullmatch(r"0*(\d+)([.,]0)?", text)
    return whole[1] if whole else _ABBREVIATIONS.get(text, text)


def is_mostly_numbers(cells: pd.Series) -> bool:
    return bool(cells.dropna().astype(str).map(is_number).mean() >= 0.5)


def numbers(cells: pd.Series, source: str) -> pd.Series:
    """Convert a column to floats, with NaN where it is missing."""
    if pd.api.types.is_float_dtype(cells):
        return cells
    text = _agreed(cells, source).fillna("")
    if "age" in words_of(str(cells.name)):  # BIDS has the oldest written 89+
        text = text.map(lambda cell: re.sub(r"^(89|90) ?\+$|^> ?(89|90)$", r"\1\2", cell))
    for person, cell in text.items():
        if cell and not is_number(cell):
            raise InputError(
                f"{_place(cells, source)} has {cell!r} for {person}, which is not a number. "
                f"Correct it, write n/a if it is missing, or write C({cells.name}) for groups."
            )
    (values,) = typed_columns([text.tolist()], Path(_place(cells, source)))
    return pd.Series(values, cells.index, float, cells.name)


def levels(cells: pd.Series, source: str) -> pd.Series:
    """Give each level its commonest spelling."""
    usual: dict[str, str] = {}
    for text in _agreed(cells, source).value_counts().sort_index().sort_values(kind="stable").index:
        usual[level_key(text)] = re.sub(r"^(\d+)[.,]0$", r"\1", text)
    return cells.map(lambda cell: usual[level_key(cell)], na_action="ignore")


def values_of(variable: Variable, cells: pd.Series, source: str) -> pd.Series:
    """Convert a column without gaps to floats, or to categories with the reference first."""
    name, place, plain = variable.column, _place(cells, source), variable.form == "plain"
    # Sites 1, 2 and 2b are no numbers gone wrong.
    grouped = variable.form == "factor" or (plain and names_one_of(name, SITE_WORDS))
    if grouped or (plain and not cells.astype(str).map(is_number).any()):
        values = _factor(cells, source, checked=plain)
    else:
        values = numbers(cells, source)
        refuse_codes_for_missing(values, source)
        whole = plain and bool((values == values.round()).all())
        if whole and (names_one_of(name, _GROUPING) or _IDENTIFYING & set(words_of(name)[-2:])):
            values = _factor(cells, source, checked=False)
        elif whole and values.nunique() in _FEW_CODES and len(values) >= 3 * values.nunique():
            _log.warning(
                f"{place} holds only {listing(f'{value:g}' for value in np.unique(values))}, and "
                f"is taken as a quantity. If these are codes for groups, write C({name})."
            )
    if values.nunique() < 2:
        raise InputError(
            f"{place} is {cells.iloc[0]} for all {cells.index.nunique()} people in the model. "
            "Take it out of --model."
        )
    if variable.form == "log":
        if (values <= 0).any():
            raise InputError(f"{place} is {values.min():g} for {values.idxmin()}, so has no log.")
        return values.map(np.log)
    return (values - values.mean()) ** 2 if variable.form == "square" else values


def with_reference(factor: pd.Series, wanted: str | None) -> pd.Series:
    """Put first the `wanted` level, or else one such as control or placebo."""
    known = {level_key(level): level for level in factor.cat.categories}
    if wanted is None:
        usual = [known[key] for key in map(level_key, _REFERENCES) if key in known]
        usual += [level for level in known.values() if set(words_of(level)) & set(_CONTROLS)]
    elif not (usual := [level for key, level in known.items() if key == level_key(wanted)]):
        advice = suggestion(wanted, known.values())
        raise InputError(f"--reference: {factor.name} is {wanted!r} for nobody tested. {advice}")
    return factor.cat.reorder_categories(list(dict.fromkeys([*usual[:1], *known.values()])))


def refuse_codes_for_missing(values: pd.Series, source: str) -> None:
    """A code such as -9999 lies far outside the other values, and would decide the whole fit."""
    suspect = values.map(lambda value: bool(_CODE_FOR_MISSING.fullmatch(f"{value:.15g}")))
    if "age" in words_of(str(values.name)):
        suspect &= ~values.between(0, 98)
    # A scale such as -3 to 3, or 77 to 99, has several such values among its own.
    small = suspect & (values.abs() < 100)
    real = values[~suspect | (small & (values[small].nunique() > 3))]
    if real.nunique() < 2:
        real = values[values.abs() < 100]
    low, reach = real.min(), real.max() - real.min()
    far = (values < low - max(reach, 3)) | (values > low + 2 * reach)
    negative = (values < 0) & (low >= 0) & ((values <= -7) | (low - values > max(reach / 4, 3)))
    if len(codes := values[suspect & (far | negative)]):
        raise InputError(
            f"{_place(values, source)} is {listing(f'{code:g}' for code in codes.unique())} for "
            f"{listing(codes.index.unique())}, which looks like a code for a missing value. Write "
            "n/a there."
        )


def _factor(cells: pd.Series, source: str, checked: bool) -> pd.Series:
    column = levels(cells.astype(str), source)
    counts, place = column.value_counts(), _place(cells, source)
    names = sorted(counts.index, key=lambda level: (level.casefold(), level))
    if all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in names):
        names.sort(key=float)
    if len(names) > max(2, len(column) / 2):
        raise InputError(
            f"{place} has {len(names)} different values for {column.index.nunique()} people "
            f"({listing(names, 3)}): too many for groups. Use a column of numbers or of groups."
        )
    for level in sorted(names, key=counts.__getitem__) if checked else ():
        is_code = level.startswith("-9")
        if is_code or ((counts[level] <= 2 or re.fullmatch(r"\D", level)) and _meant(level, names)):
            meaning = "a missing value" if is_code else repr(_meant(level, names))
            raise InputError(
                f"{place} has {level!r} for {listing(column.index[column == level].unique(), 3)}. "
                f"Is {meaning} meant? Correct it, or write C({cells.name}) to keep it as a level."
            )
    return column.astype(pd.CategoricalDtype(names))


def _meant(level: str, names: Iterable[str]) -> str | None:
    """Another level of which this may be a misspelling or an abbreviation."""
    others = {other.casefold(): other for other in names if other != level}
    text = level.casefold()
    close = get_close_matches(text, others, 1, 0.75)
    for other in close + [other for other in others if other.startswith(text)]:
        numbered = re.sub(r"\d", "", other) == re.sub(r"\d", "", text)  # UM_1 and UM_2
        opposed = other.endswith(text) or text.endswith(other)  # male and female
        lettered = other[:-1] == text[:-1] and not text[-2:-1].isalpha()  # arm A and arm B
        if not (numbered or opposed or lettered):
            return others[other]
    return None


def _agreed(cells: pd.Series, source: str) -> pd.Series:
    for person, cell in cells.dropna().items():
        if CLASH in cell:
            raise InputError(
                f"{source} has more than one column named {cells.name!r}, however spelled, and "
                f"for {person} they differ ({listing(cell.split(CLASH))}). Keep or rename one."
            )
    return cells


def _place(cells: pd.Series, source: str) -> str:
    return f"{source}: column {cells.name!r}"
