"""The tables of networks, regions and scores that a subject's page and the group's share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.naming.lobes import LOBES, in_mni, lobe_numbers
from cord_fmri.report.blocks import PageTable, file_links, with_swatch
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, Matches, leading_score
from cord_fmri.report.text.words import NOT_KNOWN, in_order, number, sentence, title_of, unit_of
from cord_fmri.results.session import SessionResults

Rows = list[dict[Any, Any]]
DOUBTFUL = 0.5  # a confidence under this
_MOST_LISTED = 60
_UNSHRUNK = ("pearson", "raw")  # the denoised matrix and the whitened one


def network_table(
    session: SessionResults, method: str, noun: str, matched: Matches | None = None
) -> PageTable:
    """The largest networks. `noun` is "region" or "voxel"."""
    clusters, nodes = session.clusters(method), session.nodes(method)
    shown = clusters[clusters["size"] > 1].nlargest(_MOST_LISTED, "size")
    columns: dict[str, list[str]] = {
        sentence(unit_of(method)): list(map(with_swatch, shown["name"], shown["color"])),
        f"{sentence(noun)}s": [number(size, 0) for size in shown["size"]],
    }
    if "confidence" in nodes and nodes["confidence"].notna().any():
        doubtful = (nodes["confidence"] < DOUBTFUL).groupby(nodes["cluster"]).sum()
        columns["Doubtful"] = [number(count, 0) for count in shown["index"].map(doubtful)]
    if "network" in shown and shown["network"].notna().any():
        columns["Main atlas network"] = shown["network"].fillna(NOT_KNOWN).tolist()
    if matched:
        dice = matched.dice[shown["index"] - 1]
        heading = f"Dice with {matched.retest.label}"
        columns[heading] = ["no match" if np.isnan(value) else number(value) for value in dice]
    rest = np.count_nonzero(clusters["size"]) - len(shown)
    note = f"Smaller ones that are not listed: {rest:,}." if rest else ""
    return from_columns(columns, ["Main atlas network"], note=note)


def region_table(session: SessionResults, method: str, matched: Matches | None = None) -> PageTable:
    """Network by network, from the least sure region to the surest."""
    nodes, colours = session.nodes(method), session.named_labels(method).colours
    if matched:
        nodes["later"] = matched.retest.nodes(method)["cluster_name"]
    nodes = nodes.sort_values([name for name in ("cluster", "confidence") if name in nodes])
    networks = [
        "unusable" if pd.isna(cluster) else with_swatch(name, colours[int(cluster) - 1])
        for cluster, name in zip(nodes["cluster"], nodes["cluster_name"], strict=True)
    ]
    columns: dict[str, list[str]] = {"Region": nodes["name"].tolist(), "Network": networks}
    doubtful: set[int] = set()
    if "confidence" in nodes and nodes["confidence"].notna().any():
        columns["Confidence"] = [number(chance) for chance in nodes["confidence"].tolist()]
        doubtful = set(np.flatnonzero(nodes["confidence"] < DOUBTFUL).tolist())
    if matched:
        columns[f"In {matched.retest.label}"] = nodes["later"].fillna("unusable").tolist()
    if nodes["network"].notna().any():
        columns["Atlas network"] = nodes["network"].fillna(NOT_KNOWN).tolist()
    points, note = nodes[["x", "y", "z"]].to_numpy(float), "Click a heading to sort."
    if in_mni(session.entities, points):
        columns["Place"] = list(map(_place, points[:, 0], lobe_numbers(points)))
        note += " Places are rough, from the coordinates."
    if np.isfinite(points).any():
        columns["x, y, z"] = [
            NOT_KNOWN if np.isnan(x) else f"{x:z.0f},\N{NBSP}{y:z.0f},\N{NBSP}{z:z.0f}"
            for x, y, z in points.tolist()
        ]
    if doubtful:
        note += " Doubtful regions are shaded."
    return from_columns(columns, set(columns) - {"Confidence"}, marked=doubtful, note=note)


def result_links(session: SessionResults, method: str) -> Markup:
    files = {
        "regions": session.path("nodes", seg=method),
        "label image": session.path("clusters", ".nii.gz", seg=method),
        "CIFTI labels": session.path("clusters", ".dlabel.nii", seg=method),
        "colours for FSLeyes": session.path("fsleyes_colours", seg=method),
        "colours for Workbench": session.path("workbench_colours", seg=method),
        "network measures": session.path("networks", seg=method),
        "estimate of the matrix": session.path("estimate", seg=method),
        "matrix for statistics": session.path("correlation"),
    }
    return file_links(f"Files of {session.label}", session.out_dir, files)


def score_table(scores: pd.DataFrame, title: str = "", count_places: int = 0) -> PageTable:
    """`scores` has a row a method. Each of ours is followed by its baselines."""
    rows = {row["method"]: row for row in scores.to_dict("records")}
    names, measures = list(_with_baselines(rows)), known_scores(scores)
    cells = [
        [
            title_of(name),
            rows[name]["matrix"],
            number(rows[name]["n_clusters"], count_places),
            *(number(rows[name][measure]) for measure in measures),
        ]
        for name in names
    ]
    headings = ["Method", "Matrix", "Networks", *(SCORES[measure].title for measure in measures)]
    if "subjects" in scores:
        headings.append("Subjects")
        cells = [
            [*row, number(rows[name]["subjects"], 0)]
            for row, name in zip(cells, names, strict=True)
        ]
    ours = [place for place, name in enumerate(names) if name in METHODS]
    note = (
        "Below each of our methods (shaded) are its baselines: the usual clusterings into as many "
        "networks, and any fixed networks, whose number may differ. Last come estimates without "
        f"networks. {terms.NO_ARI}"
    )
    return PageTable(title, headings, cells, ["Matrix"], ours, note)


def headline_table(scores: pd.DataFrame, methods: list[str], by: str, note: list[str]) -> PageTable:
    """The leading score of a few methods, each beside that of the matrix that it started from.

    `scores` has a row a method, or a method and retest. `by` is one more column to show.
    """
    shown = pd.concat([scores[scores["method"] == name] for name in dict.fromkeys(methods)])
    score = leading_score(shown)
    columns = {
        "Method": [title_of(name) for name in shown["method"]],
        SCORES[score].title: [number(value) for value in shown[score]],
    }
    note = [SCORES[score].meaning, *note]
    if score == "retest_r":
        keys = [name for name in ("matrix", "retest") if name in scores]
        plain = scores[scores["method"].isin(_UNSHRUNK)][[*keys, score]]
        columns["Matrix as measured"] = list(map(number, shown[keys].merge(plain, "left")[score]))
        note.insert(1, terms.AS_MEASURED)
    columns[sentence(by)] = [str(value) for value in shown[by]]
    return from_columns(columns, ["Retest"], note=" ".join(note))


def known_scores(scores: pd.DataFrame) -> list[str]:
    return [measure for measure in SCORES if scores[measure].notna().any()]


def from_columns(
    columns: dict[str, list[str]], text: list[str] | set[str], title: str = "", **rest: Any
) -> PageTable:
    return PageTable(title, list(columns), list(zip(*columns.values(), strict=True)), text, **rest)


def _with_baselines(rows: dict[str, dict[Any, Any]]) -> Iterator[str]:
    names = in_order(rows)
    owners = {name: rows[name]["baseline_of"] for name in names if name not in METHODS}
    for method in (name for name in names if name in METHODS):
        yield method
        yield from (name for name, owner in owners.items() if owner == method)
    yield from (name for name, owner in owners.items() if owner not in rows)


def _place(x: float, lobe: int) -> str:
    if lobe < 0:
        return NOT_KNOWN
    return f"{'midline' if abs(x) < 1 else 'left' if x < 0 else 'right'} {LOBES[lobe]}"
