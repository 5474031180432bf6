"""Reading an atlas's table: the centres of spheres, or the names of an image's labels."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.errors import InputError, listing
from cord_fmri.files.damage import explained
from cord_fmri.files.numerals import MISSING_CELLS, is_number
from cord_fmri.files.text import cell_text, read_lines
from cord_fmri.inputs.label_lists import TWO_COLUMNS, is_xml, read_label_list
from cord_fmri.tabular.layout import Layout, find_layout, known_layout, split_table
from cord_fmri.tabular.reading import numbers
from cord_fmri.tabular.variables import refuse_summary_row

# Each of our columns, and the headings that mean it, the surest first, as lower-case letters.
_ATLAS_HEADINGS = {
    "index": "index id parcelid roiid regionid labelid roilabel value roi number node label",
    "name": "name roiname regionname labelname parcelname label region structure roi node",
    "network": "network networks networklabel networkname netname system community yeonetwork",
    "color": "color colour",
    "x": "x mnix xmni xmm r",
    "y": "y mniy ymni ymm a",
    "z": "z mniz zmni zmm s",
    "xyz": "centroidmni",  # Gordon's, with the three numbers in one cell
    "radius": "radius radiusmm rmm",
}
_KNOWN = set(" ".join(_ATLAS_HEADINGS.values()).split()) - {"r", "a", "s"}
_AXES = ["x", "y", "z"]
# Brainnetome's table gives Yeo's seven networks by number, and 0 for none.
_YEO_NAMES = "Visual,Somatomotor,Dorsal Attention,Ventral Attention,Limbic,Frontoparietal,Default"
_YEO_NETWORKS = {str(code): name for code, name in enumerate(["n/a", *_YEO_NAMES.split(",")])}
# Further than this from the origin, in mm, a coordinate is not in a brain.
_FURTHEST = 1000


def read_spheres(path: Path) -> pd.DataFrame:
    """Read a table with one row per sphere: index, x, y, z and any name, network, color, radius."""
    lines = _lines(path)
    layout = find_layout(lines, None, path)
    cells = _cells(lines, layout, path)
    if layout.names is None and cells.shape[1] == 3:
        cells.columns = pd.Index(_AXES)
    rois = _known_columns(cells, path)
    if cells.empty or "x" not in rois:
        raise InputError(
            f"{path} has {len(cells)} rows and the columns {listing(cells.columns)}. A coordinate "
            "table has a row a region and columns x, y and z in mm; a label table goes with its "
            "image, which is what --atlas should then name."
        )
    refuse_summary_row(cells.iloc[-1], rois[_AXES].to_numpy(), path)
    is_placed = (rois[_AXES].abs() < _FURTHEST).all(axis=1)
    _require(is_placed, path, "has a missing or impossible coordinate. Give x, y and z in mm")
    if "radius" in rois:
        _require(rois["radius"] > 0, path, "needs a radius above 0 mm")
    rois = rois if "index" in rois else rois.assign(index=np.arange(1, len(rois) + 1))
    return _distinct(rois, path)


def read_labels(path: Path, present: Collection[int]) -> pd.DataFrame:
    """Read a table with one row per label of an image. `present` are the image's values."""
    lines = _lines(path)
    # NumPy writes a header as a comment; the comments of FreeSurfer's tables only look like one.
    plain = [re.sub(r"(?i)^\s*#(?!\s*(index|id)\b).*", "", line) for line in lines[:40]]
    layout = None if is_xml(lines) else known_layout(plain, _is_header, path)
    if layout is None:
        rois = pd.DataFrame(read_label_list(lines, path, present), columns=["index", "name"])
    else:
        cells = _cells(lines, layout, path)
        rois = _known_columns(cells, path)
        if "index" not in rois or cells.empty:
            raise InputError(
                f"{path} has {len(cells)} rows and the columns {listing(cells.columns)}, so it "
                f"does not say which label is which. {TWO_COLUMNS}"
            )
    return _distinct(rois, path)[rois["index"] != 0].copy()


