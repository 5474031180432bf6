"""The tables of networks, scores and quality that a subject's page and the group's share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.naming.lobes import LOBES, coordinates, in_mni, lobe_numbers
from cord_fmri.clustering.arrays import Floats
from cord_fmri.report.blocks import Table, file_links, with_swatch
from cord_fmri.report.drawing.marks import MOST_NAMED, networks_by_size
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, Matches
from cord_fmri.report.text.words import NOT_KNOWN, in_order, number, sentence, title_of, unit_of
from cord_fmri.results.session import SessionResults

Row = Mapping[Any, Any]
_DOUBTFUL = 0.5  # a confidence under this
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
    session: SessionResults, method: str, noun: str, matched: Matches | None
) -> Table:
    """The largest networks. `noun` is "region" or "voxel"."""
    networks, confidence = session.named_labels(method), _confidence(session.nodes(method))
    sizes, shown, about = networks.sizes, networks_by_size(networks)[:MOST_NAMED], []
    names = [with_swatch(networks.names[label], networks.colours[label]) for label in shown]
    columns: dict[str, Sequence[str]] = {sentence(unit_of(method)): names}
    columns[f"{sentence(noun)}s"] = [number(size, 0) for size in sizes[shown]]
    if not np.isnan(confidence).all():
        doubtful = networks.labels[confidence < _DOUBTFUL]
        columns["Doubtful"] = [number(np.sum(doubtful == label), 0) for label in shown]
        about.append(f"{terms.CONFIDENCE} Under {_DOUBTFUL} it is doubtful.")
    if matched:
        columns[f"Overlap with {matched.retest.label}"] = list(map(number, matched.dice[shown]))
        about.append(terms.DICE)
    if rest := np.count_nonzero(sizes) - len(shown):
        about.append(f"Smaller ones that are not listed: {rest:,}.")
    return Table(columns, " ".join(about))


def region_table(session: SessionResults, method: str, matched: Matches | None) -> Table:
    """Every region, network by network, from the least sure to the surest."""
    nodes, networks = session.nodes(method), session.named_labels(method)
    # The label of an unusable region, -1, picks the last name.
    names = [*map(with_swatch, networks.names, networks.colours), "unusable"]
    columns = {"Region": nodes["name"].tolist(), "Network": [names[at] for at in networks.labels]}
    if not np.isnan(confidence := _confidence(nodes)).all():
        columns["Confidence"] = list(map(number, confidence.tolist()))
    if matched:
        later = matched.retest.named_labels(method)
        names = [*later.names, "unusable"]
        columns[f"In {matched.retest.label}"] = [names[at] for at in later.labels]
    if nodes["network"].count():
        columns["In the atlas"] = nodes["network"].fillna(NOT_KNOWN).tolist()
    points = coordinates(nodes)
    if in_mni(session.entities, points):
        columns["Rough place"] = list(map(_place, points[:, 0], lobe_numbers(points)))
    if np.isfinite(points).any():
        columns["x, y, z"] = [
            NOT_KNOWN if math.isnan(x) else f"{x:z.0f}, {y:z.0f}, {z:z.0f}"
            for x, y, z in points.tolist()
        ]
    order = np.lexsort((confidence, networks.labels, networks.labels < 0)).tolist()
    return Table({heading: [cells[row] for row in order] for heading, cells in columns.items()})


def _confidence(nodes: pd.DataFrame) -> Floats:
    return (
        nodes["confidence"].to_numpy(float)
        if "confidence" in nodes
        else np.full(len(nodes), np.nan)
    )


def result_links(session: SessionResults, method: str, lead: str) -> Markup:
    files = {
        "table of regions": session.path("nodes", seg=method),
        "label image": session.path("clusters", ".nii.gz", seg=method),
        "CIFTI labels": session.path("clusters", ".dlabel.nii", seg=method),
        "names and colours": session.path("clusters", seg=method),
        "network measures": session.path("networks", seg=method),
    }
    return file_links(lead, session.out_dir, files)


def rows_of(table: pd.DataFrame) -> list[Row]:
    """The rows as dicts, in a tenth of the time of pandas' `to_dict`."""
    return [dict(zip(table.columns.tolist(), row, strict=True)) for row in table.to_numpy(object)]


def score_table(rows: Sequence[Row], measures: Sequence[str], about: str) -> Table:
    """Each of our methods, shaded, and then its baselines.

    A row is of a method and retest, or of a method with its number of `subjects`.
    """
    names = in_order(row["method"] for row in rows)
    retests = list(dict.fromkeys(row.get("retest") for row in rows))

    def place(row: Row) -> tuple[int, ...]:
        owner = row["baseline_of"] if row["baseline_of"] in names else row["method"]
        return retests.index(row.get("retest")), names.index(owner), names.index(row["method"])

    rows = sorted(rows, key=place)
    columns = {"Method": [title_of(row["method"]) for row in rows]}
    if any(retests):
        columns["Retest"] = [row["retest"] for row in rows]
    else:
        columns["People"] = [number(row["subjects"], 0) for row in rows]
    columns["Networks"] = [number(row["n_clusters"], 0) for row in rows]
    for measure in measures:
        if not all(pd.isna(row[measure]) for row in rows):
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


def _place(x: float, lobe: int) -> str:
    if lobe < 0:
        return NOT_KNOWN
    return f"{'midline' if abs(x) < 1 else 'left' if x < 0 else 'right'} {LOBES[lobe]}"
