"""The files of one subject's analysis of regions or voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import CORD, METHODS, TEMPLATE, by_preference
from cord_fmri.analysis.subject.duration import duration_table
from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.analysis.subject.network_files import named_for_anatomy
from cord_fmri.analysis.subject.observations import Observations, crossed_halves
from cord_fmri.analysis.subject.record import (
    described_session,
    finished_files,
    session_writer,
    subject_writer,
)
from cord_fmri.files.atomic import Files
from cord_fmri.files.writing import Table, table_bytes
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.plan import Analysis
from cord_fmri.results import provenance
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.network_tables import PLACE_COLUMNS, agreement_tables
from cord_fmri.results.palette import ALONE, NamedLabels, atlas_networks
from cord_fmri.results.schema import ATLAS, STATISTICS
from cord_fmri.results.writing import Writer
from cord_fmri.signals.quality import mean_autocorrelation
from cord_fmri.signals.sessions import Session

_SCORES = ["loss", "error_ratio", "ari", "retest_r", "explained"]
_OWN_TEMPLATE = (
    "This subject's own scans helped to make the template, so its template networks are not "
    "scored. Its pooled networks are, since the group level leaves each person out."
)


def analysis_files(
    analysis: Analysis,
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    scores: Mapping[str, pd.DataFrame],
    skipped: dict[str, str],
) -> Files:
    """Make every file's content. `scores` has the tables of the scoring step, by output."""
    template, voxels = observed[0].template, analysis.atlas.kind == "voxels"
    writer = subject_writer(analysis, sessions, _options(analysis, observed[0]))
    named: list[dict[str, NamedLabels]] = []
    for session, data in zip(sessions, observed, strict=True):
        own = session_writer(writer, analysis, session)
        named.append(_add_networks(own, session, data, named[0] if named else None))
        if not voxels:
            _add_regions(own, session)
            _add_matrices(own, session, data, named[-1].get(TEMPLATE))
            _add_series(writer, analysis, session)
    notes = [
        f"{session.label} does not resemble the template, so it has no {name} networks. It may "
        "be noise or misregistered. Check its registration and its cleaning."
        for session, data in zip(sessions, observed, strict=True)
        for name in data.unmatched
    ]
    tables, unscored = dict(scores), []
    if template and not template.scans.isdisjoint(provenance.scan_signatures(analysis)):
        notes, unscored = [_OWN_TEMPLATE, *notes], [TEMPLATE]
        table = tables["reproducibility"] = tables["reproducibility"].copy()
        table.loc[table["method"].isin([TEMPLATE, f"fixed-{TEMPLATE}"]), _SCORES] = np.nan
    elif not voxels and (duration := duration_table(sessions, observed)) is not None:
        tables["duration"] = duration
    for output, table in tables.items():
        writer.table(output, table)
    _add_agreement(writer, sessions, named, unscored)
    samples = [_described(session, data) for session, data in zip(sessions, observed, strict=True)]
    scored = tables["reproducibility"]["method"].unique().tolist()
    writer = writer.described(ScoredMethods=scored, UnscoredMethods=unscored)
    return finished_files(writer, analysis, sessions, samples, notes, skipped)


def _options(analysis: Analysis, data: Observations) -> dict[str, Any]:
    """What the defaults of some options came to."""
    atlas, fitting = analysis.atlas, analysis.settings.fitting
    radii = load_atlas(atlas).radii if atlas.kind == "spheres" else None
    used = [] if radii is None or analysis.runs[0].extracted else np.unique(radii).tolist()
    options = {"radius": used[0] if len(used) == 1 else used or None}
    return options | (
        {} if fitting.template else {"template": "atlas" if data.template else "none"}
    )


def _described(session: Session, data: Observations) -> dict[str, Any]:
    before, after = mean_autocorrelation(session)
    return described_session(session) | {
        "Methods": list(data.found),
        "Clusters": {name: len(set(fit.labels) - {-1}) for name, fit in data.found.items()},
        "Recommended": next(iter(by_preference(list(data.found))), ""),
        "AutocorrelationBefore": before,
        "AutocorrelationAfter": after,
    }


