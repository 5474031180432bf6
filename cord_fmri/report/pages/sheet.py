"""A figure of a journal's page width, laid out in inches and written as compact SVG."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from PIL import Image

from cord_fmri.report.blocks import Picture
from cord_fmri.report.drawing.style import INK

WIDE, NARROW = 7.2, 3.5  # inches: a journal's page, and one of its two columns
_STYLE = {
    "font.size": 7.25,  # which keeps "small" text at 6 pt
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "svg.fonttype": "none",  # text stays text, for editing and for every script
    "svg.hashsalt": "cord_fmri",  # or each run would give other ids
    "axes.linewidth": 0.6,
    "axes.titlepad": 4,
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
}


class Sheet:
    """Fixed places cost nothing, while matplotlib's layout engines draw everything twice."""

    def __init__(self, height: float, width: float = WIDE) -> None:
        self.figure, self.width, self.height = Figure((width, height)), width, height

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        bottom = 1 - (top + height) / self.height
        return self.figure.add_axes(
            (left / self.width, bottom, width / self.width, height / self.height)
        )

    def picture(self, suffix: str, title: str, caption: str, **entities: str) -> Picture:
        """`suffix` and `entities` name its file."""
        return Picture(suffix, entities, title, caption, self.svg(), self.width)

    def svg(self) -> bytes:
        buffer = io.StringIO()
        undated = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        FigureCanvasSVG(self.figure).print_svg(buffer, metadata=undated)  # type: ignore[no-untyped-call]
        # Split at the text elements, which hold users' words and must stay as they are.
        markup = buffer.getvalue()
        parts = re.split(r"(<text .*?</text>)", markup[markup.index("<svg") :])
        parts[::2] = map(_compact, parts[::2])
        return "".join(parts).encode()


def narrow_chart(top: float = 0.45) -> tuple[Sheet, Axes]:
    """A chart of one column, with `top` inches above it for a key."""
    sheet = Sheet(top + 2.25, NARROW)
    return sheet, sheet.axes(0.6, top, 2.75, 1.8)


@contextmanager
def house_style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        yield


def _compact(markup: str) -> str:
    """Round places to a hundredth of a point, and give a run of like markers one style."""
    parts = re.split(r'(<image [^>]*>| transform="[^"]*")', markup)
    parts[::2] = (re.sub(r"(\.\d\d)\d+", r"\1", " ".join(part.split())) for part in parts[::2])
    parts[1::2] = (re.sub(r'(?<=base64,)[^"]*', _with_palette, part) for part in parts[1::2])
    run = r'<use [^>]*?( style="[^"]*")/>(?: <use [^>]*?\1/>)+'
    joined = " ".join(parts)
    return re.sub(run, lambda uses: f"<g{uses[1]}>{uses[0].replace(uses[1], '')}</g>", joined)


def _with_palette(encoded: re.Match[str]) -> str:
    """Our images have few colours, and with a palette they take a third of the bytes."""
    image = Image.open(io.BytesIO(base64.b64decode(encoded[0]))).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
