"""Regions on glass brains, in millimetres: all networks on one brain, or small brains in rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib.colors import same_color, to_hex, to_rgb
from matplotlib.path import Path as Curve

from cord_fmri.analysis.naming.lobes import MNI_BOX, coordinates, in_mni
from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.geometry import nilearn_file
from cord_fmri.report.choice import AnyResults, having
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.marks import GREY, INK, Dots, Drawing, Label, Lines, Mark, Marker
from cord_fmri.report.text.words import tally
from cord_fmri.results.palette import ALONE
from cord_fmri.results.session import SessionResults

Layers = Sequence[tuple[Flags, Marker]]  # which regions get each marker
MOST_PANELS = 24
SIZES = dict.fromkeys("os^DvPX<>p*", 4.8) | {"s": 3.9, "D": 3.5, "*": 6.2, "o": 4.3}  # by shape
# nilearn's scale and shift from each of its schematics to MNI space.
_TO_MNI = {"side": ((0.38, 0.38), (-108, -70)), "top": ((0.36, 0.37), (-71, -107))}
_PANEL = (372, 265)
_TITLE_LETTERS = 27
# By the least share of each grade: the marker's size, and how much of its colour it keeps.
_GRADES = {0.1: (1.6, 0.2), 0.25: (2.5, 0.45), 0.5: (3.4, 0.75), 0.75: (4.3, 1.0)}


class View(NamedTuple):
    schematic: str  # "side" or "top"
    scale: tuple[float, float]
    origin: tuple[float, float]
    hemisphere: int = 0  # -1 shows only the left, and 1 only the right

    def project(self, points: Floats) -> Floats:
        shown = points[points[:, 0] * self.hemisphere >= 0] if self.hemisphere else points
        return shown[:, [1, 2] if self.schematic == "side" else [0, 1]] * self.scale + self.origin


class Panel(NamedTuple):
    title: str
    about: str
    layers: Layers


TWO_VIEWS = (View("side", (-1, 1), (82, 84)), View("top", (1, 1), (272, 110)))
_THREE_VIEWS = (
    View("side", (-1, 1), (82, 234), hemisphere=-1),
    View("side", (1, 1), (112, 72), hemisphere=1),
    View("top", (1.45, 1.45), (306, 182)),
)


def centres(session: SessionResults) -> Floats:
    return coordinates(session.regions)


def has_places(points: Floats) -> bool:
    return bool(np.isfinite(points).all(axis=1).any())


def required_centres(session: SessionResults) -> Floats:
    if not has_places(points := centres(session)):
        raise InputError(
            "These regions have no coordinates, so they cannot be drawn on a brain. "
            "Run the analysis with an --atlas that has them."
        )
    return points


def brains(session: SessionResults, shown: Sequence[tuple[Sequence[View], Layers]]) -> list[Mark]:
    """Draw each set of layers in its views. Places outside MNI space get no outline."""
    points, drawn = required_centres(session), list[Mark]()
    placed = np.isfinite(points).all(axis=1)
    if not (outlined := in_mni(session.entities, points)):
        low, high = points[placed].min(axis=0), points[placed].max(axis=0)
        scale = 0.8 / max(((high - low) / np.ptp(MNI_BOX, axis=0)).max(), 1e-9)
        points = (points - (low + high) / 2) * scale + MNI_BOX.mean(axis=0)
    for views, layers in shown:
        for view in views if outlined else ():
            folds, contour = (lines * view.scale for lines in outlines(view.schematic))
            drawn.append(Lines(folds, "#d4d4d4", 0.45, origin=view.origin))
            drawn.append(Lines(contour, "#8a8a8a", origin=view.origin))
        for chosen, marker in layers:
            if len(own := points[chosen & placed]):
                drawn.append(Dots(np.vstack([view.project(own) for view in views]), marker))
    return drawn


def networks(session: SessionResults, method: str, markers: Mapping[str, Marker]) -> Drawing:
    """A session's networks from the left, the right and above."""
    named = session.named_labels(method)
    labels, sizes = named.labels, named.sizes
    shown = [label for label in marks.networks_by_size(named) if named.names[label] in markers]
    alone = (labels >= 0) & (sizes[labels] == 1)
    others = (labels >= 0) & ~alone & ~np.isin(labels, shown)
    unnamed = {
        "Other clusters": (others, Marker("o", 3, "white", GREY, 0.6)),
        "Singleton": (alone, Marker("o", 1.8, ALONE, edge_width=0)),
        "Unusable": (labels < 0, Marker("x", 3, INK, edge_width=0.6)),
    }
    own = {named.names[label]: (labels == label, markers[named.names[label]]) for label in shown}
    shrink = min(1, (300 / len(labels)) ** 0.4)
    layers = [
        (chosen, marker._replace(size=shrink * marker.size))
        for chosen, marker in (*unnamed.values(), *own.values())
    ]
    drawn = brains(session, [(_THREE_VIEWS, layers)])
    sides = (("L", 4, 310), ("R", 4, 148), ("L", 215, 290), ("R", 390, 290))
    drawn += [Label(x, y, letter, GREY) for letter, x, y in sides]
    key = {name: marker for name, (chosen, marker) in (own | unnamed).items() if chosen.any()}
    title = f"{marks.shortened(session.label)}: {tally(method, sizes)}"
    return Drawing((0, 420, 0, 320), drawn, title, key)


