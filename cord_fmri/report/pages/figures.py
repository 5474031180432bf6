"""The figures of a subject's page. The group's page also uses `networks`."""

from collections.abc import Iterator, Sequence

from cord_fmri.report.blocks import Picture
from cord_fmri.report.choice import AnyResults, has_series, is_voxelwise, measured_matrix, ordering
from cord_fmri.report.drawing import cortex, glass
from cord_fmri.report.drawing.carpet import carpet
from cord_fmri.report.drawing.marks import shortened
from cord_fmri.report.drawing.matrix import colour_limit, matrix
from cord_fmri.report.drawing.slices import slices
from cord_fmri.report.drawing.svg import as_svg
from cord_fmri.report.text.words import networks_of, sentence
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

MOST_SESSIONS = 4  # drawn on a page, whose time and length must not grow with a long study


def networks(results: AnyResults, method: str) -> Iterator[Picture]:
    """The first sessions' networks side by side, on a brain if the regions have places."""
    having = [session for session in results.sessions if method in session.methods]
    sessions, kind = having[:MOST_SESSIONS], results.settings["atlas_kind"]
    surfaces = [cortex.region_networks(each, method) for each in sessions if kind == "labels"]
    if is_voxelwise(results):
        if not sessions[0].image(method):
            return
        numbered = list(glass.network_markers(results, method))
        svg = as_svg([slices(session, method, "zy", numbered) for session in sessions])
        caption = "The brain's left is on the left. Voxels that joined no other are plain grey."
    elif drawn := [drawing for drawing in surfaces if drawing]:
        svg = as_svg(drawn, columns=2)
        caption = (
            "The cortex from outside (above) and from the midline (below); grey has no usable "
            "region. The cerebellum and subcortex are not shown."
        )
    elif glass.has_places(glass.centres(sessions[0])):
        markers = glass.network_markers(results, method)
        svg = as_svg([glass.networks(session, method, markers) for session in sessions], columns=2)
        caption = "Each hemisphere from its side, and both from above."
    else:
        yield matrices(sessions[:2], method)
        return
    title = sentence(networks_of(method))
    yield Picture(svg, title, caption + _left_off(len(having)), "networks", {"seg": method})


def matrices(sessions: Sequence[SessionResults], method: str) -> Picture:
    """The sessions' correlations, in the order of the first one's networks, if it has any."""
    first, tables = sessions[0], [measured_matrix(session, method) for session in sessions]
    order, limit = ordering(first, method), colour_limit(tables[0])
    drawings = [
        matrix(values, order, limit, shortened(session.label), named=session is first)
        for session, values in zip(sessions, tables, strict=True)
    ]
    caption = "Correlations" if "sub" in first.entities else "The group's mean correlations"
    caption += " between regions"
    caption += f", in the order of the networks of {first.label}" if method else ""
    caption += f". Darkest red is r = {limit:g}, darkest blue is -{limit:g}, and grey is missing."
    svg = as_svg(drawings, len(drawings), inches=1.45 + 2.15 * len(drawings), indent=1.45)
    return Picture(svg, "Connections", caption, "matrices")


def carpets(results: Results) -> Iterator[Picture]:
    """The first sessions' motion and series, one above the other."""
    sessions, series = results.sessions[:MOST_SESSIONS], has_series(results)
    runs = [run for session in sessions for run in session.runs]
    moved = any(run.volumes["framewise_displacement"].count() for run in runs)
    parts = ["The trace is head motion (FD); volumes above a dashed line are left out."] * moved
    parts += ["A row a region: stripes across all rows suggest motion or breathing."] * series
    if parts:
        parts += ["Blue lines part the runs."] * (len(runs) > len(sessions))
        caption = " ".join(parts) + _left_off(len(results.sessions))
        svg = as_svg(list(map(carpet, sessions)), indent=0.5)
        yield Picture(svg, "Volume by volume", caption, "carpet")


def _left_off(total: int) -> str:
    return f" Of {total:,} sessions, {MOST_SESSIONS} are drawn." if total > MOST_SESSIONS else ""
