"""The files of one subject's maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject import record
from cord_fmri.analysis.subject.maps import MapFit, MapSession, made_the_template
from cord_fmri.clustering.maps.measures import FEWEST_SECONDS, LEAST_COVERED, MapMeasures
from cord_fmri.files.atomic import Files
from cord_fmri.files.writing import table_bytes
from cord_fmri.inputs.plan import Analysis
from cord_fmri.results.palette import known_groups
from cord_fmri.results.schema import ATLAS
from cord_fmri.results.writing import Writer

# Options and quality figures that concern regions alone.
_UNUSED_OPTIONS = ("min_coverage", "prewhiten", "correlation", "alpha", "n_clusters", "template")
_UNUSED_QUALITY = ("usable_rois", "ar_order", "lag1_before", "lag1_after", "n_effective")
_ALL_IN_VIEW = 0.9  # coarse voxels alone can lose a few per cent
_NETWORKS = (
    "Each network's share of the cortex, that share in the template, and the mean correlation of "
    "its vertices in data that did not choose them."
)
_CONNECTIVITY = "The mean correlation of two networks' vertices, in data that did not choose them."


def map_files(
    analysis: Analysis,
    maps: Sequence[MapSession],
    fits: Sequence[MapFit],
    scores: dict[str, pd.DataFrame],
    skipped: dict[str, str],
) -> Files:
    sessions, networks = [data.session for data in maps], maps[0].template.networks
    options = dict.fromkeys(_UNUSED_OPTIONS) | {"methods": [TEMPLATE]}
    writer = record.subject_writer(analysis, sessions, options)
    coloured = known_groups(networks["name"].tolist(), networks["color"].tolist())
    assert coloured is not None
    samples, notes = [], []
    for data, fit in zip(maps, fits, strict=True):
        own = record.session_writer(writer, analysis, data.session)
        _add_session(own, data, fit, networks.assign(color=coloured.colours))
        samples.append(_described(data, fit))
        notes += _notes(data, fit)
    if (in_view := maps[0].template.in_view) < _ALL_IN_VIEW:
        notes.append(
            f"The images' grid holds only {in_view:.0%} of the template, so areas and coverage "
            "are shares of that part."
        )
    if made_the_template(maps):
        notes.append("This subject's own map is in the template, so its retest is not scored.")
    writer.table("reproducibility", scores["reproducibility"])
    writer = writer.described(ScoredMethods=[TEMPLATE])
    return record.finished_files(writer, analysis, sessions, samples, notes, skipped)


def _add_session(writer: Writer, data: MapSession, fit: MapFit, networks: pd.DataFrame) -> None:
    geometry, found = data.template.geometry, fit.found
    arrays = geometry.arrays() | {"template": data.prior.labels.astype(np.int8)}
    for key, values in (arrays | {"confidence": found.confidence}).items():
        writer.named(stat=key).array("map", values)
    writer.packed[writer.named(seg=ATLAS).name("clusters")] = table_bytes(networks)
    if found.problem:
        return
    own = writer.named(seg=TEMPLATE)
    own.array("labels", found.labels.astype(np.int8))
    own.segmentation("clusters", networks, None)
    if writer.everything or not data.session.part:
        for output, images in (
            ("clusters", geometry.encoded(found.labels + 1, networks)),
            ("confidence", geometry.encoded(found.confidence, names=["confidence"])),
        ):
            for entities, extension, content in images:
                own.named(**entities).file(output, content, extension)
    if fit.measures:
        writer.named(stat="membership").array("map", fit.measures.membership.astype(np.float16))
        _add_measures(own, data, fit.measures, networks)


def _add_measures(
    writer: Writer, data: MapSession, measures: MapMeasures, networks: pd.DataFrame
) -> None:
    fixed = np.bincount(data.prior.labels + 1, data.template.geometry.areas, len(networks) + 1)[1:]
    table = networks.assign(
        area=measures.areas,
        template_area=fixed / fixed.sum(),
        within=measures.connectivity.diagonal(),
    )
    writer.described(Description=_NETWORKS).table("networks", table)
    writer = replace(writer, optional=frozenset()).described(Description=_CONNECTIVITY)
    writer.matrix("network_matrix", measures.connectivity, networks["name"].tolist())


def _described(data: MapSession, fit: MapFit) -> dict[str, Any]:
    entry, found = record.described_session(data.session), fit.found
    quality = {key: value for key, value in entry["Quality"].items() if key not in _UNUSED_QUALITY}
    inside, areas = data.prior.labels >= 0, data.template.geometry.areas
    quality["mean_coverage"] = areas[inside & data.series.any(axis=0)].sum() / areas[inside].sum()
    return entry | {
        "Quality": quality,
        "Methods": [] if found.problem else [TEMPLATE],
        "Recommended": None if found.problem else TEMPLATE,
        "Problem": found.problem,
        "Resemblance": found.resemblance,
        "Weight": found.weight,
        "Geometry": list(data.template.geometry.arrays()),
    }


def _notes(data: MapSession, fit: MapFit) -> list[str]:
    if fit.found.problem:
        return [f"{data.label} has no map. {fit.found.problem}"]
    if fit.measures and np.isnan(fit.measures.areas).all():
        return [
            f"{data.label} has a map but no areas or connectivity, which need "
            f"{FEWEST_SECONDS} s of data and {LEAST_COVERED:.0%} of a network in view."
        ]
    return []
