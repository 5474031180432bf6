"""Charts of a contrast: its effects on the networks and the edges, and how its groups differ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.errors import InputError, counted, suggestion
from cord_fmri.report.choice import is_map, refuse_map
from cord_fmri.report.drawing import glass
from cord_fmri.report.drawing.axes import canvas, draw, plain, title
from cord_fmri.report.drawing.marks import BLUE, GREY, INK, Drawing, Label, Marker, shortened
from cord_fmri.report.drawing.matrix import RED_BLUE
from cord_fmri.report.plots import charts
from cord_fmri.report.plots.matrices import named_cells
from cord_fmri.report.text.findings import EDGE, effect_words, means_of, networks_in, ranked
from cord_fmri.report.text.words import tested_title
from cord_fmri.results.contrast import SIGNIFICANT, ContrastResults
from cord_fmri.results.palette import PALETTE

CORRECTIONS = {"p_fwe": "family-wise", "q": "FDR", "p_nbs": "network-based statistic"}
BALANCE_TITLES = {"motion": "Head motion (mm)", "minutes": "Minutes of data kept"}
_MEASURE_TITLES = {
    "within": "Connectivity within (Fisher z)",
    "between": "Connectivity with others (Fisher z)",
    "segregation": "Segregation",
    "size": "Size (regions)",
    "area": "Share of the cortex",
}
_MOST_EDGES = 300  # more would hide the brain


def plot_values(
    contrast: ContrastResults, test: Mapping[Any, Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot each person's value of a tested measure: by group, by visit or against the number.

    Lines join a person's visits. A black marker is an adjusted mean, with its 95% interval.

    Parameters
    ----------
    test : pandas.Series or dict, optional
        A row of `contrast.tests`; by default that of the strongest effect.

    Examples
    --------
    >>> ax = plot_values(group.contrast("diagnosis"))
    """
    if test is None:
        test = ranked(_tested(contrast.tests)).to_dict("records")[0]
    table = contrast.values(test).dropna(subset="observed")
    label = _measure_title(contrast, test["measure"])
    ax = charts.chart(ax, "", f"{label}, change" if contrast.change else label)
    title(ax, shortened(" and ".join(networks_in(test)), 48))
    groups = contrast.groups if "group" in table else [""]
    by_visit = table.index.has_duplicates and "value" not in table
    cells, means = contrast.visits if by_visit else groups, means_of(contrast, test)
    for place, group in enumerate(groups):
        rows = table[table["group"] == group] if group else table
        dots: charts.Style = {"ms": 3.4 if len(table) < 200 else 2, "mew": 0, "alpha": 0.7}
        dots["c"] = PALETTE[place % len(PALETTE)]
        if "value" in table:
            ax.plot(rows["value"], rows["observed"], "o", label=plain(group), **dots)
            continue
        shift = 0.5 * (place + 0.5) / len(groups) - 0.25 if by_visit else 0
        if by_visit:
            tracks = rows.pivot(columns="session", values="observed").reindex(columns=cells)
            lines = ax.plot(np.arange(len(cells)) + shift, tracks.T, "o-", lw=0.4, **dots)
            lines[0].set_label(plain(group))
        else:
            ax.plot(place + charts.spread(len(rows)), rows["observed"], "o", **dots)
        for mean in (mean for mean in means if not group or mean["group"] == group):
            x = cells.index(mean["session"]) + shift if mean["session"] in cells else place
            errors = [[mean["mean"] - mean["ci_low"]], [mean["ci_high"] - mean["mean"]]]
            ax.errorbar(x, mean["mean"], errors, fmt="D", ms=3.5, c=INK, lw=1.2, zorder=4)
    if "value" in table:
        ax.set_xlabel(plain(contrast.term.partition(":")[0]))
    else:
        ax.set_xticks(range(len(cells)), [plain(cell, 16) for cell in cells])
        ax.set(xlim=(-0.5, len(cells) - 0.5), xlabel="Visit" if by_visit else "")
    if len(groups) > 1 and (by_visit or "value" in table):
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_effects(
    contrast: ContrastResults,
    measure: str = "within",
    method: str | None = None,
    level: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the effect on one measure of each network, with its 95% interval and the measure's ICC.

    A filled marker has a family-wise p of 0.05 or less. The intervals are not corrected.

    Parameters
    ----------
    measure : {"within", "between", "segregation", "size", "area"}, default "within"
        Fixed networks have no "size". A map has "within" and "area".

    Examples
    --------
    >>> ax = plot_effects(group.contrast("diagnosis"), "segregation", "atlas")
    """
    table = _tests_of(contrast, method, level)
    _choose(measure, [name for name in _MEASURE_TITLES if name in set(table["measure"])], "measure")
    table = table[table["measure"] == measure]
    label = f"{_measure_title(contrast, measure)}\n{plain(_effect_in_words(contrast, level), 200)}"
    ax = charts.row_chart(ax, label, list(map(plain, table["cluster_name"])))
    estimates, method = (
        table[["estimate", "ci_low", "ci_high"]].to_numpy(float),
        table["method"].iloc[0],
    )
    charts.intervals(ax, estimates, charts.look(method), hollow=~(table["p_fwe"] <= SIGNIFICANT))
    if table["icc"].notna().any():
        charts.note_row(ax, -1, "ICC (95% CI)")
        for row, (icc, low, high) in enumerate(
            table[["icc", "icc_low", "icc_high"]].to_numpy(float)
        ):
            text = f"{icc:.2f} ({low:.2f}, {high:.2f})" if np.isfinite(low) else "n/a"
            charts.note_row(ax, row, text)
    title(ax, tested_title(method))
    return ax


def plot_effect_matrix(
    contrast: ContrastResults,
    method: str | None = None,
    level: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the t value of connectivity within each network and between each two.

    A dot marks a family-wise p of 0.05 or less, and what could not be tested is grey.

    Examples
    --------
    >>> ax = plot_effect_matrix(group.contrast("diagnosis"))
    """
    table = _tests_of(contrast, method, level)
    table = table[table["measure"].isin(["within", "pair"])]
    networks = pd.Index(table["cluster_name"][table["measure"] == "within"])
    rows = networks.get_indexer(pd.Index(table["cluster_name"]))
    columns = networks.get_indexer(pd.Index(table["other_name"].fillna(table["cluster_name"])))
    t = np.full((len(networks), len(networks)), np.nan)
    t[rows, columns] = t[columns, rows] = table["t"].to_numpy()
    ax, limit = canvas(ax, 5.5, 4.8), np.nanmax(np.abs(t), initial=4)
    image = named_cells(ax, pd.DataFrame(t, networks, networks))
    image.set(cmap=RED_BLUE, clim=(-limit, limit))
    found = (table["p_fwe"] <= SIGNIFICANT).to_numpy()
    marked = np.r_[rows[found], columns[found]], np.r_[columns[found], rows[found]]
    ax.plot(*marked, "o", ms=4, color=INK, mec="white", mew=0.6)
    label = plain(f"t, {_effect_in_words(contrast, level)}", 200)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label=label)
    title(ax, tested_title(table["method"].iloc[0]))
    return ax