def network_markers(results: AnyResults, method: str) -> dict[str, Marker]:
    """A marker for each of the largest networks of any session, so that not only colours differ."""
    found = []
    for place, session in enumerate(having(results, method)):
        named = session.named_labels(method)
        sizes = named.sizes
        found += [
            (-sizes[label], place, named.names[label], named.colours[label])
            for label in marks.networks_by_size(named)
        ]
    # While there is room for all of the first session's networks, none gives way to a later one's.
    few = sum(place == 0 for _, place, _, _ in found) <= marks.MOST_NAMED
    markers: dict[str, Marker] = {}
    gaps: dict[str, list[float]] = {shape: [2] for shape in SIZES}
    for *_, name, colour in sorted(found, key=lambda entry: (few and entry[1] > 0, entry)):
        if name not in markers and len(markers) < marks.MOST_NAMED:
            # Networks that must share a shape differ in lightness, which all can see.
            light = marks.lightness(colour)
            shape = max(gaps, key=lambda shape: min(abs(light - other) for other in gaps[shape]))
            gaps[shape].append(light)
            markers[name] = Marker(shape, SIZES[shape], colour)
    return markers


def panels(
    session: SessionResults, shown: Sequence[Panel], key: dict[str, Marker], columns: int = 4
) -> Drawing:
    """Small brains in rows, each from the left and from above."""
    rows, each, titles = max(1, math.ceil(len(shown) / columns)), [], list[Label]()
    for place, panel in enumerate(shown):
        x, y = place % columns * _PANEL[0], (rows - 1 - place // columns) * _PANEL[1]
        views = [v._replace(origin=(v.origin[0] + x, v.origin[1] + y)) for v in TWO_VIEWS]
        each.append((views, panel.layers))
        titles += _panel_title(panel, x + 4, y + 196)
    frame = (0, columns * _PANEL[0], 0, rows * _PANEL[1])
    return Drawing(frame, [*brains(session, each), *titles], key=key)


def _panel_title(panel: Panel, x: float, y: float) -> Iterator[Label]:
    """Yield a panel's labels, lowest first. A long title's bracketed part gets its own line."""
    title, (start, bracket, rest) = panel.title, panel.title.partition(" (")
    if panel.about:
        yield Label(x, y, panel.about, GREY)
        y += 23
    if bracket and len(title) > _TITLE_LETTERS - 3:
        yield Label(x, y, marks.shortened(f"({rest}", 36))
        title, y = start, y + 23
    yield Label(x, y, marks.shortened(title, _TITLE_LETTERS), style="bold")


def compared(own: Flags, other: Flags, colour: str) -> Layers:
    return list(zip((other & ~own, own & ~other, own & other), _comparing(colour), strict=True))


def compared_key(own: str, other: str) -> dict[str, Marker]:
    names = ("In both", f"Only in {own}", f"Only in {other}")
    return dict(zip(names, _comparing(GREY)[::-1], strict=True))


def _comparing(colour: str) -> list[Marker]:
    """The markers of a region that is only in the other set, only in one's own, and in both."""
    return [
        Marker("+", 3, colour, "#555555", 0.5),
        Marker("^", 3.2, colour),
        Marker("o", 3.8, colour),
    ]


def graded(shares: Floats, colour: str) -> Layers:
    grades = np.searchsorted(list(_GRADES), np.nan_to_num(shares), side="right") - 1
    return [(grades == grade, _grade(least, colour)) for grade, least in enumerate(_GRADES)]


def graded_key(ending: str) -> dict[str, Marker]:
    return {f"From {least:.0%} {ending}": _grade(least, GREY) for least in _GRADES}


def _grade(least: float, colour: str) -> Marker:
    size, strength = _GRADES[least]
    return Marker("o", size, to_hex(1 - strength * (1 - np.array(to_rgb(colour)))), INK, 0.2)


@cache
def outlines(schematic: str) -> tuple[Floats, Floats]:
    """The folds and the contour of nilearn's glass brain, from the "side" or the "top"."""
    file = nilearn_file(f"plotting/glass_brain_files/brain_schematics_{schematic}.json")
    layers: tuple[list[Floats], list[Floats]] = [], []
    for path in read_json(file)["paths"]:
        bold = same_color(path["edgecolor"], "black") and path["linewidth"] > 1
        for item in path["items"]:
            points = item["pts"]
            code = {2: Curve.LINETO, 3: Curve.CURVE3, 4: Curve.CURVE4}[len(points)]
            curve = Curve(points, [Curve.MOVETO] + [code] * (len(points) - 1))
            layers[bool(bold)].extend(map(np.asarray, curve.to_polygons(closed_only=False)))
    scale, shift = _TO_MNI[schematic]
    folds, contour = (marks.strokes(lines) * scale + shift for lines in layers)
    return folds, contour
