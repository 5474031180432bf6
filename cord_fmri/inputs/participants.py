"""The participants file: which row is whose, and which columns are numbers."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.numerals import MISSING_CELLS, typed_columns
from cord_fmri.files.tsv import read_tsv
from cord_fmri.inputs.names import column_name, label_key

_log = logging.getLogger(__name__)

ID = "participant_id"
_ID_COLUMNS = (ID, "participant", "subject", "subject_id", "sub_id")
_DASHES = {"-", "\u2013"}
_MISSING_COVARIATES = {*map(str.casefold, MISSING_CELLS), *_DASHES, ".", "?", "n.a.", "missing"}
_POSITIVE_GRADE = re.compile(r"\++|\+/?-|\u00b1")


def read_participants(path: Path, subjects: Sequence[str]) -> pd.DataFrame:
    """The covariates of these subjects (labels without "sub-"), indexed by `participant_id`.

    A column is float if all that it holds for them are numbers, and otherwise text, in which
    spellings that differ only in case or spacing are made one. A subject without a row has NaN.
    """
    table = read_tsv(path)
    headings = {column_name(name): name for name in reversed(table.columns)}
    if not (heading := next((headings[name] for name in _ID_COLUMNS if name in headings), None)):
        raise InputError(
            f"{path} has no column {ID}; its columns are {listing(table.columns)}. Name each "
            "row's subject under that heading, in the first row of the file."
        )
    table = table.dropna(subset=heading).drop_duplicates().set_index(heading)
    rows = _rows_of(subjects, table.index.tolist(), path)
    cells = [
        _without_missing(column, list(rows.values()))
        for column in table.fillna("").T.to_numpy().tolist()
    ]
    columns = {
        name: pd.Series(_one_spelling(column, name, path), dtype="str").array
        if isinstance(column, list)
        else column
        for name, column in zip(table.columns, typed_columns(cells, path), strict=True)
    }
    found = pd.DataFrame(columns, [f"sub-{subject}" for subject in rows])
    return found.reindex(pd.Index([f"sub-{subject}" for subject in subjects], name=ID))


def _rows_of(subjects: Sequence[str], ids: list[str], path: Path) -> dict[str, int]:
    """Each subject's row: that of their very label, or else the one that can mean only them."""
    labels = [re.sub(r"(?i)^sub[-_\u2010-\u2015]", "", text) for text in ids]
    analysed, rivals = set(subjects), Counter(map(label_key, subjects))
    exact: dict[str, list[int]] = {}
    loose: dict[Hashable, list[int]] = {}
    for row, label in enumerate(labels):
        if label in analysed:
            exact.setdefault(label, []).append(row)
        elif rivals[label_key(label)] == 1:
            loose.setdefault(label_key(label), []).append(row)
    rows = {}
    for subject in subjects:
        candidates = exact.get(subject) or loose.get(label_key(subject), [])
        if len(candidates) > 1:
            raise InputError(
                f"{path} has {len(candidates)} different rows for sub-{subject} "
                f"({listing(ids[row] for row in candidates)}). Keep one row for each person."
            )
        if candidates:
            rows[subject] = candidates[0]
    if absent := [f"sub-{subject}" for subject in subjects if subject not in rows]:
        taken = set(rows.values())
        spare = [text for row, text in enumerate(ids) if row not in taken]
        message = f"{path} has no {ID} for {counted(len(absent), 'subject')}: {listing(absent)}."
        if spare:
            message += f" These of its rows match no analysed subject: {listing(spare)}."
        if not rows:
            raise InputError(f"{message} Spell each {ID} as the subject's folder is named.")
        _log.warning(message)
    return rows


def _without_missing(column: list[str], rows: list[int]) -> list[str]:
    """These rows' cells, empty where missing. Beside + or ++ in any row, a dash is a level."""
    is_graded = any(map(_POSITIVE_GRADE.fullmatch, set(column)))
    missing = _MISSING_COVARIATES - _DASHES if is_graded else _MISSING_COVARIATES
    return ["" if column[row].casefold() in missing else column[row] for row in rows]


def _one_spelling(cells: list[str | None], name: str, path: Path) -> list[str | None]:
    spellings: dict[str, list[str]] = {}
    for text, _ in Counter(sorted(filter(None, cells))).most_common():
        spellings.setdefault(_folded(text), []).append(text)
    for usual, *others in spellings.values():
        if others:
            _log.warning(f"{path}, column {name}: read {listing(map(repr, others))} as {usual!r}.")
    return [spellings[_folded(cell)][0] if cell else None for cell in cells]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
