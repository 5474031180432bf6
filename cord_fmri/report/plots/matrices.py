"""Correlation matrices in cluster order, and clusters against the atlas's networks."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.agreement import overlap
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted
from cord_fmri.report.drawing.choice import AnyResults, is_voxelwise, pick
from cord_fmri.report.drawing.heatmap import cluster_order, draw_matrix
from cord_fmri.report.drawing.markers import MOST_NAMED
from cord_fmri.report.drawing.style import (
    INK,
    canvas,
    look,
    name_rows,
    networks_by_size,
    plain,
    title,
)
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.results.palette import ALONE, NamedLabels, atlas_networks
from cord_fmri.results.session import SessionResults

MOST_CLUSTERS = 40


@with_shared_parts
def plot_matrix(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    estimate: bool = False,
    order: str | int | None = None,
    limit: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's correlations, with the regions of each network together.

    The matrix is of the kind that the method estimates: whitened for CORD, else denoised. Voxelwise
    results have only the mean correlations between their own largest clusters.

    Parameters
    ----------
    estimate : bool, default False
        Plot the method's estimate in place of the measured matrix.
    order : str or int, optional
        The session whose networks order the regions; by default the first.
    limit : float, optional
        The end of the colour scale; by default near the 99th percentile.

    Examples
    --------
    >>> ax = plot_matrix(results, "CORD", session="2")
    """
    scan, method = pick(results, method, session)
    if is_voxelwise(results):
        values, named = between_clusters(scan, method)
    else:
        values = scan.estimate(method).to_numpy() if estimate else measured_matrix(scan, method)
        named = ordering(results.session(order), method)
    ax = canvas(ax, 7, 4.5)
    image = draw_correlations(ax, values, named, limit or colour_limit(values), with_names=True)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0.25, 0.035, 0.5)), label="Correlation")
    title(ax, estimate_name(method) if estimate else plain(scan.label))
    return ax


def measured_matrix(session: SessionResults, method: str) -> Floats:
    """Read the kind of matrix that the method estimates: in format 1, always the whitened."""
    if (method in METHODS and METHODS[method].matrix == "whitened") or not session.has(
        "correlation"
    ):
        return session.correlation(whitened=True).to_numpy(float)
    return session.pearson()


def ordering(session: SessionResults, method: str) -> NamedLabels:
    """The networks that order a matrix: the method's, or without any, the atlas's or none."""
    if method:
        return session.named_labels(method)
    regions = session.regions
    return atlas_networks(regions) or NamedLabels(np.zeros(len(regions), np.int64), [""], [ALONE])


def estimate_name(method: str) -> str:
    return f"{look(method).name} estimate"


def between_clusters(session: SessionResults, method: str) -> tuple[Floats, NamedLabels]:
    named = session.named_labels(method)
    count = min(len(networks_by_size(named)) or len(named.names), MOST_CLUSTERS)
    shown = np.argsort(-named.sizes, kind="stable")[:count]
    names = [named.names[label] for label in shown]
    colours = [named.colours[label] for label in shown]
    values = session.estimate(method).loc[names, names].to_numpy(float)
    return values, NamedLabels(np.arange(len(shown)), names, colours)


def colour_limit(values: Floats) -> float:
    """A round number that few entries pass, apart from a diagonal of ones."""
    known = np.abs(values[np.abs(values) < 1])
    return float(np.clip(np.ceil(10 * np.quantile(known, 0.99)) / 10, 0.2, 1)) if len(known) else 1


def draw_correlations(
    ax: Axes, values: Floats, named: NamedLabels, limit: float, with_names: bool
) -> AxesImage:
    image = draw_matrix(ax, values, named.labels, named.colours, limit=limit)
    image.set_interpolation("none")  # a vector file then holds one pixel an entry
    for lines in ax.collections:
        lines.set_clip_on(False)
    ordered = named.labels[cluster_order(named.labels)]
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    sizes = np.diff(starts, append=len(ordered))
    line = 0.052 * len(ordered) if len(ordered) > len(starts) else 1
    middles = starts + sizes / 2
    placed: list[float] = []
    if with_names:
        for block in np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS]:
            room = min((abs(middles[block] - other) for other in placed), default=np.inf)
            if room >= line and (sizes[block] > 1 or len(ordered) == len(starts)):
                placed.append(middles[block])
                name = plain(named.names[ordered[starts[block]]])
                beside = ax.get_yaxis_transform()
                place = {"ha": "right", "va": "center", "fontsize": "small"}
                ax.text(-0.015, middles[block], name, place, transform=beside)
    return image


@with_shared_parts
def plot_overlap(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot how many regions each network shares with each of the atlas's.

    Examples
    --------
    >>> ax = plot_overlap(results, "stable")
    """
    scan, method = pick(results, method, session)
    table = overlap_table(scan, method)
    if table.empty:
        raise InputError(f"The atlas {results.settings['atlas']} names no networks.")
    ax = canvas(ax, 6.5, 5)
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = [np.arange(size + 1) - 0.5 for size in counts.shape]
    ax.imshow(shares, colormaps["Blues"], vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.hlines(edges[0], -0.5, edges[1][-1], colors="white", linewidths=0.8)
    ax.vlines(edges[1], -0.5, edges[0][-1], colors="white", linewidths=0.8)
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if shares[row, column] > 0.55 else INK
        place = {"ha": "center", "va": "center_baseline", "fontsize": "small"}
        ax.text(column, row, str(counts[row, column]), place, color=ink)
    name_rows(ax, [plain(name) for name in table.index])
    for column, name in enumerate(table.columns):
        place = {"ha": "right", "va": "center", "rotation_mode": "anchor"}
        ax.text(column, -0.02, plain(name), place, rotation=55, transform=ax.get_xaxis_transform())
    ax.set(xticks=[], xlim=(-0.5, edges[1][-1]), frame_on=False)
    title(ax, look(method).name)
    return ax


def overlap_table(session: SessionResults, method: str) -> pd.DataFrame:
    """Counts, with the rows ordered so that the largest fall along the diagonal."""
    named = session.named_labels(method)
    known, networks = pd.factorize(session.nodes(method)["network"])
    if not len(networks):
        return pd.DataFrame()
    counts = np.zeros((len(named.names), len(networks)), dtype=int)
    found = overlap(named.labels, known)
    counts[: found.shape[0], : found.shape[1]] = found
    kept = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:MOST_NAMED])
    shown = networks_by_size(named)[:MOST_NAMED]
    shown = shown[np.argsort(counts[shown].argmax(axis=1), kind="stable")]
    rows, names = list(counts[shown]), [named.names[label] for label in shown]
    if rest := len(counts) - len(shown):
        rows.append(np.delete(counts, shown, axis=0).sum(axis=0))
        names.append(counted(rest, "smaller cluster"))
    return pd.DataFrame(rows, names, networks).iloc[:, kept]
