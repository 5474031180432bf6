"""Networks on the cortical surface."""

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.errors import InputError
from cord_fmri.report.drawing.choice import AnyResults, pick
from cord_fmri.report.drawing.cortex import VIEW, cortex
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.markers import colour_entries
from cord_fmri.report.drawing.style import GREY, canvas, key_below, plain, title
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.slices import values_at
from cord_fmri.report.text.words import tally
from cord_fmri.results.session import SessionResults


@with_shared_parts
def plot_surface(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's networks on the inflated cortex, from outside and from the midline.

    It suits an atlas that is a NIfTI label image in MNI space; spheres make patches. Cortex with no
    network is grey, and the cerebellum and subcortex are not shown.

    Parameters
    ----------
    {any_results}
    {method}
    {session}
    legend : bool, default True
        Name the 20 largest networks below the brains.
    {ax}

    {returns_axes}

    Examples
    --------
    >>> ax = plot_surface(results)
    """
    scan, method = pick(results, method, session)
    networks, path = scan.named_labels(method), scan.image(method)
    if path is None or not has_surface(scan, method):
        raise InputError(
            f"{scan.label} has no NIfTI label image in adult MNI space to draw on the surface. "
            "Open a .dlabel.nii file in Workbench."
        )
    ax = canvas(ax, 7, 6.3 if legend else 5)
    picture = _painted(nib.Nifti1Image.from_filename(path), networks.colours)
    ax.imshow(picture, interpolation="none")
    for letter, x in (("L", 0), ("R", 2 * VIEW[0] - 12)):
        ax.text(x, 20, letter, color=GREY, size="small")
    ax.set_axis_off()
    title(ax, f"{plain(scan.label)}: {tally(method, networks.sizes)}")
    if legend:
        key_below(ax, colour_entries(networks), 2)
    return ax


def has_surface(session: SessionResults, method: str) -> bool:
    return session.image(method) is not None and in_mni(session.entities, centres(session))


def _painted(image: nib.Nifti1Image, colours: list[str]) -> NDArray[np.uint8]:
    surface = cortex()
    found = values_at(image, surface.points).astype(np.int64)
    by_vertex = np.take_along_axis(found, (found > 0).argmax(axis=0)[None], axis=0)[0]
    # Where two of a triangle's corners agree, the middle label is theirs.
    labels = np.sort(by_vertex[surface.triangles], axis=1)[:, 1][surface.seen]
    picture = to_rgba_array(["#e6e6e6", *colours])[labels, :3] * surface.light[..., None]
    # Borders tell networks apart for readers to whom their colours look alike.
    picture[1:, 1:][(labels[1:, 1:] != labels[:-1, 1:]) | (labels[1:, 1:] != labels[1:, :-1])] = 0.3
    picture[surface.seen < 0] = 1
    return np.asarray(np.rint(255 * picture), dtype=np.uint8)
