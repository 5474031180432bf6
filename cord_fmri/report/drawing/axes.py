"""A drawing on Matplotlib's axes."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.marks import Dots, Drawing, Label, Lines, Mark, Marker, Raster


def draw(ax: Axes | None, drawing: Drawing, inches: float, legend: bool = True) -> Axes:
    """Draw on the caller's axes, or on a new figure so many `inches` wide."""
    key = drawing.key if legend else {}
    key_height = 0.2 * math.ceil(len(key) / drawing.key_columns(0.7 * inches))
    ax = canvas(ax, inches, inches * drawing.aspect + key_height + (1.3 if drawing.xlabel else 0.4))
    for mark in drawing.marks:
        _add(ax, mark)
    ax.set(xlim=drawing.frame[:2], ylim=drawing.frame[2:], xlabel=drawing.xlabel, yticks=[])
    ax.set_aspect("auto" if drawing.xlabel else "equal")
    ax.xaxis.set_visible(bool(drawing.xlabel))
    ax.spines[["left", "top", "right"] if drawing.xlabel else slice(None)].set_visible(False)
    title(ax, drawing.title)
    if key:
        handles = [Line2D([], [], **_dotted(marker)) for marker in key.values()]
        names = [plain(name, marks.WHOLE_NAME) for name in key]
        # Pages have smaller letters than Matplotlib's default.
        room = ax.bbox.width / ax.figure.dpi * 7 / ax.xaxis.label.get_fontproperties().get_size()
        ax.legend(
            handles,
            names,
            loc="upper left",
            bbox_to_anchor=(0, 0),
            borderaxespad=4 if drawing.xlabel else 0.2,
            ncols=drawing.key_columns(room),
            handletextpad=0,
            frameon=False,
            fontsize="small",
        )
    return ax


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or new ones that a notebook will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="compressed")[1]


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", y=1, fontsize="medium", fontweight="bold", parse_math=False)


def plain(text: object, widest: int = 28) -> str:
    """A user's name as a short label that Matplotlib does not read as mathematics."""
    return marks.shortened(text, widest).replace("$", r"\$")


def _add(ax: Axes, mark: Mark) -> None:
    match mark:
        case Dots(points, marker):
            ax.plot(*points.T, clip_on=False, in_layout=False, **_dotted(marker))
        case Lines(points, colour, width, style, origin):
            filled, dashes = style == "filled", "--" if style == "dashed" else "-"
            patch = PathPatch(Path(points + origin), color=colour, fill=filled, linestyle=dashes)
            patch.set(lw=0 if filled else width, clip_on=False, in_layout=False)
            ax.add_artist(patch)
        case Label(x, y, text, colour, align, style):
            label = ax.text(x, y, text, color=colour, ha=align, va="center", parse_math=False)
            label.set_fontsize("small" if style == "small" else "medium")
            label.set_fontweight("bold" if style == "bold" else "normal")
            label.set_rotation(90 * (style == "upright"))
        case Raster(values, colours, limits, box):
            image = ax.imshow(values, colours, extent=box, interpolation="none")
            image.set_clim(*limits)


def _dotted(marker: Marker) -> dict[str, Any]:
    return dict(zip(("marker", "ms", "mfc", "mec", "mew"), marker, strict=True), linestyle="none")
