"""Four views of the cortical surface that nilearn ships, fsaverage5.

nilearn's own surface plots take seconds, since they draw 20,000 triangles a view each time. Here
each view is drawn once, as an image of which triangle is seen, and then only coloured.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.files.array_cache import Arrays
from cord_fmri.report.drawing.drawn_once import drawn_once

VIEW = (400, 276)  # pixels
# 0 is the white matter's edge, 1 the pia; the first with a label counts.
_DEPTHS = (0.5, 0, 1, -1, 2)
_SHADES = 8  # few, so that the picture takes few bytes


@dataclass(frozen=True)
class Cortex:
    """Both hemispheres. The pictures have the outer views above the inner, and left on the left."""

    points: Floats  # depths x vertices x 3, in millimetres; far away on the medial wall
    triangles: Integers
    seen: Integers  # the triangle in each pixel, or -1
    light: Floats  # of each pixel, from 0 to 1


@cache
def cortex() -> Cortex:
    return Cortex(**drawn_once("cortex", _draw_cortex))


def _draw_cortex() -> Arrays:
    from nilearn.datasets import fetch_surf_fsaverage
    from nilearn.surface import load_surf_data, load_surf_mesh

    files = fetch_surf_fsaverage("fsaverage5")  # this one is in nilearn's package
    points: list[Floats] = []
    triangles: list[Integers] = []
    columns, lights = [], []
    for side, outward in (("left", -1), ("right", 1)):
        inflated = load_surf_mesh(files[f"infl_{side}"])
        white, pial = (
            load_surf_mesh(files[f"{kind}_{side}"]).coordinates for kind in ("white", "pial")
        )
        layers = np.array([white + depth * (pial - white) for depth in _DEPTHS])
        layers[:, load_surf_data(files[f"thick_{side}"]) <= 0] = 1e4
        views = [_view(inflated.coordinates, inflated.faces, eye) for eye in (outward, -outward)]
        seen = np.vstack([view[0] for view in views])
        columns.append(np.where(seen < 0, -1, seen + sum(len(part) for part in triangles)))
        lights.append(np.vstack([view[1] for view in views]))
        triangles.append(inflated.faces + sum(part.shape[1] for part in points))
        points.append(layers)
    mesh = {"points": np.hstack(points), "triangles": np.vstack(triangles)}
    return mesh | {"seen": np.hstack(columns), "light": np.hstack(lights)}


def _view(vertices: Floats, triangles: Integers, eye: int) -> tuple[Integers, Floats]:
    """Each pixel's triangle and its light, seen from far along the x axis, on the side of `eye`."""
    corners = vertices[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = eye * normals[:, 0] / np.linalg.norm(normals, axis=1)
    flat = vertices[:, 1:] * (eye, -1)
    low, high = flat.min(axis=0), flat.max(axis=0)
    pixels = (flat - (low + high) / 2) * 0.96 * np.min(VIEW / (high - low)) + np.divide(VIEW, 2)
    visible = np.flatnonzero(facing > 0)
    far_first = visible[np.argsort(eye * corners[visible, :, 0].sum(axis=1))]
    image = Image.new("I", VIEW, -1)
    pen = ImageDraw.Draw(image)
    for triangle, outline in zip(
        far_first.tolist(), pixels[triangles[far_first]].reshape(-1, 6).tolist(), strict=True
    ):
        pen.polygon(outline, fill=triangle)
    seen = np.asarray(image).astype(np.int64)
    return seen, 0.68 + 0.32 * np.round(_SHADES * facing[seen]) / _SHADES
