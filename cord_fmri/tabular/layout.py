"""The one reader of users' text tables: their separator, title, header and cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.numerals import MISSING_CELLS, is_number
from cord_fmri.files.text import read_lines, unescaped

MAX_COLUMNS = 100_000
ROW_NAMES = "(row names)"
Columns = dict[str, Sequence[str]]
HeaderTest = Callable[[list[str]], bool]

_SAMPLE_ROWS = 20
# A comment, an empty row, or the line with which Excel can be told the separator.
NO_ROW = re.compile(r"\s*#( |#|$)|[\s,;|\"]*$|\"?sep=.[\"\s,;]*$")
_FRACTION = re.compile(r"-?\d+\.\d+([eE][-+]?\d+)?")
_WHOLE = re.compile(r"[0-9]{1,99}(\.0)?")
_SIX_DECIMALS = re.compile(r"-?\d+\.\d{6}")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str] | None
    start: int  # the index of the line where the values begin


def read_cells(path: Path) -> Columns:
    """Read each column's cells as they were typed. Without a header they are "1", "2", ..."""
    lines = read_lines(path)
    return split_table(lines, find_layout(lines, None, path), path)


def known_layout(lines: Sequence[str], is_header: HeaderTest, path: Path) -> Layout | None:
    """Find the line whose cells pass `is_header`, and the mark that separates them."""
    top = next((place for place, line in enumerate(lines) if not NO_ROW.match(line)), 0)
    start, title = max(top - _SAMPLE_ROWS, 0), None
    for place, line in enumerate(lines[start : top + _SAMPLE_ROWS], start):
        for mark in [mark for mark in "\t;,|" if mark in line] or "\t ":
            names = [cell.strip('" ') for cell in line.lstrip("# ").split(mark.strip(" ") or None)]
            if not (any(names) and is_header(names)):
                continue
            ((_, names),) = records([line.lstrip("# ")], mark, path)
            layout = Layout(mark, _names(names), place + 1)
            if not _is_title(lines, layout, is_header, path):
                return layout
            if mark != " " and not title:
                title = layout
        if title and title.start <= place and not NO_ROW.match(line):
            break  # no header follows, so it was the header of uneven rows
    return title


def _is_title(lines: Sequence[str], layout: Layout, is_header: HeaderTest, path: Path) -> bool:
    """Tell whether a line with a header's words misfits the next row, or comments on a header."""
    names = layout.names or []
    below = next(records(lines, layout.separator, path, layout.start), (0, names))[1]
    if len(below) < len(names) or "".join(below[len(names) : len(names) + 1]).strip():
        return True
    has_values = any(cell[:1].isdigit() for cell in below)
    return bool(NO_ROW.match(lines[layout.start - 1])) and is_header(below) and not has_values


def split_table(
    lines: Sequence[str], layout: Layout, path: Path, row_names: bool = False, blanks: bool = False
) -> Columns:
    """Split the lines into columns. `row_names` allows R's, which have no cell in the header.

    `blanks` keeps the empty columns of a table without a header, so that the rest keep their place.
    """
    body = list(records(lines, layout.separator, path, layout.start))
    rows = [row for _, row in body]
    names = layout.names
    if names and row_names and _has_row_names(names, rows):
        names = ["", *names]
    width = len(names) if names else Counter(map(_extent, rows)).most_common(1)[0][0]
    # An empty column parts the table from a legend or notes to its right.
    ends = names and not any("".join(row[width : width + 1]).strip() for row in rows)
    for line, row in body:
        if len(row) < width or (_extent(row) > width and not ends):
            cells = counted(max(_extent(row), min(len(row), width)), "cell")
            raise InputError(
                f"{path}, line {line}, has {cells} where the table has {width} columns. Give each "
                "row a cell for every column, n/a if need be, and remove any title or note."
            )
    columns = [*zip(*rows, strict=False)][:width] or [()] * width
    kept = [
        place
        for place, cells in enumerate(columns)
        if (names and names[place]) or any(map(str.strip, cells))
    ]
    if names:
        names = [
            names[place] or (ROW_NAMES if place == kept[0] else f"column {place + 1}")
            for place in kept
        ]
        refuse_repeated_columns(names, path)
    # If no two filled columns are adjacent, the empty ones are mere spacers.
    elif blanks and any(right == left + 1 for left, right in pairwise(kept)):
        is_indented = layout.separator == "\t" and kept[0] > 0 and _is_from_3droistats(rows[0][1:])
        kept = list(range(is_indented, width))
    return dict(zip(names or numbered(len(kept)), (columns[place] for place in kept), strict=True))


def _is_from_3droistats(cells: list[str]) -> bool:
    """With -quiet, it starts a row with a tab. Means have six decimals, and gaps one filler."""
    fillers = {cell for cell in cells if not _SIX_DECIMALS.fullmatch(cell)}
    return len(fillers) <= 1 and fillers != set(cells)


