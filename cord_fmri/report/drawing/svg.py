"""Drawings as an SVG file with editable text.

Figures are drawn for every subject's page, and Matplotlib's axes would take several times as long.
"""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from html import escape

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from PIL import Image

from cord_fmri.clustering.arrays import Floats
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.marks import INK, Dots, Drawing, Label, Lines, Mark, Raster

WIDE, NARROW = 7.2, 3.5  # inches: a journal's page, and one of its two columns
FONTS = ["DejaVu Sans", "Verdana", "Arial"]
TEXT_POINTS, _SMALL_POINTS = 7.25, 6
_TITLE, _AXIS, _KEY_LINE, _GAP = 16, 26, 9.5, 8  # the points of room that each takes
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def as_svg(
    drawings: Sequence[Drawing], columns: int = 1, inches: float = WIDE, indent: float = 0
) -> bytes:
    """Set drawings in rows, over one key. `indent` leaves inches for labels at the left."""
    width, left, top = 72 * inches, 72 * indent + _GAP / 2, 0.0
    step = (width - 72 * indent) / columns
    placed: list[Mark] = []
    for start in range(0, len(drawings), columns):
        row = drawings[start : start + columns]
        top += _TITLE * bool(row[0].title)
        for column, drawing in enumerate(row):
            placed += _placed(drawing, left + column * step, top, step - _GAP)
        top += max((step - _GAP) * each.aspect + _AXIS * bool(each.xlabel) for each in row)
    key = {name: marker for drawing in drawings for name, marker in drawing.key.items()}
    key_columns = replace(drawings[0], key=key).key_columns(inches - indent)
    rows = math.ceil(len(key) / key_columns)
    for place, (name, marker) in enumerate(key.items()):
        column, line = divmod(place, rows)
        x, y = left + 4 + column * (width - left) / key_columns, top + (line + 1) * _KEY_LINE
        placed.append(Dots(np.array([[x, y]]), marker))
        placed.append(Label(x + 6, y, marks.shortened(name, marks.WHOLE_NAME)))
    return _document(placed, width, top + rows * _KEY_LINE + _GAP * 0.75).encode()


def _placed(drawing: Drawing, left: float, top: float, width: float) -> Iterator[Mark]:
    """The drawing's marks, title and axis, in points from the sheet's top left corner."""
    low, high, last, first = drawing.frame
    bottom = top + width * drawing.aspect
    scale = np.array([width / (high - low), (bottom - top) / (last - first)])
    zero = (left, top) - scale * (low, first)
    for mark in drawing.marks:
        match mark:
            case Dots():
                yield mark._replace(points=zero + scale * mark.points)
            case Lines():
                x, y = zero + scale * mark.origin
                yield mark._replace(points=scale * mark.points, origin=(x, y))
            case Label():
                x, y = zero + scale * (mark.x, mark.y)
                yield mark._replace(x=x, y=y)
            case Raster():
                box = zero.repeat(2) + scale.repeat(2) * mark.box
                yield mark._replace(box=tuple(box))
    yield Label(left, top - 7, drawing.title, style="bold")
    if drawing.xlabel:
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
        places = {tick: zero[0] + scale[0] * tick for tick in ticks if low <= tick <= high}
        lines = [[(x, bottom), (x, bottom + 2.5)] for x in places.values()]
        yield Lines(marks.strokes([[(left, bottom), (left + width, bottom)], *lines]), INK)
        for tick, x in places.items():
            yield Label(x, bottom + 9, f"{tick:zg}", INK, "center", "medium")
        yield Label(left + width / 2, bottom + 20, drawing.xlabel, INK, "center", "medium")


