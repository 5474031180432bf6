"""The matrix of a table's clusters, which have numbers and no names or colours."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.report.drawing.axes import draw, plain
from cord_fmri.report.drawing.matrix import cluster_order, matrix
from cord_fmri.results.palette import ALONE, PALETTE, NamedLabels

_MOST_ROW_LABELS = 100


def draw_matrix(
    ax: Axes, R: Floats, labels: Integers, names: Sequence[str] = (), limit: float = 1
) -> AxesImage:
    """Draw `R` in cluster order, with `names` if they fit. The image serves for a colour bar."""
    order, sizes = cluster_order(labels), np.bincount(labels[labels >= 0])
    turns = (np.cumsum(sizes > 1) - 1) % len(PALETTE)
    colours = np.where(sizes > 1, np.array(PALETTE)[turns], ALONE).tolist()
    draw(ax, matrix(R, NamedLabels(labels, [], colours), limit, "", named=False), 0)
    if names and len(order) <= _MOST_ROW_LABELS:
        points = np.clip(0.75 * ax.bbox.height * 72 / ax.figure.dpi / len(order), 6, 9)
        texts = [plain(names[variable], 36) for variable in order]
        ax.set_yticks(np.arange(len(order)) + 0.5, texts, fontsize=points)
        ax.tick_params(length=0)
    return ax.images[0]


def heat_map_png(values: Floats, labels: Integers, names: list[str], quantity: str) -> bytes:
    """Draw the matrix and a colour bar as a PNG file. `quantity` names what the matrix holds."""
    figure = Figure(figsize=(10, 9))
    ax = figure.add_axes((0.14, 0.05, 0.765, 0.85), title=f"{quantity}, in cluster order")
    limit = values.max(initial=1, where=np.outer(labels >= 0, labels >= 0))
    image = draw_matrix(ax, values, labels, names, limit)
    figure.colorbar(image, figure.add_axes((0.92, 0.25, 0.015, 0.45)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture := io.BytesIO(), dpi=120, format="png")
    return picture.getvalue()
