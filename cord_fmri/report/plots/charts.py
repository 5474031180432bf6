"""What the charts share: plain axes, the look of each method and session, and rows of dots."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.arrays import Floats
from cord_fmri.report.drawing.axes import canvas, plain
from cord_fmri.report.drawing.marks import FAINT, GREY, INK
from cord_fmri.report.drawing.svg import FONTS, NARROW, TEXT_POINTS
from cord_fmri.report.text.words import baseline_kind, title_of
from cord_fmri.results.session import SessionResults

Style = dict[str, Any]
MOST_DOTS = 100
_BASELINES = {"ward": ("#333333", "D"), "kmeans": ("#777777", "v"), "average": ("#aaaaaa", "P")}
_SESSIONS = ((INK, "o"), ("#cc79a7", "s"), ("#56b4e9", "^"), ("#e69f00", "D"), ("#009e73", "v"))
_ON_PAGES = {
    "font.size": TEXT_POINTS,
    "font.sans-serif": FONTS,
    "svg.fonttype": "none",  # text stays text, for editing and for every script
    "svg.hashsalt": "cord_fmri",  # or each run would give other ids
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
}


def chart_svg(
    plot: Callable[..., Axes], *arguments: Any, height: float, width: float = NARROW
) -> bytes:
    """Draw a plot for a page, with the same look whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_ON_PAGES)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        figure = Figure((width, height), layout="constrained")
        plot(*arguments, ax=figure.add_subplot())
        undated = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file := io.BytesIO(), format="svg", metadata=undated)
    return file.getvalue()


def look(name: str) -> Style:
    """The label, colour and marker of a method or a baseline."""
    colour, marker = _BASELINES.get(baseline_kind(name), (GREY, "o"))
    if method := METHODS.get(name):
        colour, marker = method.colour, method.marker
    return {"label": title_of(name), "color": colour, "marker": marker}


def with_looks(sessions: Sequence[SessionResults]) -> Iterator[tuple[SessionResults, Style]]:
    """The first five sessions, each with its label, colour and marker."""
    for session, (colour, marker) in zip(sessions, _SESSIONS, strict=False):
        yield session, {"label": plain(session.label), "color": colour, "marker": marker}


def chart(ax: Axes | None, xlabel: str = "", ylabel: str = "", height: float = 3.4) -> Axes:
    ax = canvas(ax, 5.5, height)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return ax


def row_chart(ax: Axes | None, xlabel: str, names: Sequence[str]) -> Axes:
    """A chart whose named rows 0, 1, ... run downwards."""
    ax = chart(ax, xlabel, height=1.4 + 0.22 * len(names))
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(max(len(names), 1) - 0.5, -0.5), axisbelow=True)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    return ax


def dots_in_row(ax: Axes, row: int, values: Floats, bar: float, **style: Any) -> None:
    style = {"ms": 3.4, "mew": 0} | style
    ax.plot(values, row + spread(len(values)), "o", **style)
    if len(values) > 1:
        ax.vlines(bar, row - 0.4, row + 0.4, colors=INK, linewidths=1.2, zorder=3)


def intervals(ax: Axes, estimates: Floats, style: Style, hollow: ArrayLike = False) -> None:
    """Draw each row's estimate, low and high end, beside a line at 0."""
    rows, (middles, low, high) = np.arange(len(estimates)), estimates.T
    ax.axvline(0, color=GREY, linewidth=0.6, linestyle="--")
    ax.hlines(rows, low, high, colors=style["color"], linewidths=1.1)
    hollow = np.broadcast_to(hollow, rows.shape)
    for chosen, face in ((~hollow, style["color"]), (hollow, "white")):
        ax.plot(middles[chosen], rows[chosen], linestyle="none", ms=4.5, mfc=face, **style)


def note_row(ax: Axes, row: float, text: str) -> None:
    ax.text(1.03, row, text, va="center", size="small", transform=ax.get_yaxis_transform())


def key_above(ax: Axes, columns: int) -> Axes:
    place: Style = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0, "ncols": columns}
    ax.legend(frameon=False, fontsize="small", columnspacing=1.2, labelspacing=0.35, **place)
    return ax


def log_scale(ax: Axes, axis: str, low: float, high: float) -> None:
    """Make an axis logarithmic, with plain numbers on it."""
    steps = [1, 1.5, 2, 3, 5, 7] if high < 8 * low else [1, 2, 5] if high < 1000 * low else [1]
    rounds = (step * 10.0**power for power in range(-4, 7) for step in steps)
    ticks = [tick for tick in rounds if low <= tick <= high]
    ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low, high)})
    (ax.xaxis if axis == "x" else ax.yaxis).set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()


def spread(count: int) -> Floats:
    """Offsets that keep the points of a row apart, the same on every run."""
    return np.asarray(0.5 * ((np.arange(count) * 0.618034 + 0.5) % 1) - 0.25)


def shade_below_diagonal(ax: Axes, low: float, high: float) -> Axes:
    ax.fill_between((low, high), (low, high), low, color=FAINT, alpha=0.5, linewidth=0, zorder=0)
    ax.set(xlim=(low, high), ylim=(low, high))
    return ax
