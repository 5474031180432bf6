"""Charts of the scores on a retest. Between-session and within-session scores never mix."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cord_fmri.analysis.group import mean_scores
from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.report.choice import pick_retest, refuse_map
from cord_fmri.report.drawing.marks import GREY
from cord_fmri.report.plots import charts
from cord_fmri.report.plots.charts import MOST_DOTS, look
from cord_fmri.report.text.words import SCORES, in_order, title_of
from cord_fmri.results.group import GroupResults
from cord_fmri.results.subject import Results


def plot_scores(
    results: Results,
    measure: str = "error_ratio",
    *,
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a subject's scores by method, with a dot for each retest and a bar at their mean.

    Rows compare only under one heading: the same kind of matrix, or a method and its baselines.

    Examples
    --------
    >>> ax = plot_scores(results, "retest_r")
    """
    pick_retest(results, None)
    return _draw_scores(ax, mean_scores.without_trivial_ari(results.scores), measure, method)


def plot_cohort_scores(
    group: GroupResults,
    measure: str = "error_ratio",
    scope: str | None = None,
    *,
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the cohort's scores by method, with a dot for each subject and a bar at their mean.

    Rows compare only under one heading. Subjects who lack the recommended method are left out.
    Past 100 subjects, the dots are evenly spaced quantiles.

    Examples
    --------
    >>> ax = plot_cohort_scores(group, "explained")
    """
    by_subject = mean_scores.subject_means(group.scores, _pick_scope(group, scope))
    return _draw_scores(ax, mean_scores.comparable_means(by_subject), measure, method)


def plot_comparisons(
    group: GroupResults,
    method: str | None = None,
    measure: str = "error_ratio",
    scope: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot a method's score minus each of its rivals', paired by subject, with 95% intervals.

    Examples
    --------
    >>> ax = plot_comparisons(group, "stable", "retest_r")
    """
    score, scope, table = _kind_of(measure), _pick_scope(group, scope), group.comparisons
    fixed = (table["measure"] == "ari") & (table["against"] == "atlas")  # format 1 has this
    table = table[(table["scope"] == scope) & (table["measure"] == measure) & ~fixed]
    method = _pick_method(table, method, measure)
    table = table[table["method"] == method].set_index("against")
    others, side = in_order(table.index), "above" if score.better > 0 else "below"
    label = f"{SCORES[measure]}: {title_of(method)} minus each\n({side} 0 favours it)"
    ax = charts.row_chart(ax, label, list(map(title_of, others)))
    differences = table.loc[others, ["difference", "ci_low", "ci_high"]]
    charts.intervals(ax, differences.to_numpy(float), look(method))
    return ax


def plot_individuality(group: GroupResults, *, ax: Axes | None = None) -> Axes:
    """Plot each subject's ARI with their own retest against that with other people's.

    Examples
    --------
    >>> ax = plot_individuality(group)
    """
    table = group.individuality
    if table is None or table.empty:
        raise InputError("Individuality needs two subjects with a retest, and regions.")
    ax = charts.chart(ax, "Agreement with strangers (ARI)", "With own retest (ARI)", height=4.5)
    _draw_people(ax, table, "different_person", "same_person")
    values = table[["different_person", "same_person"]].to_numpy(float)
    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0.3)
    return charts.shade_below_diagonal(ax, low - 0.02, high + 0.04)


