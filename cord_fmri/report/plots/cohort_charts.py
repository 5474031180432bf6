"""Charts with a point for each subject. Between-session and within-session scores never mix."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cord_fmri.analysis.group.mean_scores import (
    leading_score,
    recommended_rows,
    scopes,
    subject_means,
)
from cord_fmri.errors import InputError, suggestion
from cord_fmri.report.drawing.choice import refuse_map
from cord_fmri.report.drawing.style import FAINT, chart, key_above, look
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.text.scores import SCORES
from cord_fmri.report.text.words import in_order
from cord_fmri.results.group import GroupResults

MOST_DOTS = 100


@with_shared_parts
def plot_individuality(group: GroupResults, *, ax: Axes | None = None) -> Axes:
    """Plot each subject's ARI with their own retest against that with other people's.

    Examples
    --------
    >>> ax = plot_individuality(group)
    """
    table = group.individuality
    if table is None or table.empty:
        raise InputError("Individuality needs two subjects with a retest, and regions.")
    ax = chart(ax, "Agreement with strangers (ARI)", "With own retest (ARI)", height=4.5)
    for method in in_order(table["method"]):
        _draw_points(
            ax, table[table["method"] == method], "different_person", "same_person", method
        )
    values = table[["different_person", "same_person"]].to_numpy(float)
    shade_below_diagonal(
        ax, np.nanmin(values, initial=0) - 0.02, np.nanmax(values, initial=0.3) + 0.04
    )
    key_above(ax, 4)
    return ax


@with_shared_parts
def plot_quality(group: GroupResults, scope: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each subject's retest r against the head motion of the scan that was clustered.

    The score is that of the subject's own recommended method. Where motion is not known the
    effective samples take its place, and for voxels the ARI is shown.

    Examples
    --------
    >>> ax = plot_quality(group)
    """
    means = subject_means(group.scores, pick_scope(group, scope))
    score, own = leading_score(means), recommended_rows(means)
    column, label = "n_effective", "Effective samples"
    if means["mean_fd"].notna().any():
        column, label = "mean_fd", "Mean framewise displacement (mm)"
    ax = chart(ax, label, SCORES[score].title)
    for method in in_order(own["method"]):
        _draw_points(ax, own[own["method"] == method], column, score, method)
    key_above(ax, own["method"].nunique())
    return ax


def shade_below_diagonal(ax: Axes, low: float, high: float) -> None:
    ax.fill_between((low, high), (low, high), low, color=FAINT, alpha=0.5, linewidth=0, zorder=0)
    ax.set(xlim=(low, high), ylim=(low, high))


def pick_scope(group: GroupResults, wanted: str | None) -> str:
    refuse_map(group)
    if not (known := scopes(group.scores)):
        raise InputError("No subject has a retest, so nothing was scored.")
    if wanted not in (None, *known):
        raise InputError(f"No subject has a {wanted} score. {suggestion(str(wanted), known)}")
    return wanted or known[0]


def _draw_points(ax: Axes, table: pd.DataFrame, x: str, y: str, method: str) -> None:
    (name, colour, marker), size = look(method), 3.6 if len(table) <= MOST_DOTS else 2
    ax.plot(table[x], table[y], marker, ms=size, mew=0, color=colour, alpha=0.75, label=name)
