"""CIFTI files: reading them, and matching an atlas's grayordinates to a run's.

nibabel reads and writes the NIfTI-2 container. The XML is handled here: nibabel does not read
CIFTI-1, and takes over ten times as long to list a run's 91,000 grayordinates.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Integers
from cord_fmri.errors import InputError
from cord_fmri.files.damage import explained
from cord_fmri.inputs.images import MAX_VOLUMES, MAX_VOXELS, open_image, read_whole

Label = tuple[int, str, str]  # its index, name and color
CORTICES = ("CIFTI_STRUCTURE_CORTEX_LEFT", "CIFTI_STRUCTURE_CORTEX_RIGHT")
EXTENSION_CODE = 32
_AXES = {
    "dtseries": ("SERIES", "BRAIN_MODELS"),
    "dlabel": ("LABELS", "BRAIN_MODELS"),
    "dscalar": ("SCALARS", "BRAIN_MODELS"),
    "ptseries": ("SERIES", "PARCELS"),
}
_VOXEL_KEY = np.array([1, 2**20, 2**40])
_VERSION_1_WORDS = {
    "SurfaceNumberOfNodes": "SurfaceNumberOfVertices",
    "NodeIndices": "VertexIndices",
    "CIFTI_INDEX_TYPE_TIME_POINTS": "CIFTI_INDEX_TYPE_SERIES",
}


@dataclass(frozen=True)
class BrainModel:
    start: int
    keys: Integers  # a number for each vertex or voxel
    geometry: tuple[float, ...]  # the size of the mesh, or the shape and affine of the volume


@dataclass(frozen=True)
class Grayordinates:
    structures: dict[str, BrainModel]
    xml: bytes

    @property
    def shape(self) -> tuple[int]:
        return (sum(len(model.keys) for model in self.structures.values()),)


def open_series(path: Path) -> tuple[Any, Grayordinates]:
    with _opened(path, "dtseries") as (image, _, places):
        if image.shape[4] > MAX_VOLUMES:
            raise InputError(f"{path} has more than {MAX_VOLUMES:,} volumes, the limit. Split it.")
        return image, _grayordinates(places)


def read_ptseries(path: Path) -> tuple[NDArray[Any], list[str]]:
    """Read a .ptseries.nii file: an array of volumes by parcels, and the parcels' names."""
    with _opened(path, "ptseries") as (image, _, parcels):
        names = [parcel.attrib["Name"] for parcel in parcels.iter("Parcel")]
        return read_whole(image, path).reshape(len(names), -1).T, names


def read_dense(path: Path, kind: str) -> tuple[NDArray[Any], Grayordinates, list[Label]]:
    """Read a "dlabel" or "dscalar" file: values (grayordinates by maps), layout and labels."""
    with _opened(path, kind) as (image, maps, places):
        labels = []
        for label in maps.iter("Label"):
            colour = hex_colour([label.get(channel) for channel in ("Red", "Green", "Blue")])
            labels.append((int(label.attrib["Key"]), (label.text or "").strip(), colour))
        return read_whole(image, path).reshape(-1, image.shape[4]), _grayordinates(places), labels


def hex_colour(levels: Sequence[Any]) -> str:
    """Spell red, green and blue, each from 0 to 1, as #rrggbb."""
    return "#" + bytes(round(255 * min(max(float(level or 0), 0), 1)) for level in levels).hex()


@cache
def whole_cortex(count: int) -> Grayordinates:
    """Describe two hemispheres of `count` vertices each, as a pair of GIFTI files has them."""
    vertices = f"<VertexIndices>{' '.join(map(str, range(count)))}</VertexIndices>"
    models = "".join(
        f'<BrainModel IndexOffset="{side * count}" IndexCount="{count}" '
        f'ModelType="CIFTI_MODEL_TYPE_SURFACE" BrainStructure="{structure}" '
        f'SurfaceNumberOfVertices="{count}">{vertices}</BrainModel>'
        for side, structure in enumerate(CORTICES)
    )
    kind = 'AppliesToMatrixDimension="1" IndicesMapToDataType="CIFTI_INDEX_TYPE_BRAIN_MODELS"'
    return _grayordinates(fromstring(f"<MatrixIndicesMap {kind}>{models}</MatrixIndicesMap>"))


def parse_grayordinates(xml: bytes) -> Grayordinates:
    return _grayordinates(fromstring(xml))


