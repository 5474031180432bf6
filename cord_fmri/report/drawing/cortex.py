"""Pictures of values on the inflated cortex that nilearn ships, fsaverage5.

nilearn's own surface plots draw 20,000 triangles a view each time, which takes seconds. Here the
views are drawn once, as images of which vertex is seen, and then only coloured.
"""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.inputs.geometry import Geometry, Surface, fsaverage5
from cord_fmri.report.drawing.style import GREY
from cord_fmri.results.palette import NamedLabels

Pixels = NDArray[np.uint8]
VIEW = (360, 250)  # pixels
BLANK = "#e6e6e6"
_SHADES = 8  # few, so that the picture takes few bytes


def painted_networks(geometry: Geometry, networks: NamedLabels, columns: int) -> Pixels:
    """Colour networks, with borders for readers to whom two colours look alike."""
    numbers = geometry.to_fsaverage5(networks.labels + 1)
    return _painted(to_rgba_array([BLANK, *networks.colours])[numbers], numbers, columns)


def painted_values(
    geometry: Geometry, values: NDArray[Any], scale: ScalarMappable, outline: NDArray[Any] | None
) -> Pixels:
    """Colour a value for each vertex, leaving NaN blank, and draw a line around `outline`."""
    colours = scale.to_rgba(geometry.to_fsaverage5(values.astype(float)))
    colours[~geometry.to_fsaverage5(np.isfinite(values))] = to_rgba_array(BLANK)
    return _painted(colours, None if outline is None else geometry.to_fsaverage5(outline), 4)


def _painted(colours: Floats, outlined: NDArray[Any] | None, columns: int) -> Pixels:
    """Both hemispheres from outside and from the midline, in 2 or 4 `columns`."""
    seen, light = (_arranged(views, columns) for views in _views())
    picture = colours[seen, :3] * light[..., None]
    if outlined is not None:
        values = outlined[seen]
        borders = (values[1:, 1:] != values[:-1, 1:]) | (values[1:, 1:] != values[1:, :-1])
        picture[1:, 1:][borders] = 0.2
    picture[seen < 0] = 1
    return np.asarray(np.rint(255 * picture), dtype=np.uint8)


def show(ax: Axes, *pictures: Pixels) -> None:
    """Draw pictures side by side, each with its left and right marked."""
    ax.imshow(np.hstack(pictures), interpolation="none")
    width = pictures[0].shape[1]
    for start in range(0, width * len(pictures), width):
        for letter, x, side in (("L", start + 8, "left"), ("R", start + width - 8, "right")):
            ax.text(x, 0, letter, color=GREY, size="small", ha=side, va="top")
    ax.set_axis_off()


def _arranged(views: NDArray[Any], columns: int) -> NDArray[Any]:
    left, left_inner, right, right_inner = views
    if columns == 4:
        return np.hstack([left, left_inner, right_inner, right])
    return np.block([[left, right], [left_inner, right_inner]])


@cache
def _views() -> tuple[Integers, Floats]:
    """The vertex in each pixel of each view, or -1; and the pixel's light, from 0 to 1."""
    points, sides = fsaverage5("infl"), np.split(Surface("fsaverage5").triangles, 2)
    eyes = ((0, -1), (0, 1), (1, 1), (1, -1))
    seen, light = zip(*(_view(points, sides[side], eye) for side, eye in eyes), strict=True)
    return np.array(seen), np.array(light)


def _view(points: Floats, triangles: Integers, eye: int) -> tuple[Integers, Floats]:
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
    light = 0.68 + 0.32 * np.round(_SHADES * facing[front]) / _SHADES
    return np.where(front < 0, -1, triangles[front, nearest]), light
