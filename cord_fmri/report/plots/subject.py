"""Charts of one subject: the clusters, their number and confidence, and the data's quality."""

import numpy as np
from matplotlib.axes import Axes

from cord_fmri.analysis.methods import CORD, by_preference
from cord_fmri.errors import InputError
from cord_fmri.report.choice import has_series, having, is_map, pick, pick_retest, refuse_map, unit
from cord_fmri.report.drawing.axes import draw, plain
from cord_fmri.report.drawing.carpet import carpet
from cord_fmri.report.drawing.glass import MOST_PANELS
from cord_fmri.report.drawing.marks import GREY, INK, ORANGE, WHOLE_NAME, networks_by_size
from cord_fmri.report.plots import charts
from cord_fmri.report.plots.brains import plot_map_confidence
from cord_fmri.report.plots.charts import chart, key_above, log_scale, look, with_looks
from cord_fmri.report.text.words import in_order, title_of
from cord_fmri.results.subject import Results

_THRESHOLDS = {"theory": ("Theory", ":"), "cv": ("Cross-validated", "--")}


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
    for method in in_order(table["method"]):
        rows, width = table[table["method"] == method], 1.4 if method == CORD else 0.8
        ax.plot(
            rows["n_clusters"], rows["loss"], ms=2.6, lw=width, zorder=width + 2, **look(method)
        )
    scores = results.scores[results.scores["retest"] == later.label].set_index("method")
    # A loss is comparable only with others against the same matrix.
    alike = scores.index[scores["matrix"] == scores["matrix"][CORD]].drop(CORD)
    for method in by_preference(alike.tolist()):
        ax.plot(
            scores["n_clusters"][method], scores["loss"][method], ls="", zorder=4, **look(method)
        )
    ax.axhline(scores["loss"]["raw"], color=GREY, lw=0.6, label=title_of("raw"), zorder=1)
    for which, count in table[["threshold", "n_clusters"]].dropna().to_numpy():
        _mark_threshold(ax, which, count, "d")
    log_scale(ax, "x", table["n_clusters"].min() / 1.15, table["n_clusters"].max() * 1.15)
    return key_above(ax, 2)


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
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    details = scan.details(CORD)
    thresholds = {"theory": details["AlphaTheory"], "cv": details["AlphaCrossValidated"]}
    for which, value in thresholds.items():
        if value is not None:
            _mark_threshold(ax, which, value, ".2f")
    if (used := details["Alpha"]) not in (*thresholds.values(), None):
        ax.axvline(used, color=INK, linewidth=0.9, label=f"Used: {used:.2f}")
    return key_above(ax, 1)


def _mark_threshold(ax: Axes, which: str, value: float, form: str) -> None:
    name, dashes = _THRESHOLDS[which]
    ax.axvline(value, color=ORANGE, linestyle=dashes, lw=0.9, label=f"{name}: {value:{form}}")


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
    names = [plain(networks.names[label], WHOLE_NAME) for label in shown]
    ax = charts.row_chart(ax, "Confidence of each region", names)
    for row, label in enumerate(shown):
        values, colour = (
            nodes["confidence"].to_numpy(float)[networks.labels == label],
            networks.colours[label],
        )
        charts.dots_in_row(ax, row, values, np.median(values), mfc=colour, mec=GREY, mew=0.25)
    ax.set_xlim(0, 1.02)
    return ax


def plot_sizes(results: Results, method: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each cluster's size against its rank, in the first five sessions.

    Examples
    --------
    >>> ax = plot_sizes(results, "CORD")
    """
    method = pick(results, method, None)[1]
    ax = chart(ax, "Cluster, from the largest", f"{unit(results).capitalize()}s")
    for session, style in with_looks(having(results, method)):
        sizes = np.trim_zeros(np.sort(session.named_labels(method).sizes))[::-1]
        ranks = np.unique(np.geomspace(1, len(sizes), 60).round().astype(int))
        ax.plot(ranks, sizes[ranks - 1], ms=2.5, lw=0.8, **style)
    log_scale(ax, "x", 0.9, 1.1 * max(2, ax.dataLim.x1))
    log_scale(ax, "y", 0.8, 1.3 * max(2, ax.dataLim.y1))
    return key_above(ax, 3)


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
        rows, style = table[table["method"] == method], look(method)
        name = style.pop("label")
        ax.plot(rows["minutes"], rows["retest_r"], label=f"Retest r: {name}", **style)
        if rows["explained"].notna().any():
            label = f"Explained: {name}"
            ax.plot(rows["minutes"], rows["explained"], ls="--", mfc="white", label=label, **style)
    ax.set_xlim(left=0)
    return key_above(ax, 1)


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
    chosen = results.session(session)
    moved = any(run.volumes["framewise_displacement"].count() for run in chosen.runs)
    if chosen.runs and not (moved or has_series(chosen)):
        raise InputError(f"{chosen.label} has neither regions' series nor head motion to plot.")
    return draw(ax, carpet(chosen), 8)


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
    curves: dict[str, charts.Style] = {"Before": {"ls": "--", "mfc": "white"}, "After": {}}
    for session, style in with_looks(results.sessions):
        name = style.pop("label")
        for when in curves if whitened else ["Before"]:
            values = np.array(session.record[f"Autocorrelation{when}"], dtype=float)
            label = f"{name}, {when.lower()}" if whitened else name
            lags = np.arange(len(values)) + 1
            ax.plot(lags, values, lw=0.9, ms=3, mew=0.7, label=label, **style, **curves[when])
    return key_above(ax, 2)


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
    if results.first.regions["coverage"].isna().all():
        raise InputError("These series were extracted elsewhere, so their coverage is not known.")
    ax = chart(ax, f"{unit(results).capitalize()}s, from the least covered", "Coverage")
    for place, (session, style) in enumerate(with_looks(results.sessions)):
        values = np.sort(session.regions["coverage"].fillna(0).to_numpy(float))
        ranks, dashes = np.arange(len(values)) + 1, (0, (3, place)) if place else "-"
        ax.step(ranks, values, where="mid", lw=1.1, ls=dashes, markersize=0, **style)
    if least := results.settings["min_coverage"]:
        ax.axhline(least, color=ORANGE, linewidth=0.7, linestyle=":", label="Least allowed")
    ax.set_ylim(-0.03, 1.03)
    return key_above(ax, 2)