def _add_series(writer: Writer, analysis: Analysis, session: Session) -> None:
    for run in () if session.part else session.runs:
        own = session_writer(writer, analysis, run)
        names = run.raw.rois["name"].tolist()
        denoised = own.described(**run.description(whitened=False))
        denoised.matrix("timeseries", run.series(whitened=False), names)
        denoised.sidecar("timeseries", always=True)  # no other file has its repetition time
        whitened = own.described(**run.description(whitened=True))
        whitened.matrix("whitened", run.series(whitened=True), names)
        whitened.details("whitened")


def _add_networks(
    writer: Writer, session: Session, data: Observations, first: dict[str, NamedLabels] | None
) -> dict[str, NamedLabels]:
    """Add each method's networks, named like the `first` session's."""
    regions, image, named = _columns(session), _image(session), {}
    for method, fit in data.found.items():
        if METHODS[method].common and data.template:
            named[method] = NamedLabels(fit.labels, data.template.names, data.template.colours)
        else:
            like = (first or {}).get(method)
            named[method] = named_for_anatomy(fit.labels, session.regions, session.entities, like)
        own = writer.named(seg=method)
        own.clustering(fit, named[method], regions, image)
        if method == CORD and first is None:
            own = replace(own, optional=frozenset())
        # Voxels are too many for a matrix of their own, so theirs is between these clusters.
        tabulated = [named[method].names[cluster] for cluster in fit.details.get("tabulated", ())]
        own.described_by(fit).matrix(
            "estimate", fit.estimate, tabulated or regions["name"].tolist()
        )
    return named


def _add_matrices(
    writer: Writer, session: Session, data: Observations, own: NamedLabels | None
) -> None:
    """Add the matrices, and a whole session's measures of the atlas's and its `own` networks."""
    regions = session.regions
    names, statistic = regions["name"].tolist(), STATISTICS[data.options.correlation]
    writer.matrix("correlation", data.matrix("denoised"), names)
    if data.found:
        writer.named(stat=statistic).matrix("whitened_correlation", data.matrix("whitened"), names)
    if session.part:
        return
    if fixed := fixed_networks(regions):
        fixed = replace(fixed, labels=np.where(data.usable, fixed.labels, -1))
        measured = network_measures([(fixed.labels, data.matrix("denoised"))], len(fixed.names))
        writer.named(seg=ATLAS).measures(fixed, vars(measured), regions)
    if own and data.template:
        splits = crossed_halves(data.halves, data.template.template, data.half_profiles)
        writer = writer.named(seg=TEMPLATE)
        writer.measures(own, vars(network_measures(splits, len(own.names))), regions)
        writer.array("half_labels", np.array([labels for labels, _ in splits], np.int32))


def _add_regions(writer: Writer, session: Session) -> None:
    regions, colours = _columns(session), [ALONE] * len(session.usable)
    if known := atlas_networks(regions):
        colours = [known.colours[label] if label >= 0 else ALONE for label in known.labels]
    places = {name: regions[name] for name in (*PLACE_COLUMNS, "network")} | {"color": colours}
    writer.packed[writer.name("places")] = table_bytes(places)
    if session.part is None:
        table = {"index": np.arange(len(colours)) + 1, "name": regions["name"], "color": colours}
        writer.segmentation("regions", table, _image(session))


def _columns(session: Session) -> Table:
    """The regions as arrays: a DataFrame is slow to give each table its columns."""
    return {name: session.regions[name].to_numpy() for name in (*PLACE_COLUMNS, "network", "color")}


def _image(session: Session) -> LabelImage | None:
    members = session.runs[0].raw.members
    return LabelImage(members.region_map(), members.grid) if members else None


def _add_agreement(
    writer: Writer,
    sessions: Sequence[Session],
    named: list[dict[str, NamedLabels]],
    unscored: list[str],
) -> None:
    (first, own), *retests = [pair for pair in zip(sessions, named, strict=True) if pair[0].scored]
    tables = [
        agreement_tables(
            own[name], later[name], first.regions, METHODS[name].common, name, retest.label
        )
        for retest, later in retests
        for name in own
        if name in later and name not in unscored
    ]
    for output in tables[0] if tables else ():
        writer.table(output, *(pair[output] for pair in tables))
