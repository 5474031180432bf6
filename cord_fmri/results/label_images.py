"""Regions and networks as images, and the colour tables that viewers take beside them."""

from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import fromstring, tostring

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.inputs import encoding
from cord_fmri.inputs.cifti import Grayordinates, parse_grayordinates
from cord_fmri.inputs.images import Grid, read_volume

IMAGE_EXTENSIONS = (".nii.gz", ".dlabel.nii")


@dataclass(frozen=True)
class LabelImage:
    """An image that gives each voxel or grayordinate a row of some table, from 1; else 0."""

    rows: NDArray[np.int32]
    grid: Grid | Grayordinates

    @property
    def extension(self) -> str:
        return IMAGE_EXTENSIONS[not isinstance(self.grid, Grid)]

    def clusters(self, labels: Integers) -> NDArray[np.int32]:
        """Put each region's cluster, from 1, in the place of its row; 0 stays outside."""
        return np.append(0, labels + 1).astype(np.int32)[self.rows]

    def encoded(self, table: pd.DataFrame, labels: Integers | None = None) -> bytes:
        """Encode the regions, or with each region's cluster in `labels`, the clusters.

        `table` has each value's index, name and color.
        """
        values = self.rows if labels is None else self.clusters(labels)
        if not isinstance(self.grid, Grid):
            return encoding.cifti(values, self.grid, table)
        return encoding.nifti(values.reshape(self.grid.shape, order="F"), self.grid, table)

    def encoded_maps(self, maps: Floats) -> bytes:
        """Encode a NIfTI file with a volume for each column of `maps`, a row a region."""
        assert isinstance(self.grid, Grid)
        padded = np.pad(np.nan_to_num(maps.T), ((0, 0), (1, 0))).astype(np.float32)
        volumes = padded.take(self.rows, axis=1).T.reshape(*self.grid.shape, -1, order="F")
        return encoding.nifti(volumes, self.grid, None)


def decoded_image(content: bytes, extension: str) -> LabelImage:
    """Read a label image of our own from memory: a container may have nowhere to write."""
    grid: Grid | Grayordinates
    if extension == IMAGE_EXTENSIONS[0]:
        rows, grid = read_volume(nib.Nifti1Image.from_bytes(igzip.decompress(content)))
    else:
        image: Any = nib.Nifti2Image.from_bytes(content)
        header = fromstring(image.header.extensions[0].content.rstrip(b"\0"))
        (places,) = header.iterfind(".//BrainModel/..")
        rows, grid = np.asarray(image.dataobj), parse_grayordinates(tostring(places))
    return LabelImage(rows.ravel(order="F").astype(np.int32), grid)


def fsleyes_table(table: pd.DataFrame) -> bytes:
    lines = [
        f"{index} {' '.join(f'{level / 255:.5f}' for level in levels)} {name}\n"
        for index, name, levels in _entries(table)
    ]
    return "".join(lines).encode()


def workbench_table(table: pd.DataFrame) -> bytes:
    """A colour table for `wb_command -volume-label-import`."""
    lines = [
        f"{name}\n{index} {' '.join(map(str, levels))} 255\n"
        for index, name, levels in _entries(table)
    ]
    return "".join(lines).encode()


def _entries(table: pd.DataFrame) -> list[tuple[int, str, bytes]]:
    rows = zip(*(table[column].tolist() for column in ("index", "name", "color")), strict=True)
    return [(index, " ".join(name.split()), bytes.fromhex(code[1:])) for index, name, code in rows]
