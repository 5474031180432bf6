"""The geometry of a map: a standard surface, or the cortex of a volume.

Arrays over a geometry have one row per vertex. On a surface the left hemisphere is first, and the
medial wall is included. In a volume the "vertices" are the voxels of the cortex.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.inputs import cifti, encoding
from cord_fmri.inputs.cifti import Grayordinates
from cord_fmri.inputs.images import Grid, read_volume

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Each standard mesh, and its vertices in one hemisphere.
MESHES = {"fsLR": 32_492, "fsaverage6": 40_962, "fsaverage5": 10_242, "fsaverage4": 2_562}
# A vertex further than this from any voxel of the cortex, in mm, is drawn blank.
_REACH = 6


class Encoded(NamedTuple):
    """The content of a file, with the entities and extension that its name needs."""

    entities: dict[str, str]
    extension: str
    content: bytes


class _Stored:
    """The base of `Surface` and `Volume`: where their vertices lie in an image file."""

    grid: Grid | Grayordinates | None  # None for a pair of GIFTI files
    places: Integers

    def encoded(
        self, values: NDArray[Any], table: pd.DataFrame | None = None, names: Sequence[str] = ()
    ) -> list[Encoded]:
        """Encode `values` as labels (rows of `table`, from 1), or else as maps called `names`."""
        if table is not None:
            values = np.r_[0, table["index"].to_numpy()][values]
        if self.grid is None:
            extension = ".shape.gii" if table is None else ".label.gii"
            return [
                Encoded({"hemi": side}, extension, encoding.gifti(part, side, table, names))
                for side, part in zip("LR", np.split(values, 2), strict=True)
            ]
        placed = _placed(values, self.places, self.grid.shape)
        if isinstance(self.grid, Grid):
            return [Encoded({}, ".nii.gz", encoding.nifti(placed, self.grid, table))]
        extension = ".dscalar.nii" if table is None else ".dlabel.nii"
        return [Encoded({}, extension, encoding.cifti(placed, self.grid, table, names))]


@dataclass(frozen=True, eq=False)
class Surface(_Stored):
    """A standard mesh. Its images are GIFTI pairs, or CIFTI files if it has a `grid`."""

    mesh: str
    grid: Grayordinates | None = None

    @property
    def size(self) -> int:
        return 2 * MESHES[self.mesh]

    @property
    def left(self) -> Flags:
        return np.arange(self.size) < MESHES[self.mesh]

    @property
    def areas(self) -> Floats:
        """Each vertex's mean area in the HCP's adults, in square mm."""
        return _mesh_array(self.mesh, "areas").astype(float)

    @property
    def swapped(self) -> Integers:
        """The vertex whose series each would have if the hemispheres' files were exchanged."""
        return np.roll(np.arange(self.size), MESHES[self.mesh])

    @property
    def triangles(self) -> Integers:
        return _mesh_array(self.mesh, "triangles").astype(np.int64)

    @cached_property
    def points(self) -> Floats:
        """Positions on fsaverage's midthickness, in mm."""
        weights = _mesh_array(self.mesh, "weights").astype(float)
        corners = (fsaverage5("white") + fsaverage5("pial"))[_mesh_array(self.mesh, "corners")] / 2
        return np.asarray(np.einsum("vc,vcx->vx", weights / weights.sum(axis=1)[:, None], corners))

    @cached_property
    def neighbours(self) -> "csr_array":
        """The length of each edge in mm, in both directions."""
        return _graph(self.points, self.triangles.ravel(), self.triangles[:, [1, 2, 0]].ravel())

    @cached_property
    def places(self) -> Integers:  # type: ignore[override]
        """Each vertex's position in an image, or -1 if the image lacks it."""
        if self.grid is None:
            return np.arange(self.size)
        whole = cifti.whole_cortex(MESHES[self.mesh])
        return cifti.locate_grayordinates(whole, self.grid, self.mesh)

    def to_fsaverage5(self, values: NDArray[Any]) -> NDArray[Any]:
        """The nearest vertex's value, for each vertex of fsaverage5."""
        return np.asarray(values[_mesh_array(self.mesh, "nearest")])

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Give the arrays that `geometry_from` needs."""
        layout = grid_arrays(self.grid) if self.grid else {}
        return layout | {"mesh": np.array(self.mesh)}


@dataclass(frozen=True, eq=False)
class Volume(_Stored):
    """The cortex's voxels on a grid in MNI space. `places` are their flat Fortran-order indices."""

    grid: Grid
    places: Integers

    @property
    def size(self) -> int:
        return len(self.places)

    @property
    def left(self) -> Flags:
        return self.points[:, 0] < 0

    @property
    def areas(self) -> Floats:
        """Each voxel's volume, in cubic mm."""
        return np.full(self.size, abs(np.linalg.det(self.grid.affine)))

    @cached_property
    def swapped(self) -> Integers:
        """Each voxel's mirror image in the other hemisphere, or -1 if that is not cortex."""
        mirrored = Grid(self.grid.shape, np.diag([-1.0, 1, 1, 1]) @ self.grid.affine)
        numbers: Integers = resampled(self._numbers, self.grid, mirrored)
        return numbers.ravel(order="F")[self.places] - 1

    @property
    def _numbers(self) -> Integers:
        """A volume of each voxel's row from 1, or 0."""
        return _placed(np.arange(1, self.size + 1), self.places, self.grid.shape)

    @cached_property
    def points(self) -> Floats:
        indices = np.unravel_index(self.places, self.grid.shape, order="F")
        return np.asarray(apply_affine(self.grid.affine, np.column_stack(indices)))

    @cached_property
    def neighbours(self) -> "csr_array":
        """The distance in mm between voxels that share a face, in both directions."""
        along = [np.moveaxis(self._numbers - 1, axis, 0) for axis in range(3)]
        pairs = np.hstack([[lines[:-1].ravel(), lines[1:].ravel()] for lines in along])
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        return _graph(self.points, pairs.ravel(), pairs[::-1].ravel())

    def to_fsaverage5(self, values: NDArray[Any]) -> NDArray[Any]:
        """The nearest voxel's value, for each vertex of fsaverage5; 0 where none is near."""
        return gathered(values, self._nearest)

    @cached_property
    def _nearest(self) -> Integers:
        from scipy.spatial import KDTree

        surface = Surface("fsaverage5")
        # A fourth coordinate keeps the hemispheres apart.
        voxels, vertices = (np.column_stack([g.points, 1e3 * g.left]) for g in (self, surface))
        nearest = KDTree(voxels).query(vertices, distance_upper_bound=_REACH)[1]
        return np.where(built_in_labels("Yeo7", surface) > 0, nearest, self.size)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Give the arrays that `geometry_from` needs."""
        return grid_arrays(self.grid) | {"places": self.places.astype(np.int32)}


Geometry = Surface | Volume


def geometry_from(arrays: Mapping[str, NDArray[Any]]) -> Geometry:
    if "mesh" in arrays:
        return Surface(str(arrays["mesh"]), grid_from(arrays))
    return Volume(grid_from(arrays), arrays["places"].astype(np.int64))


def grid_arrays(grid: Grid | Grayordinates) -> dict[str, NDArray[Any]]:
    if isinstance(grid, Grid):
        return {name: np.array(value) for name, value in vars(grid).items()}
    return {"grayordinates": np.frombuffer(grid.xml, np.uint8)}


def grid_from(arrays: Mapping[str, NDArray[Any]]) -> Any:
    """Rebuild what `grid_arrays` was given; None if the arrays have no grid."""
    if "affine" in arrays:
        return Grid(tuple(arrays["shape"].tolist()), arrays["affine"], int(arrays["code"]))
    xml = arrays.get("grayordinates")
    return None if xml is None else cifti.parse_grayordinates(xml.tobytes())


def same_geometry(first: Geometry, second: Geometry) -> bool:
    """Tell whether two geometries have the same vertices, whatever their images' formats."""
    if isinstance(first, Surface) and isinstance(second, Surface):
        return first.mesh == second.mesh
    return first.size == second.size and np.allclose(first.points, second.points, atol=1e-2)


