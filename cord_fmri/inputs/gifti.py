"""Pairs of GIFTI files, one for each hemisphere. A pair is named by its left file."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import numpy as np
from nibabel.gifti.gifti import GiftiImage
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.damage import explained
from cord_fmri.inputs.cifti import Label, hex_colour
from cord_fmri.inputs.names import right_hemisphere

_NODE_INDEX = 2002  # the intent of an array of vertex numbers
_DAMAGED = "not a GIFTI file of values at vertices"
_STRUCTURE = "AnatomicalStructurePrimary"


def read_pair(left: Path) -> tuple[NDArray[np.float32], list[Label]]:
    """Read a pair's values, as vertices (left, then right) by volumes or maps, and its labels."""
    right = right_hemisphere(left)
    first, first_labels, first_side = _read(left)
    second, second_labels, second_side = _read(right)
    # Some converters call both hemispheres left, so only a crossed pair is surely wrong.
    if (first_side, second_side) == ("CortexRight", "CortexLeft"):
        raise InputError(
            f"By their headers {left} is a right hemisphere and {right.name} a left one. "
            "Exchange their names."
        )
    if first.shape != second.shape:
        raise InputError(
            f"{left} has {len(first):,} vertices by {first.shape[1]:,} volumes, but {right.name} "
            f"has {len(second):,} by {second.shape[1]:,}. Give both hemispheres of one run, on a "
            "standard mesh."
        )
    return np.concatenate([first, second]), first_labels + second_labels


def pair_shape(left: Path) -> tuple[int, int]:
    """Count the volumes and both hemispheres' vertices, without reading past the first array."""
    with explained(left, _DAMAGED), left.open("rb") as file:
        elements = (element for _, element in iterparse(file, ["start"]))
        arrays = int(next(elements).attrib["NumberOfDataArrays"])
        first = next(element for element in elements if element.tag == "DataArray")
        return arrays * int(first.get("Dim1", 1)), 2 * int(first.attrib["Dim0"])


def _read(path: Path) -> tuple[NDArray[np.float32], list[Label], str | None]:
    with explained(path, _DAMAGED):
        image: Any = GiftiImage.from_filename(path)
        if image.darrays[0].intent == _NODE_INDEX:
            raise ValueError("it lists its vertices by index")
        values = np.column_stack([array.data for array in image.darrays]).astype("f4", copy=False)
        labels = [
            (label.key, getattr(label, "label", ""), hex_colour(label.rgba[:3]))
            for label in image.labeltable.labels
        ]
        side = image.meta.get(_STRUCTURE, image.darrays[0].meta.get(_STRUCTURE))
    return values, labels, side
