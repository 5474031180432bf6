"""Networks and values on the inflated cortex that nilearn ships, fsaverage5.

nilearn's own surface plots draw 20,000 triangles a view each time, which takes seconds. Here the
views are drawn once, as images of which vertex is seen, and then only coloured.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, to_rgba_array
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import Geometry, Surface, fsaverage5, gathered, geometry_of
from cord_fmri.inputs.images import Grid
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.marks import GREY, INK, Drawing, Label, Lines, Mark, Raster
from cord_fmri.report.text.words import tally
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.session import SessionResults, stored_image

VIEW = (360, 250)  # pixels
BLANK = "#e6e6e6"
# Shades and scale levels are few, so that a picture needs at most 256 colours, and few bytes.
_SHADES, _LEVELS = np.linspace(0.68, 1, 9), 27


def map_networks(geometry: Geometry, maps: Mapping[str, NamedLabels]) -> Drawing:
    """One or two maps side by side, each under its name."""
    drawn, width = list[Mark](), 4 * VIEW[0] // len(maps)
    for place, (name, named) in enumerate(maps.items()):
        numbers, left = geometry.to_fsaverage5(named.labels + 1), place * width
        drawn += _painted(numbers, [BLANK, *named.colours], numbers, len(maps), left)
        middle, above = left + width / 2, len(maps) * VIEW[1] + 14
        drawn.append(Label(middle, above, marks.shortened(name), INK, "center", "bold"))
    key = marks.colour_key(next(iter(maps.values())))
    return Drawing((0, 4 * VIEW[0], 0, len(maps) * VIEW[1] + 28), drawn, key=key)


def region_networks(session: SessionResults, method: str) -> Drawing | None:
    """The networks of regions; None unless these lie on a standard mesh or in MNI space."""
    # The group's sessions have only an image of their networks, and pooled networks have none.
    image = session.region_image or stored_image(session, "clusters", seg=method)
    if image is None or (rows := _rows_by_vertex(image)) is None:
        return None
    if isinstance(image.grid, Grid) and not in_mni(session.entities, centres(session)):
        return None
    named = session.named_labels(method)
    numbers = np.append(0, named.labels + 1)[rows] if session.region_image else rows
    title = f"{marks.shortened(session.label)}: {tally(method, named.sizes)}"
    drawn = _painted(numbers, [BLANK, *named.colours], numbers, rows=2)
    return Drawing((0, 2 * VIEW[0], 0, 2 * VIEW[1]), drawn, title, marks.colour_key(named))


def values(
    geometry: Geometry,
    shown: NDArray[Any],
    colours: Colormap | str,
    caption: str,
    limits: tuple[float, float] = (0, 1),
    outline: Flags | None = None,
) -> Drawing:
    """Draw one value per vertex, with NaN blank. With a `caption`, add a colour bar below."""
    scale, (low, high) = colormaps.get_cmap(colours).resampled(_LEVELS), limits
    levels = np.clip((shown - low) / (high - low) * _LEVELS + 1, 1, _LEVELS)
    drawn = _painted(
        geometry.to_fsaverage5(np.nan_to_num(levels).astype(np.int64)),
        [BLANK, *scale(np.arange(_LEVELS))],
        None if outline is None else geometry.to_fsaverage5(outline),
        rows=1,
    )
    if not caption:
        return Drawing((0, 4 * VIEW[0], 0, VIEW[1]), drawn)
    bar = (720, 1008, -18, -5)
    drawn.append(Raster(np.linspace(low, high, _LEVELS)[None], scale, limits, bar))
    drawn.append(Lines(marks.rectangles([bar]), INK, 0.4))
    drawn.append(Label(bar[0] - 14, -11, caption, INK, "right", "medium"))
    for x, value in zip(np.linspace(*bar[:2], 5), np.linspace(low, high, 5), strict=True):
        is_passed = (value == low and np.any(shown < low), value == high and np.any(shown > high))
        sign = "≤" if is_passed[0] else "≥" if is_passed[1] else ""
        drawn.append(Label(x, -34, f"{sign}{value:g}", align="center"))
    return Drawing((0, 4 * VIEW[0], -46, VIEW[1]), drawn)


@lru_cache(maxsize=2)  # the search for each vertex's voxel takes longer than a page
def _rows_by_vertex(image: LabelImage) -> Integers | None:
    try:
        geometry = geometry_of(image.grid, image.rows > 0, "")
    except InputError:  # another mesh
        return None
    return geometry.to_fsaverage5(gathered(image.rows, geometry.places))


def _painted(
    numbers: Integers, colours: Any, outlined: NDArray[Any] | None, rows: int, left: float = 0
) -> list[Mark]:
    """Paint both hemispheres, lateral and medial. `numbers` indexes `colours` for each vertex."""
    seen, shade = (_arranged(views, rows) for views in _views())
    shaded = (to_rgba_array(colours)[:, None, :3] * _SHADES[:, None]).reshape(-1, 3)
    codes = (numbers * len(_SHADES)).astype(np.int32)[seen] + shade
    if outlined is not None:
        codes[marks.borders(outlined[seen])] = len(shaded)
    codes[seen < 0] = len(shaded) + 1
    height, width = codes.shape
    palette = np.vstack([shaded, [0.2] * 3, [1] * 3])
    return [
        marks.paletted(codes, palette, (left, left + width, 0, height)),
        Label(left + 8, height - 10, "L", GREY),
        Label(left + width - 8, height - 10, "R", GREY, "right"),
    ]


def _arranged(views: NDArray[Any], rows: int) -> NDArray[Any]:
    left, left_inner, right, right_inner = views
    if rows == 1:
        return np.hstack([left, left_inner, right_inner, right])
    return np.block([[left, right], [left_inner, right_inner]])


@cache
def _views() -> tuple[Integers, Integers]:
    """The vertex in each pixel of each view, or -1; and which of the shades it has."""
    points, sides = fsaverage5("infl"), np.split(Surface("fsaverage5").triangles, 2)
    eyes = ((0, -1), (0, 1), (1, 1), (1, -1))
    seen, shade = zip(*(_view(points, sides[side], eye) for side, eye in eyes), strict=True)
    return np.array(seen), np.array(shade)


def _view(points: Floats, triangles: Integers, eye: int) -> tuple[Integers, Integers]:
    """Look at one hemisphere from far along the x axis, on the side of `eye`."""
    corners = points[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = eye * normals[:, 0] / np.linalg.norm(normals, axis=1)
    flat = corners[..., 1:] * (eye, -1)
    low, high = flat.min(axis=(0, 1)), flat.max(axis=(0, 1))
    pixels = (flat - (low + high) / 2) * 0.96 * np.min(VIEW / (high - low)) + np.divide(VIEW, 2)
    visible = np.flatnonzero(facing > 0)
    image = Image.new("I", VIEW, -1)
    pen = ImageDraw.Draw(image)
    for triangle in visible[np.argsort(eye * corners[visible, :, 0].sum(axis=1))].tolist():
        pen.polygon(pixels[triangle].ravel().tolist(), fill=triangle)
    front = np.asarray(image)
    places = np.indices(front.shape)[::-1].transpose(1, 2, 0)[:, :, None]
    nearest = np.square(pixels[front] - places).sum(axis=-1).argmin(axis=-1)
    shade = np.rint((len(_SHADES) - 1) * facing[front]).astype(np.int64)
    return np.where(front < 0, -1, triangles[front, nearest]), shade