def standard_mesh(grid: Grayordinates, path: object) -> str:
    """Name the mesh of an image's hemispheres."""
    sizes = [own.geometry[0] for name, own in grid.structures.items() if name in cifti.CORTICES]
    for mesh, size in MESHES.items():
        if set(sizes) == {size}:
            return mesh
    found = f"{sizes[0]:,.0f} vertices in a hemisphere" if sizes else "no cortical surface"
    raise InputError(
        f"{path} has {found}, so it is not on fsLR 32k (den-91k) or fsaverage4, 5 or 6. "
        "Resample it to one of those, as with fMRIPrep's --cifti-output 91k."
    )


def geometry_of(grid: Grid | Grayordinates, inside: Flags, path: object) -> Geometry:
    """Make a CIFTI image's surface, or the volume of the stored voxels that are `inside`."""
    if isinstance(grid, Grid):
        return Volume(grid, np.flatnonzero(inside))
    return Surface(standard_mesh(grid, path), grid)


def gathered(values: NDArray[Any], places: Integers) -> NDArray[Any]:
    """Take an image's values at a geometry's `places`; 0 for a vertex that it lacks."""
    return np.concatenate([values, np.zeros_like(values[:1])])[places]


def built_in_labels(name: str, geometry: Geometry) -> Integers:
    """Give each vertex's label in a Yeo or Schaefer atlas, from 1; 0 outside the cortex."""
    if isinstance(geometry, Surface):
        return _mesh_array(geometry.mesh, name).astype(np.int64)
    labels, grid = read_volume(ATLAS_FOLDER / f"atlas-{name}.nii.gz")
    return resampled(labels, grid, geometry.grid).ravel("F")[geometry.places].astype(np.int64)


