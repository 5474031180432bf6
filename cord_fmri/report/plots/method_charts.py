"""Charts of the methods beside their baselines, for a subject or a cohort."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cord_fmri.analysis.group.mean_scores import (
    comparable_means,
    single_subject_methods,
    subject_means,
    without_trivial_ari,
)
from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.report.drawing.choice import pick_retest
from cord_fmri.report.drawing.style import (
    GREY,
    INK,
    chart,
    log_scale,
    look,
    name_rows,
    rule_rows,
    spread,
)
from cord_fmri.report.plots.cohort_charts import MOST_DOTS, pick_scope
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.text.scores import (
    SCORES,
    check_measure,
    rivals,
)
from cord_fmri.report.text.words import in_order, title_of
from cord_fmri.results.group import GroupResults
from cord_fmri.results.subject import Results


@with_shared_parts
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
    return _draw_scores(ax, without_trivial_ari(results.scores), measure, method)


@with_shared_parts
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
    by_subject = subject_means(group.scores, pick_scope(group, scope))
    return _draw_scores(ax, comparable_means(by_subject), measure, method)


@with_shared_parts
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
    score = check_measure(measure)
    table = _paired_differences(group, pick_scope(group, scope), measure)
    method = _pick_method(table, method, measure)
    table = table[table["method"] == method].set_index("against")
    others, (name, colour, marker) = in_order(table.index), look(method)
    side = "above" if score.better > 0 else "below"
    label = f"{score.title}: {name} minus each\n({side} 0 favours it)"
    ax = chart(ax, label, height=1.2 + 0.22 * len(others))
    name_rows(ax, [title_of(other) for other in others])
    rule_rows(ax, len(others))
    gaps, low, high = table.loc[others, ["difference", "ci_low", "ci_high"]].to_numpy(float).T
    ax.hlines(range(len(others)), low, high, colors=colour, linewidths=1.1)
    ax.plot(gaps, range(len(others)), marker, ms=3.5, color=colour)
    ax.axvline(0, color=GREY, linewidth=0.6, linestyle="--")
    ax.locator_params(axis="x", nbins=4)
    return ax


def _paired_differences(group: GroupResults, scope: str, measure: str) -> pd.DataFrame:
    table = group.comparisons
    fixed = (table["measure"] == "ari") & (table["against"] == "atlas")  # format 1 has this
    return table[(table["scope"] == scope) & (table["measure"] == measure) & ~fixed]


def _draw_scores(ax: Axes | None, scores: pd.DataFrame, measure: str, method: str | None) -> Axes:
    score = check_measure(measure)
    scores = scores[scores[measure].notna()]
    blocks = _comparable_rows(scores, measure, _pick_method(scores, method, measure))
    names = [name for block in blocks.values() for name in ("", *block)]
    label = f"{score.title} ({'higher' if score.better > 0 else 'lower'} is better)"
    ax = chart(ax, label, height=1 + 0.22 * len(names))
    name_rows(ax, [title_of(name) for name in names])
    rule_rows(ax, len(names))
    headings, beside = iter(blocks), ax.get_yaxis_transform()
    for row, name in enumerate(names):
        if not name:
            ax.text(0, row, next(headings), va="center", fontweight="bold", transform=beside)
            continue
        own = scores[measure].to_numpy(float)[scores["method"] == name]
        dots = np.quantile(own, np.linspace(0, 1, min(len(own), MOST_DOTS)), method="nearest")
        ax.plot(
            dots,
            row + spread(len(dots), 0.25),
            "o",
            ms=3.2 if len(own) > 5 else 4.5,
            mew=0,
            c=look(name).colour,
        )
        if len(own) > 1:
            ax.vlines(own.mean(), row - 0.4, row + 0.4, colors=INK, linewidths=1.1, zorder=3)
        ax.text(1.02, row, f"{own.mean():z.2f}", va="center", size="small", transform=beside)
    if measure == "error_ratio":
        _scale_ratios(ax, scores[measure].to_numpy(float)[scores["method"].isin(names)])
    return ax


def _comparable_rows(scores: pd.DataFrame, measure: str, method: str) -> dict[str, list[str]]:
    """Group our methods, and the baselines of `method` that compare with them, by heading."""
    ours = in_order(name for name in scores["method"].unique() if name in METHODS)
    if SCORES[measure].of_networks:
        alike = {"With its baselines": [method, *rivals(scores, method, measure)]}
        others = [name for name in ours if name != method]
        return alike | ({"Not comparable: other numbers": others} if others else {})
    matrix = scores.drop_duplicates("method").set_index("method")["matrix"]
    blocks: dict[str, list[str]] = {}
    for name in dict.fromkeys([method, *ours, *rivals(scores, method, measure)]):
        blocks.setdefault(f"Of the {matrix[name]} matrix", []).append(name)
    return blocks


def _pick_method(table: pd.DataFrame, wanted: str | None, measure: str) -> str:
    known = by_preference(table["method"].unique().tolist())
    if wanted is None and known:
        return (single_subject_methods(table) or known)[0]
    if wanted and (found := find_label(wanted, known)):
        return found
    raise InputError(
        f"These results have no {measure} of {wanted or 'any method'}. "
        + suggestion(wanted or "", known)
    )


def _scale_ratios(ax: Axes, ratios: Floats) -> None:
    low, high = max(ratios.min(initial=0.7), 1e-3), ratios.max(initial=1.1)
    margin = (high / low) ** 0.05
    ax.set_xlim(low / margin, high * margin)
    if high > 3:
        log_scale(ax, "x", low / margin, high * margin)
    ax.axvline(1, color=GREY, linewidth=0.6, linestyle="--", zorder=1)
