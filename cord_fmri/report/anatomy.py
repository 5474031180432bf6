"""nilearn's glass-brain outlines and MNI template.

They are read from nilearn's folder, since importing it takes longer than drawing a whole report.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib.path import Path as Curve

from cord_fmri.bids.spaces import ADULT_MNI
from cord_fmri.clustering.arrays import Floats

# The scale and shift that put each drawing in MNI millimetres.
_PLACEMENTS = {"side": ((0.38, 0.38), (-108, -70)), "top": ((0.36, 0.37), (-71, -107))}
_CODES = {2: Curve.LINETO, 3: Curve.CURVE3, 4: Curve.CURVE4}
BOX = np.array([[-80.0, -115.0, -80.0], [80.0, 82.0, 90.0]])


def in_mni(entities: Mapping[str, str], points: Floats) -> bool:
    """Whether an adult brain may be drawn behind these points."""
    space = entities.get("space")
    inside = ((points >= BOX[0]) & (points <= BOX[1])).all(axis=1)
    return (space is None or space in (*ADULT_MNI, "fsLR")) and inside.mean() > 0.95


@cache
def outline(view: str) -> tuple[Curve, Curve]:
    """The folds and the contour of the "side" or "top" view."""
    drawing = _nilearn() / "plotting" / "glass_brain_files" / f"brain_schematics_{view}.json"
    scale, shift = _PLACEMENTS[view]
    parts: tuple[list[Curve], list[Curve]] = ([], [])
    for line in json.loads(drawing.read_bytes())["paths"]:
        points: list[list[float]] = []
        codes = []
        for start, *rest in (item["pts"] for item in line["items"]):
            if not points or points[-1] != start:
                points.append(start)
                codes.append(Curve.MOVETO)
            points += rest
            codes += [_CODES[len(rest) + 1]] * len(rest)
        bold = line["edgecolor"] == "#000000" and line["linewidth"] > 1
        parts[bold].append(Curve(np.array(points) * scale + shift, codes))
    return Curve.make_compound_path(*parts[0]), Curve.make_compound_path(*parts[1])


@cache
def template() -> nib.Nifti1Image:
    name = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    stored = nib.Nifti1Image.from_filename(_nilearn() / "datasets" / "data" / name)
    return nib.Nifti1Image(stored.dataobj.get_unscaled(), stored.affine)  # type: ignore[attr-defined]


def _nilearn() -> Path:
    spec = find_spec("nilearn")
    assert spec and spec.origin
    return Path(spec.origin).parent
