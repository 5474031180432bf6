"""Participants files and sessions.tsv: which row is whose, and of which visit.

Cells stay text. A model converts only the columns that it uses, so the others cannot fail it.
"""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.numerals import MISSING_CELLS
from cord_fmri.files.text import read_lines, unescaped
from cord_fmri.inputs.names import bare, column_name, label_key, session_heading, session_key
from cord_fmri.tabular.layout import find_layout, known_layout, split_table

_log = logging.getLogger(__name__)

ID, SESSION = "participant_id", "session"
CLASH = "\0"  # joins two disagreeing cells, where two columns have the same heading
_ID_HEADING = re.compile(
    r"(src|bids|study)?((participant|subject|subj|sub|patient|person|record)"
    r"(id|key|code|label|number|no)?|(e|p|pt)?id)"
)
_DASHES = {"-", "\u2013"}
_MISSING = {*map(str.casefold, MISSING_CELLS), *_DASHES, ".", "?", "n.a.", "missing", "#null!"}
_POSITIVE_GRADE = re.compile(r"\++|\+/?-|\u00b1")


def read_participants(path: Path, subjects: Sequence[str]) -> pd.DataFrame:
    """Read the rows of these subjects (labels without "sub-"), by `participant_id` and `session`.

    The session is "" unless the file has several rows for somebody.
    """
    table = _read_cells(path)
    heading, owners = _id_column(table, subjects, path)
    if absent := [f"sub-{label}" for label in sorted(set(subjects) - set(owners.dropna()))]:
        message = f"{path} has no {ID} for {counted(len(absent), 'subject')}: {listing(absent)}."
        if spare := table[heading][owners.isna()].dropna().tolist():
            message += f" These of its rows match no analysed subject: {listing(spare)}."
        if owners.isna().all():
            raise InputError(f"{message} Spell each {ID} as the subject's folder is named.")
        _log.warning(message)
    table[heading] = "sub-" + owners
    table = table[owners.notna()].drop_duplicates()
    return _by_visit(table.set_index(heading), path, not table[heading].is_unique)


def read_sessions(path: Path, subject: str) -> pd.DataFrame:
    """Read one subject's sessions.tsv, in the form that `read_participants` gives."""
    table = _read_cells(path).drop_duplicates().drop(columns=ID, errors="ignore")
    return _by_visit(table.set_axis([f"sub-{subject}"] * len(table)), path, True)


def _read_cells(path: Path) -> pd.DataFrame:
    """Read cells, None where missing. Columns whose headings differ only in spelling are one."""
    lines = read_lines(path)
    layout = known_layout(lines, _is_header, path) or find_layout(lines, True, path)
    headings = layout.names or []
    places = replace(layout, names=list(map(str, range(len(headings)))))
    columns: dict[str, list[str | None]] = {}
    spellings: dict[str, str] = {}
    for place, typed in split_table(lines, places, path).items():
        name = headings[int(place)] or f"column {int(place) + 1}"
        name = spellings.setdefault(column_name(name), name)
        cells = _known([unescaped(cell.strip()) for cell in typed])
        columns[name] = list(map(_merged, columns[name], cells)) if name in columns else cells
    return pd.DataFrame(columns, dtype=object)


def _is_header(cells: list[str]) -> bool:
    """Tell the header from a title, which has few cells, and from rows that say "patient"."""
    names = [name for name in map(bare, cells) if name and name != "patient"]
    return len(names) > 1 and ("sessionid" in names or any(map(_ID_HEADING.fullmatch, names)))


def _known(cells: list[str]) -> list[str | None]:
    """Make missing cells None. A dash is missing, unless + or ++ in the column make it a level."""
    is_graded = any(map(_POSITIVE_GRADE.fullmatch, set(cells)))
    missing = _MISSING - _DASHES if is_graded else _MISSING
    return [None if cell.casefold() in missing else cell for cell in cells]


def _merged(first: str | None, second: str | None) -> str | None:
    return CLASH.join(dict.fromkeys(filter(None, (first, second)))) or None


def _id_column(table: pd.DataFrame, subjects: Sequence[str], path: Path) -> tuple[str, pd.Series]:
    """Find the heading under which most subjects are found, and each row's subject."""
    headings = [name for name in table.columns if bare(name) == bare(ID)] or [
        name
        for name in table.columns
        if _ID_HEADING.fullmatch(bare(name))
        or any(cell.startswith("sub-") for cell in table[name].dropna())
    ]
    found = {name: _owners(table[name], subjects) for name in headings}
    most = max((owners.nunique() for owners in found.values()), default=0)
    best = [name for name in found if found[name].nunique() == most]
    if not best or not all(found[name].equals(found[best[0]]) for name in best):
        raise InputError(
            f"{path} has no column {ID}; its columns are {listing(best or table.columns)}. Give "
            "that heading to the one that names each row's subject."
        )
    return best[0], found[best[0]]


def _owners(ids: pd.Series, subjects: Sequence[str]) -> pd.Series:
    """Match each row's ID to a subject: exactly, or else loosely (1 for 01) if only one fits."""
    labels = [re.sub(r"(?i)^sub[-_\u2010-\u2015]", "", text) for text in ids.fillna("")]
    exact, rivals = set(subjects).intersection(labels), Counter(map(label_key, subjects))
    loose = {label_key(own): own for own in set(subjects) - exact if rivals[label_key(own)] == 1}
    owners = [label if label in exact else loose.get(label_key(label)) for label in labels]
    return pd.Series(owners, ids.index, dtype=object)


def _by_visit(table: pd.DataFrame, path: Path, has_visits: bool) -> pd.DataFrame:
    sessions = [""] * len(table)
    if has_visits and (heading := session_heading(table.columns)):
        sessions = list(map(session_key, table[heading].fillna("")))
        table = table.drop(columns=heading)
    table.index = pd.MultiIndex.from_arrays([table.index, sessions], names=[ID, SESSION])
    for person, session in table.index[table.index.duplicated()]:
        raise InputError(
            f"{path} has different rows for {person}{session and f', ses-{session}'}. Keep one "
            "row for each person, or one for each of their sessions, named under session_id."
        )
    return table
