"""The template of `--map`, laid on the vertices or voxels of a run."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs import cifti, geometry, images
from cord_fmri.inputs.atlas import load_atlas, on_mesh
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.cifti import Grayordinates
from cord_fmri.inputs.geometry import Geometry, Surface, Volume, gathered, resampled
from cord_fmri.inputs.gifti import read_pair
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.names import is_gifti, is_surface

MAX_NETWORKS = 100


@dataclass(frozen=True)
class Template:
    geometry: Geometry
    networks: pd.DataFrame  # index, name and color
    # Each vertex's row of `networks`, or -1 outside the cortex; or vertices x networks, a cohort's
    # probabilities, which are 0 outside it.
    values: NDArray[Any]
    scans: frozenset[str] = frozenset()  # the signatures of those that it was made from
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
        maps, own_grid = _read_probabilities(path, len(networks))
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
    return Template(placed, networks[["index", "name", "color"]], values, scans, in_view)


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
    about = read_json(sidecar)
    try:
        networks = pd.DataFrame(about["Networks"])[["index", "name", "color"]]
        return networks, frozenset(about.get("Scans", ()))
    except (KeyError, ValueError, TypeError):
        raise InputError(
            f"{sidecar} does not list the Networks of its image, each with its index, name and "
            "color. Keep the sidecar that the group level wrote beside the template."
        ) from None


def _read_probabilities(path: Path, count: int) -> tuple[NDArray[Any], Grid | Grayordinates]:
    """Read places by networks, and their grid."""
    grid: Grid | Grayordinates
    if is_gifti(path):
        maps = read_pair(path)[0]
        grid = cifti.whole_cortex(len(maps) // 2)
    elif is_surface(path):
        maps, grid = cifti.read_dscalar(path)
    else:
        grid = images.grid_of(image := images.open_image(path), path)
        maps = images.read_whole(image, path).reshape(-1, math.prod(grid.shape)).T
    maps = np.nan_to_num(maps).astype(np.float32)
    if maps.shape[1] != count or maps.min() < 0 or maps.max() > 1.001:
        raise InputError(
            f"{path} does not hold a map of probabilities, from 0 to 1, for each of the {count} "
            "networks in its sidecar. Give the template that the group level wrote."
        )
    return maps, grid
