"""Matching the columns of extracted series to an atlas's regions."""

import re
import unicodedata

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.atlas import Atlas, load_atlas
from cord_fmri.inputs.atlas_files import built_in_atlas
from cord_fmri.signals.checks import CLEARLY_BETTER, SOME_NETWORKS, network_fit
from cord_fmri.signals.regions import own_membership
from cord_fmri.tabular.layout import refuse_repeated_columns
from cord_fmri.tabular.reading import MEAN_HEADING
from cord_fmri.tabular.variables import Variables

# The columns by which nilearn's fetchers sort these atlases, unless ordered_regions=False.
_NILEARN_ORDERS = {"Dosenbach160": ["network", "name", "y"], "Seitzman300": ["network", "y"]}
_SCHAEFER_NAME = re.compile(r"(?i)(x?\d+networks.)?[LR]H.[a-z].*\d")


def fitting_widths(atlas: Atlas) -> set[int]:
    """The column counts that fit an atlas: its table's rows, or the labels in its image."""
    return {len(atlas.rois), int(np.count_nonzero(own_membership(atlas.files).sizes))}


def in_atlas_order(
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
    if len(names) not in fitting_widths(atlas) or codes:
        raise _mismatch(names, series, atlas)
    # Maskers give a column for each label that the image has, whatever else its table lists.
    listed = rois if len(names) == len(rois) else rois[own_membership(atlas.files).sizes > 0]
    if _reordered(names, listed["name"].tolist()) or _of_another_schaefer(names, known):
        raise _mismatch(names, series, atlas)
    if _order_is_unknown(names, series, listed, atlas):
        raise InputError(
            f"The columns of {series.path} ({listing(names, 3)}) could follow the label numbers "
            f"of {atlas.source} or the rows of its table, which is in another order. Head the "
            f"columns with the atlas's names{'' if positional else ' or label numbers'}."
        )
    if positional and atlas.files.image:
        listed = listed.sort_values("index")
        if atlas.files.built_in:
            _refuse_other_schaefer_order(series, atlas)
    elif atlas.files.built_in and atlas.files.name in _NILEARN_ORDERS:
        listed = _likelier_order(series, atlas, remarks)
    if not positional:
        rois = rois.assign(name=pd.Series(names, listed.index).combine_first(rois["name"]))
    return rois, pd.DataFrame(values, columns=listed.index).reindex(columns=rois.index).to_numpy()


def _spelled_as(known: list[str], names: list[str]) -> list[str]:
    """Respell `names` as in `known`, despite case, punctuation, R's X or a lost Schaefer prefix."""

    def key(name: str) -> str:
        folded = unicodedata.normalize("NFKC", name).casefold()
        return re.sub(r"^x?\d+networks|^x(?=\d)|[\W_]", "", folded)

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


def _of_another_schaefer(names: list[str], known: list[str]) -> bool:
    """Whether both are Schaefer's names, but of 7 and 17 networks, whose orders differ."""
    are_alike = all(map(_SCHAEFER_NAME.fullmatch, [*names, *known]))
    return are_alike and 2 * len(set(names) & set(known)) < len(names)


def _refuse_other_schaefer_order(series: Variables, atlas: Atlas) -> None:
    size, _, networks = atlas.files.name.partition("x")
    if other := built_in_atlas(f"{size}x{'17' if networks == '7' else '7'}", None):
        ours, theirs = (
            network_fit(series.values, found.rois["network"])
            for found in (atlas, load_atlas(other))
        )
        if theirs > max(SOME_NETWORKS, CLEARLY_BETTER * ours):
            raise InputError(
                f"The columns of {series.path} follow the networks of {other.name}, which has the "
                f"parcels of {atlas.files.name} in another order. Give --atlas {other.name}, or "
                "head the columns with the parcels' names."
            )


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
