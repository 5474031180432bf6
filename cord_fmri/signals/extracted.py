"""Series that another program has extracted: reading them the right way round."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import unmasked
from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import require_content
from cord_fmri.files.text import read_lines
from cord_fmri.inputs.atlas import Atlas, completed, load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles, simplified
from cord_fmri.inputs.cifti import read_ptseries
from cord_fmri.inputs.images import MAX_VOLUMES
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.matching import fitting_widths, in_atlas_order
from cord_fmri.signals.regions import own_membership
from cord_fmri.tabular.arrays import array_table, map_npy
from cord_fmri.tabular.layout import ROW_NAMES, refuse_repeated_columns
from cord_fmri.tabular.orientation import looks_transposed, transposed
from cord_fmri.tabular.reading import read_table
from cord_fmri.tabular.variables import Variables, find_variables, read_any_table

_log = logging.getLogger(__name__)
_SAMPLE_BYTES = 2**22


def read_series(path: Path, files: AtlasFiles) -> RawSeries:
    """Read text, .1D, .npy, .mat or .ptseries.nii, and match its columns to the atlas's regions."""
    return _matched(_read(path), files, path)


def series_from_array(values: Any, files: AtlasFiles, name: str = "The array") -> RawSeries:
    """Match an array or a DataFrame to the atlas's regions. `name` stands for it in messages."""
    if not isinstance(values, pd.DataFrame):
        try:
            array = np.asarray(unmasked(values))
        except ValueError as error:
            raise InputError(f"{name} is not an array of volumes x regions ({error}).") from None
        return _matched(array_table(array, name), files, name)
    names = [str(column) for column in values.columns]
    refuse_repeated_columns(names, name)
    table = values.set_axis(names, axis=1).infer_objects()
    table = table.astype(dict.fromkeys(table.select_dtypes(["number", "bool"]).columns, float))
    if values.index.inferred_type == "string":
        table.insert(0, ROW_NAMES, values.index.astype("str"))
    table.attrs = {"header": True}
    return _matched(table.reset_index(drop=True), files, name)


def series_shape(path: Path, files: AtlasFiles) -> tuple[int, int]:
    """Estimate the volumes and regions that `read_series` will give; of text, from its start."""
    if path.suffix.lower() == ".npy":
        rows, columns = (*map_npy(path).shape, 1, 1)[:2]
    elif path.suffix.lower() in (".mat", ".nii"):
        rows, columns = _read(path).shape
    else:
        require_content(path)
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
        lines = start.splitlines() or [b""]
        row = max(lines[:10], key=len)
        # Commas part the columns only if nothing else does; they may be decimal marks.
        marks = row.count(b"\t") or row.count(b";") or row.count(b",") or len(row.split()) - 1
        rows, columns = len(lines) * path.stat().st_size // max(len(start), 1), max(marks, 0) + 1
    if files.kind == "names":
        return rows, columns
    regions = len(load_atlas(files).rois)
    # A header, or a column of names, adds one.
    is_turned = abs(rows - regions) <= 1 and abs(columns - regions) > 1
    return columns if is_turned else rows, regions


def _read(path: Path) -> pd.DataFrame:
    if path.name.lower().endswith(".ptseries.nii"):
        values, names = read_ptseries(path)
        return array_table(values, path, names)
    if path.suffix.lower() == ".netts":
        # 3dNetCorr writes a row a region. Only the label of -ts_label has no decimal mark.
        labelled = re.match(r"\s*[0-9]+[\s;]", "".join(read_lines(path)[:1])) is not None
        return transposed(read_table(path, header=False), path, labelled)
    table = read_any_table(path)
    if table.columns[0] == "node/volume":  # C-PAC's CSV has a row a region, after its label
        return transposed(table, path, labelled=True)
    first = table.head(1).to_numpy()
    if table.attrs["header"] or first.dtype != float or not path.name.endswith("_timeseries.tsv"):
        return table
    # BIDS requires a header, so distinct whole numbers are one; old XCP-D files lack it.
    are_labels = np.all(first == np.rint(first)) and len(np.unique(first)) == first.size
    return read_table(path, header=True, gaps=True) if are_labels else table


