"""Charts of the data's quality."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import InputError
from cord_fmri.report.drawing.choice import has_series, refuse_map, unit
from cord_fmri.report.drawing.heatmap import cluster_order
from cord_fmri.report.drawing.style import (
    GREY,
    INK,
    MOST_CURVES,
    ORANGE,
    Style,
    chart,
    key_above,
    plain,
    session_look,
    title,
)
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

_CARPET_PIXELS = (300, 800)
_DROPPED = {
    "dummy": ("Dummy", "#56b4e9", 0.45),
    "motion": ("Censored for motion", ORANGE, 1.0),
    "outlier": ("Outliers", "#cc79a7", 1.0),
    "missing": ("Missing", "#f0e442", 0.45),
}


@with_shared_parts
def plot_carpet(
    results: Results, session: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot head motion and dropped volumes above the denoised series, with the runs end to end.

    Parameters
    ----------
    session : str or int, optional
        A whole session's label; by default the first.

    Examples
    --------
    >>> ax = plot_carpet(results, 2)
    """
    scan = results.session(session)
    if not scan.runs:
        raise InputError(f"{scan.label} is part of a session. Plot the whole session instead.")
    tables = [run.volumes for run in scan.runs]
    volumes = pd.concat(tables, ignore_index=True)
    ax = chart(ax, "Volume")
    motion = volumes["framewise_displacement"].to_numpy(float)
    # The carpet fills heights 0 to 1 and the trace lies above it, so one pair of axes holds both.
    floor, height = (1.06, 0.45) if has_series(results) else (0.0, 1.0)
    ticks: dict[float, str] = {}
    if np.isfinite(motion).any():
        threshold = results.settings["fd_thresh"]
        top = max(np.ceil(10 * min(np.nanmax(motion), 3 * (threshold or 1))) / 10, threshold or 0.1)
        ax.plot(floor + height * np.minimum(motion / top, 1), color=INK, lw=0.6, clip_on=False)
        if threshold:
            ax.axhline(floor + height * threshold / top, color=ORANGE, lw=0.6, linestyle="--")
        ticks = {floor: "0", floor + height: f"{top:g}"}
        _side_label(ax, floor + height / 2, "FD (mm)")
    else:
        height = 0.06
    if has_series(results):
        _draw_carpet(ax, scan, len(volumes))
    _mark_dropped(ax, volumes["status"], floor, height)
    joins = np.cumsum([len(table) for table in tables])[:-1] - 0.5
    ax.vlines(joins, 0, floor + height, colors="#0072b2", linewidths=1)
    ax.set(xlim=(-0.5, len(volumes) - 0.5), ylim=(0, floor + height))
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.spines["left"].set(bounds=(floor, floor + height), visible=bool(ticks))
    title(ax, plain(scan.label))
    return ax


def _draw_carpet(ax: Axes, session: SessionResults, length: int) -> None:
    runs = [run.array("timeseries") for run in session.runs]
    usable = np.all([np.isfinite(series).any(axis=0) for series in runs], axis=0)
    order = cluster_order(session.labels()) if session.recommended else np.flatnonzero(usable)
    values = np.vstack([_standardised(series, order) for series in runs]).T
    rows, columns = (
        math.ceil(size / most) for size, most in zip(values.shape, _CARPET_PIXELS, strict=True)
    )
    shades = colormaps["gray"].resampled(12).with_extremes(bad="white")
    shown, extent = values[::rows, ::columns], (-0.5, length - 0.5, 0, 1)
    ax.imshow(
        shown, shades, vmin=-2.5, vmax=2.5, extent=extent, aspect="auto", interpolation="none"
    )
    _side_label(ax, 0.5, "Regions")


def _standardised(series: Floats, order: Integers) -> Floats:
    chosen = series[:, order]
    return np.asarray((chosen - np.nanmean(chosen, axis=0)) / np.nanstd(chosen, axis=0))


def _side_label(ax: Axes, height: float, text: str) -> None:
    place = {"ha": "right", "va": "center", "rotation": 90}
    ax.text(-0.045, height, text, place, transform=ax.get_yaxis_transform())


def _mark_dropped(ax: Axes, status: "pd.Series[str]", floor: float, height: float) -> None:
    handles = []
    for kind, (name, colour, share) in _DROPPED.items():
        changes = np.flatnonzero(np.diff(status == kind, prepend=False, append=False)) - 0.5
        if spans := [(start, stop - start) for start, stop in changes.reshape(-1, 2)]:
            ax.broken_barh(spans, (floor, share * height), color=colour, alpha=0.55, lw=0, zorder=1)
            label = f"{name}: {(status == kind).sum()}"
            handles.append(Patch(color=colour, alpha=0.55, linewidth=0, label=label))
    if handles:
        place: Style = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderpad": 0, "ncols": 4}
        ax.legend(handles=handles, frameon=False, fontsize="small", **place)


@with_shared_parts
def plot_autocorrelation(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot the first five sessions' autocorrelation, before prewhitening (dashed) and after.

    Examples
    --------
    >>> ax = plot_autocorrelation(results)
    """
    refuse_map(results)
    ax = chart(ax, "Lag (volumes)", "Autocorrelation")
    ax.axhline(0, color=GREY, linewidth=0.6)
    whitened = results.settings["prewhiten"] != "none"
    for place, session in enumerate(results.sessions[:MOST_CURVES]):
        name, colour, marker = session_look(place, session.label)
        curves = [("Before", "--", "white")]
        if whitened:
            curves.append(("After", "-", colour))
        for when, dashes, face in curves:
            values = np.array(session.record[f"Autocorrelation{when}"], dtype=float)
            label = f"{name}, {when.lower()}" if whitened else name
            style: Style = {
                "ls": dashes,
                "lw": 0.9,
                "marker": marker,
                "ms": 3,
                "mfc": face,
                "mew": 0.7,
            }
            ax.plot(np.arange(len(values)) + 1, values, color=colour, label=label, **style)
    key_above(ax, 2)
    return ax


@with_shared_parts
def plot_coverage(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot the share of each region that has signal, in the first five sessions.

    Parameters
    ----------
    results : Results
        From `load_results`, of an analysis of images.

    Examples
    --------
    The example's series were not extracted from images, so there is nothing to plot:

    >>> plot_coverage(results)
    Traceback (most recent call last):
    cord_fmri.errors.InputError: These series were extracted elsewhere, ...
    """
    refuse_map(results)
    if not np.isfinite(_coverage(results.first)).any():
        raise InputError("These series were extracted elsewhere, so their coverage is not known.")
    ax = chart(ax, f"{unit(results).capitalize()}s, from the least covered", "Coverage")
    for place, session in enumerate(results.sessions[:MOST_CURVES]):
        values = np.sort(np.nan_to_num(_coverage(session)))
        name, colour, _ = session_look(place, session.label)
        ranks, dashes = np.arange(len(values)) + 1, (0, (3, place)) if place else "-"
        ax.plot(ranks, values, drawstyle="steps-mid", color=colour, lw=1.1, ls=dashes, label=name)
    if least := results.settings["min_coverage"]:
        ax.axhline(least, color=ORANGE, linewidth=0.7, linestyle=":", label="Least allowed")
    ax.set_ylim(-0.03, 1.03)
    key_above(ax, 2)
    return ax


def _coverage(session: SessionResults) -> Floats:
    return session.regions["coverage"].to_numpy(float)