def _lines(path: Path) -> list[str]:
    if path.suffix.lower() != ".xlsx":
        return read_lines(path)
    with explained(path, "not a whole workbook", "Save it as CSV"):
        sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False)
    return sheet.to_csv(sep="\t", header=False, index=False).splitlines()


def _is_header(cells: list[str]) -> bool:
    headings = list(map(_letters, cells))
    known = len(_KNOWN.intersection(headings)) + ("index" in headings)
    return len(cells) > 1 and known > 1 and not any(map(is_number, cells))


def _cells(lines: list[str], layout: Layout, path: Path) -> pd.DataFrame:
    """Read the table as text, so that a region may be called NA or 01."""
    columns = split_table(lines, layout, path, row_names=True).items()
    return pd.DataFrame({name: list(map(cell_text, cells)) for name, cells in columns}, dtype="str")


def _known_columns(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    found = _find_headings(cells)
    rois = pd.DataFrame(index=cells.index)
    for column in {"name", "network", "color"} & found.keys():
        rois[column] = cells[found[column]]
    if "network" in rois:
        # R writes NA for no network. It is a network's name only where a region has it too.
        absent = MISSING_CELLS.difference(rois.get("name", ()))
        if re.fullmatch(r"(?i)yeo\W*_?7\W*_?networks?", found["network"]):
            rois["network"] = rois["network"].replace(_YEO_NETWORKS)
        rois["network"] = rois["network"].mask(rois["network"].isin(absent))
    for column in sorted({"index", "radius"} & found.keys()):
        rois[column] = numbers(cells, [found[column]], path)[:, 0]
    if "index" in found:
        is_whole = (rois["index"] % 1 == 0) & (rois["index"].abs() < 2**31)
        _require(is_whole, path, f"needs a whole number of its own in column {found['index']!r}")
        rois["index"] = rois["index"].astype(np.int64)
    if found.keys() >= set(_AXES):
        rois[_AXES] = numbers(cells, [found[axis] for axis in _AXES], path)
    elif "xyz" in found:
        parts = cells[found["xyz"]].str.split(n=2, expand=True).reindex(columns=range(3))
        rois[_AXES] = numbers(parts.set_axis(_AXES, axis=1), _AXES, path)
    return rois


def _find_headings(cells: pd.DataFrame) -> dict[str, str]:
    """Find the table's own heading for each of our columns that it has."""
    by_letters = {_letters(name): name for name in reversed(list(cells.columns))}
    found: dict[str, str] = {}
    for column, spellings in _ATLAS_HEADINGS.items():
        present = [by_letters[spelling] for spelling in spellings.split() if spelling in by_letters]
        for heading in present:
            # "ROI" and "label" head numbers in some tables and names in others.
            numeric = 2 * sum(map(is_number, cells[heading].dropna())) >= len(cells)
            fits = {"index": numeric, "name": not numeric or _letters(heading).endswith("name")}
            if heading not in found.values() and fits.get(column, True):
                found.setdefault(column, heading)
    # r may also be red, an axis, or in a table of peaks a correlation.
    is_other = by_letters.keys() >= {"g", "b"} or by_letters.keys() >= {"a", "s"}
    if (r := by_letters.get("r")) and r not in found.values() and not is_other:
        values = pd.to_numeric(cells[r].str.replace(",", "."), errors="coerce")
        return {"radius": r} | found if (values > 1).any() else found
    return found


def _require(is_right: "pd.Series[bool]", path: Path, fault: str) -> None:
    if not is_right.all():
        raise InputError(f"{path}, data row {is_right.argmin() + 1}, {fault}.")


def _distinct(rois: pd.DataFrame, path: Path) -> pd.DataFrame:
    if repeated := rois["index"][rois["index"].duplicated()].unique().tolist():
        raise InputError(
            f"{path} has more than one row numbered {listing(repeated)}. "
            "Give each row its own whole number."
        )
    return rois


def _letters(heading: str) -> str:
    return re.sub(r"[^a-z]", "", heading.lower())
