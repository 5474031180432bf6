"""Scoring one analysis of a subject, and staging all its files."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.analysis.subject.agreement_tables import agreement_tables
from cord_fmri.analysis.subject.arrays import arrays_bytes
from cord_fmri.analysis.subject.duration import duration_table
from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.network_files import (
    NetworkTables,
    crossed_halves,
    named_for_anatomy,
    stage_measures,
)
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.analysis.subject.request import Request
from cord_fmri.analysis.subject.scores import score_sessions
from cord_fmri.files.stamps import digest, signature
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.names import without
from cord_fmri.results import provenance
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.ledger import staged_files
from cord_fmri.results.palette import ALONE, NamedLabels, atlas_networks
from cord_fmri.results.records import without_folders
from cord_fmri.results.schema import RECORD, STATISTICS
from cord_fmri.results.writing import Writer
from cord_fmri.signals.quality import (
    DENOISING_OPTIONS,
    cleaning_notes,
    mean_autocorrelation,
    quality,
)
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session, scope

_SCOPES = {
    "between-session": "How well the first session's estimates predict each later session.",
    "within-session": "A within-session score: there is one usable session, so its runs or "
    "halves are compared. Do not compare it with a between-session score.",
    "none": "No score: there are no data to hold out.",
}
_LOST = "it has no preprocessed file that suits the atlas and the space"


def stage_analysis(
    staging: Path,
    request: Request,
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    skipped: dict[str, str],
) -> None:
    analysis, voxels = request.analysis, request.analysis.atlas.kind == "voxels"
    scores, loss = score_sessions(sessions, observed, voxels)
    common = provenance.common_metadata(_settings(request, observed[0]))

    def writer_for(entities: dict[str, str], runs: Sequence[Run]) -> Writer:
        sources = provenance.sources([run.scan for run in runs], analysis.root)
        return Writer(staging, entities, common).described(Sources=sources)

    named: list[dict[str, NamedLabels]] = []
    for session, data in zip(sessions, observed, strict=True):
        writer = writer_for(_entities(session), session.runs)
        named.append(_stage_session(writer, session, data, named[0] if named else {}, voxels))
        if session.part is None:
            for run in session.runs:
                _stage_run(writer_for(dict(run.scan.entities), [run]), run, voxels)
    writer = Writer(staging, without(sessions[0].entities, "ses"), common)
    writer = writer.described(Sources=provenance.sources(analysis.runs, analysis.root))
    tables = {"loss": loss, "duration": None if voxels else duration_table(sessions, observed)}
    tables |= {"reproducibility": scores, **_agreement(sessions, named)}
    for output, table in tables.items():
        if table is not None:
            writer.table(output, table)
    record = _record(request, sessions, observed, skipped)
    record["ScoredMethods"] = scores["method"].unique().tolist()
    files = staged_files(staging).items()
    record["Files"] = {
        name: path.stat().st_size for name, path in files if not name.endswith(RECORD)
    }
    writer.described(**record).sidecar("reproducibility")


def _settings(request: Request, data: Observations) -> dict[str, Any]:
    analysis, atlas = request.analysis, request.analysis.atlas
    options = provenance.chosen_options(request.settings.cleaning, request.settings.fitting)
    options["template"] = options["template"] or ("atlas" if data.template else "none")
    if analysis.runs[0].cleaned:
        options |= dict.fromkeys(DENOISING_OPTIONS)
    radii = load_atlas(atlas).radii if atlas.kind == "spheres" else None
    used = [] if radii is None or analysis.runs[0].extracted else np.unique(radii).tolist()
    return provenance.recorded_settings(
        analysis, {"radius": used[0] if len(used) == 1 else used or None, **options}
    )


def _record(
    request: Request,
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    skipped: dict[str, str],
) -> dict[str, Any]:
    analysis, pairs = request.analysis, list(zip(sessions, observed, strict=True))
    files = [path for scan in analysis.runs for path in scan.files if path.exists()]
    signatures = {path: signature(path) for path in files}
    scans = [scan.source.data.path for scan in analysis.runs]
    notes = cleaning_notes(sessions, request.settings.cleaning)
    notes += [
        f"{session.label} does not resemble the template, so it has no {name} networks. It may "
        "be noise or misregistered. Check its registration and its cleaning."
        for session, data in pairs
        for name, fit in data.fits.items()
        if fit and name not in data.found
    ]
    folders = [analysis.root, *(path.parent for path in files)]
    reasons = dict.fromkeys(analysis.lost, _LOST) | skipped
    return {
        "Description": _SCOPES[scope(sessions)],
        "Selection": asdict(request.settings.selection),
        "Scope": scope(sessions),
        "SessionsOrderedBy": analysis.ordered_by,
        "Samples": [_described(session, data) for session, data in pairs],
        "Skipped": {what: without_folders(why, folders) for what, why in reasons.items()},
        "Notes": [without_folders(note, folders) for note in notes],
        "Acquisitions": provenance.acquisitions(analysis.runs),
        "Inputs": [
            [provenance.source_name(path, analysis.root), signatures[path]] for path in files
        ],
        "Scans": [signatures[path] for path in scans if path in signatures],
        "Places": {"Input": digest(analysis.root), "Atlas": provenance.atlas_place(analysis.atlas)},
        "Request": request.digest,
        "Fingerprint": request.fingerprint,
    }


def _entities(session: Session) -> dict[str, str]:
    return session.entities | ({"desc": f"part{session.part}"} if session.part else {})


def _described(session: Session, data: Observations) -> dict[str, Any]:
    before, after = mean_autocorrelation(session)
    return {
        "Label": session.label,
        "Entities": _entities(session),
        "Scored": session.scored,
        "Runs": [] if session.part else [run.scan.entities for run in session.runs],
        "Methods": list(data.found),
        "Clusters": {name: len(set(fit.labels) - {-1}) for name, fit in data.found.items()},
        "Recommended": by_preference(list(data.found))[0],
        "Quality": quality(session),
        "AutocorrelationBefore": before,
        "AutocorrelationAfter": after,
    }


def _stage_run(writer: Writer, run: Run, voxels: bool) -> None:
    writer = writer.described(RepetitionTime=run.scan.repetition_time)
    writer.table("volumes", run.volumes)
    names = run.raw.rois["name"].tolist()
    for output, whitened in () if voxels else (("timeseries", False), ("whitened", True)):
        writer.described(**run.description(whitened)).matrix(output, run.series(whitened), names)


def _stage_session(
    writer: Writer, session: Session, data: Observations, like: dict[str, NamedLabels], voxels: bool
) -> dict[str, NamedLabels]:
    regions, members = session.regions, session.runs[0].raw.members
    writer = writer.described(Sample=session.label, EffectiveSampleSize=session.n_effective)
    image = LabelImage(members.region_map(), members.grid) if members else None
    named = {}
    for method, fit in data.found.items():
        if METHODS[method].common and data.template:
            named[method] = NamedLabels(fit.labels, data.template.names, data.template.colours)
        else:
            named[method] = named_for_anatomy(
                fit.labels, regions, session.entities, like.get(method)
            )
        writer.named(seg=method).clustering(fit, named[method], regions, image)
    if voxels:
        return named
    names, statistic = regions["name"].tolist(), STATISTICS[data.options.correlation]
    writer.matrix("correlation", data.matrix("denoised"), names)
    writer.named(stat=statistic).matrix("whitened_correlation", data.matrix("whitened"), names)
    networks = {}
    if session.part is None:
        table = regions.assign(index=np.arange(len(regions)) + 1, color=_colours(regions))
        writer.segmentation("regions", table[["index", "name", "color"]], image)
        networks = _stage_measures(writer, data, named.get("template"), regions)
    writer.file("arrays", arrays_bytes(data, regions, networks, whole=session.part is None))
    writer.sidecar("arrays")
    return named


def _stage_measures(
    writer: Writer, data: Observations, own: NamedLabels | None, regions: pd.DataFrame
) -> dict[str, NetworkTables]:
    networks = {}
    if fixed := fixed_networks(regions):
        fixed = replace(fixed, labels=np.where(data.usable, fixed.labels, -1))
        splits = [(fixed.labels, data.matrix("denoised"))]
        networks["atlas"] = stage_measures(writer.named(seg="atlas"), fixed, splits, regions)
    if own:
        assert data.template
        splits = crossed_halves(data.halves, data.template.template, data.half_profiles)
        networks["template"] = stage_measures(writer.named(seg="template"), own, splits, regions)
    return networks


def _colours(regions: pd.DataFrame) -> list[str]:
    known = atlas_networks(regions)
    if not known:
        return [ALONE] * len(regions)
    return [known.colours[label] if label >= 0 else ALONE for label in known.labels]


def _agreement(
    sessions: Sequence[Session], named: list[dict[str, NamedLabels]]
) -> dict[str, pd.DataFrame]:
    (first, own), *retests = [pair for pair in zip(sessions, named, strict=True) if pair[0].scored]
    tables = [
        agreement_tables(method, retest.label, own[method], later[method], first.regions)
        for retest, later in retests
        for method in own
        if method in later
    ]
    return {
        name: pd.concat([pair[name] for pair in tables]) for name in (tables[0] if tables else ())
    }
