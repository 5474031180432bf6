"""Reading a scan's raw series, and keeping those of images, which are slow to read again."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.files.array_cache import Arrays, keep_arrays, read_arrays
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
    if kept and (arrays := read_arrays(kept)) and arrays["key"] == key:
        return _from_arrays(arrays)
    mask = source.mask.path if source.mask else None
    raw = region_means(run or open_stream(path), load_atlas(atlas), mask)
    _log.info(f"read {path.name}")
    if kept:
        keep_arrays(kept, _as_arrays(raw) | {"key": np.array(key)})
    return raw


def _as_arrays(raw: RawSeries) -> Arrays:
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


def _from_arrays(arrays: Arrays) -> RawSeries:
    table = json.loads(arrays["table"].tobytes())
    columns = {name: pd.Series(values, dtype=kind) for name, (kind, values) in table.items()}
    regions, voxels = (arrays[name].astype(np.int64) for name in ("regions", "voxels"))
    members = Membership(grid_from(arrays), regions, voxels, arrays["sizes"])
    return RawSeries(pd.DataFrame(columns), arrays["values"], arrays["coverage"], members)
