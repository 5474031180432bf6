"""The tables of networks, scores and quality that a subject's page and the group's share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.naming.lobes import LOBES, in_mni, lobe_numbers
from cord_fmri.report.blocks import Table, file_links, with_swatch
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, Matches
from cord_fmri.report.text.words import NOT_KNOWN, in_order, number, sentence, title_of, unit_of
from cord_fmri.results.session import SessionResults

DOUBTFUL = 0.5  # a confidence under this
_MOST_LISTED = 20
# Each quality figure's heading, and its decimal places.
_QUALITY = {
    "minutes_kept": ("Minutes kept", 1),
    "n_effective": ("Effective samples", 0),
    "mean_fd": ("Motion (mm)", 2),
    "usable_rois": ("Usable {}s", 0),
    "cortex_covered": ("Share of cortex with signal", 2),
    "volumes_kept": ("Volumes kept", 0),
    "dropped_motion": ("Left out for motion", 0),
    "dropped_outlier": ("Left out as outliers", 0),
    "dropped_missing": ("Blank", 0),
}


def network_table(
    session: SessionResults, method: str, noun: str, matched: Matches | None = None
) -> Table:
    """The largest networks. `noun` is "region" or "voxel"."""
    clusters, nodes = session.clusters(method), session.nodes(method)
    shown = clusters[clusters["size"] > 1].nlargest(_MOST_LISTED, "size")
    columns: dict[str, list[str]] = {
        sentence(unit_of(method)): list(map(with_swatch, shown["name"], shown["color"])),
        f"{sentence(noun)}s": [number(size, 0) for size in shown["size"]],
    }
    about = []
    if "confidence" in nodes and nodes["confidence"].notna().any():
        doubtful = (nodes["confidence"] < DOUBTFUL).groupby(nodes["cluster"]).sum()
        columns["Doubtful"] = [number(count, 0) for count in shown["index"].map(doubtful)]
        about.append(f"{terms.CONFIDENCE} Under {DOUBTFUL} it is doubtful.")
    if matched:
        dice = matched.dice[shown["index"] - 1]
        columns[f"Overlap with {matched.retest.label}"] = list(map(number, dice))
        about.append(terms.DICE)
    if rest := np.count_nonzero(clusters["size"]) - len(shown):
        about.append(f"Smaller ones that are not listed: {rest:,}.")
    return Table(columns, " ".join(about))


def region_table(session: SessionResults, method: str, matched: Matches | None = None) -> Table:
    """Every region, network by network, from the least sure to the surest."""
    nodes, colours = session.nodes(method), session.named_labels(method).colours
    if matched:
        nodes["later"] = matched.retest.nodes(method)["cluster_name"]
    nodes = nodes.sort_values([name for name in ("cluster", "confidence") if name in nodes])
    networks = [
        "unusable" if pd.isna(cluster) else with_swatch(name, colours[int(cluster) - 1])
        for cluster, name in zip(nodes["cluster"], nodes["cluster_name"], strict=True)
    ]
    columns: dict[str, list[str]] = {"Region": nodes["name"].tolist(), "Network": networks}
    if "confidence" in nodes and nodes["confidence"].notna().any():
        columns["Confidence"] = [number(chance) for chance in nodes["confidence"].tolist()]
    if matched:
        columns[f"In {matched.retest.label}"] = nodes["later"].fillna("unusable").tolist()
    if nodes["network"].notna().any():
        columns["In the atlas"] = nodes["network"].fillna(NOT_KNOWN).tolist()
    points = nodes[["x", "y", "z"]].to_numpy(float)
    if in_mni(session.entities, points):
        columns["Rough place"] = list(map(_place, points[:, 0], lobe_numbers(points)))
    if np.isfinite(points).any():
        columns["x, y, z"] = [
            NOT_KNOWN if np.isnan(x) else f"{x:z.0f}, {y:z.0f}, {z:z.0f}"
            for x, y, z in points.tolist()
        ]
    return Table(columns)


def result_links(session: SessionResults, method: str, lead: str) -> Markup:
    files = {
        "table of regions": session.path("nodes", seg=method),
        "label image": session.path("clusters", ".nii.gz", seg=method),
        "CIFTI labels": session.path("clusters", ".dlabel.nii", seg=method),
        "names and colours": session.path("clusters", seg=method),
        "network measures": session.path("networks", seg=method),
    }
    return file_links(lead, session.out_dir, files)


def score_table(scores: pd.DataFrame, measures: Sequence[str], about: str) -> Table:
    """Each of our methods, shaded, and then its baselines.

    `scores` has a row a method and retest, or a row a method with its number of `subjects`.
    """
    rows = list(_each_with_baselines(scores))
    columns = {"Method": [title_of(row["method"]) for row in rows]}
    if "retest" in scores:
        columns["Retest"] = [row["retest"] for row in rows]
    else:
        columns["People"] = [number(row["subjects"], 0) for row in rows]
    columns["Networks"] = [number(row["n_clusters"], 0) for row in rows]
    for measure in measures:
        if scores[measure].notna().any():
            columns[SCORES[measure].title] = [SCORES[measure].written(row[measure]) for row in rows]
    if not all(SCORES[measure].of_networks for measure in measures):
        columns["Matrix"] = [row["matrix"] for row in rows]
    return Table(columns, about, {at for at, row in enumerate(rows) if row["method"] in METHODS})


def quality_columns(figures: Sequence[Mapping[str, Any]], noun: str) -> dict[str, list[str]]:
    """A column for each quality figure that some row knows, and that is not 0 throughout."""
    figures = [_comparable(row) for row in figures]
    return {
        heading.format(noun): [number(row.get(key), places) for row in figures]
        for key, (heading, places) in _QUALITY.items()
        if any(not pd.isna(row.get(key)) and row[key] for row in figures)
    }


def _comparable(quality: Mapping[str, Any]) -> Mapping[str, Any]:
    """A map has no regions and no whitened series, so other figures take their places."""
    if "usable_rois" in quality:
        return quality
    effective, covered = quality.get("n_effective_denoised"), quality.get("mean_coverage")
    return {**quality, "n_effective": effective, "cortex_covered": covered}


def _each_with_baselines(scores: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    rows = scores.to_dict("records")
    names = in_order(row["method"] for row in rows)
    retests = list(dict.fromkeys(row.get("retest") for row in rows))

    def place(row: dict[Any, Any]) -> tuple[int, ...]:
        owner = row["baseline_of"] if row["baseline_of"] in names else row["method"]
        return retests.index(row.get("retest")), names.index(owner), names.index(row["method"])

    yield from sorted(rows, key=place)


def _place(x: float, lobe: int) -> str:
    if lobe < 0:
        return NOT_KNOWN
    return f"{'midline' if abs(x) < 1 else 'left' if x < 0 else 'right'} {LOBES[lobe]}"
