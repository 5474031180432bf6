"""The template of `--map`, laid on the vertices or voxels of a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.damage import explained
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs import cifti, geometry
from cord_fmri.inputs.atlas import load_atlas, on_mesh
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.cifti import Grayordinates
from cord_fmri.inputs.geometry import Geometry, Surface, Volume, gathered, resampled
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.names import is_gifti
from cord_fmri.inputs.streams import read_maps

MAX_NETWORKS = 100
_COLUMNS = ["index", "name", "color"]


@dataclass(frozen=True)
class Template:
    geometry: Geometry
    networks: pd.DataFrame  # index, name and color
    # Each vertex's row of `networks`, or -1 outside the cortex; or vertices x networks, a cohort's
    # probabilities, which are 0 outside it.
    values: NDArray[Any]
    scans: frozenset[str] = frozenset()  # signatures of the scans that it was made from
    in_view: float = 1.0  # about what share of it lies within the run's grid

    @property
    def inside(self) -> NDArray[np.bool_]:
        return np.asarray(self.values >= 0 if self.values.ndim == 1 else self.values.any(axis=1))


def load_template(files: AtlasFiles, grid: Grid | Grayordinates, run: Path) -> Template:
    """Lay a template on a run's grid, without the networks that have no vertex there."""
    assert files.image is not None
    path, scans = files.image.path, frozenset[str]()
    if files.table and files.table.path.suffix == ".json":
        networks, scans = _described(files.table.path)
        remedy = "Give the template that the group level wrote, with its own sidecar"
        maps, own_grid, _ = read_maps(path, len(networks), remedy)
        maps = np.nan_to_num(maps).astype(np.float32)
        if maps.min() < 0 or maps.max() > 1.001:
            raise InputError(f"{path} does not hold probabilities, from 0 to 1. {remedy}.")
    else:
        atlas = load_atlas(files)
        atlas = atlas if isinstance(grid, Grid) else on_mesh(atlas, grid, run)
        assert atlas.places is not None
        networks, maps, own_grid = atlas.rois, atlas.places.ravel(order="F") + 1, atlas.grid
    placed, values = _on_run(maps, own_grid, grid, run)
    if values.ndim == 1:
        present = np.unique(values[values > 0])
        networks = networks.iloc[present - 1].reset_index(drop=True)
        values = np.where(values > 0, np.searchsorted(present, values), -1)
    if not 2 <= (count := len(networks) if values.any() else 0) <= MAX_NETWORKS:
        raise InputError(
            f"--map {path} has {count:,} labels that lie on {run}. Give 2 to {MAX_NETWORKS} "
            "networks in that run's space; a file of parcels goes with --atlas."
        )
    in_view = 1.0
    if isinstance(own_grid, Grid):
        whole = maps.reshape(len(maps), -1).any(axis=1).sum() * abs(np.linalg.det(own_grid.affine))
        in_view = placed.areas.sum() / whole
    return Template(placed, networks[_COLUMNS], values, scans, in_view)


def _on_run(
    maps: NDArray[Any], own_grid: Any, grid: Grid | Grayordinates, run: Path
) -> tuple[Geometry, NDArray[Any]]:
    if isinstance(grid, Grid):
        inside = maps.reshape(len(maps), -1).any(axis=1)
        rows = np.where(inside, np.arange(1, len(maps) + 1), 0).reshape(own_grid.shape, order="F")
        rows = resampled(rows, own_grid, grid).ravel(order="F")
        return Volume(grid, np.flatnonzero(rows)), maps[rows[rows > 0] - 1]
    surface = Surface(geometry.standard_mesh(grid, run), None if is_gifti(run) else grid)
    whole = cifti.whole_cortex(surface.size // 2)
    return surface, gathered(maps, cifti.locate_grayordinates(whole, own_grid, run))


def _described(sidecar: Path) -> tuple[pd.DataFrame, frozenset[str]]:
    remedy = "Keep the sidecar that the group level wrote beside the template"
    with explained(sidecar, "without the Networks of its image: index, name and color", remedy):
        about = read_json(sidecar)
        return pd.DataFrame(about["Networks"])[_COLUMNS], frozenset(about.get("Scans", ()))
