"""What all figures share: how methods and clusters look, and plain axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.report.text.words import baseline_kind, title_of
from cord_fmri.results.palette import NamedLabels

Style = dict[str, Any]
INK, GREY, FAINT = "#1a1a1a", "#6b6b6b", "#e3e3e3"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
SHAPES = "os^DvPX<>p*"
WHOLE_NAME = 48  # small letters, enough for the names that we give to networks
MOST_CURVES = 5  # sessions on one chart


class Look(NamedTuple):
    name: str
    colour: str
    marker: str


_BASELINE_LOOKS = {
    "ward": ("#333333", "D"),
    "kmeans": ("#777777", "v"),
    "average": ("#aaaaaa", "P"),
}


def look(name: str) -> Look:
    """The title, colour and marker of a method or a baseline."""
    if method := METHODS.get(name):
        return Look(method.title, method.colour, method.marker)
    return Look(title_of(name), *_BASELINE_LOOKS.get(baseline_kind(name), (GREY, "o")))


def session_look(place: int, label: str) -> Look:
    colours = (INK, "#cc79a7", "#56b4e9", "#e69f00", GREEN)
    return Look(plain(label), colours[place % len(colours)], SHAPES[place % len(SHAPES)])


def networks_by_size(networks: NamedLabels) -> Integers:
    """The clusters of two or more, largest first."""
    sizes = networks.sizes
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]


def lightness(colour: str) -> float:
    return float(np.dot(to_rgb(colour), (0.3, 0.59, 0.11)))


def plain(text: object, widest: int = 28) -> str:
    """A user's name as a label, `widest` small letters wide, that is not read as mathematics."""
    words = "".join(letter if letter.isprintable() else " " for letter in str(text))
    widths = [
        2 if east_asian_width(letter) == "W" else 1 + 0.45 * letter.isupper() for letter in words
    ]
    if sum(widths) > widest:  # the end may be all that tells two names apart
        kept = np.searchsorted(np.cumsum(widths), widest - 2 - sum(widths[-9:]))
        words = f"{words[:kept]}…{words[-9:]}"
    return words.replace("$", r"\$")


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or new ones that a notebook will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="compressed")[1]


def chart(ax: Axes | None, xlabel: str = "", ylabel: str = "", height: float = 3.4) -> Axes:
    ax = canvas(ax, 5.5, height)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return ax


def title(ax: Axes, text: str) -> None:
    # A fixed height spares matplotlib a search for room.
    ax.set_title(text, loc="left", y=1.0, fontsize="medium", fontweight="bold")


def key_above(ax: Axes, columns: int) -> None:
    spacing: Style = {
        "borderpad": 0,
        "borderaxespad": 0.6,
        "columnspacing": 1.2,
        "labelspacing": 0.35,
    }
    place: Style = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns}
    ax.legend(frameon=False, fontsize="small", **place, **spacing)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Make rows 0, 1, ... run downwards, each with its name. Text is far quicker than ticks."""
    ax.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
    beside = ax.get_yaxis_transform()
    for row, name in enumerate(names):
        ax.text(-0.02, row, name, ha="right", va="center", transform=beside)


def rule_rows(ax: Axes, count: int) -> None:
    across = ax.get_yaxis_transform()
    ax.hlines(range(count), 0, 1, colors=FAINT, linewidths=0.5, transform=across, zorder=0)
    ax.spines["left"].set_visible(False)


def log_scale(ax: Axes, axis: str, low: float, high: float) -> None:
    """Make an axis logarithmic, with plain numbers on it."""
    steps = [1, 1.5, 2, 3, 5, 7] if high < 8 * low else [1, 2, 5] if high < 1000 * low else [1]
    rounds = (step * 10.0**power for power in range(-4, 7) for step in steps)
    ticks = [tick for tick in rounds if low <= tick <= high]
    ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low, high)})
    (ax.xaxis if axis == "x" else ax.yaxis).set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()


def key_below(ax: Axes, entries: dict[str, Style], columns: int, width: float = 1) -> None:
    """Draw a key `width` times as wide as the axes, far sooner than a legend."""
    rows, line = math.ceil(len(entries) / columns), 1.3 * rcParams["font.size"] / 72
    for place, (name, style) in enumerate(entries.items()):
        column, row = divmod(place, rows)
        shift = ScaledTranslation(line / 2, -(row + 0.9) * line, ax.figure.dpi_scale_trans)
        at = ax.transAxes + shift
        ax.add_artist(Line2D([width * column / columns], [0], transform=at, clip_on=False, **style))
        label = "\N{EM SPACE}" + plain(name, WHOLE_NAME)
        ax.text(
            width * column / columns, 0, label, va="center_baseline", size="small", transform=at
        )


def spread(count: int, width: float = 0.3) -> Floats:
    """Offsets that keep the points of a row apart, the same on every run."""
    return np.asarray(width * (2 * ((np.arange(count) * 0.618034 + 0.5) % 1) - 1))