def _matched(table: pd.DataFrame, files: AtlasFiles, source: Path | str) -> RawSeries:
    atlas = None if files.kind == "names" else load_atlas(files)
    remarks: list[str] = []
    if table.attrs.get("conn"):
        table = _one_of_conns_atlases(table, files.name, atlas, source, remarks)
    series = _with_regions_in_columns(table, atlas, source, remarks)
    if not 0 < len(series.values) <= MAX_VOLUMES or not series.names:
        raise InputError(
            f"{source} has {len(series.values):,} rows and {len(series.names):,} columns of "
            f"numbers. A run has a column a region, and 1 to {MAX_VOLUMES:,} rows."
        )
    if np.any(np.abs(series.values) > 1e30):
        raise InputError(f"{source} has impossibly large values. Correct them, or write n/a.")
    if series.is_symmetric:
        raise InputError(f"{source} is a symmetric matrix. Give the regions' time series instead.")
    for name, reason in series.set_aside.items():
        if name != ROW_NAMES:
            _log.warning("%s: column %s is not a region (%s)", source, name, reason)
    if atlas is None:
        rois = pd.DataFrame({"index": range(1, len(series.names) + 1), "name": series.names})
        rois, values, members = completed(rois), series.values, None
    else:
        (rois, values), members = in_atlas_order(series, atlas, remarks), own_membership(files)
    return RawSeries(rois, values, np.full(len(rois), np.nan), members, (*remarks,))


def _one_of_conns_atlases(
    table: pd.DataFrame, label: str, atlas: Atlas | None, source: Path | str, remarks: list[str]
) -> pd.DataFrame:
    """Choose among the atlases that CONN extracted, whose regions it calls `atlas.region`."""
    sets: dict[str, list[str]] = {}
    for name in table.columns:
        sets.setdefault(name.partition(".")[0] if "." in name else "single", []).append(name)
    chosen = [name for name in sets if simplified(name) == simplified(label)]
    if atlas and not chosen:
        chosen = [name for name in sets if len(sets[name]) in fitting_widths(atlas)]
    # Its own "networks" are in every project, and overlap any atlas.
    chosen = chosen or [name for name in sets if name != "networks" or len(sets) == 1]
    if len(chosen) > 1:
        raise InputError(
            f"{source} has the regions of several atlases: {listing(chosen)}. "
            f"Name one, as with --atlas {chosen[0]}."
        )
    if others := [name for name in sets if name != chosen[0]]:
        remarks.append(f"is read for CONN's {chosen[0]!r} regions, without {listing(others)}")
    names = [name.removeprefix(f"{chosen[0]}.") for name in sets[chosen[0]]]
    return array_table(table[sets[chosen[0]]].to_numpy(), source, names)


def _with_regions_in_columns(
    table: pd.DataFrame, atlas: Atlas | None, source: Path | str, remarks: list[str]
) -> Variables:
    """Transpose a table if need be, judging by its header, the atlas's size and its smoothness."""
    known = [] if atlas is None else atlas.rois["name"].tolist()
    series = find_variables(table, source, keep=known if table.attrs["header"] else ())
    if not (series.values.size and series.only_numbered):
        return series
    filled = table.dropna(how="all")  # among regions, an empty row is only a spacer
    widths = fitting_widths(atlas) if atlas else {len(table), len(series.names)}
    fits_columns = len(series.names) in widths
    if len(table) not in widths and len(filled) not in widths:
        return series
    if looks_transposed(series.values) if fits_columns else not looks_transposed(series.values.T):
        remarks.append("has a row for each region, not for each volume, and is read that way")
        turned = transposed(table if atlas and len(table) in widths else filled, source)
        return find_variables(turned, source, keep=known)
    return series
