"""The brain behind the networks: nilearn's glass brain and its MNI template."""

from functools import cache

import nibabel as nib
import numpy as np
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.path import Path as Curve

from cord_fmri.files.array_cache import Arrays
from cord_fmri.report.drawing.drawn_once import drawn_once

_DIRECTIONS = {"side": "r", "top": "z"}
_LAYERS = ("folds", "contour")


@cache
def outlines() -> dict[str, list[Curve]]:
    """The folds and the contour of the "side" and "top" views, in millimetres."""
    drawn = drawn_once("glass", _draw_outlines)
    return {
        view: [Curve(drawn[f"{view} {layer}"], drawn[f"{view} {layer} codes"]) for layer in _LAYERS]
        for view in _DIRECTIONS
    }


@cache
def template() -> nib.Nifti1Image:
    """The MNI template, in grey levels from 0 to 255."""
    drawn = drawn_once("template", _draw_template)
    return nib.Nifti1Image(drawn["greys"], drawn["affine"])


def _draw_outlines() -> Arrays:
    """Join the hundreds of strokes that nilearn draws a view with, to serve every panel."""
    from nilearn.plotting.glass_brain import plot_brain_schematics

    drawn: Arrays = {}
    for view, direction in _DIRECTIONS.items():
        ax = Figure().add_axes((0, 0, 1, 1), facecolor="white")
        plot_brain_schematics(ax, direction)
        layers: dict[str, list[Curve]] = {layer: [] for layer in _LAYERS}
        for stroke in ax.patches:
            bold = same_color(stroke.get_edgecolor(), "black") and stroke.get_linewidth() > 1
            curve = stroke.get_path().transformed(stroke.get_transform() - ax.transData)
            layers["contour" if bold else "folds"].append(curve)
        for layer, strokes in layers.items():
            drawn |= _joined(f"{view} {layer}", strokes)
    return drawn


def _joined(name: str, strokes: list[Curve]) -> Arrays:
    """One curve, on which the pen is lifted only where a stroke does not continue the last."""
    curve = Curve.make_compound_path(*strokes)
    points, codes = np.asarray(curve.vertices), np.asarray(curve.codes)
    needless = (codes == Curve.MOVETO) & np.r_[False, (points[1:] == points[:-1]).all(axis=1)]
    return {name: points[~needless], f"{name} codes": codes[~needless]}


def _draw_template() -> Arrays:
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(resolution=1)
    greys = (255 * image.get_fdata(dtype=np.float32)).astype(np.uint8)
    return {"greys": greys, "affine": image.affine}
