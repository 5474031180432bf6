"""What the files of every kind of analysis share: their sidecars, archives and record."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cord_fmri.analysis.methods import chosen_methods
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import json_bytes, read_json
from cord_fmri.files.stamps import ATLAS_FOLDER, digest, file_version, signature
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.names import parse, without
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan
from cord_fmri.results import provenance
from cord_fmri.results.packing import Packed, archive_for, pack
from cord_fmri.results.provenance import source_name, without_folders
from cord_fmri.results.schema import OUTPUTS, PACKED
from cord_fmri.results.writing import Writer
from cord_fmri.signals.quality import DENOISING_OPTIONS, cleaning_notes, quality
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session, scope

_SCOPES = {
    "between-session": "How well the first session's estimates predict each later session.",
    "within-session": "A within-session score: there is one usable session, so its runs or "
    "halves are compared. Do not compare it with a between-session score.",
    "none": "No score: there are no data to hold out.",
}
_LOST = "it has no preprocessed file that suits the atlas and the space"


def subject_writer(
    analysis: Analysis, sessions: Sequence[Session], resolved: dict[str, Any]
) -> Writer:
    """The writer of the subject's own tables. `resolved` adds to the options that are recorded."""
    settings, atlas, scan = analysis.settings, analysis.atlas, analysis.runs[0]
    source = parse(scan.source.data.path)
    options = {
        "input": "extracted series" if scan.extracted else "images",
        "cleaned": scan.cleaned,
        "series_desc": source.entities.get("desc") if scan.extracted and source else None,
        "atlas": atlas.name,
        "atlas_kind": atlas.kind,
        "atlas_sha256": provenance.atlas_checksum(atlas),
        **provenance.chosen_options(settings.cleaning, settings.fitting),
        "methods": chosen_methods(settings.fitting.methods),
        **resolved,
        **dict.fromkeys(DENOISING_OPTIONS if scan.cleaned else ()),
    }
    common = provenance.common_metadata(options) | {"Sources": _sources(analysis, analysis.runs)}
    return Writer(without(sessions[0].entities, "ses"), common, settings.outputs == "all", PACKED)


def session_writer(writer: Writer, analysis: Analysis, sample: Session | Run) -> Writer:
    """The writer of a session's files, or of a run's."""
    if isinstance(sample, Run):
        runs, own = [sample], replace(writer, entities=sample.scan.entities)
        own = own.described(RepetitionTime=sample.scan.repetition_time)
    else:
        runs, optional = sample.runs, frozenset(OUTPUTS) if sample.part else PACKED
        own = replace(writer, entities=_entities(sample), optional=optional)
        own = own.described(Sample=sample.label, EffectiveSampleSize=sample.n_effective)
    sources = _sources(analysis, [run.scan for run in runs])
    return replace(own, common=writer.common | {"Sources": sources})


def described_session(session: Session) -> dict[str, Any]:
    """The start of a session's entry in the record, to which each kind adds its "Methods"."""
    return {
        "Label": session.label,
        "Entities": _entities(session),
        "Scored": session.scored,
        "Runs": [] if session.part else [run.scan.entities for run in session.runs],
        "Quality": quality(session),
        "Corrections": [text for run in session.runs for text in run.nuisance.corrections],
    }


def finished_files(
    writer: Writer,
    analysis: Analysis,
    sessions: Sequence[Session],
    samples: list[dict[str, Any]],
    notes: list[str],
    skipped: dict[str, str],
) -> Files:
    """Add each run's volumes, the archives and, last, the record."""
    provenance.refuse_modified(analysis)
    settings, wholes = analysis.settings, [session for session in sessions if not session.part]
    for run in (run for session in wholes for run in session.runs):
        session_writer(writer, analysis, run).table("volumes", run.volumes)
    _add_archives(writer, wholes)
    reasons = dict.fromkeys(analysis.lost, _LOST) | skipped
    notes = [*cleaning_notes(sessions, settings.cleaning), *notes]
    runs = provenance.acquisitions(analysis.runs)
    inputs = [
        [source_name(path, analysis.root), signature(path), file_version(path)]
        for path in _paths(analysis.runs)
    ]
    files = writer.finished(
        "reproducibility",
        made_of=([entry[1] for entry in inputs], runs, writer.common["Settings"]),
        Description=_SCOPES[scope(sessions)],
        Selection=asdict(settings.selection),
        Scope=scope(sessions),
        SessionsOrderedBy=analysis.ordered_by,
        Samples=samples,
        Skipped={what: without_folders(why, analysis) for what, why in reasons.items()},
        Notes=[without_folders(note, analysis) for note in notes],
        Acquisitions=runs,
        Inputs=inputs,
        Scans=scan_signatures(analysis),
        Places={"Input": digest(analysis.root), "Atlas": provenance.atlas_place(analysis.atlas)},
        Request=provenance.request_key(analysis, inputs),
    )
    atlas = json_bytes(_atlas_description(analysis.atlas))
    return {f"atlas-{analysis.atlas.name}_description.json": atlas} | files


def scan_signatures(analysis: Analysis) -> list[str]:
    """The signatures of the images or series alone, by which a scan is recognised elsewhere."""
    return [signature(scan.source.data.path) for scan in analysis.runs if scan.source.data.size]


def _paths(scans: Sequence[Scan]) -> list[Path]:
    """The scans' files. Arrays that were given to `analyse` have none."""
    return [path for scan in scans for path in scan.files if path.is_absolute()]


def _sources(analysis: Analysis, scans: Sequence[Scan]) -> list[str]:
    return [source_name(path, analysis.root) for path in _paths(scans)]


def _atlas_description(atlas: AtlasFiles) -> dict[str, Any]:
    if atlas.built_in and atlas.table:
        return read_json(ATLAS_FOLDER / f"{atlas.table.path.stem}_description.json")
    files = ", ".join(file.path.name for file in (atlas.image, atlas.table) if file)
    return {
        "Name": atlas.name,
        "Description": f"Regions of {files or 'the extracted series'}, supplied by the user.",
        "License": "That of its source",
    }


def _add_archives(writer: Writer, sessions: Sequence[Session]) -> None:
    """Write what is packed, in an archive a session."""
    writers = [replace(writer, entities=session.entities, metadata={}) for session in sessions]
    members: dict[str, dict[str, Packed]] = {own.name("arrays"): {} for own in writers}
    for name, value in writer.packed.items():
        archive, member = archive_for(name, members)
        members[archive][member] = value
    for own in writers:
        own.file("arrays", pack(members[own.name("arrays")]))
        own.sidecar("arrays")


def _entities(session: Session) -> dict[str, str]:
    return session.entities | ({"desc": f"part{session.part}"} if session.part else {})