def _document(placed: Sequence[Mark], width: float, height: float) -> str:
    shapes: dict[str, int] = {}  # each is written once, and then used by its number
    elements = []
    for mark in placed:
        if isinstance(mark, Dots | Lines):
            use = f'<use xlink:href="#s{shapes.setdefault(_shape(mark), len(shapes))}"'
            places = mark.points.tolist() if isinstance(mark, Dots) else [mark.origin]
            elements += [f'{use} x="{x:.1f}" y="{y:.1f}"/>' for x, y in places]
        else:
            elements.append(_text(mark) if isinstance(mark, Label) else _image(mark))
    defined = "".join(f'<path id="s{number}" {shape}/>' for shape, number in shapes.items())
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:.1f}pt" height="{height:.1f}pt" viewBox="0 0 {width:.1f} {height:.1f}" '
        f'font-family="{", ".join(FONTS)}, sans-serif" stroke-linejoin="round">'
        f'<defs>{defined}</defs><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(elements)}</svg>"
    )


def _shape(mark: Dots | Lines) -> str:
    """The attributes of a path."""
    if isinstance(mark, Dots):
        shape, size, face, edge, width = mark.marker
        path, dashes = _marker_path(shape, size), "none"
    else:
        face, edge = (mark.colour, "none") if mark.style == "filled" else ("none", mark.colour)
        path, width = _path(mark.points.tobytes()), mark.width
        dashes = "2.2 1" if mark.style == "dashed" else "none"
    paint = f'fill="{escape(face)}" stroke="{escape(edge)}" stroke-width="{width}"'
    return f'd="{path}" {paint} stroke-dasharray="{dashes}"'


@lru_cache(maxsize=32)  # the brain's outlines are the same on every page
def _path(points: bytes) -> str:
    words, command = [], "M"
    for x, y in np.frombuffer(points).reshape(-1, 2).tolist():
        if not (lifted := math.isnan(x + y)):
            words.append(f"{command}{x:.2f} {y:.2f}")
        command = "M" if lifted else " "
    return "".join(words)


@cache
def _marker_path(shape: str, size: float) -> str:
    style = MarkerStyle(shape, "full")
    large = style.get_transform() + Affine2D().scale(50, -50)  # so that a circle gets enough sides
    points: Floats = marks.strokes(style.get_path().to_polygons(large, closed_only=False))
    return _path((points * size / 50).tobytes())


def _text(label: Label) -> str:
    size = _SMALL_POINTS if label.style == "small" else TEXT_POINTS
    weight = "; font-weight: bold" * (label.style == "bold")
    place = f"translate({label.x:.1f} {label.y:.1f})" + " rotate(-90)" * (label.style == "upright")
    return (
        f'<text transform="{place}" y="{0.35 * size:.1f}" text-anchor="{_ANCHORS[label.align]}" '
        f'fill="{label.colour}" style="font-size: {size}px{weight}">{escape(label.text)}</text>'
    )


def _image(raster: Raster) -> str:
    values, colours, (low, high), (left, right, bottom, top) = raster
    codes = np.clip(
        (values.astype(np.float32) - low) * (colours.N / (high - low)), 0, colours.N - 1
    )
    codes[np.isnan(codes)] = colours.N
    palette = np.vstack([colours(np.arange(colours.N)), colours.get_bad()])[:, :3]
    palette = np.rint(255 * palette).astype(np.uint8)
    if len(palette) <= 256:  # a byte a pixel is smaller, and quicker to compress
        picture = Image.fromarray(codes.astype(np.uint8))
        picture.putpalette(palette.tobytes())
    else:
        picture = Image.fromarray(palette[codes.astype(int)])
    picture.save(file := io.BytesIO(), "png", compress_level=1)
    # Sharp pixels suit a matrix's cells, but in a picture that is shrunk they break thin lines.
    is_shrunk = min(np.divide(values.shape, [bottom - top, right - left])) > 1.5
    rendering = "auto" if is_shrunk else "crisp-edges; image-rendering: pixelated"
    return (
        f'<image x="{left:.2f}" y="{top:.2f}" width="{right - left:.2f}" '
        f'height="{bottom - top:.2f}" preserveAspectRatio="none" '
        f'style="image-rendering: {rendering}" '
        f'xlink:href="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
    )
