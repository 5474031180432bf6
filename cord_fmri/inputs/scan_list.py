"""Reading a scan list: a table with a row for each scan, given in place of BIDS_DIR."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.stamps import Stamp, stamp
from cord_fmri.files.text import read_lines
from cord_fmri.inputs.atlas_files import simplified
from cord_fmri.inputs.names import BidsFile, as_label, clashes, is_image, label_key
from cord_fmri.tabular.layout import known_layout, records

# Each column's headings, in lower case and with only their letters.
_LIST_HEADINGS = {
    "subject": ("subject", "sub", "subjectid", "subid", "participant", "participantid"),
    "path": ("path", "filepath", "file", "filename"),
    "session": ("session", "ses", "sessionid"),
    "run": ("run", "runid"),
    "task": ("task", "taskid"),
    "tr": ("tr", "trs", "trsec", "trseconds", "repetitiontime", "repetitiontimes"),
    "confounds": ("confounds", "confound", "confoundsfile", "confoundspath"),
    "mask": ("mask", "brainmask", "maskfile", "maskpath"),
    "acq_time": ("acqtime",),
}
_COLUMN_OF = {name: column for column, names in _LIST_HEADINGS.items() for name in names}
_ENTITY_OF = {"subject": "sub", "session": "ses", "task": "task", "run": "run"}
_DEFAULT_TASK = "rest"
_EMPTY = ("", "n/a", "#n/a", "na", "nan", "null")
_NO_SCAN = ("-", "none", "missing")  # what else people type for the path of a dropout
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class ScanRow(BidsFile):
    """A listed scan. Its entities come from the columns, not from its file's name."""

    line: int
    cells: dict[str, str]  # as typed, by column; those that are empty are left out
    confounds: Path | None
    mask: Path | None


@dataclass(frozen=True)
class ScanList:
    rows: dict[str, list[ScanRow]]  # by subject
    missed: dict[str, list[ScanRow]]  # the rows without a path, as for a dropout
    faults: dict[str, str]  # by subject, since one subject's rows must not stop the others
    remarks: list[str]


def read_scan_list(path: Path) -> ScanList:
    """Read a scan list once, and again only when it has changed."""
    return _read(stamp(path))


def example_list(path: str = "scans/01_day1.nii.gz") -> str:
    return (
        "A scan list is a TSV or CSV file with a row for each scan, and paths relative to itself:\n"
        f"  subject,session,tr,path\n  01,1,2.0,{path}\n"
        "Only subject and path are required. It may also have run, task, confounds and mask."
    )


def refuse_alike_labels(rows: list[ScanRow], column: str, path: Path) -> None:
    """Refuse 1 beside 01, or a_1 beside A1: they may mean one person or session, or two."""
    spelled = {row.cells[column]: row for row in reversed(rows) if column in row.cells}
    for first, second in clashes(sorted(spelled, key=lambda text: spelled[text].line), label_key):
        raise InputError(
            f"{path} has the {column} {first!r} on line {spelled[first].line} and "
            f"{second!r} on line {spelled[second].line}. Spell them alike if they mean the "
            "same; if not, let them differ in more than case, punctuation or leading zeros."
        )


@lru_cache(maxsize=1)
def _read(version: Stamp) -> ScanList:
    path = version.path
    try:
        lines = read_lines(path)
    except InputError as error:
        raise InputError(f"{error}\n{example_list()}") from None
    layout = known_layout(lines, _is_header, path)
    if not (layout and (header := layout.names)):
        start = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{path} has no header with the columns subject and path; it begins {start[:80]!r}. "
            + example_list()
        )
    columns = _columns(header, path)
    rows: dict[str, list[ScanRow]] = defaultdict(list)
    missed: dict[str, list[ScanRow]] = defaultdict(list)
    faults: dict[str, str] = {}
    spellings = {("task", _DEFAULT_TASK): _DEFAULT_TASK}
    for line, texts in records(lines, layout.separator, path, layout.start):
        if _is_header(texts):  # as where two lists were joined
            continue
        where = f"{path}, line {line},"
        cells = _cells(texts, columns, where)
        subject = _label(cells, "subject", where)
        for column in cells.keys() & {"session", "task"}:  # Rest and rest are one task
            cells[column] = spellings.setdefault((column, cells[column].casefold()), cells[column])
        try:
            row = _row(cells, line, path, where)
            (rows if "path" in cells else missed)[subject].append(row)
        except InputError as error:
            faults.setdefault(subject, str(error))
    rows.update({subject: [] for subject in faults.keys() - rows.keys()})
    if not rows:
        raise InputError(f"{path} has no rows with a path below its header. {example_list()}")
    scans = sorted((row for found in rows.values() for row in found), key=lambda row: row.line)
    refuse_alike_labels(scans, "subject", path)
    files = [(file, row) for row in scans for file in (row.path, row.confounds) if file]
    for (file, first), (_, row) in clashes(files, lambda pair: os.path.normpath(pair[0])):
        if first is row:  # one table may hold both the series and their confounds
            continue
        fault = (
            f"{path} names {file.name} on both line {first.line} and line {row.line}. "
            "Each scan has files of its own: correct or remove one of the rows."
        )
        faults.setdefault(first.entities["sub"], fault)
        faults.setdefault(row.entities["sub"], fault)
    remarks = []
    unused = [text for text, column in zip(header, columns, strict=True) if text and not column]
    if unused:
        remarks.append(
            f"These columns of {path} are not used: {listing(unused)}. "
            f"A scan list has {', '.join(_LIST_HEADINGS)}."
        )
    series = [row for row in scans if not is_image(row.path)]
    if 0 < len(bare := [row.line for row in series if not row.confounds]) < len(series):
        remarks.append(
            f"{path} gives confounds for only some series. The others are taken as already "
            f"cleaned: line {listing(bare)}."
        )
    if empty := sorted(row.line for found in missed.values() for row in found):
        remarks.append(f"{path} has no path, and so no scan, on line {listing(empty)}.")
    return ScanList(dict(rows), dict(missed), faults, remarks)


