"""Small glass brains in rows: one for each network, or for each person."""

import math

import numpy as np
from matplotlib.axes import Axes

from cord_fmri.clustering.arrays import Flags
from cord_fmri.errors import counted
from cord_fmri.report.drawing.choice import AnyResults, pick
from cord_fmri.report.drawing.glass import Glass, View
from cord_fmri.report.drawing.style import (
    GREY,
    INK,
    Style,
    canvas,
    key_below,
    networks_by_size,
    plain,
)
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.text.scores import retest_matches
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

MOST_PANELS = 24
PANEL_COLUMNS = 4
PANEL = (372, 265)  # millimetres of the brain
_VIEWS = (View("side", (-1, 1), (82, 84)), View("top", (1, 1), (272, 110)))
_TITLE_LETTERS = 27
# For a region that is only in the set compared with, only in the panel's own, and in both.
_COMPARED: tuple[Style, ...] = (
    {"marker": "+", "ms": 3, "mec": "#555555", "mew": 0.5},
    {"marker": "^", "ms": 3.2, "mec": INK, "mew": 0.25},
    {"marker": "o", "ms": 3.8, "mec": INK, "mew": 0.25},
)


class Panels:
    """A grid of `count` brains, each from the left and from above."""

    def __init__(
        self, ax: Axes | None, session: SessionResults, count: int, columns: int = PANEL_COLUMNS
    ) -> None:
        rows = panel_rows(count, columns)
        self.ax = canvas(ax, 2.6 * columns, 1.75 * rows + 0.5)
        cells = [divmod(place, columns) for place in range(max(count, 1))]
        self.corners = [(column * PANEL[0], (rows - 1 - row) * PANEL[1]) for row, column in cells]
        self.glass = Glass(self.ax, session, _VIEWS, self.corners)
        self.ax.set(xlim=(0, columns * PANEL[0]), ylim=(0, rows * PANEL[1]))

    def name(self, place: int, title: str, about: str) -> None:
        """Title a panel. A long title's part in brackets gets a line of its own."""
        (x, y), (start, bracket, rest) = self.corners[place], title.partition(" (")
        lines: list[tuple[str, Style]] = (
            [(about, {"color": GREY, "size": "small"})] if about else []
        )
        if bracket and len(title) > _TITLE_LETTERS - 3:
            title = start
            lines.append((plain(f"({rest}", 36), {"size": "small"}))
        lines.append((plain(title, _TITLE_LETTERS), {"fontweight": "bold"}))
        for line, (text, style) in enumerate(lines):
            self.ax.text(x + 4, y + 189 + 23 * line, text, **style)

    def mark(self, place: int, chosen: Flags, style: Style) -> None:
        self.glass.mark(self.glass.places(chosen, place), **style)

    def compare(self, place: int, own: Flags, other: Flags, colour: str) -> None:
        for chosen, style in zip((other & ~own, own & ~other, own & other), _COMPARED, strict=True):
            self.mark(place, chosen, {"mfc": colour} | style)

    def explain_comparison(self, own: str, other: str) -> None:
        names = (f"Only in {other}", f"Only in {own}", "In both")
        entries = [
            (name, {"mfc": GREY} | style) for name, style in zip(names, _COMPARED, strict=True)
        ]
        key_below(self.ax, dict(reversed(entries)), PANEL_COLUMNS)


def panel_rows(count: int, columns: int = PANEL_COLUMNS) -> int:
    return max(1, math.ceil(count / columns))


@with_shared_parts
def plot_network_panels(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    most: int = MOST_PANELS,
    ax: Axes | None = None,
) -> Axes:
    """Plot a glass brain for each network, and for a scored session its match in the retest.

    Parameters
    ----------
    most : int, default 24
        How many networks to draw, from the largest.

    Examples
    --------
    >>> ax = plot_network_panels(results, most=2)
    """
    scan, method = pick(results, method, session)
    networks = scan.named_labels(method)
    shown, sizes = networks_by_size(networks)[:most], networks.sizes
    panels = Panels(ax, scan, len(shown))
    matched = retest_matches(results, scan, method) if isinstance(results, Results) else None
    later = matched.retest.labels(method) if matched else networks.labels
    for place, label in enumerate(shown):
        about, match = counted(sizes[label], "region"), label
        if matched:
            match = matched.labels[label]
            about += f", Dice {matched.dice[label]:.2f}" if match >= 0 else ", no match"
        again = np.asarray((later == match) & (later >= 0))
        panels.compare(place, networks.labels == label, again, networks.colours[label])
        panels.name(place, networks.names[label], about)
    if matched:
        panels.explain_comparison(scan.label, matched.retest.label)
    return panels.ax
