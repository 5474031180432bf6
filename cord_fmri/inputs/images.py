"""Opening NIfTI and CIFTI files, and reading their data a piece at a time."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError
from cord_fmri.files.damage import explained
from cord_fmri.files.stamps import require_content

MAX_VOLUMES = 100_000
MAX_VOXELS = 100_000_000  # in one volume; a 0.5 mm MNI grid has 70 million
_DAMAGED = "truncated or corrupt"
_MOST_DEFLATION = 1032
_AT_MOST_TRAILING = 2**20
_NIFTI_KINDS = (nib.Nifti1Image, nib.Nifti2Image, nib.Nifti1Pair, nib.Nifti2Pair)
# This logger swallows nibabel's reports of harmless repairs, as of every CIFTI's voxel sizes.
_REPAIRS = logging.Logger("header repairs", logging.CRITICAL)


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    affine: Floats
    code: int = 2  # NIfTI's sform code: 2 is aligned to another image, 4 is MNI152

    def matches(self, other: "Grid") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-4)


def open_image(path: Path) -> Any:
    """Load an image's header, and check that the file could hold what it promises."""
    with explained(path, _DAMAGED), warnings.catch_warnings(action="ignore"):
        image = _load(path)
        data, shape = image.dataobj, image.dataobj.shape
        if data.dtype.kind not in "iuf":
            raise InputError(f"{path} holds {data.dtype} values. Give an image of real numbers.")
        require_content(stored := Path(data.file_like))
        is_large = math.prod(shape[:3]) > MAX_VOXELS or math.prod(shape[3:]) > MAX_VOLUMES
        if is_large and len(shape) < 6:  # CIFTI has its own limit
            raise InputError(
                f"{path} has shape {shape}, past the limit of {MAX_VOXELS:,} voxels and "
                f"{MAX_VOLUMES:,} volumes. Resample or split it."
            )
        promised = math.prod(shape) * data.dtype.itemsize + data.offset
        room = stored.stat().st_size * (_MOST_DEFLATION if _is_gzip(stored) else 1)
        if min(shape, default=0) < 1 or data.offset < 0 or promised > room:
            raise ValueError(f"it is too short for its shape, {shape}")
    return image


def grid_of(image: Any, path: object) -> Grid:
    if isinstance(image, nib.AnalyzeImage) and not isinstance(image, nib.Nifti1Pair):
        raise InputError(
            f"{path} is in the Analyze format, which does not say which side is left. "
            "Convert it to NIfTI (.nii), and check its orientation."
        )
    if not isinstance(image, nib.Nifti1Pair) or not 3 <= len(image.shape) <= 5:
        raise InputError(f"{path} is not a NIfTI volume. Give a .nii or .nii.gz image.")
    header: Any = image.header
    affine = np.asarray(image.affine, dtype=float)
    code = int(header["sform_code"] or header["qform_code"])
    placed = code and np.all(np.abs(affine) < 1e6)
    if not placed or np.linalg.svd(affine[:3, :3], compute_uv=False).min() < 0.05:
        raise InputError(
            f"{path} has no usable affine, so its voxels cannot be placed in the brain. "
            "Set its sform in millimetres, or resample it again."
        )
    return Grid(tuple(int(size) for size in image.shape[:3]), affine, code)


def read_volume(source: Any) -> tuple[NDArray[Any], Grid]:
    """Read a whole 3D image, such as a mask or an atlas, from a path or a nibabel image."""
    image = open_image(source) if isinstance(source, Path) else source
    name = source if isinstance(source, Path) else "The image"
    grid = grid_of(image, name)
    if math.prod(image.shape[3:]) > 1:
        raise InputError(f"{name} has shape {image.shape}. Give a 3D mask or label image.")
    values = read_whole(image, source) if isinstance(source, Path) else np.asarray(image.dataobj)
    return values.reshape(grid.shape, order="F"), grid


def read_whole(image: Any, path: Path) -> NDArray[Any]:
    (values,) = list(pieces(image, path, math.prod(image.shape)))
    return scaled(values, image)


def scaled(stored: NDArray[Any], image: Any) -> NDArray[Any]:
    slope, intercept = float(image.dataobj.slope), float(image.dataobj.inter)
    return stored if (slope, intercept) == (1, 0) else stored.astype(float) * slope + intercept


def pieces(image: Any, path: Path, length: int) -> Iterator[NDArray[Any]]:
    """Yield the stored values, `length` at a time, in one buffer that each piece overwrites."""
    data, stored = image.dataobj, Path(image.dataobj.file_like)
    buffer, left = np.empty(length, data.dtype), math.prod(data.shape)
    opener: Any = igzip.IGzipFile if _is_gzip(stored) else open
    with explained(path, _DAMAGED), opener(stored, "rb") as file:
        file.seek(data.offset)
        while left:
            piece = buffer[: min(length, left)]
            if file.readinto(piece.view(np.uint8).data) != piece.nbytes:
                raise ValueError("it ends before its last volume")
            left -= len(piece)
            yield piece
        # Reading to the end is what makes gzip check its checksum.
        if len(file.read(_AT_MOST_TRAILING)) == _AT_MOST_TRAILING:
            raise ValueError("it holds more data than its header says")


def _load(path: Path) -> Any:
    """Load an image. Unlike nibabel, keep NIfTI's rule that data start after the header."""
    kind: Any = next((kind for kind in _NIFTI_KINDS if kind.path_maybe_image(path)[0]), None)
    if kind is None:
        return nib.load(path)
    files = kind.filespec_to_file_map(path)
    with files.get("header", files["image"]).get_prepare_fileobj("rb") as file:
        header = kind.header_class.from_fileobj(file, check=False)
    if header.is_single:
        header.set_data_offset(max(header.get_data_offset(), header.single_vox_offset))
    header.check_fix(logger=_REPAIRS)
    data = ArrayProxy(files["image"].filename, header)
    return kind(data, header.get_best_affine(), header)


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
