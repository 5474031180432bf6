"""Assigning a run's voxels or vertices to regions."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas import MAX_REGIONS, Atlas, completed, load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.cifti import Grayordinates
from cord_fmri.inputs.geometry import resampled
from cord_fmri.inputs.images import Grid

MAX_SPHERE_VOXELS = 50_000_000
# For pictures of spheres when there is no run to take a grid from.
MNI_2MM = Grid(
    (91, 109, 91), np.array([[2, 0, 0, -90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1.0]]), 4
)


@dataclass(frozen=True)
class Membership:
    """Pairs of a region and one of its voxels, sorted by region. Regions may overlap."""

    grid: Grid | Grayordinates
    regions: Integers
    voxels: Integers  # positions in a volume as it is stored
    sizes: Floats  # voxels that each region would have if nothing were cut off

    def only(self, kept: Flags) -> "Membership":
        return replace(self, regions=self.regions[kept], voxels=self.voxels[kept])

    def counts(self) -> Integers:
        return np.bincount(self.regions, minlength=len(self.sizes))

    def region_map(self) -> NDArray[np.int32]:
        """Each voxel's region, from 1, or 0. Where regions overlap, the later one shows."""
        rows = np.zeros(math.prod(self.grid.shape), dtype=np.int32)
        np.maximum.at(rows, self.voxels, self.regions.astype(np.int32) + 1)
        return rows


def membership(atlas: Atlas, grid: Grid) -> tuple[pd.DataFrame, Membership]:
    """The atlas's regions on a grid, and their table."""
    if atlas.radii is not None:
        centres = atlas.rois[["x", "y", "z"]].to_numpy(float)
        return atlas.rois, _spheres(centres, atlas.radii, grid)
    assert atlas.places is not None
    places = resampled(atlas.places + 1, atlas.grid, grid).ravel(order="F") - 1
    if atlas.files.kind == "voxels":
        return _single_voxels(np.flatnonzero(places >= 0), grid, atlas.source)
    members = from_places(grid, places, np.arange(len(places)), len(atlas.rois))
    return atlas.rois, replace(members, sizes=members.sizes / _share_in_view(atlas, grid))


@lru_cache(maxsize=2)
def own_membership(files: AtlasFiles) -> Membership:
    """The regions on the atlas's own grid."""
    atlas = load_atlas(files)
    if atlas.places is None:
        return membership(atlas, MNI_2MM)[1]
    places = atlas.places.ravel(order="F")
    return from_places(atlas.grid, places, np.arange(len(places)), len(atlas.rois))


def from_places(grid: Any, places: NDArray[np.int32], voxels: Integers, count: int) -> Membership:
    """Put `voxels[i]` in region `places[i]`. Either may be -1, for none."""
    sizes = np.bincount(places[places >= 0], minlength=count).astype(float)
    found = np.flatnonzero((places >= 0) & (voxels >= 0))
    order = found[np.argsort(places[found], kind="stable")]
    return Membership(grid, places[order].astype(np.int64), voxels[order], sizes)


def _spheres(centres: Floats, radii: Floats, grid: Grid) -> Membership:
    """The voxels whose centres lie within the radius, and the voxel nearest the centre."""
    inverse = np.linalg.inv(grid.affine)
    reach = np.ceil(radii.max() * np.linalg.norm(inverse[:3, :3], axis=1) + 0.5)
    if np.prod(2 * reach + 1) * len(centres) > MAX_SPHERE_VOXELS:
        raise InputError(
            f"{len(centres)} spheres of {radii.max():g} mm would span more than "
            f"{MAX_SPHERE_VOXELS:,} voxels, the limit. Give a smaller --radius."
        )
    box = np.indices(2 * reach.astype(int) + 1).reshape(3, -1).T[::-1] - reach.astype(int)
    voxels, sizes = [], []
    for centre, radius in zip(centres, radii, strict=True):
        around = np.round(apply_affine(inverse, centre)).astype(int) + box
        within = np.sum((apply_affine(grid.affine, around) - centre) ** 2, axis=1) <= radius**2
        sphere = around[within | ~box.any(axis=1)]
        seen = sphere[((sphere >= 0) & (sphere < grid.shape)).all(axis=1)]
        voxels.append(np.sort(np.ravel_multi_index(tuple(seen.T), grid.shape, order="F")))
        sizes.append(len(sphere))
    regions = np.repeat(np.arange(len(centres)), list(map(len, voxels)))
    return Membership(grid, regions, np.concatenate(voxels), np.array(sizes, dtype=float))


def _share_in_view(atlas: Atlas, grid: Grid) -> Floats:
    assert atlas.places is not None
    voxels = np.nonzero(atlas.places >= 0)
    moved = apply_affine(np.linalg.inv(grid.affine) @ atlas.grid.affine, np.column_stack(voxels))
    seen = ((moved >= -0.5) & (moved <= np.array(grid.shape) - 0.5)).all(axis=1)
    rows, count = atlas.places[voxels], len(atlas.rois)
    in_view, whole = np.bincount(rows, seen, count), np.bincount(rows, minlength=count)
    return np.asarray(np.maximum(in_view, 1) / np.maximum(whole, 1))


def _single_voxels(voxels: Integers, grid: Grid, mask: object) -> tuple[pd.DataFrame, Membership]:
    if not 0 < len(voxels) <= MAX_REGIONS:
        raise InputError(
            f"{mask} covers {len(voxels):,} voxels of the run; the limit is 1 to {MAX_REGIONS:,}. "
            "Use another mask in the run's space, or runs at another resolution."
        )
    indices = np.column_stack(np.unravel_index(voxels, grid.shape, order="F"))
    table = pd.DataFrame(apply_affine(grid.affine, indices), columns=["x", "y", "z"])
    names = [f"voxel {i} {j} {k}" for i, j, k in indices.tolist()]
    rois = completed(table.assign(index=np.arange(1, len(voxels) + 1), name=names))
    return rois, Membership(grid, np.arange(len(voxels)), voxels, np.ones(len(voxels)))
