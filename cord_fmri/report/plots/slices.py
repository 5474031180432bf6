"""Slices through a label image, for results with too many variables to draw one by one."""

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.report.drawing.anatomy import template
from cord_fmri.report.drawing.choice import AnyResults, pick
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.markers import colour_entries, network_styles
from cord_fmri.report.drawing.style import GREY, INK, canvas, key_below, lightness, plain, title
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.text.words import tally
from cord_fmri.results.session import SessionResults

_SLICES = 6
_PIXELS = 200
_GAP = 0.04
_SLICE_HEIGHT = 1.14  # a slice and its caption
HEIGHT = _SLICE_HEIGHT / (_SLICES * (1 + _GAP) - _GAP)  # of a row, over its width
_MOST_NUMBERS = 6


@with_shared_parts
def plot_slices(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    cuts: str = "zy",
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot slices through the networks' label image, with the left of the brain on the left.

    Parameters
    ----------
    cuts : str, default "zy"
        A row of six slices is drawn across each of these axes.
    legend : bool, default True
        Name the 20 largest networks below, and number them in the slices.

    Examples
    --------
    >>> ax = plot_slices(results, cuts="z")
    """
    scan, method = pick(results, method, session)
    if not cuts or set(cuts) - set("xyz"):
        raise InputError(f'cuts takes the letters x, y and z, as in "zy", not {cuts!r}.')
    if (path := scan.image(method)) is None:
        raise InputError(f"{scan.label} has no NIfTI label image, so it has no slices.")
    ax = canvas(ax, 10, 1.9 * len(cuts) + 1.2 * legend)
    stored = nib.Nifti1Image.from_filename(path)
    image = nib.Nifti1Image(np.asarray(stored.dataobj), stored.affine)
    clusters = scan.clusters(method)
    colours = to_rgba_array(["white", *clusters["color"]])[:, :3]
    # A network has one number in every session, as it has one name.
    numbers = {name: str(place) for place, name in enumerate(network_styles(results, method), 1)}
    entries = colour_entries(scan.named_labels(method))
    key = {name: entries[name] for name in numbers if name in entries} if legend else {}
    points = _extent(scan, image)
    brain = template() if in_mni(scan.entities, points) else None
    for row, letter in enumerate(cuts):
        axis = "xyz".index(letter)
        levels = np.quantile(points[:, axis], (np.arange(_SLICES) + 0.5) / _SLICES, method="lower")
        for column, level in enumerate(levels):
            plane = _plane(points, axis, level)
            labels = _values_at(image, plane).astype(np.int64)
            left, top = column * (1 + _GAP), row * _SLICE_HEIGHT
            picture = _painted(labels, colours, _values_at(brain, plane) if brain else None)
            ax.imshow(picture, extent=(left, left + 1, top + 1, top), interpolation="none")
            ax.add_patch(Rectangle((left, top), 1, 1, fill=False, ec="#c8c8c8", lw=0.4))
            ax.text(left, top + 1.09, f"{letter} = {level:.0f}", color=GREY, fontsize="small")
            if not column:
                ax.text(0.03, top + 0.11, "P" if letter == "x" else "L", color=GREY)
            for label, (y, x) in _largest(labels).items():
                if (name := clusters["name"][label - 1]) in key:
                    ink = INK if lightness(clusters["color"][label - 1]) > 0.5 else "white"
                    place = {"ha": "center", "va": "center_baseline", "fontsize": "small"}
                    ax.text(left + x, top + y, numbers[name], place, color=ink, fontweight="bold")
    ax.set(xlim=(0, _SLICES * (1 + _GAP) - _GAP), ylim=(_SLICE_HEIGHT * len(cuts), 0))
    ax.set_axis_off()
    if legend:
        key_below(ax, {f"{numbers[name]}: {name}": style for name, style in key.items()}, 3)
    title(ax, f"{plain(scan.label)}: {tally(method, clusters['size'].to_numpy())}")
    return ax


def _extent(session: SessionResults, image: nib.Nifti1Image) -> Floats:
    """Points that every session frames alike: the voxels' centres, where those are the nodes."""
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


def _painted(labels: Integers, colours: Floats, brain: Floats | None) -> NDArray[np.uint8]:
    picture = colours[labels]
    if brain is not None:
        # Pale, and in few shades, so that it stays behind the clusters and takes few bytes.
        shade = np.where(brain > 0, 0.62 + 0.38 * np.round(brain / 255 * 24) / 24, 1.0)
        picture = np.where(labels[..., None] > 0, picture, shade[..., None])
    # Borders tell clusters apart for readers to whom their colours look alike.
    border = np.zeros(labels.shape, dtype=bool)
    border[1:] = labels[1:] != labels[:-1]
    border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    picture[border] = 0.25
    return np.rint(255 * picture).astype(np.uint8)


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
