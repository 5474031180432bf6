"""An atlas's table of regions: index, name, x, y, z, network and color."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.atlas_table import read_labels, read_spheres
from cord_fmri.inputs.cifti import Grayordinates, whole_cortex
from cord_fmri.inputs.geometry import MESHES, Surface, built_in_labels, standard_mesh
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.streams import read_maps

REGION_COLUMNS = ["index", "name", "x", "y", "z", "network", "color"]
MAX_REGIONS = 100_000
DEFAULT_RADIUS = 5.0
_SCHAEFER_NETWORK = re.compile(r"(?i)\d+Networks_[LR]H_([A-Za-z]+)")


@dataclass(frozen=True)
class Atlas:
    files: AtlasFiles
    rois: pd.DataFrame
    places: NDArray[np.int32] | None = None  # for each voxel or vertex, its row of `rois`, or -1
    grid: Any = None  # a `Grid` or `Grayordinates`, with `places`
    radii: Floats | None = None  # of spheres, in mm

    @property
    def source(self) -> Path | None:
        return next((file.path for file in (self.files.image, self.files.table) if file), None)


@lru_cache(maxsize=2)
def load_atlas(files: AtlasFiles) -> Atlas:
    if files.image is None:
        assert files.table is not None
        table = read_spheres(files.table.path)
        radius = files.radius or table.get("radius", DEFAULT_RADIUS)
        return Atlas(files, completed(table), radii=np.full(len(table), radius, dtype=float))
    path = files.image.path
    maps, grid, labels = read_maps(path, 1, "Give a 3D mask or label image, or one parcellation")
    values = maps.reshape(grid.shape, order="F")
    inside = np.isfinite(values) & (values != 0)
    if not inside.any():
        raise InputError(f"{path} is zero everywhere. Give an image that marks some regions.")
    if files.kind == "voxels":
        return Atlas(files, pd.DataFrame(columns=REGION_COLUMNS), inside.astype(np.int32) - 1, grid)
    codes = np.rint(values[inside])
    if np.abs(codes - values[inside]).max() > 1e-3 or codes.min() < 1 or codes.max() > 2**31:
        raise InputError(
            f"{path} has values that are not whole numbers above 0. Give a label image, with one "
            "number a region, not a probability map or an image resampled by interpolation."
        )
    present, position = np.unique(codes.astype(np.int64), return_inverse=True)
    if files.table:
        table = read_labels(files.table.path, present.tolist())
    else:
        named = pd.DataFrame(labels, columns=["index", "name", "color"]).astype({"index": np.int64})
        named = named.drop_duplicates(["index", "name"])
        table = pd.DataFrame({"index": present}).merge(named, "left", "index")
        if table["index"].duplicated().any():
            raise InputError(
                f"{path} and its right hemisphere give one number different names. Give each "
                "region a number of its own, or join the two into a .dlabel.nii file."
            )
        if files.kind != "map":  # a region is drawn in its network's colour
            table = table.drop(columns="color")
    rows = pd.Index(table["index"]).get_indexer(pd.Index(present))
    if (rows < 0).any():
        raise InputError(
            f"{path} has labels that {files.table and files.table.path} lacks: "
            f"{listing(present[rows < 0])}. Give this image's own table with --atlas-table."
        )
    places = np.full(values.shape, -1, dtype=np.int32)
    places[inside] = rows[position]
    if isinstance(grid, Grid) and "x" not in table:
        table[["x", "y", "z"]] = _centres(places, grid, len(table))
    return Atlas(files, completed(table), places, grid)


def on_mesh(atlas: Atlas, run: Grayordinates, path: object) -> Atlas:
    """Move a built-in atlas from the volume to a run's mesh. Any other stays as it is."""
    if not (atlas.files.built_in and atlas.files.image):
        return atlas
    mesh = standard_mesh(run, path)
    places = built_in_labels(atlas.files.name, Surface(mesh)).astype(np.int32) - 1
    return replace(atlas, places=places, grid=whole_cortex(MESHES[mesh]))


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """Fill in a table's missing `REGION_COLUMNS`, and give each region a unique name."""
    if len(table) > MAX_REGIONS:
        raise InputError(f"The atlas has {len(table):,} regions; the limit is {MAX_REGIONS:,}.")
    rois = table.reset_index(drop=True).reindex(columns=REGION_COLUMNS)
    indices, names, networks = (rois[column].tolist() for column in ("index", "name", "network"))
    names = [
        name if name and isinstance(name, str) else f"ROI{index:03d}"
        for index, name in zip(indices, names, strict=True)
    ]
    counts = Counter(names)
    rois["name"] = [
        name if counts[name] == 1 else f"{name} {index}"
        for index, name in zip(indices, names, strict=True)
    ]
    if not any(isinstance(network, str) for network in networks):
        networks = [found and found[1] for found in map(_SCHAEFER_NETWORK.match, names)]
    # "default" and "Default" are one network, spelled as it is first.
    first = {_folded(name): name for name in reversed(networks) if isinstance(name, str)}
    spelled = [first[_folded(name)] if isinstance(name, str) else np.nan for name in networks]
    rois["network"] = pd.Series(spelled, dtype=None if first else object)
    return rois


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _centres(places: NDArray[np.int32], grid: Grid, count: int) -> NDArray[Any]:
    voxels = np.nonzero(places >= 0)
    sums = np.column_stack([np.bincount(places[voxels], axis, count) for axis in voxels])
    means = ratio(sums, np.bincount(places[voxels], minlength=count)[:, None])
    return np.round(means @ grid.affine[:3, :3].T + grid.affine[:3, 3], 2)