def _is_header(cells: list[str]) -> bool:
    return {"subject", "path"} <= {_COLUMN_OF.get(simplified(cell)) for cell in cells}


def _columns(header: list[str], path: Path) -> list[str | None]:
    columns = [_COLUMN_OF.get(simplified(heading)) for heading in header]
    absent = [column for column in _LIST_HEADINGS if column not in columns]
    for heading, column in zip(header, columns, strict=True):
        if column and columns.count(column) > 1:
            same = [text for text, other in zip(header, columns, strict=True) if other == column]
            raise InputError(f"{path} gives the {column} twice: {listing(same)}. Keep one column.")
        if not column and (close := get_close_matches(simplified(heading), absent, cutoff=0.8)):
            raise InputError(
                f"{path} has a column {heading!r}. Did you mean {close[0]}? Call it that, or "
                "something unlike it if it is not to be used."
            )
    return columns


def _cells(texts: list[str], columns: list[str | None], where: str) -> dict[str, str]:
    # A row that lacks cells at its end looks the same as one that lacks them in its middle.
    needed = max(place for place, column in enumerate(columns, 1) if column)
    if len(texts) < needed or any(map(str.strip, texts[len(columns) :])):
        raise InputError(
            f"{where} has {counted(len(texts), 'cell')} where the header has {len(columns)}. Give "
            "each row a cell for every column, with n/a for none, and remove notes below the table."
        )
    cells = {column: text.strip() for column, text in zip(columns, texts, strict=False) if column}
    for column in cells.keys() & _ENTITY_OF.keys():
        cells[column] = re.sub(rf"(?i)^{_ENTITY_OF[column]}-", "", cells[column])
    if cells["path"].lower() in _NO_SCAN:
        del cells["path"]
    return {
        column: text
        for column, text in cells.items()
        if text.lower() not in _EMPTY or (column == "subject" and text.isalpha())
    }


def _label(cells: dict[str, str], column: str, where: str) -> str:
    if column not in cells:
        raise InputError(f"{where} has no {column}. Fill it in on every row.")
    text = cells[column]
    label = as_label(text)
    # Dropping a minus sign or a word in another script would change what the label says.
    lossy = any(letter.isalnum() and not as_label(letter) for letter in text)
    rounded = re.fullmatch(r"[0-9.,]+[eE]\+[0-9]+", text)
    if not text[:1].isalnum() or lossy or rounded or len(label) > _LONGEST_LABEL:
        raise InputError(
            f"{where} has the {column} {text[:80]!r}, which cannot be part of a file's "
            f"name. Use up to {_LONGEST_LABEL} digits and letters from a to z."
        )
    return label


def _row(cells: dict[str, str], line: int, path: Path, where: str) -> ScanRow:
    entities = {"task": _DEFAULT_TASK} | {
        key: _label(cells, column, where) for column, key in _ENTITY_OF.items() if column in cells
    }
    if "run" in entities and not entities["run"].isdigit():
        # BIDS numbers its runs. Names such as LR and RL become dir, which pools in the same way.
        entities["dir"] = entities.pop("run")
    data = _file(cells.get("path", ""), path)
    confounds, mask = (
        _file(cells[column], path) if column in cells else None for column in ("confounds", "mask")
    )
    return ScanRow(data, entities, "bold", data.suffix, line, cells, confounds, mask)


def _file(text: str, scan_list: Path) -> Path:
    """Locate a listed file without resolving links, since DataLad's lead to bare hashes."""
    typed = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's may raise)
    # macOS and other systems encode an accent differently.
    spellings = [typed, unicodedata.normalize("NFC", typed), unicodedata.normalize("NFD", typed)]
    paths = (scan_list.parent / spelling for spelling in spellings)
    return next(filter(os.path.lexists, paths), None) or scan_list.parent / typed