def plot_edges(
    contrast: ContrastResults,
    correction: str = "p_fwe",
    level: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the significant edges on glass brains, coloured by t: the strongest 300.

    Parameters
    ----------
    contrast : ContrastResults
        From `GroupResults.contrast`. Its regions need MNI coordinates.
    correction : {"p_fwe", "q", "p_nbs"}, default "p_fwe"
        The column of `contrast.edges` that must be 0.05 or less. With "p_nbs" only a component
        as a whole is significant, and none of its edges alone.

    Examples
    --------
    >>> ax = plot_edges(group.contrast("diagnosis"), "p_nbs")
    """
    refuse_map(contrast.group)
    _choose(correction, list(CORRECTIONS), "correction")
    if not can_draw_edges(contrast):
        raise InputError(
            "These regions have no MNI coordinates, so their edges cannot be drawn on a brain. "
            "Run the analysis with an --atlas that has them."
        )
    table, session = _at_level(contrast, contrast.edges, level), contrast.group.session()
    found = table[table[correction] <= SIGNIFICANT]
    shown = found.nsmallest(_MOST_EDGES, "p")[::-1]
    names, t = pd.Index(session.regions["name"]), shown["t"].to_numpy()
    ends = np.column_stack([names.get_indexer(pd.Index(shown[end])) for end in EDGE])
    nodes = (np.isin(np.arange(len(names)), ends), Marker("o", 3, INK))
    drawn = [*glass.brains(session, [(glass.TWO_VIEWS, [nodes])]), Label(207, 165, "L", GREY)]
    part = f", {len(shown)} shown" if len(shown) < len(found) else ""
    counts = f"{counted(len(found), 'edge')} ({CORRECTIONS[correction]}{part})"
    heading = f"{counts}: {_effect_in_words(contrast, level)}"
    ax, limit = draw(ax, Drawing((0, 360, 0, 185), drawn, heading), 7), np.abs(t).max(initial=4)
    scale = ScalarMappable(Normalize(-limit, limit), RED_BLUE)
    for view in glass.TWO_VIEWS:
        segments = list(view.project(glass.centres(session)[ends.ravel()]).reshape(-1, 2, 2))
        ax.add_collection(LineCollection(segments, colors=scale.to_rgba(t), zorder=1.5))
    ax.figure.colorbar(scale, ax.inset_axes((1.02, 0.2, 0.02, 0.6)), label="t")
    return ax


def plot_balance(
    contrast: ContrastResults, figure: str = "motion", *, ax: Axes | None = None
) -> Axes:
    """Plot each person's head motion or amount of data, by group or against the tested number.

    A bar is a group's mean.

    Parameters
    ----------
    figure : {"motion", "minutes"}, default "motion"
        For a change between sessions, the second session's minus the first's is shown.

    Examples
    --------
    >>> ax = plot_balance(group.contrast("diagnosis"), "minutes")
    """
    _choose(figure, known_balance_columns(contrast), "figure")
    table = contrast.balance
    label = BALANCE_TITLES[figure] + (", change" if contrast.change else "")
    if "value" in table and "group" not in table:
        ax = charts.chart(ax, plain(contrast.term.partition(":")[0]), label)
        ax.plot(table["value"], table[figure], "o", ms=3.6, mew=0, color=BLUE, alpha=0.7)
        return ax
    groups = list(table[figure].groupby(table.get("group", pd.Series("everybody", table.index))))
    scans = " scans" * table.index.has_duplicates  # with several visits, a dot is not a person
    names = [f"{plain(name)} ({own.count()}{scans})" for name, own in groups]
    ax = charts.row_chart(ax, label, names)
    for row, (_, own) in enumerate(groups):
        charts.dots_in_row(ax, row, own.to_numpy(), own.mean(), color=BLUE, alpha=0.6)
    return ax


def can_draw_edges(contrast: ContrastResults) -> bool:
    return in_mni(contrast.entities, glass.centres(contrast.group.session()))


def known_balance_columns(contrast: ContrastResults) -> list[str]:
    return [name for name in BALANCE_TITLES if contrast.balance[name].notna().any()]


def _measure_title(contrast: ContrastResults, measure: str) -> str:
    text = _MEASURE_TITLES.get(measure, "Connectivity (Fisher z)")
    return text.replace("Fisher z", "r") if is_map(contrast.group) else text


def _tested(tests: pd.DataFrame) -> pd.DataFrame:
    if tests.empty:
        raise InputError("This contrast has no networks that are the same in everybody.")
    return tests


def _tests_of(contrast: ContrastResults, method: str | None, level: str | None) -> pd.DataFrame:
    table = _at_level(contrast, _tested(contrast.tests), level)
    methods = table["method"].unique().tolist()
    return table[table["method"] == _choose(method or methods[-1], methods, "method")]


def _at_level(contrast: ContrastResults, table: pd.DataFrame, level: str | None) -> pd.DataFrame:
    if level is None and not contrast.levels:
        return table
    return table[table["level"] == _choose(level or contrast.levels[0], contrast.levels, "level")]


def _effect_in_words(contrast: ContrastResults, level: str | None) -> str:
    words = " ".join(map(shortened, effect_words(contrast, level).split()))
    return f"{words}, ses-{' to '.join(contrast.change)}" if contrast.change else words


def _choose(wanted: str, known: list[str], kind: str) -> str:
    if wanted not in known:
        raise InputError(f"This contrast has no {kind} {wanted!r}. {suggestion(wanted, known)}")
    return wanted
