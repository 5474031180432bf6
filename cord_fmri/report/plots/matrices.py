"""Correlation matrices in cluster order, and clusters against the atlas's networks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from cord_fmri.clustering.agreement import overlap
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted
from cord_fmri.report.choice import AnyResults, is_voxelwise, measured_matrix, ordering, pick
from cord_fmri.report.drawing.axes import canvas, draw, plain, title
from cord_fmri.report.drawing.marks import INK, MOST_NAMED, networks_by_size, shortened
from cord_fmri.report.drawing.matrix import MOST_CLUSTERS, colour_limit, matrix
from cord_fmri.report.text.words import title_of
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.session import SessionResults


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
        values, named = _between_clusters(scan, method)
    else:
        values = scan.estimate(method).to_numpy() if estimate else measured_matrix(scan, method)
        named = ordering(results.session(order), method)
    heading = f"{title_of(method)} estimate" if estimate else shortened(scan.label)
    drawing = matrix(values, named, limit or colour_limit(values), heading, named=True)
    ax = draw(canvas(ax, 7, 4.5), drawing, 7)
    ax.figure.colorbar(ax.images[0], ax.inset_axes((1.04, 0.25, 0.035, 0.5)), label="Correlation")
    return ax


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
    table = _overlap_table(scan, method)
    if table.empty:
        raise InputError(f"The atlas {results.settings['atlas']} names no networks.")
    ax, counts = canvas(ax, 6.5, 5), table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    named_cells(ax, table).set(data=shares, cmap="Blues", clim=(0, 1))
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if shares[row, column] > 0.55 else INK
        ax.text(column, row, counts[row, column], color=ink, ha="center", va="center", size="small")
    ax.set_aspect("auto")
    title(ax, title_of(method))
    return ax


def named_cells(ax: Axes, table: pd.DataFrame) -> AxesImage:
    """Draw a table as an image, with the names of its rows and columns."""
    image = ax.imshow(table, interpolation="nearest")
    rows, columns = ([plain(name) for name in names] for names in table.axes)
    ax.set_yticks(range(len(rows)), rows, size="small")
    ax.set_xticks(range(len(columns)), columns, size="small", rotation=90)
    ax.tick_params(length=0)
    return image


def _between_clusters(session: SessionResults, method: str) -> tuple[Floats, NamedLabels]:
    named = session.named_labels(method)
    count = min(len(networks_by_size(named)) or len(named.names), MOST_CLUSTERS)
    shown = np.argsort(-named.sizes, kind="stable")[:count]
    names = [named.names[label] for label in shown]
    colours = [named.colours[label] for label in shown]
    values = session.estimate(method).loc[names, names].to_numpy(float)
    return values, NamedLabels(np.arange(len(shown)), names, colours)


def _overlap_table(session: SessionResults, method: str) -> pd.DataFrame:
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
