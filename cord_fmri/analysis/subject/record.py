"""What the files of every kind of analysis share: their sidecars, archives and record."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from cord_fmri.analysis.methods import chosen_methods
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import json_bytes
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.names import without
from cord_fmri.inputs.plan import Analysis
from cord_fmri.results import provenance
from cord_fmri.results.packing import Packed, archive_for, pack
from cord_fmri.results.provenance import without_folders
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
    settings = analysis.settings
    options = provenance.chosen_options(settings.cleaning, settings.fitting)
    options |= {"methods": chosen_methods(settings.fitting.methods)} | resolved
    if analysis.runs[0].cleaned:
        options |= dict.fromkeys(DENOISING_OPTIONS)
    common = provenance.common_metadata(provenance.recorded_settings(analysis, options))
    common["Sources"] = provenance.sources(analysis.runs, analysis.root)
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
    sources = provenance.sources([run.scan for run in runs], analysis.root)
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
    settings, wholes = analysis.settings, [session for session in sessions if not session.part]
    for run in (run for session in wholes for run in session.runs):
        session_writer(writer, analysis, run).table("volumes", run.volumes)
    _add_archives(writer, wholes)
    reasons = dict.fromkeys(analysis.lost, _LOST) | skipped
    notes = [*cleaning_notes(sessions, settings.cleaning), *notes]
    inputs, runs = provenance.recorded_inputs(analysis), provenance.acquisitions(analysis.runs)
    files = writer.finished(
        "reproducibility",
        made_of=([signature for _, signature, _ in inputs], runs, writer.common["Settings"]),
        Description=_SCOPES[scope(sessions)],
        Selection=asdict(settings.selection),
        Scope=scope(sessions),
        SessionsOrderedBy=analysis.ordered_by,
        Samples=samples,
        Skipped={what: without_folders(why, analysis) for what, why in reasons.items()},
        Notes=[without_folders(note, analysis) for note in notes],
        Acquisitions=runs,
        Inputs=inputs,
        Scans=provenance.scan_signatures(analysis),
        Places={"Input": digest(analysis.root), "Atlas": provenance.atlas_place(analysis.atlas)},
        Request=provenance.request_key(analysis, inputs),
    )
    atlas = json_bytes(provenance.atlas_description(analysis.atlas))
    return {f"atlas-{analysis.atlas.name}_description.json": atlas} | files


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
