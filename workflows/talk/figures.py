"""A figure for each experiment, drawn from its table, and the summary that is printed."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from real_data import COUNTS

from cord_fmri.clustering.blocks import block_loss
from cord_fmri.clustering.matrices.correlation import correlation
from cord_fmri.report.drawing.heatmap import draw_matrix
from cord_fmri.tabular.variables import read_variables

STYLES: dict[str, dict[str, Any]] = {
    "CORD": {"color": "#d55e00"},
    "CORD, theory": {"color": "#d55e00"},
    "CORD, cv": {"color": "#e69f00"},
    "CORD, split-half": {"color": "#e69f00", "linestyle": ":"},
    "StableCORD": {"color": "black"},
    "kmeans": {"color": "#0072b2", "linestyle": "--"},
    "average": {"color": "#009e73", "linestyle": "--"},
    "ward": {"color": "#cc79a7", "linestyle": "--"},
    "1 - r": {"color": "#0072b2", "linestyle": "--"},
}
TALK_STOCKS = ("T", "NSC", "HD")


def recovery(figure: Figure, table: pd.DataFrame, _: Any) -> str:
    for ax, rows in _panels(figure, table, "model"):
        for method, line in rows.groupby("method", sort=False):
            ax.plot(line["n"], 100 * line["recovery"], marker=".", label=method, **STYLES[method])
        ax.axvline(rows["minimax_n"].iloc[0], color="grey", label="minimax bound")
        ax.set(xscale="log", xlabel="Samples n", ylabel="Exact recovery (%)", ylim=(-3, 103))
        ax.xaxis.set_major_formatter("{x:g}")
    _legend(figure)
    shares = table.pivot_table("recovery", ["model", "eta", "minimax_n", "method"], "n", sort=False)
    return shares.to_string(float_format="{:.2f}".format)


def cross_validation(figure: Figure, table: pd.DataFrame, _: Any) -> str:
    for ax, rows in _panels(figure, table, "model"):
        ax.plot(rows["constant"], rows["loss"], color="black", label="split-half loss")
        for column, style in (("split_half", ":"), ("cv", "--")):
            at = rows[f"{column}_constant"].iloc[0]
            ax.axvline(
                at, color="grey", linestyle=style, label=f"{column.replace('_', '-')} choice"
            )
        ax.set(xlabel="c in alpha = c sqrt(log p / n)", ylabel="Loss")
        twin = ax.twinx()
        twin.plot(rows["constant"], 100 * rows["recovery"], color="red", label="exact recovery")
        twin.set(ylabel="Exact recovery (%)", ylim=(-3, 103))
    _legend(figure)
    models = table.groupby("model", sort=False)
    good = table[table["recovery"] >= 0.9].groupby("model")["constant"].agg(["min", "max"])
    chosen = models[["n", "split_half_constant", "cv_constant"]].first()
    return chosen.join(good.add_suffix("_constant_for_90%")).round(2).to_string()


def discoveries(figure: Figure, table: pd.DataFrame, _: Any) -> str:
    figure.set_figheight(6.4)
    top, bottom = figure.subfigures(2)
    for part, x, label in (
        (top, "threshold", "Threshold on the distance"),
        (bottom, "true_found", "Share of true pairs found"),
    ):
        for ax, rows in _panels(part, table, "model"):
            for name, line in rows.groupby("distance", sort=False):
                ax.plot(line[x], line["false_discoveries"], label=name, **STYLES[name])
            ax.set(xlabel=label, ylabel="False pairs", yscale="symlog", ylim=(-0.2, None))
    _legend(figure)
    first = table[table["true_found"] >= 0.95].groupby(["model", "distance"], sort=False).first()
    return "At the first threshold that finds 95% of true pairs:\n" + first.round(3).to_string()


def stocks(figure: Figure, table: pd.DataFrame, cases: Any) -> str:
    figure.set_figheight(4)
    R = correlation(read_variables(Path(cases[0].path)).values)
    methods, lines = ("CORD", "kmeans", "average"), []
    for ax, method in zip(figure.subplots(1, 3), methods, strict=True):
        labels = table[method].to_numpy() - 1
        image = draw_matrix(ax, R, labels)
        ax.set_title(f"{method}, K = {labels.max() + 1}")
        lines.append(
            f"{method}: distance to the block average {block_loss(R, labels, R) ** 0.5:.2f}"
        )
        for name in TALK_STOCKS:
            for cluster in table.loc[table["name"] == name, method]:
                lines.append("  " + ", ".join(table.loc[table[method] == cluster, "name"]))
    figure.colorbar(image, ax=figure.axes, shrink=0.7, label="Correlation")
    return "\n".join(lines)


def retest(figure: Figure, table: pd.DataFrame, _: Any) -> str:
    lines = []
    for ax, rows in _panels(figure, table, "cohort"):
        # A threshold cannot give every K, so each subject's curve is read off at the same ones.
        curves = {
            method: np.array([_on_grid(own) for _, own in line.groupby("subject")])
            for method, line in rows.groupby("method", sort=False)
        }
        for method, curve in curves.items():
            ax.plot(COUNTS, curve.mean(axis=0), label=method, **STYLES[method])
        chosen = rows.groupby("subject")[["theory_k", "cv_k"]].first().median()
        ax.axvline(chosen["theory_k"], color="grey", label="theoretical threshold")
        ax.axvline(chosen["cv_k"], color="grey", linestyle="--", label="cross-validated")
        ax.set(xscale="log", xlabel="Clusters K", ylabel="Mean error ratio")
        ax.xaxis.set_major_formatter("{x:g}")
        means = pd.DataFrame({m: curve.mean(axis=0) for m, curve in curves.items()}, COUNTS).T
        for method in list(curves)[1:]:
            means.loc[f"CORD < {method}"] = (curves["CORD"] < curves[method]).mean(axis=0)
        lines.append(
            f"{ax.get_title()}: {len(curves['CORD'])} subjects, median K {chosen['theory_k']:g} "
            f"(theory), {chosen['cv_k']:g} (cv)\n{means.round(3).to_string()}"
        )
    _legend(figure)
    return "\n".join(lines)


def _on_grid(rows: pd.DataFrame) -> Any:
    return np.interp(np.log(COUNTS), np.log(rows["n_clusters"]), rows["error_ratio"])


def _panels(figure: Any, table: pd.DataFrame, by: str) -> list[tuple[Axes, pd.DataFrame]]:
    groups = list(table.groupby(by, sort=False))
    axes = figure.subplots(1, len(groups), squeeze=False)[0]
    for ax, (title, _) in zip(axes, groups, strict=True):
        ax.set_title(title, parse_math=False)
    return [(ax, rows) for ax, (_, rows) in zip(axes, groups, strict=True)]


def _legend(figure: Figure) -> None:
    lines = {line.get_label(): line for ax in figure.axes for line in ax.lines}
    figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=8, frameon=False, fontsize=9
    )