def locate_grayordinates(atlas: Grayordinates, run: Grayordinates, path: object) -> Integers:
    """Find each of the atlas's grayordinates in the run; -1 if the run lacks it."""
    places = np.full(atlas.shape, -1, dtype=np.int64)
    for name in atlas.structures.keys() & run.structures.keys():
        wanted, offered = atlas.structures[name], run.structures[name]
        if len(wanted.geometry) != len(offered.geometry) or not np.allclose(
            wanted.geometry, offered.geometry, rtol=0, atol=1e-3
        ):
            raise InputError(
                f"{path} and the atlas have different meshes or voxel grids for {name}. "
                "Give the atlas at the run's density, such as 32k for den-91k."
            )
        _, ours, theirs = np.intersect1d(wanted.keys, offered.keys, return_indices=True)
        places[wanted.start + ours] = offered.start + theirs
    return places


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, Element, Element]]:
    """Yield the image and the XML of its two axes. Faults in the block become `InputError`s."""
    image = open_image(path)
    with explained(path, f"not a valid CIFTI {kind} file"):
        extensions = getattr(image.header, "extensions", [])
        (content,) = (part.content for part in extensions if part.code == EXTENSION_CODE)
        root = fromstring(content.rstrip(b"\0"))
        if len(image.shape) != 6 or image.shape[:4] != (1, 1, 1, 1):
            raise ValueError(f"its data have shape {image.shape}")
        if root.get("Version") in ("1", "1.0"):
            # The values lie as in CIFTI-2, but the header gives the two sizes the other way round.
            data = image.dataobj.reshape((1, 1, 1, 1, image.shape[5], image.shape[4]))
            image, root = nib.Nifti2Image(data, None), _as_version_2(root)
        maps = {
            (mapping.get("AppliesToMatrixDimension"), mapping.get("IndicesMapToDataType")): mapping
            for mapping in root.iter("MatrixIndicesMap")
        }
        rows, columns = (
            maps[str(axis), f"CIFTI_INDEX_TYPE_{name}"] for axis, name in enumerate(_AXES[kind])
        )
        places = (*columns.iter("Parcel"), *columns.iter("BrainModel"))
        if sum(int(place.get("IndexCount", 1)) for place in places) != image.shape[5]:
            raise ValueError("its data and its header differ in size")
        yield image, rows, columns


def _as_version_2(root: Element) -> Element:
    text = tostring(root, encoding="unicode")
    for old, new in _VERSION_1_WORDS.items():
        text = text.replace(old, new)
    root = fromstring(text)
    for mapping in root.iter("MatrixIndicesMap"):
        axis = int(mapping.attrib["AppliesToMatrixDimension"])
        mapping.set("AppliesToMatrixDimension", str(1 - axis))
        if mapping.find("BrainModel") is not None:
            mapping[:0] = root.findall("Matrix/Volume")
    for transform in root.iter("TransformationMatrixVoxelIndicesIJKtoXYZ"):
        in_microns = "MICRON" in transform.get("UnitsXYZ", "")
        transform.attrib = {"MeterExponent": "-6" if in_microns else "-3"}
    for model in root.iterfind(".//BrainModel[@ModelType='CIFTI_MODEL_TYPE_SURFACE']"):
        if model.find("VertexIndices") is None:  # a whole surface needed no list
            vertices = range(min(int(model.attrib["IndexCount"]), MAX_VOXELS))
            SubElement(model, "VertexIndices").text = " ".join(map(str, vertices))
    return root


def _grayordinates(mapping: Element) -> Grayordinates:
    structures, start = {}, 0
    models = sorted(mapping.iter("BrainModel"), key=lambda model: int(model.attrib["IndexOffset"]))
    for model in models:
        if model.attrib["ModelType"] == "CIFTI_MODEL_TYPE_SURFACE":
            keys = np.array(model.findtext("VertexIndices", "").split(), dtype=np.int64)
            geometry = [model.attrib["SurfaceNumberOfVertices"]]
        else:
            voxels = np.array(model.findtext("VoxelIndicesIJK", "").split(), dtype=np.int64)
            keys = voxels.reshape(-1, 3) @ _VOXEL_KEY
            (volume,) = mapping.iter("Volume")
            geometry = volume.attrib["VolumeDimensions"].split(",")
            geometry += volume.findtext("TransformationMatrixVoxelIndicesIJKtoXYZ", "").split()
        offset, count = int(model.attrib["IndexOffset"]), int(model.attrib["IndexCount"])
        if offset != start or count != len(keys):
            raise ValueError("its brain models overlap or leave gaps")
        name = model.attrib["BrainStructure"]
        structures[name] = BrainModel(start, keys, tuple(map(float, geometry)))
        start += len(keys)
    return Grayordinates(structures, tostring(mapping).strip())
