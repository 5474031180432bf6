"""The lists of labels that atlases come with: no header, and a layout for each program."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from cord_fmri.errors import InputError, counted
from cord_fmri.files.numerals import is_number
from cord_fmri.tabular.layout import NO_ROW, records

TWO_COLUMNS = (
    "Give --atlas-table a file with the columns index (the value in the image) and name, such as:"
    "\n  index,name\n  1,Precentral_L\n  2,Precentral_R"
)
LabelNames = list[tuple[int, str]]

_WORD = r"(?![\d.,+-]+(?:\s|$))\S++"  # anything but a number
_FIELDS = {
    "index": r"(?P<index>\d{1,9})(?:\.0*)?",
    "number": r"-?\d+(?:[.,]\d*)?(?:[eE]-?\d+)?",
    "code": r"[A-Z][A-Z0-9_]+",
    "name": r"(?P<name>[^\t]+?)",
    "last_name": r"(?P<name>(?![\d.,+-]+ )[^\t]+)",
    "share": r"(?:0?[.,]\d+(?:[eE]-\d+)?|[01](?:[.,]0*)?|\d[.,]?\d*[eE]-\d+)",
    "any_name": r"(?P<name>.+)",
    "word": rf"(?P<name>{_WORD})",
    # Only the last may be a number, as in "Area 4"; more numbers would be further columns.
    "words": rf"(?P<name>{_WORD}(?: +{_WORD})*(?: \d+)??)",
}
_BACKGROUND = re.compile(r"\W*(background|unknown|unlabell?ed|clear label|none|\?\?\?)\W*", re.I)
_MOST_TITLE_LINES = 4
_LONGEST_LINE = 300


class ListLayout(NamedTuple):
    fields: str  # keys of _FIELDS, in their order in an entry; the last may be optional
    lines: int = 1  # the number of lines in one entry
    distinct: bool = False  # whether the layout is believed only if no name repeats
    any_names: bool = False  # whether it is believed even if all names are numbers


# Of the layouts that fit every line, the first that has all of the image's labels is taken.
LAYOUTS = {
    "index, colour and name": ListLayout("index number number number last_name"),
    "ITK-SNAP": ListLayout("index number number number number number number last_name"),
    "FSLeyes": ListLayout("index share share share any_name", any_names=True),
    "FreeSurfer, with tissue types": ListLayout("index word" + " number" * 5, distinct=True),
    "FreeSurfer": ListLayout("index name number number number number"),
    "Workbench": ListLayout("name index number number number number", lines=2),
    "name and three numbers": ListLayout("index words number number number"),
    "AAL for MRIcron": ListLayout("index word number?", distinct=True),
    "AAL for MRIcron, by its codes": ListLayout("number word index", distinct=True),
    "AAL for SPM": ListLayout("code word index", distinct=True),
    "index and name": ListLayout("index words"),
}


def read_label_list(lines: list[str], path: Path, present: Collection[int]) -> LabelNames:
    """Read each label's value and name. `present` are the values that the image has."""
    if is_xml(lines):
        return _from_xml(lines, path)
    filled = [line.strip() for line in lines if not re.match(rf"\s*#|{NO_ROW.pattern}", line)]
    if any(len(line) > _LONGEST_LINE for line in filled) or not filled:
        raise _unknown_layout(filled, path)
    readings = list(_readings(filled, path))
    complete = (labels for labels in readings if {index for index, _ in labels} >= set(present))
    return next(complete, readings[0]) if readings else _by_position(filled, path, max(present))


def is_xml(lines: list[str]) -> bool:
    return "".join(lines[:5]).lstrip().startswith("<")


