"""The figures of networks, which a subject's page and the group's share."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from cord_fmri.report.blocks import Picture
from cord_fmri.report.drawing.choice import AnyResults, is_voxelwise
from cord_fmri.report.drawing.cortex import VIEW
from cord_fmri.report.drawing.glass import has_places
from cord_fmri.report.drawing.markers import colour_entries, key_entries, network_styles
from cord_fmri.report.drawing.style import Style, key_below, networks_by_size
from cord_fmri.report.pages.sheet import WIDE, Sheet
from cord_fmri.report.plots import brains
from cord_fmri.report.plots.panels import (
    MOST_PANELS,
    PANEL,
    PANEL_COLUMNS,
    panel_rows,
    plot_network_panels,
)
from cord_fmri.report.plots.slices import HEIGHT, plot_slices
from cord_fmri.report.plots.surface import has_surface, plot_surface
from cord_fmri.report.text.words import networks_of, sentence
from cord_fmri.results.session import SessionResults

MOST_SESSIONS = 4  # drawn on a page, whose time and length must not grow with a long study
_KEY_COLUMNS, _KEY_LINE = 3, 0.132
_HALF = WIDE / 2 - 0.1


def overview(results: AnyResults, method: str) -> Iterator[Picture]:
    """The first few sessions' networks, in the way that suits the atlas."""
    having = [session for session in results.sessions if method in session.methods]
    sessions = having[:MOST_SESSIONS]
    if is_voxelwise(results):
        yield from (_slices(results, method, scan) for scan in sessions if scan.image(method))
    elif results.settings["atlas_kind"] == "labels" and has_surface(sessions[0], method):
        yield _surfaces(results, method, sessions)
    else:
        yield from _glass_brains(results, method, sessions)


def _glass_brains(
    results: AnyResults, method: str, sessions: Sequence[SessionResults]
) -> Iterator[Picture]:
    if not has_places(sessions[0]):
        return
    styles, used = network_styles(results, method), set()
    sheet, cells = _grid(len(sessions), brains.SPAN[1] / brains.SPAN[0], len(styles) + 3)
    for session, ax in zip(sessions, cells, strict=True):
        used |= brains.draw_networks(ax, session, method, styles)
    _add_key(cells, key_entries(styles, used))
    caption = "Each hemisphere from its side, and both from above."
    if len(sessions) > 1:
        caption += " A network keeps its colour and shape in every session."
    yield sheet.picture(
        "networks", sentence(networks_of(method)), caption + _more(results, sessions), seg=method
    )


def panels(results: AnyResults, method: str) -> Iterator[Picture]:
    first = results.sessions[0]
    if is_voxelwise(results) or not has_places(first):
        return
    if (count := len(networks_by_size(first.named_labels(method)))) > 1:
        sheet, ax = panel_sheet(min(count, MOST_PANELS))
        plot_network_panels(results, method, ax=ax)
        which = f"{MOST_PANELS} largest " if count > MOST_PANELS else ""
        caption = f"The {which}networks of {first.label}, from the left and from above."
        yield sheet.picture("panels", "Network by network", caption, seg=method)


def panel_sheet(count: int) -> tuple[Sheet, Axes]:
    height = WIDE / PANEL_COLUMNS * PANEL[1] / PANEL[0] * panel_rows(count)
    sheet = Sheet(height + 0.22)
    return sheet, sheet.axes(0, 0, WIDE, height)


def _surfaces(results: AnyResults, method: str, sessions: Sequence[SessionResults]) -> Picture:
    key: dict[str, Style] = {}
    for session in sessions:
        key |= colour_entries(session.named_labels(method))
    sheet, cells = _grid(len(sessions), VIEW[1] / VIEW[0], len(key))
    for session, ax in zip(sessions, cells, strict=True):
        plot_surface(results, method, session.label, legend=False, ax=ax)
    _add_key(cells, key)
    caption = (
        "The inflated cortex from outside (above) and from the midline (below). Cortex without a "
        "usable region is grey. The cerebellum and subcortex are not shown."
    )
    heading = sentence(networks_of(method))
    return sheet.picture("surface", heading, caption + _more(results, sessions), seg=method)


def _slices(results: AnyResults, method: str, session: SessionResults) -> Picture:
    height = 2 * HEIGHT * (WIDE - 0.1)
    sheet = Sheet(height + 0.22 + _key_height(len(colour_entries(session.named_labels(method)))))
    plot_slices(results, method, session.label, ax=sheet.axes(0.05, 0.22, WIDE - 0.1, height))
    caption = (
        "Axial and coronal slices, with the left of the brain on the left. A cluster that was "
        "matched between sessions keeps its colour; voxels that joined no other are plain grey."
    )
    heading = f"{sentence(networks_of(method))} of {session.label}"
    return sheet.picture("slices", heading, caption, seg=method, **session_entity(session))


def session_entity(session: SessionResults) -> dict[str, str]:
    return {name: label for name, label in session.entities.items() if name == "ses"}


def _grid(count: int, aspect: float, key_length: int) -> tuple[Sheet, list[Axes]]:
    """Two sessions in a row, with room below for the key."""
    step = _HALF * aspect + 0.25
    sheet = Sheet(panel_rows(count, 2) * step + _key_height(key_length))
    cells = [divmod(place, 2) for place in range(count)]
    return sheet, [
        sheet.axes(0.05 + column * WIDE / 2, 0.22 + row * step, _HALF, _HALF * aspect)
        for row, column in cells
    ]


def _add_key(cells: list[Axes], entries: dict[str, Style]) -> None:
    across = WIDE / _HALF
    key_below(cells[(len(cells) - 1) // 2 * 2], entries, _KEY_COLUMNS, across)


def _key_height(length: int) -> float:
    return 0.08 + _KEY_LINE * panel_rows(length, _KEY_COLUMNS)


def _more(results: AnyResults, drawn: Sequence[SessionResults]) -> str:
    total = len(results.sessions)
    return f" Of {total:,} sessions, {len(drawn)} are drawn." if total > len(drawn) > 1 else ""
