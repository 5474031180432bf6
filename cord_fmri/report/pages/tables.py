"""The tables of the pages: of networks, regions, scores and quality."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from cord_fmri.analysis.group.mean_scores import SCORE_KINDS
from cord_fmri.analysis.methods import METHODS, TEMPLATE
from cord_fmri.analysis.naming.lobes import LOBES, coordinates, in_mni, lobe_numbers
from cord_fmri.clustering.arrays import Floats
from cord_fmri.report.blocks import Table, file_links, with_swatch
from cord_fmri.report.choice import Matches
from cord_fmri.report.drawing.marks import MOST_NAMED, networks_by_size
from cord_fmri.report.text import terms, words
from cord_fmri.report.text.words import NOT_KNOWN, SCORES, Row, number, p_cell, percent
from cord_fmri.results.maps import MapSessionResults
from cord_fmri.results.reading import ResultFiles
from cord_fmri.results.session import SessionResults

_ENDINGS = (".nii.gz", ".dlabel.nii", ".dscalar.nii", ".label.gii", ".shape.gii")
_SIDES = {"": {}, " (left)": {"hemi": "L"}, " (right)": {"hemi": "R"}}
_DOUBTFUL = 0.5  # a region with a lower confidence counts as doubtful
_whole = partial(number, places=0)
# The heading that a page gives to a column of the output's tables, and how it writes a cell.
_Columns = dict[str, tuple[str, Callable[[Any], str]]]
_QUALITY: _Columns = {
    "minutes_kept": ("Minutes kept", partial(number, places=1)),
    "n_effective": ("Effective samples", _whole),
    "mean_fd": ("Motion (mm)", number),
    "usable_regions": ("Usable regions", _whole),
    "usable_voxels": ("Usable voxels", _whole),
    "cortex_covered": ("Share of cortex with signal", number),
    "volumes_kept": ("Volumes kept", _whole),
    "dropped_motion": ("Left out for motion", _whole),
    "dropped_outlier": ("Left out as outliers", _whole),
    "dropped_missing": ("Blank", _whole),
}
_COLUMNS: _Columns = {
    "method": ("Method", words.title_of),
    "retest": ("Retest", str),
    "matrix": ("Matrix", str),
    "subjects": ("People", _whole),
    "n_clusters": ("Networks", _whole),
    **{name: (title, percent if name == "explained" else number) for name, title in SCORES.items()},
    "agreement": ("Cortex kept", percent),
    "explained_fixed": ("By the fixed template", percent),
    "homogeneity": ("Homogeneity", number),
    "homogeneity_fixed": ("Of the fixed template", number),
    **_QUALITY,
    "d": ("d", number),
    "p_fwe": ("Corrected p", p_cell),
    "q": ("False discovery q", p_cell),
    "p_nbs": ("p of its linked set", p_cell),
    "icc": ("ICC", number),
}


def columns_of(rows: Sequence[Row], *names: str) -> dict[str, list[str]]:
    """Format the named columns as text under their headings, leaving out those with no value."""
    known = [name for name in names if not all(pd.isna(row.get(name)) for row in rows)]
    return {_COLUMNS[name][0]: [_COLUMNS[name][1](row.get(name)) for row in rows] for name in known}


def network_table(
    session: SessionResults, method: str, noun: str, matched: Matches | None
) -> Table:
    """The largest networks. `noun` is "region" or "voxel"."""
    networks, confidence = session.named_labels(method), _confidence(session.nodes(method))
    sizes, shown, about = networks.sizes, networks_by_size(networks)[:MOST_NAMED], []
    names = [with_swatch(networks.names[label], networks.colours[label]) for label in shown]
    columns: dict[str, Sequence[str]] = {words.sentence(words.unit_of(method)): names}
    columns[f"{noun.capitalize()}s"] = list(map(_whole, sizes[shown]))
    if not np.isnan(confidence).all():
        doubtful = networks.labels[confidence < _DOUBTFUL]
        columns["Doubtful"] = [_whole(np.sum(doubtful == label)) for label in shown]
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


def area_table(sessions: Sequence[MapSessionResults]) -> Table:
    """A map's networks, with their areas and connectivity in each session."""
    tables, first = {each.label: each.networks() for each in sessions}, sessions[0].networks()
    columns: dict[str, Sequence[str]] = {
        "Network": list(map(with_swatch, first["name"], first["color"]))
    }
    columns["Area in the template"] = [percent(share, 1) for share in first["template_area"]]
    for label, own in tables.items():
        columns[f"{label}: area"] = [percent(share, 1) for share in own["area"]]
    for label, own in tables.items():
        columns[f"{label}: mean r within"] = list(map(number, own["within"]))
    return Table(columns, terms.AREA)


def result_links(session: SessionResults, method: str, lead: str) -> Markup:
    files = {
        "table of regions": session.path("nodes", seg=method),
        "label image": session.path("clusters", ".nii.gz", seg=method),
        "CIFTI labels": session.path("clusters", ".dlabel.nii", seg=method),
        "names and colours": session.path("clusters", seg=method),
        "network measures": session.path("networks", seg=method),
    }
    return file_links(lead, session.out_dir, files)


def map_files(source: ResultFiles, texts: Mapping[str, str]) -> dict[str, Path]:
    """The files of a map's images, in whichever format, by the words of their links."""
    paths = [
        (text + side, source.path(output, ending, seg=TEMPLATE, **hemisphere))
        for output, text in texts.items()
        for ending in _ENDINGS
        for side, hemisphere in _SIDES.items()
    ]
    return {text: path for text, path in paths if path.exists()}


def score_table(rows: Sequence[Row], about: str, measures: Collection[str] = SCORES) -> Table:
    """Tabulate the scores: each of our methods in a shaded row, followed by its baselines.

    Each of `rows` is for a method and a retest, or for a method with its number of `subjects`.
    """
    names = words.in_order(row["method"] for row in rows)
    retests = list(dict.fromkeys(row.get("retest") for row in rows))

    def place(row: Row) -> tuple[int, ...]:
        owner = row["baseline_of"] if row["baseline_of"] in names else row["method"]
        return retests.index(row.get("retest")), names.index(owner), names.index(row["method"])

    rows = sorted(rows, key=place)
    matrix = ["matrix"] * any(not SCORE_KINDS[measure].of_networks for measure in measures)
    columns = columns_of(rows, "method", "retest", "subjects", "n_clusters", *measures, *matrix)
    return Table(columns, about, {at for at, row in enumerate(rows) if row["method"] in METHODS})


def quality_columns(figures: Sequence[Row], noun: str) -> dict[str, list[str]]:
    """A column for each quality figure that is known, and not 0 throughout."""
    rows = [{**row, f"usable_{noun}s": row.get("usable_rois")} for row in figures]
    # A map has no regions and no whitened series, so other figures take their places.
    for row in rows:
        if "usable_rois" not in row:
            row["n_effective"] = row.get("n_effective_denoised")
            row["cortex_covered"] = row.get("mean_coverage")
    return columns_of(rows, *(name for name in _QUALITY if any(row.get(name) for row in rows)))


def _place(x: float, lobe: int) -> str:
    if lobe < 0:
        return NOT_KNOWN
    return f"{'midline' if abs(x) < 1 else 'left' if x < 0 else 'right'} {LOBES[lobe]}"