def plot_quality(group: GroupResults, scope: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each subject's retest r against the head motion of the scan that was clustered.

    The score is that of the subject's own recommended method. Where motion is not known the
    effective samples take its place, and for voxels the ARI is shown.

    Examples
    --------
    >>> ax = plot_quality(group)
    """
    means = mean_scores.subject_means(group.scores, _pick_scope(group, scope))
    score, column, label = mean_scores.leading_score(means), "n_effective", "Effective samples"
    if means["mean_fd"].notna().any():
        column, label = "mean_fd", "Mean framewise displacement (mm)"
    ax = charts.chart(ax, label, SCORES[score])
    return _draw_people(ax, mean_scores.recommended_rows(means), column, score)


def _draw_people(ax: Axes, table: pd.DataFrame, x: str, y: str) -> Axes:
    for method in in_order(table["method"]):
        rows = table[table["method"] == method]
        size = 3.6 if len(rows) <= MOST_DOTS else 2
        ax.plot(rows[x], rows[y], ls="", ms=size, mew=0, alpha=0.75, **look(method))
    return charts.key_above(ax, 4)


def _draw_scores(ax: Axes | None, scores: pd.DataFrame, measure: str, method: str | None) -> Axes:
    score, scores = _kind_of(measure), scores[scores[measure].notna()]
    blocks = _comparable_rows(scores, measure, _pick_method(scores, method, measure))
    names = [name for block in blocks.values() for name in ("", *block)]
    label = f"{SCORES[measure]} ({'higher' if score.better > 0 else 'lower'} is better)"
    ax = charts.row_chart(ax, label, list(map(title_of, names)))
    headings, beside = iter(blocks), ax.get_yaxis_transform()
    for row, name in enumerate(names):
        if not name:
            ax.text(0, row, next(headings), va="center", fontweight="bold", transform=beside)
            continue
        own = scores[measure].to_numpy(float)[scores["method"] == name]
        dots = np.quantile(own, np.linspace(0, 1, min(len(own), MOST_DOTS)), method="nearest")
        size = 3.2 if len(own) > 5 else 4.5
        charts.dots_in_row(ax, row, dots, own.mean(), ms=size, color=look(name)["color"])
        charts.note_row(ax, row, f"{own.mean():z.2f}")
    if measure == "error_ratio":
        ratios = scores[measure].to_numpy(float)[scores["method"].isin(names)]
        low, high = max(ratios.min(initial=0.7), 1e-3), ratios.max(initial=1.1)
        margin = (high / low) ** 0.05
        ax.set_xlim(low / margin, high * margin)
        if high > 3:
            charts.log_scale(ax, "x", *ax.get_xlim())
        ax.axvline(1, color=GREY, linewidth=0.6, linestyle="--", zorder=1)
    return ax


def _comparable_rows(scores: pd.DataFrame, measure: str, method: str) -> dict[str, list[str]]:
    """Group our methods, and the baselines of `method` that compare with them, by heading."""
    others = [name for name in by_preference(scores["method"].unique().tolist()) if name != method]
    rivals = in_order(
        name for name in mean_scores.comparable_with(scores, method, measure) if name not in METHODS
    )
    if _kind_of(measure).of_networks:
        alike = {"With its baselines": [method, *rivals]}
        return alike | ({"Not comparable: other numbers": others} if others else {})
    matrix = scores.drop_duplicates("method").set_index("method")["matrix"]
    blocks: dict[str, list[str]] = {}
    for name in [method, *others, *rivals]:
        blocks.setdefault(f"Of the {matrix[name]} matrix", []).append(name)
    return blocks


def _kind_of(measure: str) -> mean_scores.ScoreKind:
    if measure not in SCORES:
        raise InputError(f"There is no measure {measure}. {suggestion(measure, SCORES)}")
    return mean_scores.SCORE_KINDS[measure]


def _pick_scope(group: GroupResults, wanted: str | None) -> str:
    refuse_map(group)
    if not (known := mean_scores.scopes(group.scores)):
        raise InputError("No subject has a retest, so nothing was scored.")
    if wanted not in (None, *known):
        raise InputError(f"No subject has a {wanted} score. {suggestion(str(wanted), known)}")
    return wanted or known[0]


def _pick_method(table: pd.DataFrame, wanted: str | None, measure: str) -> str:
    known = by_preference(table["method"].unique().tolist())
    if wanted is None and known:
        return (mean_scores.single_subject_methods(table) or known)[0]
    if wanted and (found := find_label(wanted, known)):
        return found
    raise InputError(
        f"These results have no {measure} of {wanted or 'any method'}. "
        + suggestion(wanted or "", known)
    )
