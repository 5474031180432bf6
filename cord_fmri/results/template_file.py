"""A cohort's template as a file of plain arrays, which other studies can be given."""

import io
import json
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from cord_fmri.clustering.template import Template
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import Stamp
from cord_fmri.results.palette import HEX_COLOUR
from cord_fmri.results.records import check_format

MAX_TEMPLATE_BYTES = 2**30  # unpacked; 5,000 regions take a fifth of it
SAME_PLACE_MM = 4.0  # an atlas's centres move less than this between resolutions and MNI spaces


@dataclass(frozen=True, eq=False)
class NamedTemplate:
    """A template, with its networks' names and colours."""

    template: Template
    names: list[str]
    colours: list[str]
    scans: frozenset[str] = frozenset()  # the signatures of its cohort's scans


def template_bytes(named: NamedTemplate, regions: pd.DataFrame, about: dict[str, Any]) -> bytes:
    """The content of an .npz file."""
    arrays = {field.name: getattr(named.template, field.name) for field in fields(Template)}
    arrays |= {
        "network_names": named.names,
        "network_colors": named.colours,
        "region_names": regions["name"].tolist(),
        "region_centres": regions[["x", "y", "z"]].to_numpy(float),
        "scans": np.array(sorted(named.scans), "S"),
        "about": json.dumps(about),
    }
    content = io.BytesIO()
    np.savez(content, **{name: values for name, values in arrays.items() if values is not None})
    return content.getvalue()


def read_template(file: Stamp, regions: pd.DataFrame, atlas: str) -> NamedTemplate:
    """Read a template, and refuse it unless its regions are those of this atlas."""
    named, names, centres, about = _read(file)
    own = regions[["x", "y", "z"]].to_numpy(float)
    placed = np.isfinite(centres).any() and np.isfinite(own).any()
    if len(names) != len(regions):
        problem = f"{len(names):,} regions, and atlas {atlas} has {len(regions):,}"
    elif placed and (np.linalg.norm(own - centres, axis=1) > SAME_PLACE_MM).any():
        problem = f"regions in other places than those of atlas {atlas}"
    elif not placed and names != regions["name"].tolist():
        problem = f"regions with other names, or in another order, than those of atlas {atlas}"
    elif not placed and _only_numbered(names) and about["Settings"]["atlas"] != atlas:
        problem = f"regions without names or places, which may not be those of atlas {atlas}"
    else:
        return named
    raise InputError(
        f"{file.path} was made with atlas {about['Settings']['atlas']}: it has {problem}. "
        "Use the template's own --atlas, or a template that was made with this one."
    )


def check_template(file: Stamp) -> None:
    """Refuse a file that is no template, or is damaged."""
    _read(file)


def _only_numbered(names: list[str]) -> bool:
    return bool(pd.Series(names).str.fullmatch(r"(?i)(roi|r|region)?[ _]?\d+").all())


@lru_cache(maxsize=1)
def _read(file: Stamp) -> tuple[NamedTemplate, list[str], Any, dict[str, Any]]:
    try:
        with ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEMPLATE_BYTES:
                raise ValueError(f"it unpacks to over {MAX_TEMPLATE_BYTES >> 20:,} MB, the limit")
        with np.load(file.path, allow_pickle=False) as stored:
            arrays = {name: stored[name][()] for name in stored.files}
        about, regions = json.loads(arrays["about"]), arrays["region_names"].tolist()
        given = [field.name for field in fields(Template) if field.name in arrays]
        template = Template(**{name: arrays[name] for name in given})
        names, centres = arrays["network_names"].tolist(), arrays["region_centres"].astype(float)
        scans = frozenset(scan.decode() for scan in arrays.get("scans", ()))
        colours = arrays["network_colors"].tolist()
        if not (
            template.labels.shape == (len(regions),)
            and centres.shape == (len(regions), 3)
            and template.labels.max() < len(names) == len(colours)
            and pd.Series(colours).str.fullmatch(HEX_COLOUR).all()
            and all(isinstance(name, str) for name in (*names, *regions))
            and "atlas" in about["Settings"]
        ):
            raise ValueError("its arrays do not fit each other")
    except Exception as error:  # damage shows as any of a dozen kinds, from zlib to NumPy
        raise InputError(
            f"{file.path} is not a cord_fmri template ({error!s:.100}). Give the "
            "group/*_template.npz that the group level wrote, or atlas, or none."
        ) from None
    check_format(about, file.path)
    return NamedTemplate(template, names, colours, scans), regions, centres, about