def records(
    lines: Sequence[str], separator: str, path: Path, start: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that holds something, with the number of the line on which it ends."""
    texts = ("" if NO_ROW.match(line) else line for line in islice(lines, start, None))
    if separator == " ":
        texts = (line.replace("\t", " ") for line in texts)
    texts = (line.strip(" ") + "\n" for line in texts)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from ((start + reader.line_num, row) for row in reader if any(map(str.strip, row)))
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start + reader.line_num}: {error}. "
            "Look for a stray or unclosed quotation mark."
        ) from error


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def refuse_repeated_columns(names: Sequence[str], path: Path | str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{path} has more than one column named {listing(map(repr, repeated))}. "
            "Give each column its own name."
        )


def _extent(row: Sequence[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)


def find_layout(lines: Sequence[str], header: bool | None, path: Path) -> Layout:
    """Find a table of numbers. `header` says whether it has one; None tells it from the rows."""
    separator = _separator(lines, path)
    sample = list(islice(records(lines, separator, path), _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty. Check that it was saved or copied whole.")
    rows = [list(map(str.strip, row)) for _, row in sample]
    top = _count_titles(rows, separator)
    if header is not False and _is_header(rows[top], rows[top + 1 :]):
        return Layout(separator, _names(rows[top]), sample[top][0])
    start = sample[top - 1][0] if top else 0
    # NumPy and AFNI write the names as the last comment above the values.
    comments = [line for line in lines[: sample[top][0] - 1] if line.lstrip().startswith("#")]
    if header is not False and comments:
        names = comments[-1].lstrip("# ").split(separator.strip() or None)
        if _extent(names) == _extent(rows[top]):
            return Layout(separator, _names(names), start)
    if not header:
        return Layout(separator, None, start)
    fractions = [float(cell) for cell in rows[top] if _FRACTION.fullmatch(cell)]
    if len(fractions) > len(rows[top]) / 2 and fractions != sorted(fractions):
        raise InputError(f"{path} starts with values, not a header. Add a row of column names.")
    return Layout(separator, _names(rows[top]), sample[top][0])


def _separator(lines: Sequence[str], path: Path) -> str:
    """Find the mark that splits most of the first lines alike; the likelier one on a tie."""
    filled = (line for line in lines if not NO_ROW.match(line))
    head = [re.sub(r'"[^"]*"', "x", line).strip() for line in islice(filled, _SAMPLE_ROWS)] or [""]
    widths = {mark: Counter(line.count(mark) for line in head) for mark in "\t;,|"}
    last, words = head[-1], head[-1].split(maxsplit=MAX_COLUMNS + 1)
    if max(len(words) - 1, *map(max, widths.values())) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns, the limit. Split it up.")
    support = {mark: max(found[n] if n else 0 for n in found) for mark, found in widths.items()}
    best = max(support, key=support.__getitem__)
    if support[best] <= len(head) / 2 and best not in last and sum(map(is_number, words)) > 1:
        return " "
    # Columns lined up with spaces, among which the best mark is only a tab or a decimal comma.
    crowded = any(" " in cell and not is_number(cell) for cell in map(str.strip, last.split(best)))
    return " " if crowded and all(map(is_number, words)) else best


def _count_titles(rows: list[list[str]], separator: str) -> int:
    """Count the rows of text, narrower than the table, that stand above its first row."""
    width = Counter(map(_extent, reversed(rows[-5:]))).most_common(1)[0][0]
    for top, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell]
        if is_number(filled[0]) or filled[0] in MISSING_CELLS:
            return top
        twice = 2 * _extent(row)  # an empty cell so soon would part the table from a legend
        if twice <= width and all(rows[top + 1][:twice]) and not any(map(_FRACTION.fullmatch, row)):
            continue
        narrow = _extent(row) < width and len(filled) <= 2
        if narrow and len(filled) == 2 and not _is_header_below(rows[top + 1 :], width):
            return top
        prose = separator == " " and len(row) != width and _is_header_below(rows[top + 1 :], width)
        if not (narrow or prose or (row[0].startswith("#") and _extent(row) != width)):
            return top
    return len(rows) - 1


def _is_header_below(rows: list[list[str]], width: int) -> bool:
    for top, row in enumerate(rows):
        if _extent(row) == width:
            has_text = not all(is_number(cell) or cell in MISSING_CELLS for cell in row[1:])
            return has_text and _is_header(row, rows[top + 1 :])
    return False


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Tell whether a row is text, or ROI numbers, over columns of measurements."""
    under = max(
        below[-3:], key=lambda cells: sum(cell not in MISSING_CELLS for cell in cells), default=[]
    )
    shift = max(_extent(under) - _extent(row), 0) if len(under) > len(row) else 0
    pairs = [pair for pair in zip(row, under[shift:], strict=False) if is_number(pair[1])]
    if not pairs:
        return not any(map(is_number, row))
    tops = [top for top, _ in pairs if top not in MISSING_CELLS]
    numerals = [top for top in tops if is_number(top)]
    if len(numerals) < len(tops) / 2:
        return True
    if len(set(numerals)) < max(len(numerals), 2):
        return bool(tops) and len(numerals) < len(tops) <= 2
    if not all(_WHOLE.fullmatch(top) for top in numerals):
        return False
    codes = [int(top.partition(".")[0]) for top in numerals]
    in_sequence = (
        len(codes) > 2 and codes[0] <= 1 and codes == [*range(codes[0], codes[0] + len(codes))]
    )
    fractional = sum(not _WHOLE.fullmatch(cell.lstrip("-")) for _, cell in pairs) > len(pairs) / 2
    # Two whole numbers in no order could well be measurements; more are codes.
    telling = len(codes) > 2 or len(numerals) < len(tops) or codes == sorted(codes)
    return in_sequence or (fractional and telling)


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """Tell whether each row starts with a name of its own, as from R's write.table."""
    return (
        all(len(row) == len(names) + 1 for row in rows)
        and all(row[0].isdecimal() or not is_number(row[0]) for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _names(cells: Sequence[str]) -> list[str]:
    names = [unescaped(cell.strip()) for cell in cells[: _extent(cells)]]
    if names[0].startswith("#"):
        names = [name.lstrip("# ") or name for name in names]
    return names
