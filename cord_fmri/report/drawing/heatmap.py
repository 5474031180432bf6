"""A correlation matrix with its variables in cluster order."""

import io
import math
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.typing import ColorType

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.missing import submatrix

_MOST_ROW_LABELS = 100
_MOST_PIXELS = 1500
_SINGLETON_COLOUR = "#d0d0d0"


def cluster_order(labels: Integers) -> Integers:
    """Indices of the labelled variables, cluster by cluster, with the singletons last."""
    kept = np.flatnonzero(labels >= 0)
    alone = np.bincount(labels[kept])[labels[kept]] == 1
    return kept[np.lexsort((labels[kept], alone))]


def draw_matrix(
    ax: Axes,
    R: Floats,
    labels: Integers,
    colours: Sequence[ColorType] | None = None,
    *,
    names: Sequence[str] | None = None,
    limit: float = 1.0,
) -> AxesImage:
    """Draw `R` in the cluster order of `labels`, with a strip of cluster colours on two sides.

    A variable labelled -1 is left out, and NaN is grey. `colours` is indexed by label; `names` are
    shown if they fit. The scale runs from -`limit` to `limit`; the image serves for a colour bar.
    """
    order = cluster_order(labels)
    p = len(order)
    shown = order[:: math.ceil(p / _MOST_PIXELS)]
    image = ax.imshow(
        R[np.ix_(shown, shown)],
        cmap=colormaps["RdBu_r"].with_extremes(bad="#999999"),
        vmin=-limit,
        vmax=limit,
        extent=(0, p, p, 0),
        interpolation="nearest",
    )
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    sizes = np.diff(starts, append=p)
    if colours is None:
        cycle = colormaps["tab10"]
        faces: list[ColorType] = [
            cycle(place % cycle.N) if size > 1 else _SINGLETON_COLOUR
            for place, size in enumerate(sizes)
        ]
    else:
        faces = [colours[label] for label in labels[order[starts]]]
    strip, gap = 0.02 * p, 0.005 * p
    for edge in (starts, starts + sizes):
        at, low, high = edge[sizes > 1], starts[sizes > 1], (starts + sizes)[sizes > 1]
        ax.hlines(at, low, high, colors="black", linewidths=0.5)
        ax.vlines(at, low, high, colors="black", linewidths=0.5)
    edges = np.append(starts, p)
    strip_colours = to_rgba_array(faces)
    ax.pcolormesh(edges, [-strip - gap, -gap], strip_colours[None])
    ax.pcolormesh([-strip - gap, -gap], edges, strip_colours[:, None])
    ax.set(xlim=(-strip - gap, p), ylim=(p, -strip - gap), xticks=[], yticks=[], frame_on=False)
    if names is not None and p <= _MOST_ROW_LABELS:
        ordered = (names[variable] for variable in order)
        texts = [name if len(name) <= 30 else f"{name[:29]}…" for name in ordered]
        points = 0.75 * ax.bbox.height * 72 / ax.figure.dpi / p
        ax.set_yticks(np.arange(p) + 0.5, texts, fontsize=np.clip(points, 6, 9), parse_math=False)
        ax.tick_params(length=0)
    return image


def heat_map_png(matrix: Floats, labels: Integers, names: list[str], quantity: str) -> bytes:
    """A figure of its own, with a colour bar. `quantity` is what the matrix holds."""
    kept = labels >= 0
    shown = submatrix(matrix, kept)
    titles = [names[place] for place in np.flatnonzero(kept)]
    figure = Figure(figsize=(10, 9))
    ax = figure.add_axes((0.14, 0.05, 0.765, 0.85), title=f"{quantity}, in cluster order")
    image = draw_matrix(ax, shown, labels[kept], names=titles, limit=max(1, shown.max()))
    figure.colorbar(image, figure.add_axes((0.92, 0.25, 0.015, 0.45)))
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="png", dpi=120, pil_kwargs={"compress_level": 3})
    return picture.getvalue()
