"""A page's figures: laid out in inches, at most a journal's page wide, and written as SVG."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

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
    """A figure whose axes have fixed places, since a layout engine draws everything twice."""

    def __init__(self, height: float, width: float = WIDE) -> None:
        self.figure, self.width, self.height = Figure((width, height)), width, height

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        bottom = 1 - (top + height) / self.height
        return self.figure.add_axes(
            (left / self.width, bottom, width / self.width, height / self.height)
        )

    def picture(self, suffix: str, title: str, caption: str, **entities: str) -> Picture:
        """Finish the figure. `suffix` and `entities` name its file."""
        buffer, undated = io.BytesIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
        FigureCanvasSVG(self.figure).print_svg(buffer, metadata=undated)  # type: ignore[no-untyped-call]
        return Picture(suffix, entities, title, caption, buffer.getvalue(), self.width)


def fitted(plot: Callable[..., Axes], height: float, width: float = WIDE) -> Sheet:
    """Draw `plot(ax=...)` with room for all its labels. It is for what a study draws once."""
    sheet = Sheet(height, width)
    sheet.figure.set_layout_engine("constrained")
    plot(ax=sheet.figure.add_subplot())
    return sheet


@contextmanager
def house_style() -> Iterator[None]:
    """Draw with the same look, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        yield
