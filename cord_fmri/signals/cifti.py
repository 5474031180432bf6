"""CIFTI files: dlabel atlases, and matching their grayordinates to a run's."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.cifti2.cifti2_axes import BrainModelAxis, LabelAxis, SeriesAxis
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Integers
from cord_fmri.errors import InputError
from cord_fmri.signals.images import MAX_VOLUMES, open_image, read_whole


def read_dlabel(path: Path) -> tuple[NDArray[Any], BrainModelAxis, dict[int, str]]:
    image = open_image(path)
    maps, models = _axes(image, path, LabelAxis, "dlabel")
    if len(maps) > 1:
        raise InputError(f"{path} holds {len(maps)} parcellations. Give a file with just one.")
    return read_whole(image, path), models, {key: one[0] for key, one in maps.label[0].items()}


def series_models(image: Any, path: Path) -> BrainModelAxis:
    times, models = _axes(image, path, SeriesAxis, "dtseries")
    if len(times) > MAX_VOLUMES:
        raise InputError(f"{path} has more than {MAX_VOLUMES:,} volumes, the limit. Split it.")
    return models


def locate_grayordinates(atlas: Any, run: Any, path: Path) -> Integers:
    """Where each of the atlas's grayordinates lies in the run, or -1 if the run lacks it."""
    places = np.full(len(atlas), -1, dtype=np.int64)
    offered = {name: (span, model) for name, span, model in run.iter_structures()}
    for name, span, wanted in atlas.iter_structures():
        if name not in offered:
            continue
        run_span, model = offered[name]
        same_grid = wanted.nvertices.get(name) == model.nvertices.get(name)
        if same_grid and name not in wanted.nvertices:
            same_grid = wanted.volume_shape == model.volume_shape and np.allclose(
                wanted.affine, model.affine, atol=1e-4
            )
        if not same_grid:
            raise InputError(
                f"{path} and the atlas have different meshes or voxel grids for {name}. "
                "Give the atlas at the run's density, such as 32k for den-91k."
            )
        lookup = {key: run_span.start + place for place, key in enumerate(_keys(model))}
        places[span] = [lookup.get(key, -1) for key in _keys(wanted)]
    return places


def _keys(model: Any) -> list[tuple[int, ...]]:
    return list(map(tuple, np.column_stack([model.vertex, model.voxel]).tolist()))


def _axes(image: Any, path: Path, first: type, kind: str) -> tuple[Any, BrainModelAxis]:
    try:
        rows, models = (image.header.get_axis(axis) for axis in range(len(image.shape)))
        fits = isinstance(rows, first) and isinstance(models, BrainModelAxis)
    except Exception:  # a damaged XML header can fail in any way
        fits = False
    if not (
        isinstance(image, nib.Cifti2Image) and fits and image.shape == (len(rows), len(models))
    ):
        raise InputError(f"{path} is not a valid CIFTI-2 {kind} file. Copy or make it again.")
    return rows, models
