"""Slices through a label image, for results with too many variables to draw one by one."""

from functools import cache

import nibabel as nib
import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import nilearn_file
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.marks import GREY, INK, Drawing, Label, Lines, Mark
from cord_fmri.report.text.words import tally
from cord_fmri.results.session import SessionResults

_SLICES = 6
_PIXELS = 200
_ACROSS, _DOWN = 1.04, 1.14  # from a slice to the next, past a gap or a caption
_MOST_NUMBERS = 6
# Pale and few, so that the brain stays behind the clusters and takes few bytes.
_GREYS = [to_hex((level,) * 3) for level in np.linspace(0.62, 1, 25)]


def slices(session: SessionResults, method: str, cuts: str, numbered: list[str]) -> Drawing:
    """A row of slices across each axis in `cuts`. The networks in `numbered` get a key."""
    if not cuts or set(cuts) - set("xyz"):
        raise InputError(f'cuts takes the letters x, y and z, as in "zy", not {cuts!r}.')
    if (path := session.image(method)) is None:
        raise InputError(f"{session.label} has no NIfTI label image, so it has no slices.")
    stored, named = nib.Nifti1Image.from_filename(path), session.named_labels(method)
    image = nib.Nifti1Image(np.asarray(stored.dataobj), stored.affine)
    markers, points = marks.colour_key(named), _extent(session, image)
    numbers = {name: str(place) for place, name in enumerate(numbered, 1) if name in markers}
    palette, drawn = [*_GREYS, *named.colours, "#404040"], list[Mark]()
    brain = _template() if in_mni(session.entities, points) else None
    for row, letter in enumerate(cuts):
        axis = "xyz".index(letter)
        levels = np.quantile(points[:, axis], (np.arange(_SLICES) + 0.5) / _SLICES, method="lower")
        for column, level in enumerate(levels):
            plane, left, top = _plane(points, axis, level), column * _ACROSS, row * _DOWN
            labels, box = _values_at(image, plane).astype(np.int64), (left, left + 1, top + 1, top)
            codes = labels + len(_GREYS) - 1  # the last grey is white
            if brain:
                light = _values_at(brain, plane)
                codes = np.where((labels == 0) & (light > 0), np.rint(light / 255 * codes), codes)
            codes[marks.borders(labels)] = len(palette) - 1
            drawn.append(marks.paletted(codes, palette, box))
            drawn.append(Lines(marks.rectangles([box]), "#c8c8c8", 0.4))
            drawn.append(Label(left, top + 1.06, f"{letter} = {level:.0f}", GREY))
            for label, (y, x) in _largest(labels).items():
                if number := numbers.get(named.names[label - 1]):
                    ink = INK if marks.lightness(named.colours[label - 1]) > 0.5 else "white"
                    drawn.append(Label(left + x, top + y, number, ink, "center", "bold"))
        drawn.append(Label(0.03, row * _DOWN + 0.08, "P" if letter == "x" else "L", GREY))
    title = f"{marks.shortened(session.label)}: {tally(method, named.sizes)}"
    key = {f"{number}: {name}": markers[name] for name, number in numbers.items()}
    return Drawing((0, (_SLICES - 1) * _ACROSS + 1, len(cuts) * _DOWN, 0), drawn, title, key)


@cache
def _template() -> nib.Nifti1Image:
    """nilearn's MNI template, in grey levels from 0 to 255."""
    file = nilearn_file("datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz")
    image = nib.Nifti1Image.from_filename(file)
    greys = image.get_fdata(dtype=np.float32)
    return nib.Nifti1Image((255 * greys / greys.max()).astype(np.uint8), image.affine)


def _extent(session: SessionResults, image: nib.Nifti1Image) -> Floats:
    """The points to frame: the nodes if they are voxels (alike in all sessions), else the image."""
    points = centres(session)
    filled = np.argwhere(np.asarray(image.dataobj))
    if len(points) >= len(filled) and np.isfinite(points).all():
        return points
    return np.asarray(nib.affines.apply_affine(image.affine, filled))


def _plane(points: Floats, axis: int, level: float) -> Floats:
    """World coordinates of a square of pixels. Right, front and top are to the right or up."""
    low, high = points.min(axis=0), points.max(axis=0)
    across, up = (other for other in range(3) if other != axis)
    steps = np.linspace(-0.5, 0.5, _PIXELS) * (1.05 * (high - low)[[across, up]].max() + 12)
    plane = np.tile((low + high) / 2, (_PIXELS, _PIXELS, 1))
    plane[..., axis] = level
    plane[..., across] += steps
    plane[..., up] -= steps[:, None]
    return plane


def _values_at(image: nib.Nifti1Image, points: Floats) -> NDArray[np.float64]:
    """The value of the voxel at each point, in millimetres; 0 outside the image."""
    assert image.affine is not None
    at = np.rint(nib.affines.apply_affine(np.linalg.inv(image.affine), points)).astype(np.int64)
    kept = np.clip(at, 0, np.array(image.shape) - 1)
    values = np.asarray(image.dataobj)[kept[..., 0], kept[..., 1], kept[..., 2]]
    return np.where((at == kept).all(axis=-1), values, 0.0)


def _largest(labels: Integers) -> dict[int, Floats]:
    """The middle of each cluster that has room for a number, as shares of the slice."""
    from scipy.ndimage import distance_transform_cdt

    counts = np.bincount(labels.ravel())
    places = {}
    for label in np.argsort(-counts[1:], kind="stable")[:_MOST_NUMBERS] + 1:
        depth = distance_transform_cdt(np.pad(labels == label, 1))[1:-1, 1:-1]
        if depth.max() >= 0.025 * _PIXELS:
            deepest = np.argwhere(depth == depth.max())
            places[int(label)] = (deepest[len(deepest) // 2] + 0.5) / _PIXELS
    return places
