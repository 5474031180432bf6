"""Images of any format: a run, which is read a piece at a time, or a few maps."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cord_fmri.errors import InputError, counted
from cord_fmri.inputs import cifti, gifti, images
from cord_fmri.inputs.cifti import Grayordinates
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.names import is_gifti, is_surface

SURFACE_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Stream:
    """An image read in pieces: one volume each, or on a surface some vertices by all volumes.

    A piece holds the values as stored, and is overwritten by the next.
    """

    name: Path | str  # for messages
    grid: Grid | Grayordinates
    volumes: int
    pieces: Callable[[], Iterator[NDArray[Any]]]
    scale: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray  # from stored to true values


def open_stream(bold: Any) -> Stream:
    """Open a path or a nibabel image. A GIFTI pair is read whole, as its format demands."""
    path = bold if isinstance(bold, Path) else _data_file(bold)
    if path and is_gifti(path):
        values = gifti.read_pair(path)[0]
        left, right = np.split(values, 2)
        if np.array_equal(left, right):
            raise InputError(
                f"{path} and its right hemisphere hold the same values. Give each its own file."
            )
        step, grid = _rows_at_once(values.shape[1]), cifti.whole_cortex(len(values) // 2)
        blocks = np.split(values, range(step, len(values), step))
        return Stream(path, grid, values.shape[1], lambda: iter(blocks))
    if path and is_surface(path):
        return _cifti_stream(path)
    return _volume_stream(images.open_image(bold) if isinstance(bold, Path) else bold)


def stream_shape(path: Path) -> tuple[int, int]:
    """Count a run's volumes, and the values that are read at a time, from its header alone."""
    if is_gifti(path):
        volumes, vertices = gifti.pair_shape(path)
        return volumes, volumes * vertices // 2  # halved, as GIFTI is float32 and not float64
    run = open_stream(path)
    return run.volumes, SURFACE_VALUES_AT_ONCE if is_surface(path) else math.prod(run.grid.shape)


def read_maps(
    path: Path, count: int, remedy: str
) -> tuple[NDArray[Any], Grid | Grayordinates, list[cifti.Label]]:
    """Read a file that must hold `count` maps: values (places by maps), grid and any labels."""

    def require(found: int) -> None:
        if found != count:
            raise InputError(f"{path} holds {counted(found, 'map')}, not {count}. {remedy}.")

    grid: Grid | Grayordinates
    if not is_surface(path):
        grid = images.grid_of(image := images.open_image(path), path)
        require(math.prod(image.shape[3:]))
        return images.read_whole(image, path).reshape(count, -1).T, grid, []
    if is_gifti(path):
        maps, labels = gifti.read_pair(path)
        grid = cifti.whole_cortex(len(maps) // 2)
    else:
        maps, grid, labels = cifti.read_dense(path, "dlabel" if count == 1 else "dscalar")
    require(maps.shape[1])
    return maps, grid, labels


def _cifti_stream(path: Path) -> Stream:
    image, grid = cifti.open_series(path)
    count = image.shape[4]

    def blocks() -> Iterator[NDArray[Any]]:
        for piece in images.pieces(image, path, _rows_at_once(count) * count):
            yield piece.reshape(-1, count)

    return Stream(path, grid, count, blocks, partial(images.scaled, image=image))


def _volume_stream(image: Any) -> Stream:
    path = _data_file(image)
    name = path or "The image"
    grid = images.grid_of(image, name)
    if math.prod(image.shape[3:]) < 2 or math.prod(image.shape[4:]) > 1:
        raise InputError(
            f"{name} has shape {image.shape}, so it is not a series of volumes. "
            "Give the 4D preprocessed BOLD image."
        )
    count = image.shape[3]
    if path is None:
        data = image.dataobj
        return Stream(
            name, grid, count, lambda: (np.ravel(data[:, :, :, t], "F") for t in range(count))
        )
    stored = images.open_image(path)  # the caller's image gives the grid, its file the data
    pieces = partial(images.pieces, stored, path, math.prod(grid.shape))
    return Stream(name, grid, count, pieces, partial(images.scaled, image=stored))


def _rows_at_once(volumes: int) -> int:
    return max(1, SURFACE_VALUES_AT_ONCE // volumes)


def _data_file(image: Any) -> Path | None:
    """The file that an image's data can be streamed from, unless they are in memory."""
    name = getattr(image.dataobj, "file_like", None)
    endings = (".nii", ".nii.gz", ".img", ".img.gz")
    return Path(name) if isinstance(name, str) and name.lower().endswith(endings) else None
