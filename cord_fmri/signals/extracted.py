"""Series that another program has extracted: reading them, and matching them to an atlas."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats, unmasked
from cord_fmri.errors import InputError, listing
from cord_fmri.files.cells import refuse_repeated_columns
from cord_fmri.files.stamps import require_content
from cord_fmri.inputs.atlas import Atlas, completed, load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.cifti import read_ptseries
from cord_fmri.inputs.images import MAX_VOLUMES
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.regions import own_membership
from cord_fmri.tabular.afni import MEAN_HEADING
from cord_fmri.tabular.arrays import array_table, map_npy
from cord_fmri.tabular.orientation import looks_transposed, transposed
from cord_fmri.tabular.reading import ROW_NAMES, numbered, read_table
from cord_fmri.tabular.variables import Variables, find_variables, read_any_table

_log = logging.getLogger(__name__)
_SAMPLE_BYTES = 2**22


def read_series(path: Path, files: AtlasFiles) -> RawSeries:
    """Read text, .1D, .npy, .mat or .ptseries.nii, and match its columns to the atlas's regions."""
    return _matched(_read(path), files, path)


def series_from_array(values: Any, files: AtlasFiles, name: str = "The array") -> RawSeries:
    """As `read_series`, from an array or a DataFrame. `name` stands for it in messages."""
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
    """About how many volumes and regions `read_series` will give; text is judged from its start."""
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
        refuse_repeated_columns(names, path)
        table = array_table(values, path).set_axis(names, axis=1)
        table.attrs["header"] = True
        return table
    table = read_any_table(path)
    first = table.head(1).to_numpy()
    if table.attrs["header"] or first.dtype != float or not path.name.endswith("_timeseries.tsv"):
        return table
    # BIDS requires a header, so distinct whole numbers are one; old XCP-D files lack it.
    are_labels = np.all(first == np.rint(first)) and len(np.unique(first)) == first.size
    return read_table(path, header=True, gaps=True) if are_labels else table


def _matched(table: pd.DataFrame, files: AtlasFiles, source: Path | str) -> RawSeries:
    atlas = None if files.kind == "names" else load_atlas(files)
    series = _with_regions_in_columns(table, atlas, source)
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
    names = series.names if series.named else numbered(len(series.names))
    if atlas is None:
        rois = completed(pd.DataFrame({"index": range(1, len(names) + 1), "name": names}))
        return RawSeries(rois, series.values, np.full(len(names), np.nan), None)
    rois, values = _in_atlas_order(names, series, atlas)
    return RawSeries(rois, values, np.full(len(rois), np.nan), own_membership(files))


def _with_regions_in_columns(
    table: pd.DataFrame, atlas: Atlas | None, source: Path | str
) -> Variables:
    """Names on the columns or the atlas's size settle the direction; smoothness only objects."""
    known = [] if atlas is None else atlas.rois["name"].tolist()
    series = find_variables(table, source, keep=known if table.attrs["header"] else ())
    rows, columns = series.values.shape
    fits_columns = columns == len(known)
    if not fits_columns and rows != len(known):
        filled = table.dropna(how="all")
        if len(filled) == len(known):  # among regions, an empty row is only a spacer
            table, rows = filled, len(filled)
    fits_rows = rows == len(known)
    if not (series.values.size and series.only_numbered) or (fits_columns and not fits_rows):
        return series
    if fits_rows and not fits_columns and not looks_transposed(series.values.T):
        _log.warning("%s has a row for each of the atlas's regions, and is read that way", source)
        return find_variables(transposed(table, source), source, keep=known)
    if looks_transposed(series.values):
        raise InputError(
            f"{source} looks transposed: its {columns} columns follow each other as volumes do, "
            f"and its {rows} rows do not. Save it with a row a volume, or give the atlas that the "
            "series were extracted with. If its columns are regions, put their names above them."
        )
    return series


def _in_atlas_order(
    names: list[str], series: Variables, atlas: Atlas
) -> tuple[pd.DataFrame, Floats]:
    """Match columns to regions by label number, by name, or else by position."""
    rois, known, values = atlas.rois, atlas.rois["name"].tolist(), series.values
    positional = counts_columns(names)
    means = [MEAN_HEADING.fullmatch(name) for name in names]
    if all(means) and not set(names) <= set(known):
        names = [mean[1] for mean in means if mean]
    codes = None if positional else _codes(names)
    if codes and set(codes) <= set(rois["index"]):
        names = rois.set_index("index")["name"][codes].tolist()
    refuse_repeated_columns(names, series.path)
    if series.named and set(names) <= set(known):
        return rois, pd.DataFrame(values, columns=names).reindex(columns=known).to_numpy(float)
    if len(names) != len(known) or _reordered(names, known) or codes:
        raise InputError(
            f"The {len(names)} columns of {series.path} ({listing(names, 3)}) do not match the "
            f"{len(known)} regions of {atlas.source} ({listing(known, 3)}). "
            "Give the --atlas that the series were extracted with."
        )
    if _order_is_unknown(names, series, atlas):
        raise InputError(
            f"The columns of {series.path} ({listing(names, 3)}) could follow the label numbers "
            f"of {atlas.source} or the rows of its table, which is in another order. Head the "
            f"columns with the atlas's names{'' if positional else ' or label numbers'}."
        )
    if not positional:
        return rois.assign(name=names), values
    if atlas.files.image:
        # Maskers give the regions in the order of their labels, whatever the table's order.
        values = values[:, rois["index"].to_numpy().argsort().argsort()]
    return rois, values


def _order_is_unknown(names: list[str], series: Variables, atlas: Atlas) -> bool:
    """Whether a header fits the order of the atlas's labels as well as that of its table."""
    if not series.named or atlas.rois["index"].is_monotonic_increasing:
        return False
    by_label = atlas.rois.sort_values("index")
    if counts_columns(names):
        # An image's regions come in the order of their labels, so both readings agree there.
        return not atlas.files.image and _codes(names) == by_label["index"].tolist()
    return bool(atlas.files.image) and not _reordered(names, by_label["name"].tolist())


def counts_columns(names: list[str]) -> bool:
    """Whether a header merely numbers its columns, and so does not say which regions they are."""
    return _codes(names) in ([*range(len(names))], [*range(1, len(names) + 1)])


def _reordered(names: list[str], known: list[str]) -> bool:
    """Whether matching by position would pair a column with another region of a known name."""
    listed = set(known)
    return any(name in listed and name != other for name, other in zip(names, known, strict=True))


def _codes(names: list[str]) -> list[int] | None:
    found = [re.fullmatch(r"([0-9]{1,9})(\.0*)?", name) for name in names]
    return [int(match[1]) for match in found if match] if all(found) else None
