"""Series that another program has extracted: reading them, and matching them to an atlas."""

import logging
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats, unmasked
from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import require_content
from cord_fmri.files.text import read_lines
from cord_fmri.inputs.atlas import Atlas, completed, load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles, simplified
from cord_fmri.inputs.cifti import read_ptseries
from cord_fmri.inputs.images import MAX_VOLUMES
from cord_fmri.signals.checks import CLEARLY_BETTER, SOME_NETWORKS, network_fit
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.regions import own_membership
from cord_fmri.tabular.afni import MEAN_HEADING
from cord_fmri.tabular.arrays import array_table, map_npy
from cord_fmri.tabular.layout import ROW_NAMES, refuse_repeated_columns
from cord_fmri.tabular.orientation import looks_transposed, transposed
from cord_fmri.tabular.reading import read_table
from cord_fmri.tabular.variables import Variables, find_variables, read_any_table

_log = logging.getLogger(__name__)
_SAMPLE_BYTES = 2**22
# The columns by which nilearn's fetchers sort these atlases, unless ordered_regions=False.
_NILEARN_ORDERS = {"Dosenbach160": ["network", "name", "y"], "Seitzman300": ["network", "y"]}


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
        (rois, values), members = _in_atlas_order(series, atlas, remarks), own_membership(files)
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
        chosen = [name for name in sets if len(sets[name]) in _widths(atlas)]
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
    """Turn a table if need be: by the names on its columns, the atlas's size, or its smoothness."""
    known = [] if atlas is None else atlas.rois["name"].tolist()
    series = find_variables(table, source, keep=known if table.attrs["header"] else ())
    if not (series.values.size and series.only_numbered):
        return series
    filled = table.dropna(how="all")  # among regions, an empty row is only a spacer
    widths = _widths(atlas) if atlas else {len(table), len(series.names)}
    fits_columns = len(series.names) in widths
    if len(table) not in widths and len(filled) not in widths:
        return series
    if looks_transposed(series.values) if fits_columns else not looks_transposed(series.values.T):
        remarks.append("has a row for each region, not for each volume, and is read that way")
        turned = transposed(table if atlas and len(table) in widths else filled, source)
        return find_variables(turned, source, keep=known)
    return series


def _widths(atlas: Atlas) -> set[int]:
    """The numbers of columns that fit: the rows of its table, or the labels of its image."""
    return {len(atlas.rois), int(np.count_nonzero(own_membership(atlas.files).sizes))}


def _in_atlas_order(
    series: Variables, atlas: Atlas, remarks: list[str]
) -> tuple[pd.DataFrame, Floats]:
    """Match columns to regions by label number, by name, or else by position."""
    rois, known = atlas.rois, atlas.rois["name"].tolist()
    names, values = _spelled_as(known, series.names), series.values
    positional = counts_columns(names)
    means = [MEAN_HEADING.fullmatch(name) for name in names]
    if all(means) and not set(names) <= set(known):
        names = [mean[1] for mean in means if mean]
    if codes := None if positional else _codes(names):
        by_code = dict(zip(rois["index"], known, strict=True))
        # 3dROIstats -numROI also has an empty column for each number that is no label.
        kept = np.isin(codes, list(by_code)) | (np.fmax.reduce(values) > np.fmin.reduce(values))
        names = [by_code.get(code, str(code)) for code in np.array(codes)[kept].tolist()]
        values = values[:, kept]
    refuse_repeated_columns(names, series.path)
    if series.named and set(names) <= set(known):
        return rois, pd.DataFrame(values, columns=names).reindex(columns=known).to_numpy(float)
    if len(names) not in _widths(atlas) or codes:
        raise _mismatch(names, series, atlas)
    # Maskers give a column for each label that the image has, whatever else its table lists.
    listed = rois if len(names) == len(rois) else rois[own_membership(atlas.files).sizes > 0]
    if _reordered(names, listed["name"].tolist()):
        raise _mismatch(names, series, atlas)
    if _order_is_unknown(names, series, listed, atlas):
        raise InputError(
            f"The columns of {series.path} ({listing(names, 3)}) could follow the label numbers "
            f"of {atlas.source} or the rows of its table, which is in another order. Head the "
            f"columns with the atlas's names{'' if positional else ' or label numbers'}."
        )
    if positional and atlas.files.image:
        listed = listed.sort_values("index")
    elif atlas.files.built_in and atlas.files.name in _NILEARN_ORDERS:
        listed = _likelier_order(series, atlas, remarks)
    if not positional:
        rois = rois.assign(name=pd.Series(names, listed.index).combine_first(rois["name"]))
    return rois, pd.DataFrame(values, columns=listed.index).reindex(columns=rois.index).to_numpy()


def _spelled_as(known: list[str], names: list[str]) -> list[str]:
    """Undo what R, MATLAB or a person does to names: other case, other punctuation, an X before."""

    def key(name: str) -> str:
        return re.sub(r"^x(?=\d)|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())

    spellings = {key(name): name for name in known}
    is_telling = len(spellings) == len(known) and not set(names) <= set(known)
    return [spellings.get(key(name), name) for name in names] if is_telling else names


def _likelier_order(series: Variables, atlas: Atlas, remarks: list[str]) -> pd.DataFrame:
    """The regions in the published order or nilearn's, whichever fits the series' networks."""
    rois = atlas.rois
    keys = rois.assign(name=rois["name"].str.replace(r" \d+$", "", regex=True))
    resorted = rois.loc[keys.sort_values(_NILEARN_ORDERS[atlas.files.name]).index]
    ours, theirs = (network_fit(series.values, order["network"]) for order in (rois, resorted))
    if max(ours, theirs) < SOME_NETWORKS:
        remarks.append(
            f"shows no networks of {atlas.files.name} in the published order or in nilearn's, and "
            "is read in the first. If that is wrong, head its columns with the regions' names"
        )
    elif theirs > CLEARLY_BETTER * ours:
        remarks.append(f"has the regions of {atlas.files.name} in nilearn's order, and is read so")
        return resorted
    elif ours < CLEARLY_BETTER * theirs:
        raise InputError(
            f"The columns of {series.path} could be in the published order of {atlas.files.name} "
            "or in nilearn's, which is sorted by network. Head them with the names in "
            f"{atlas.source}, or give --atlas a table of the coordinates in the columns' order."
        )
    return rois


def _mismatch(names: list[str], series: Variables, atlas: Atlas) -> InputError:
    return InputError(
        f"The {len(names)} columns of {series.path} ({listing(names, 3)}) do not match the "
        f"{len(atlas.rois)} regions of {atlas.source} ({listing(atlas.rois['name'], 3)}). Give the "
        "--atlas that the series were extracted with. If its masker dropped some regions, head the "
        "columns with the others' names or label numbers."
    )


def _order_is_unknown(
    names: list[str], series: Variables, rois: pd.DataFrame, atlas: Atlas
) -> bool:
    """Whether a header fits the order of the atlas's labels as well as that of its table."""
    if not series.named or rois["index"].is_monotonic_increasing:
        return False
    by_label = rois.sort_values("index")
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
