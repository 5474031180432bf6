"""A session volume by volume: head motion and dropped volumes above the denoised series."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError
from cord_fmri.report.choice import has_series
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.marks import INK, Drawing, Label, Lines, Mark, Marker, Raster
from cord_fmri.report.drawing.matrix import cluster_order
from cord_fmri.results.session import SessionResults

_PIXELS = (300, 800)
_BESIDE = 0.06  # from the frame to the labels on its left, as a share of its width
_GREYS = colormaps["gray"].resampled(12).with_extremes(bad="white")
# Each reason for dropping a volume: its name, its colour, and its share of the trace's height.
_DROPPED = {
    "dummy": ("Dummy", "#a2d6f3", 0.45),
    "motion": ("Censored for motion", "#e8a673", 1.0),
    "outlier": ("Outliers", "#e3b5cf", 1.0),
    "missing": ("Missing", "#f7f097", 0.45),
}


def carpet(session: SessionResults) -> Drawing:
    """Draw a session's runs end to end: the series at heights 0 to 1, and head motion above."""
    if not session.runs:
        raise InputError(f"{session.label} is part of a session. Plot the whole session instead.")
    tables = [run.volumes for run in session.runs]
    motion = np.concatenate([table["framewise_displacement"].to_numpy(float) for table in tables])
    status = np.concatenate([table["status"].to_numpy() for table in tables])
    start, end = -0.5, len(status) - 0.5
    floor, height = (1.06, 0.45) if has_series(session) else (0.0, 1.0)
    height = height if (moved := np.isfinite(motion).any()) else 0.06
    drawn, key, counts = list[Mark](), {}, []
    for kind, (name, colour, share) in _DROPPED.items():
        changes = np.flatnonzero(np.diff(status == kind, prepend=False, append=False)) - 0.5
        if spans := [(*ends, floor, floor + share * height) for ends in changes.reshape(-1, 2)]:
            drawn.append(Lines(marks.rectangles(spans), colour, style="filled"))
            key[name] = Marker("s", 5.5, colour, edge_width=0)
            counts.append(f"{name.lower()}: {np.sum(status == kind)}")
    if moved:
        drawn += _trace(motion, session.settings["fd_thresh"], floor, height)
    if has_series(session):
        drawn.append(Raster(_standardised(session), _GREYS, (-2.5, 2.5), (start, end, 0, 1)))
        drawn.append(Label(-_BESIDE * end, 0.5, "Regions", INK, "center", "upright"))
    joins = np.cumsum([len(table) for table in tables])[:-1] - 0.5
    drawn.append(Lines(marks.strokes([(x, 0), (x, floor + height)] for x in joins), marks.BLUE, 1))
    title = marks.shortened(session.label) + (f" ({'; '.join(counts)})" if counts else "")
    aspect = 0.07 * moved + 0.108 * has_series(session)
    return Drawing((start, end, 0, floor + height), drawn, title, key, "Volume", aspect or 0.01)


def _trace(motion: Floats, threshold: float, floor: float, height: float) -> Iterator[Mark]:
    """Head motion on a scale of its own, which cuts off the highest peaks."""
    top = max(np.ceil(10 * min(np.nanmax(motion), 3 * (threshold or 1))) / 10, threshold or 0.1)
    count, levels = len(motion), floor + height * np.minimum(motion / top, 1)
    yield Lines(np.column_stack([np.arange(count), levels]), INK)
    yield Lines(np.array([(-0.5, floor), (-0.5, floor + height)]), INK)
    if threshold:
        level = floor + height * threshold / top
        yield Lines(np.array([(-0.5, level), (count - 0.5, level)]), marks.ORANGE, style="dashed")
    for y, text in ((floor, "0"), (floor + height, f"{top:g}")):
        yield Label(-0.5 - 0.01 * count, y, text, align="right")
    yield Label(-_BESIDE * count, floor + height / 2, "FD (mm)", INK, "center", "upright")


def _standardised(session: SessionResults) -> Floats:
    """Standardised series, one row per usable region in network order, thinned to fit a page."""
    runs = [run.array("timeseries") for run in session.runs]
    usable = np.all([np.isfinite(series).any(axis=0) for series in runs], axis=0)
    order = cluster_order(session.labels()) if session.recommended else np.flatnonzero(usable)
    runs = [series[:, order[:: math.ceil(len(order) / _PIXELS[0])]] for series in runs]
    values = np.vstack([(run - np.nanmean(run, axis=0)) / np.nanstd(run, axis=0) for run in runs])
    return values[:: math.ceil(len(values) / _PIXELS[1])].T