def resampled(values: NDArray[Any], source: Grid, target: Grid) -> NDArray[Any]:
    """Nearest-neighbour resampling, by the same call as nilearn's, which is slow to import."""
    if source.matches(target):
        return values
    from scipy.ndimage import affine_transform

    move = np.linalg.inv(source.affine) @ target.affine
    return affine_transform(values, move[:3, :3], move[:3, 3], target.shape, order=0)


def _placed(values: NDArray[Any], places: Integers, shape: tuple[int, ...]) -> NDArray[Any]:
    image = np.zeros((math.prod(shape), *values.shape[1:]), values.dtype, order="F")
    image[places[places >= 0]] = values[places >= 0]
    return image.reshape(*shape, *values.shape[1:], order="F")


def _graph(points: Floats, starts: Integers, ends: Integers) -> "csr_array":
    from scipy.sparse import csr_array

    lengths = np.linalg.norm(points[starts] - points[ends], axis=1)
    return csr_array((lengths, (starts, ends)), shape=(len(points), len(points)))


@cache
def _mesh_array(mesh: str, key: str) -> NDArray[Any]:
    with np.load(ATLAS_FOLDER / f"mesh-{mesh}.npz") as arrays:
        return np.asarray(arrays[key])


def nilearn_file(name: str) -> Path:
    """Find a file that nilearn ships, without its import, which takes seconds."""
    package = find_spec("nilearn")
    assert package and package.origin
    return Path(package.origin).parent / name


@cache
def fsaverage5(name: str) -> NDArray[Any]:
    """Read nilearn's "white", "pial", "infl" or "sulc"."""
    folder = nilearn_file("datasets/data/fsaverage5")
    sides: list[Any] = [nib.load(folder / f"{name}_{side}.gii.gz") for side in ("left", "right")]
    return np.concatenate([side.darrays[0].data for side in sides])