def _readings(lines: list[str], path: Path) -> Iterator[LabelNames]:
    rows = _with_tabs(lines, path)
    for layout in LAYOUTS.values():
        first, *fields = (_FIELDS[field.rstrip("?")] for field in layout.fields.split())
        spaced = "".join(rf"(?:[ \t]++{field})" for field in fields)
        pattern = re.compile(first + spaced + "?" * layout.fields.endswith("?"))
        # An entry mistaken for a title does no harm: the image's label then lacks its name.
        for title in range(min(_MOST_TITLE_LINES, len(rows) // 2) + 1):
            labels = _entries(rows[title:], pattern, layout.lines)
            names = [name for _, name in labels]
            repeats = layout.distinct and len(set(names)) < len(names)
            if labels and not repeats and (layout.any_names or not all(map(is_number, names))):
                yield labels
                break


def _entries(rows: list[str], pattern: re.Pattern[str], lines_each: int) -> LabelNames:
    """Give the labels if every entry fits the pattern, and else none."""
    labels = []
    for start in range(0, len(rows), lines_each):
        if not (entry := pattern.fullmatch("\t".join(rows[start : start + lines_each]))):
            return []
        labels.append((int(entry["index"]), entry["name"].strip('" ')))
    return labels


def _with_tabs(lines: list[str], path: Path) -> list[str]:
    """Undo a spreadsheet's separators, quotes and padding."""
    for mark in "\t;|,":
        # A mark that only a few lines have belongs to their names.
        is_common = 2 * sum(mark in line for line in lines) >= len(lines)
        in_names = mark != "\t" and all(re.match(r"\d+ +[^ ,;|]", line) for line in lines[-2:])
        if is_common and not in_names:
            rows = records(lines, mark, path)
            return ["\t".join(filter(None, map(str.strip, row))) for _, row in rows]
    return lines


def _by_position(lines: list[str], path: Path, highest: int) -> LabelNames:
    """Number a list of names, one per line, from 1. Refuse it unless it ends at label `highest`."""
    names = [line.rstrip(",;").strip('"') for line in lines]
    numbered = sum(map(_has_columns, names))
    endings = [int(match[1]) for name in names if (match := re.search(r"\s(\d+)$", name))]
    # "Insula 7" may well mean label 7, wherever it stands.
    unordered = len(set(endings)) == len(names) and endings != [*range(1, len(names) + 1)]
    if 2 * numbered >= len(names) or unordered:
        raise _unknown_layout(lines, path)
    if _BACKGROUND.fullmatch(names[0]) or re.fullmatch("(?i)(name|label|region|roi)s?", names[0]):
        del names[0]
    if len(names) != highest:
        raise InputError(
            f"{path} lists {counted(len(names), 'name')} without their numbers, and the image's "
            f"labels go up to {highest}, so they cannot be paired. {TWO_COLUMNS}"
        )
    return list(enumerate(names, 1))


def _has_columns(line: str) -> bool:
    cells = [*re.split(r"[,;|]", line), *line.split()[:1]]
    return "\t" in line or any(is_number(cell.strip('" ')) for cell in cells)


def _from_xml(lines: list[str], path: Path) -> LabelNames:
    """Read FSL's atlases, with <label index="0">Name</label>, or SPM's, with <index>."""
    try:
        root = ElementTree.fromstring("\n".join(lines).strip())
        # A probabilistic atlas counts its volumes from 0; in its summary image they are 1, 2, ...
        # FSL itself spells the type "Probabalistic" in places.
        kind = root.findtext("header/type", "").strip().lower()
        shift, labels = int(kind.startswith(("probab", "statistic"))), []
        for label in root.iter("label"):
            index = int(label.get("index") or label.findtext("index", ""))
            name = label.findtext("name", label.text or "").strip()
            labels.append((index + shift if "index" in label.attrib else index, name))
        if not labels:
            raise ValueError("it has no <label> elements")
    except (ElementTree.ParseError, ValueError) as error:
        fault = f"{path} is not a label file of FSL or SPM ({error})"
        raise InputError(f"{fault}. {TWO_COLUMNS}") from None
    return labels


def _unknown_layout(lines: list[str], path: Path) -> InputError:
    start = f"starts with {lines[0][:60]!r}, in a layout that is not known" if lines else "is empty"
    return InputError(f"{path} {start}. {TWO_COLUMNS}")
