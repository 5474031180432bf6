"""The two figures of a subject's page. Every subject pays for them, so they are few and plain."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from cord_fmri.report.blocks import Picture
from cord_fmri.report.drawing.choice import AnyResults, has_series, is_voxelwise
from cord_fmri.report.drawing.cortex import VIEW
from cord_fmri.report.drawing.glass import has_places
from cord_fmri.report.drawing.markers import colour_entries, key_entries, network_styles
from cord_fmri.report.drawing.style import Style, key_below, plain, title
from cord_fmri.report.pages.sheet import WIDE, Sheet
from cord_fmri.report.plots import brains, slices
from cord_fmri.report.plots.matrices import (
    colour_limit,
    draw_correlations,
    measured_matrix,
    ordering,
)
from cord_fmri.report.plots.quality_charts import plot_carpet
from cord_fmri.report.plots.surface import on_surface, plot_surface
from cord_fmri.report.text.words import networks_of, sentence
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

MOST_SESSIONS = 4  # drawn on a page, whose time and length must not grow with a long study
_KEY_COLUMNS, _KEY_LINE = 3, 0.132


def networks(results: AnyResults, method: str) -> Iterator[Picture]:
    """The first sessions' networks side by side, on a brain if the regions have places."""
    having = [session for session in results.sessions if method in session.methods]
    sessions, key = having[:MOST_SESSIONS], dict[str, Style]()
    for session in sessions:
        key |= colour_entries(session.named_labels(method))
    if is_voxelwise(results) and sessions[0].image(method):
        sheet, cells = _grid(len(sessions), 2 * slices.HEIGHT, len(key), columns=1)
        for session, ax in zip(sessions, cells, strict=True):
            slices.plot_slices(results, method, session.label, legend=False, ax=ax)
        caption = "The brain's left is on the left. Voxels that joined no other are plain grey."
    elif results.settings["atlas_kind"] == "labels" and on_surface(sessions[0], method):
        sheet, cells = _grid(len(sessions), VIEW[1] / VIEW[0], len(key))
        for session, ax in zip(sessions, cells, strict=True):
            plot_surface(results, method, session.label, legend=False, ax=ax)
        caption = (
            "The cortex from outside (above) and from the midline (below); grey has no usable "
            "region. The cerebellum and subcortex are not shown."
        )
    elif not is_voxelwise(results) and has_places(sessions[0]):
        styles, used = network_styles(results, method), set[str]()
        sheet, cells = _grid(len(sessions), brains.SPAN[1] / brains.SPAN[0], len(styles) + 3)
        for session, ax in zip(sessions, cells, strict=True):
            used |= brains.draw_networks(ax, session, method, styles)
        key = key_entries(styles, used)
        caption = "Each hemisphere from its side, and both from above."
    else:
        yield from [] if is_voxelwise(results) else [matrices(sessions[:2], method)]
        return
    corner = [ax for ax in cells if ax.get_position().x0 < 0.25][-1]
    key_below(corner, key, _KEY_COLUMNS, 1 / corner.get_position().width)
    caption += _left_off(len(having))
    yield sheet.picture("networks", sentence(networks_of(method)), caption, seg=method)


def matrices(sessions: Sequence[SessionResults], method: str) -> Picture:
    """The sessions' correlations, in the order of the first one's networks, if it has any."""
    first, side = sessions[0], 2.0
    tables = [measured_matrix(session, method) for session in sessions]
    named, caption = ordering(first, method), "Correlations between regions"
    caption += f", in the order of the networks of {first.label}" if method else ""
    sheet, limit = Sheet(side + 0.3, 1.5 + (side + 0.15) * len(tables)), colour_limit(tables[0])
    for column, (session, values) in enumerate(zip(sessions, tables, strict=True)):
        ax = sheet.axes(1.5 + (side + 0.15) * column, 0.24, side, side)
        draw_correlations(ax, values, named, limit, with_names=not column)
        title(ax, plain(session.label))
    caption += f". Darkest red is r = {limit:g}, darkest blue is -{limit:g}, and grey is missing."
    return sheet.picture("matrices", "Connections", caption)


def carpets(results: Results) -> Iterator[Picture]:
    """The first sessions' motion and series, one above the other."""
    sessions, series = results.sessions[:MOST_SESSIONS], has_series(results)
    moved = any(_has_motion(session) for session in sessions)
    if not (height := 0.45 * moved + 0.7 * series):
        return
    sheet = Sheet((height + 0.6) * len(sessions))
    for row, session in enumerate(sessions):
        ax = sheet.axes(0.6, 0.22 + (height + 0.6) * row, 6.5, height)
        plot_carpet(results, session.label, ax=ax)
    parts = ["The trace is head motion (FD); volumes above a dashed line are left out."] * moved
    if series:
        parts.append("A row a region: stripes across all rows suggest motion or breathing.")
    if any(len(session.runs) > 1 for session in sessions):
        parts.append("Blue lines part the runs.")
    caption = " ".join(parts) + _left_off(len(results.sessions))
    yield sheet.picture("carpet", "Volume by volume", caption)


def _has_motion(session: SessionResults) -> bool:
    return any(run.volumes["framewise_displacement"].count() for run in session.runs)


def _grid(count: int, aspect: float, entries: int, columns: int = 2) -> tuple[Sheet, list[Axes]]:
    """Axes in rows, with room below for a key of so many entries."""
    width = WIDE / columns - 0.1
    step, key = width * aspect + 0.25, 0.08 + _KEY_LINE * math.ceil(entries / _KEY_COLUMNS)
    sheet = Sheet(math.ceil(count / columns) * step + key)
    return sheet, [
        sheet.axes(0.05 + column * WIDE / columns, 0.22 + row * step, width, width * aspect)
        for row, column in (divmod(place, columns) for place in range(count))
    ]


def _left_off(total: int) -> str:
    return f" Of {total:,} sessions, {MOST_SESSIONS} are drawn." if total > MOST_SESSIONS else ""
