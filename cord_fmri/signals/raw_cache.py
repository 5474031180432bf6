"""Reading a scan's raw series, and keeping those of images, which are slow to read again."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from cord_fmri.files.atomic import atomic_path
from cord_fmri.files.stamps import code_stamp, digest
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.geometry import grid_arrays, grid_from
from cord_fmri.inputs.scans import Source
from cord_fmri.inputs.streams import Stream, open_stream
from cord_fmri.signals.extracted import read_series
from cord_fmri.signals.extraction import RawSeries, region_means
from cord_fmri.signals.regions import Membership

_log = logging.getLogger(__name__)
_DAMAGE = (OSError, ValueError, EOFError, BadZipFile)


def raw_series(
    source: Source, atlas: AtlasFiles, cache: Path | None = None, run: Stream | None = None
) -> RawSeries:
    """Read a scan's region series; from `run`, if its image is already open."""
    path = source.data.path
    if source.extracted:
        return read_series(path, atlas)
    # A run has one file for each atlas, which is replaced when its key is outdated.
    kept = cache and cache / f"{digest(path, atlas.name, atlas.kind)}.npz"
    key = digest(source, atlas, code_stamp())
    # A cache that is missing, cut short or unwritable only costs time. Nothing in it can run.
    if kept:
        with suppress(*_DAMAGE), kept.open("rb") as file, np.load(file) as arrays:
            if arrays["key"] == key:
                return _from_arrays(arrays)
    mask = source.mask.path if source.mask else None
    raw = region_means(run or open_stream(path), load_atlas(atlas), mask)
    _log.info(f"read {path.name}")
    if kept:
        with suppress(OSError), atomic_path(kept) as draft:
            np.savez(draft, key=key, **_as_arrays(raw))
    return raw


def _as_arrays(raw: RawSeries) -> dict[str, Any]:
    assert raw.members is not None
    members = raw.members
    table = {name: (str(column.dtype), column.tolist()) for name, column in raw.rois.items()}
    return {
        "table": np.frombuffer(json.dumps(table).encode(), np.uint8),
        "values": raw.values,
        "coverage": raw.coverage,
        "regions": members.regions.astype(np.int32),
        "voxels": members.voxels.astype(np.int32),
        "sizes": members.sizes,
        **grid_arrays(members.grid),
    }


def _from_arrays(arrays: Mapping[str, Any]) -> RawSeries:
    table = json.loads(arrays["table"].tobytes())
    columns = {name: pd.Series(values, dtype=kind) for name, (kind, values) in table.items()}
    regions, voxels = (arrays[name].astype(np.int64) for name in ("regions", "voxels"))
    members = Membership(grid_from(arrays), regions, voxels, arrays["sizes"])
    return RawSeries(pd.DataFrame(columns), arrays["values"], arrays["coverage"], members)
