"""Charts of one subject: the number of clusters, their confidence, and the amount of data."""

import numpy as np
from matplotlib.axes import Axes

from cord_fmri.analysis.methods import CORD, by_preference
from cord_fmri.errors import InputError
from cord_fmri.report.drawing.choice import is_map, pick, pick_retest, sessions_and_parts, unit
from cord_fmri.report.drawing.style import (
    GREY,
    INK,
    MOST_CURVES,
    ORANGE,
    WHOLE_NAME,
    Style,
    chart,
    key_above,
    log_scale,
    look,
    name_rows,
    networks_by_size,
    plain,
    rule_rows,
    session_look,
    spread,
)
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.maps import plot_map_confidence
from cord_fmri.report.plots.panels import MOST_PANELS
from cord_fmri.report.text.words import in_order
from cord_fmri.results.subject import Results

_THRESHOLDS = {"theory": ("Theory", ":"), "cv": ("Cross-validated", "--")}


@with_shared_parts
def plot_loss(results: Results, retest: str | int | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the retest's loss against the number of clusters, with CORD's thresholds marked.

    Parameters
    ----------
    retest : str or int, optional
        A retest's label; by default the first.

    Examples
    --------
    >>> ax = plot_loss(results)
    """
    later, table = pick_retest(results, retest), results.loss
    if table is None:
        raise InputError("The curve of loss needs regions, not voxels, and CORD in --methods.")
    table = table[table["retest"] == later.label]
    ax = chart(ax, "Number of clusters", f"Loss against {plain(later.label)}")
    for method in in_order(table["method"].tolist()):
        rows, (name, colour, marker) = table[table["method"] == method], look(method)
        weight: Style = {"lw": 1.4, "zorder": 3} if method == CORD else {"lw": 0.8}
        ax.plot(
            rows["n_clusters"], rows["loss"], marker=marker, ms=2.6, c=colour, label=name, **weight
        )
    scores = results.scores[results.scores["retest"] == later.label].set_index("method")
    # A loss is comparable only with others against the same matrix.
    alike = scores.index[scores["matrix"] == scores["matrix"][CORD]].drop(CORD)
    for method in by_preference(alike.tolist()):
        name, colour, marker = look(method)
        point = scores.loc[[method], ["n_clusters", "loss"]].to_numpy(float)[0]
        ax.plot(*point, marker, ms=5, color=colour, label=name, zorder=4)
    ax.axhline(scores["loss"]["raw"], color=GREY, lw=0.6, label=look("raw").name, zorder=1)
    for mark in table[table["threshold"].notna()].to_dict("records"):
        name, dashes = _THRESHOLDS[mark["threshold"]]
        label = f"{name}: {mark['n_clusters']}"
        ax.axvline(mark["n_clusters"], color=ORANGE, linestyle=dashes, linewidth=0.9, label=label)
    log_scale(ax, "x", table["n_clusters"].min() / 1.15, table["n_clusters"].max() * 1.15)
    key_above(ax, 2)
    return ax


@with_shared_parts
def plot_crossvalidation(
    results: Results, session: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the held-out loss within one session against CORD's threshold.

    Examples
    --------
    >>> ax = plot_crossvalidation(results)
    """
    scan = results.session(session)
    if (table := scan.crossvalidation) is None:
        raise InputError(f"The threshold of {scan.label} was not cross-validated.")
    ax = chart(ax, "Threshold \N{GREEK SMALL LETTER ALPHA}", f"Held-out loss, {plain(scan.label)}")
    alpha, loss, error = table[["alpha", "loss", "error"]].to_numpy(float).T
    ax.fill_between(alpha, loss - error, loss + error, color=ORANGE, alpha=0.2, linewidth=0)
    ax.plot(alpha, loss, color=ORANGE, linewidth=1.4, label="Loss ± standard error")
    ax.ticklabel_format(axis="y", scilimits=(-3, 4), useOffset=False)
    ax.yaxis.get_offset_text().set(x=-0.01, ha="right", fontsize="small")
    details = scan.details(CORD)
    marks = {"theory": details["AlphaTheory"], "cv": details["AlphaCrossValidated"]}
    for which, value in marks.items():
        if value is not None:
            name, dashes = _THRESHOLDS[which]
            ax.axvline(value, color=ORANGE, ls=dashes, lw=0.9, label=f"{name}: {value:.2f}")
    if (used := details["Alpha"]) not in (*marks.values(), None):
        ax.axvline(used, color=INK, linewidth=0.9, label=f"Used: {used:.2f}")
    key_above(ax, 1)
    return ax


@with_shared_parts
def plot_confidence(
    results: Results,
    method: str | None = None,
    session: str | int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot each region's chance of keeping its network in another scan. Bars are medians.

    Examples
    --------
    >>> ax = plot_confidence(results)
    """
    if is_map(results):
        return plot_map_confidence(results, session, ax=ax)
    scan, method = pick(results, method, session)
    nodes, networks = scan.nodes(method), scan.named_labels(method)
    if "confidence" not in nodes:
        raise InputError(f"{method} gives no confidence. Choose another method.")
    shown = networks_by_size(networks)[:MOST_PANELS]
    ax = chart(ax, "Confidence of each region", height=4)
    name_rows(ax, [plain(networks.names[label], WHOLE_NAME) for label in shown] or [""])
    rule_rows(ax, len(shown))
    medians = []
    for row, cluster in enumerate(shown):
        values = nodes["confidence"].to_numpy(float)[networks.labels == cluster]
        colour, rows = networks.colours[cluster], row + spread(len(values), 0.25)
        ax.plot(values, rows, "o", ms=2.8, mfc=colour, mec=GREY, mew=0.25, clip_on=False)
        medians.append(np.median(values))
    middles = np.arange(len(shown))
    ax.vlines(medians, middles - 0.4, middles + 0.4, colors=INK, linewidths=1.1, zorder=3)
    ax.set_xlim(0, 1.01)
    return ax


@with_shared_parts
def plot_sizes(results: Results, method: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each cluster's size against its rank, in the first five sessions.

    Examples
    --------
    >>> ax = plot_sizes(results, "CORD")
    """
    ax = chart(ax, "Cluster, from the largest", f"{unit(results).capitalize()}s")
    count = largest = 2
    method = pick(results, method, None)[1]
    having = [session for session in sessions_and_parts(results) if method in session.methods]
    for place, session in enumerate(having[:MOST_CURVES]):
        sizes = np.trim_zeros(np.sort(session.named_labels(method).sizes))[::-1]
        ranks = np.unique(np.geomspace(1, len(sizes), 60).round().astype(int))
        name, colour, marker = session_look(place, session.label)
        ax.plot(ranks, sizes[ranks - 1], marker=marker, ms=2.5, lw=0.8, color=colour, label=name)
        count, largest = max(count, len(sizes)), max(largest, sizes[0])
    log_scale(ax, "x", 0.9, 1.1 * count)
    log_scale(ax, "y", 0.8, 1.3 * largest)
    key_above(ax, 3)
    return ax


@with_shared_parts
def plot_duration(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot the scores on the last retest against the minutes of earlier data that were fitted.

    Parameters
    ----------
    results : Results
        From `load_results` or `analyse`, with at least three runs or sessions.

    Examples
    --------
    >>> from cord_fmri import analyse
    >>> scans = [results.session(label).timeseries().to_numpy() for label in (1, 2)]
    >>> scans = [scans[0][:75], scans[0][75:], scans[1]]
    >>> ax = plot_duration(analyse(scans, tr=2))
    """
    if (table := results.duration) is None:
        raise InputError("The scores against minutes of data need at least three runs or sessions.")
    ax = chart(ax, "Minutes of data fitted", f"Score against {plain(table['retest'].iloc[0])}")
    for method in in_order(table["method"]):
        rows, (name, colour, marker) = table[table["method"] == method], look(method)
        line: Style = {"marker": marker, "ms": 3.5, "lw": 1.1, "color": colour}
        ax.plot(rows["minutes"], rows["retest_r"], label=f"Retest r: {name}", **line)
        if rows["explained"].notna().any():
            label = f"Explained: {name}"
            ax.plot(rows["minutes"], rows["explained"], ls="--", mfc="white", label=label, **line)
    ax.set_xlim(left=0)
    key_above(ax, 1)
    return ax
