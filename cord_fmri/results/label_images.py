"""Regions and networks as images, and the colour tables that viewers take beside them."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import fromstring, tostring

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.files.atomic import write_bytes
from cord_fmri.files.stamps import content_checksum
from cord_fmri.files.writing import Table
from cord_fmri.inputs import encoding
from cord_fmri.inputs.cifti import Grayordinates, parse_grayordinates
from cord_fmri.inputs.images import Grid, read_volume

IMAGE_EXTENSIONS = (".nii.gz", ".dlabel.nii")


@dataclass(frozen=True, eq=False)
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

    def encoded(self, table: Table, labels: Integers | None = None) -> bytes:
        """Encode the regions, or with each region's cluster in `labels`, the clusters.

        `table` has each value's index, name and color.
        """
        values = self.rows if labels is None else self.clusters(labels)
        table = pd.DataFrame(table)
        if not isinstance(self.grid, Grid):
            return encoding.cifti(values, self.grid, table)
        return encoding.nifti(values.reshape(self.grid.shape, order="F"), self.grid, table)

    def encoded_maps(self, maps: Floats) -> bytes:
        """Encode a NIfTI file with a volume for each column of `maps`, a row a region."""
        assert isinstance(self.grid, Grid)
        padded = np.pad(np.nan_to_num(maps.T), ((0, 0), (1, 0))).astype(np.float32)
        volumes = padded.take(self.rows, axis=1).T.reshape(*self.grid.shape, -1, order="F")
        return encoding.nifti(volumes, self.grid, None)


@lru_cache(maxsize=2)  # every session of a study has the same image of regions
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
    rows = rows.ravel(order="F").astype(np.int32)
    for part in (rows, *vars(grid).values()):
        if isinstance(part, np.ndarray):
            part.flags.writeable = False  # an edit would reach every subject that shares the image
    return LabelImage(rows, grid)


def temporary_image(name: str, content: bytes) -> Path:
    """Write an image that was made on request. It lasts as long as Python runs."""
    path = Path(_temporary_folder().name, content_checksum(content)[:16], name)
    write_bytes(path, content)
    return path


@cache
def _temporary_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="cord_fmri-")


def colour_tables(table: Table) -> dict[str, bytes]:
    """The tables for FSLeyes and for `wb_command -volume-label-import`, by their outputs."""
    fsleyes, workbench = "", ""
    for index, name, code in zip(table["index"], table["name"], table["color"], strict=True):
        words, levels = " ".join(name.split()), bytes.fromhex(code[1:])
        fsleyes += f"{index} {' '.join(f'{level / 255:.5f}' for level in levels)} {words}\n"
        workbench += f"{words}\n{index} {' '.join(map(str, levels))} 255\n"
    return {"fsleyes_colours": fsleyes.encode(), "workbench_colours": workbench.encode()}
