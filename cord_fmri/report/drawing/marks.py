"""What a drawing is made of. Places are in the drawing's own units, and sizes in points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from unicodedata import east_asian_width

import numpy as np
from matplotlib.colors import Colormap, ListedColormap, to_rgb
from numpy.typing import ArrayLike, NDArray

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.results.palette import NamedLabels

INK, GREY, FAINT = "#1a1a1a", "#6b6b6b", "#e3e3e3"
BLUE, ORANGE = "#0072b2", "#d55e00"
WHOLE_NAME = 48  # a width in lower-case letters, enough for the names that we give to networks
MOST_NAMED = 20  # networks in a key
Box = tuple[float, float, float, float]  # left, right, bottom, top


class Marker(NamedTuple):
    shape: str  # by Matplotlib's letters
    size: float
    face: str
    edge: str = INK
    edge_width: float = 0.25


class Dots(NamedTuple):
    points: Floats
    marker: Marker


class Lines(NamedTuple):
    points: Floats  # a row of NaN lifts the pen
    colour: str
    width: float = 0.6
    style: Literal["solid", "dashed", "filled"] = "solid"
    origin: tuple[float, float] = (0, 0)  # lines that differ only in this are stored once


class Label(NamedTuple):
    x: float
    y: float  # of its middle
    text: str
    colour: str = INK
    align: Literal["left", "center", "right"] = "left"
    style: Literal["small", "medium", "bold", "upright"] = "small"


class Raster(NamedTuple):
    values: NDArray[Any]  # the first row is at the top
    colours: Colormap
    limits: tuple[float, float]  # the values of the first and last colour
    box: Box


Mark = Dots | Lines | Label | Raster


@dataclass
class Drawing:
    """Marks in a frame, with a title above and a key below."""

    frame: Box
    marks: list[Mark]
    title: str = ""
    key: dict[str, Marker] = field(default_factory=dict)
    # With an `xlabel`, x gets an axis and its own scale, and `aspect` gives the frame's shape.
    xlabel: str = ""
    aspect: float = 0  # height over width

    def __post_init__(self) -> None:
        left, right, bottom, top = self.frame
        self.aspect = self.aspect or abs((top - bottom) / (right - left))

    def key_columns(self, inches: float) -> int:
        longest = max((len(shortened(name, WHOLE_NAME)) for name in self.key), default=0)
        return int(np.clip(inches // (0.3 + 0.055 * longest), 1, 4))


def paletted(codes: Integers, palette: Sequence[str] | Floats, box: Box) -> Raster:
    """A picture whose pixels are places in a list of colours."""
    return Raster(codes, ListedColormap(palette), (-0.5, len(palette) - 0.5), box)


def strokes(lines: Iterable[ArrayLike]) -> Floats:
    """Join lines' points, with the pen lifted between them."""
    lift = [[np.nan, np.nan]]
    return np.vstack([lift, *(part for line in lines for part in (line, lift))])


def rectangles(boxes: Iterable[Sequence[Any]]) -> Floats:
    return strokes(
        [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        for left, right, bottom, top in boxes
    )


def borders(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Flag the pixels where two labels meet, for a line that helps colour-blind readers."""
    found = np.zeros(labels.shape, dtype=bool)
    found[1:] = labels[1:] != labels[:-1]
    found[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return found


def networks_by_size(networks: NamedLabels) -> Integers:
    """The clusters of two or more, largest first."""
    sizes = networks.sizes
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]


def colour_key(networks: NamedLabels) -> dict[str, Marker]:
    """The key of a picture that shows networks by colour alone."""
    shown = networks_by_size(networks)[:MOST_NAMED]
    return {networks.names[label]: Marker("s", 5.5, networks.colours[label]) for label in shown}


def lightness(colour: str) -> float:
    red, green, blue = to_rgb(colour)
    return 0.3 * red + 0.59 * green + 0.11 * blue


def shortened(text: object, widest: int = 28) -> str:
    """A user's name as a label that is at most `widest` small letters wide."""
    words = "".join(letter if letter.isprintable() else " " for letter in str(text))
    widths = [
        2 if east_asian_width(letter) == "W" else 1 + 0.45 * letter.isupper() for letter in words
    ]
    if sum(widths) > widest:  # the end may be all that tells two names apart
        kept = np.searchsorted(np.cumsum(widths), widest - 2 - sum(widths[-9:]))
        words = f"{words[:kept]}…{words[-9:]}"
    return words
