"""The bytes of GIFTI, CIFTI and NIfTI images: labels with names and colours, or scalar maps.

With a `table` of each label's index, name and color, the values are labels. Without one they are a
scalar map, or several in columns, which `names` names.
"""

from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from nibabel.gifti.gifti import GiftiDataArray, GiftiImage, GiftiLabel, GiftiMetaData
from numpy.typing import NDArray

from cord_fmri.inputs.cifti import EXTENSION_CODE, Grayordinates
from cord_fmri.inputs.images import Grid

_WORKBENCH_EXTENSION = 30
_MOST_NAMED = 5_000  # more labels are single voxels, whose names would outweigh the image


def gifti(
    values: NDArray[Any], side: str, table: pd.DataFrame | None, names: Sequence[str] = ()
) -> bytes:
    structure = {"L": "CortexLeft", "R": "CortexRight"}[side]
    image = GiftiImage(meta=GiftiMetaData(AnatomicalStructurePrimary=structure))
    intent, kind = ("shape", np.float32) if table is None else ("label", np.int32)
    for name, column in _columns(values.astype(kind), names):
        image.add_gifti_data_array(GiftiDataArray(column, intent, meta=GiftiMetaData(Name=name)))
    for key, name, levels in () if table is None else _labels(table):
        label: Any = GiftiLabel(key, *levels)
        label.label = name
        image.labeltable.labels.append(label)
    return bytes(image.to_bytes())


def cifti(
    values: NDArray[Any],
    grayordinates: Grayordinates,
    table: pd.DataFrame | None,
    names: Sequence[str] = (),
) -> bytes:
    kind, intent = ("SCALARS", "ConnDenseScalar") if table is None else ("LABELS", "ConnDenseLabel")
    root = Element("CIFTI", Version="2.0")
    matrix = SubElement(root, "Matrix")
    rows = {"AppliesToMatrixDimension": "0", "IndicesMapToDataType": f"CIFTI_INDEX_TYPE_{kind}"}
    maps = SubElement(matrix, "MatrixIndicesMap", rows)
    for name, _ in _columns(values, names):
        named = SubElement(maps, "NamedMap")
        SubElement(named, "MapName").text = name
        if table is not None:
            named.append(_label_table(table))
    matrix.append(fromstring(grayordinates.xml))
    image = nib.Nifti2Image(values.astype(np.float32).T.reshape(1, 1, 1, 1, -1, len(values)), None)
    image.header.set_intent(intent, name=intent)
    image.header.extensions.append(nib.nifti1.Nifti1Extension(EXTENSION_CODE, tostring(root)))
    return bytes(image.to_bytes())


def nifti(values: NDArray[Any], grid: Grid, table: pd.DataFrame | None) -> bytes:
    """Encode a .nii.gz file. Labels' names and colours go where Workbench looks for them."""
    kind = np.float32 if table is None else np.int16 if (table["index"] < 2**15).all() else np.int32
    image = nib.Nifti1Image(values.astype(kind, copy=False), grid.affine)
    image.header.set_xyzt_units("mm")
    image.set_sform(grid.affine, grid.code)
    image.set_qform(grid.affine, grid.code)
    if table is not None:
        image.header.set_intent("label")
    if table is not None and len(table) <= _MOST_NAMED:
        root = Element("CaretExtension", Version="1.0")
        volume = SubElement(root, "VolumeInformation", Index="0")
        volume.append(_label_table(table))
        SubElement(volume, "VolumeType").text = "Label"
        image.header.extensions.append(
            nib.nifti1.Nifti1Extension(_WORKBENCH_EXTENSION, tostring(root))
        )
    return igzip.compress(image.to_bytes(), 1, mtime=0)


def _columns(values: NDArray[Any], names: Sequence[str]) -> Iterator[tuple[str, NDArray[Any]]]:
    return zip(names or ["labels"], values.reshape(len(values), -1).T, strict=True)


def _labels(table: pd.DataFrame) -> Iterator[tuple[int, str, list[float]]]:
    """Yield each label's key, name, and red, green, blue and alpha."""
    yield 0, "???", [0.0] * 4
    for key, name, colour in table[["index", "name", "color"]].itertuples(index=False):
        yield key, name, [level / 255 for level in (*bytes.fromhex(colour[1:]), 255)]


def _label_table(table: pd.DataFrame) -> Element:
    element = Element("LabelTable")
    for key, name, levels in _labels(table):
        channels = dict(zip(("Red", "Green", "Blue", "Alpha"), map(str, levels), strict=True))
        SubElement(element, "Label", channels, Key=str(key)).text = name
    return element
