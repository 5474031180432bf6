"""The figures of a subject's scores and data."""

import math
from collections.abc import Iterator

from matplotlib.image import AxesImage

from cord_fmri.report.blocks import Picture
from cord_fmri.report.drawing.choice import is_voxelwise
from cord_fmri.report.drawing.style import plain, title
from cord_fmri.report.pages.network_figures import session_entity
from cord_fmri.report.pages.sheet import Sheet, narrow_chart
from cord_fmri.report.plots import quality_charts, subject_charts
from cord_fmri.report.plots.matrices import (
    MOST_CLUSTERS,
    between_clusters,
    colour_limit,
    draw_correlations,
    estimate_name,
    measured_matrix,
)
from cord_fmri.report.text.words import session_name
from cord_fmri.results.subject import Results

_PRINTED_PIXELS = 540


def matrices(results: Results) -> Iterator[Picture]:
    first, method = results.clustered, results.clustered.recommended
    compared = [first, *results.retests[:1]]
    if is_voxelwise(results):
        panels = [(scan.label, *between_clusters(scan, method)) for scan in compared]
        left, step, side = 1.4, 3.3, 1.85
        caption = (
            f"Mean correlations between the voxels of each scan's own largest clusters (at most "
            f"{MOST_CLUSTERS}). The diagonal is the mean within a cluster."
        )
    else:
        tables = [(scan.label, measured_matrix(scan, method)) for scan in compared]
        tables.insert(1, (estimate_name(method), first.estimate(method)))
        networks = first.named_labels(method)
        panels = [(name, table.to_numpy(float), networks) for name, table in tables]
        left, step, side = 1.45, 1.75, 1.69
        caption = (
            f"The regions of every panel are in the order of the networks of "
            f"{session_name(first.label)}, which the estimate was made from. A grey stripe is a "
            "region that the retest lacks."
        )
    sheet, limit = Sheet(side + 0.32), colour_limit(panels[0][1])
    for column, (name, values, networks) in enumerate(panels):
        ax = sheet.axes(left + step * column, 0.24, side, side)
        image = draw_correlations(ax, values, networks, limit, not column or is_voxelwise(results))
        _coarsen(image)
        title(ax, plain(name))
    _colour_bar(sheet, image, left + step * (len(panels) - 1) + side + 0.08, limit)
    yield sheet.picture("matrices", "Correlations", caption, seg=method)


def duration(results: Results) -> Iterator[Picture]:
    if results.duration is not None:
        sheet, ax = narrow_chart()
        subject_charts.plot_duration(results, ax=ax)
        caption = (
            "More and more of the earlier data is fitted, and scored on the last retest. Where a "
            "curve is still rising, a longer scan would help."
        )
        yield sheet.picture("duration", "How long to scan", caption)


def threshold(results: Results) -> Iterator[Picture]:
    if results.clustered.crossvalidation is not None:
        sheet, ax = narrow_chart(0.55)
        subject_charts.plot_crossvalidation(results, results.clustered.label, ax=ax)
        caption = (
            "A higher threshold merges more. The loss is the error in predicting held-out parts "
            "of the same scan; the rule accepts some more than the least, to avoid singletons."
        )
        yield sheet.picture("crossvalidation", "Cross-validation", caption)
    if results.loss is not None:
        sheet, ax = narrow_chart(0.55)
        subject_charts.plot_loss(results, ax=ax)
        caption = (
            "The distance from each estimate to the retest's whitened matrix, and the numbers of "
            "clusters that the two thresholds give. The retest only scores: it chose nothing."
        )
        yield sheet.picture("loss", "Loss in the retest", caption)


def carpets(results: Results) -> Iterator[Picture]:
    for session in results.sessions:
        has_motion = any(run.volumes["framewise_displacement"].count() for run in session.runs)
        if is_voxelwise(results) and not has_motion:
            continue
        height = 0.8 if is_voxelwise(results) else 1.6 if has_motion else 1.2
        sheet = Sheet(height + 0.62)
        quality_charts.plot_carpet(results, session.label, ax=sheet.axes(0.6, 0.24, 6.5, height))
        parts = ["FD, with any limit for censoring dashed."] if has_motion else []
        if not is_voxelwise(results):
            parts.append(
                "Denoised series, a row a region, in the order of the networks. Stripes across all "
                "rows suggest motion or breathing; dropped volumes are blank."
            )
        if len(session.runs) > 1:
            parts.append("Blue lines part the runs.")
        heading = f"The volumes of {session.label}"
        yield sheet.picture("carpet", heading, " ".join(parts), **session_entity(session))


def _coarsen(image: AxesImage) -> None:
    """Keep no more pixels and shades than print can show."""
    values = image.get_array()
    assert values is not None
    step = math.ceil(len(values) / _PRINTED_PIXELS)
    image.set(data=values[::step, ::step], cmap=image.cmap.resampled(63))


def _colour_bar(sheet: Sheet, image: AxesImage, left: float, limit: float) -> None:
    bar = sheet.axes(left, 0.6, 0.07, 1.05)
    ramp = [[value * limit / 32] for value in range(32, -33, -1)]
    extent = (0, 1, -limit, limit)
    bar.imshow(ramp, image.cmap, aspect="auto", extent=extent, interpolation="none")
    bar.set(xticks=[], yticks=[-limit, 0, limit])
    bar.yaxis.tick_right()
    bar.text(0.5, 1.06, "r", ha="center", style="italic", transform=bar.transAxes)
