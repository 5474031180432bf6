"""A subject's results: whether they need doing, putting them in place, and marking them outdated.

The group's files are never touched: the group level finds changes by reading these records.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.atomic import Files, write_text
from cord_fmri.files.json_files import write_json
from cord_fmri.files.stamps import checksum, code_stamp, digest, file_version
from cord_fmri.inputs.names import analysis_entities, stem
from cord_fmri.inputs.plan import Analysis, Plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import legacy, provenance, records
from cord_fmri.results.output_folder import CACHE, write_missing
from cord_fmri.results.page_files import is_page_current, retire_page, write_page
from cord_fmri.results.provenance import RERUN, changed_input
from cord_fmri.results.replacing import first_changed, replacing

_log = logging.getLogger(__name__)


def survey(plan: Plan) -> list[Analysis]:
    """Return the analyses that are still to do, and mark the results whose input has changed."""
    settings, root, subject, out_dir = plan.settings, plan.root, plan.subject, plan.settings.out_dir
    earlier = _readable_records(out_dir, subject)
    planned = {analysis.name: analysis for analysis in plan.analyses}
    for name in planned.keys() & earlier.keys():
        _refuse_atlas_name_clash(out_dir, planned[name], earlier[name][1])
    for name, (path, record) in earlier.items():
        task = record["Samples"][0]["Entities"].get("task", "")
        # Another input's results of other analyses may share the folder.
        same_input = record.get("Places", {}).get("Input") == digest(root)
        if name in planned and _is_done(planned[name], record):
            del planned[name]
            records.mark_path(path).unlink(missing_ok=True)
            continue
        asked = name in (*planned, *plan.refused) or (same_input and plan.selection.has_task(task))
        if asked and (reason := changed_input(record, settings, root)):
            write_json(records.mark_path(path), {"Reason": reason})
            retire_page(out_dir, f"sub-{subject}")
    return list(planned.values())


def publish(out_dir: Path, files: Files) -> None:
    """Replace an analysis's results, under the subject's lock. Its record is the last file."""
    shared = {name: content for name, content in files.items() if "/" not in name}
    files = {name: content for name, content in files.items() if name not in shared}
    record, last = records.record_among(files), next(reversed(files))
    entities = record["Samples"][0]["Entities"]
    subject, name = entities["sub"], stem(analysis_entities(entities))
    path = records.subject_records(out_dir, subject, outdated=True).get(name)
    earlier = _readable_records(out_dir, subject).get(name)
    old = records.listed_files(out_dir, earlier[0]) if earlier else {}
    if earlier and _is_of_other_scans(earlier[1], record):
        _log.warning(f"The earlier results for {name} were of other scans, so they are kept.")
        old = dict.fromkeys(old)  # files without checksums are set aside, and not deleted
    with replacing(out_dir, files, old):
        write_missing(out_dir, shared)
        if path and not records.is_marked(path):  # a kill would leave old and new files together
            write_json(records.mark_path(path), {"Reason": f"A run was interrupted. {RERUN}"})
        if not earlier or earlier[1]["Fingerprint"] != record["Fingerprint"]:
            retire_page(out_dir, f"sub-{subject}")
    for marked in filter(None, (path, out_dir / last)):
        records.mark_path(marked).unlink(missing_ok=True)
    write_text(*_seal(out_dir, record))


def record_failures(plan: Plan, failures: Mapping[str, str]) -> None:
    """Note why analyses failed, and forget the earlier failures of those that were run again."""
    out_dir = plan.settings.out_dir
    settled = {records.ANY_ANALYSIS, *(analysis.name for analysis in plan.analyses)}
    earlier = records.unfinished(out_dir, plan.subject)
    reasons = {name: reason for name, reason in earlier.items() if name not in settled}
    for name, error in failures.items():
        reasons[name] = f"It failed: {provenance.without_folders(error, plan)}"
    records.write_unfinished(out_dir, plan.subject, reasons)


def needs_page(settings: Settings, subject: str) -> bool:
    if not (settings.running.reports and (key := _page_key(settings.out_dir, subject))):
        return False
    return not is_page_current(settings.out_dir, f"sub-{subject}", key, settings.outputs)


def publish_page(settings: Settings, subject: str, files: Files) -> None:
    """Put a subject's page in place, under the subject's lock."""
    key = _page_key(settings.out_dir, subject)
    write_page(settings.out_dir, f"sub-{subject}", files, key, settings.outputs)


def _page_key(out_dir: Path, subject: str) -> str:
    """A hash of what the page shows; empty without current results."""
    shown = records.subject_records(out_dir, subject).values()
    return digest([checksum(record) for record in shown], code_stamp()) if shown else ""


def _readable_records(out_dir: Path, subject: str) -> dict[str, tuple[Path, dict[str, Any]]]:
    """The subject's records, current or not. A damaged one is left out, and so is replaced."""
    found = {}
    for name, path in records.subject_records(out_dir, subject, outdated=True).items():
        with suppress(InputError):
            record = records.read_record(path)
            if record.keys() >= {"Samples", "Inputs", "Files", "Fingerprint"}:
                found[name] = path, record
    return found


def _is_done(analysis: Analysis, record: dict[str, Any]) -> bool:
    settings = analysis.settings
    return (
        not legacy.is_legacy(record)
        and record["Outputs"] in ("all", settings.outputs)
        and record["Request"] == provenance.request_key(analysis, record["Inputs"])
        and _is_unchanged(settings.out_dir, record)
    )


def _is_unchanged(out_dir: Path, record: dict[str, Any]) -> bool:
    """Whether a record's files are as written. They are not read if the cached `_seal` matches."""
    with suppress(OSError, ValueError):
        path, seal = _seal(out_dir, record)
        if path.read_text() == seal:
            return True
    return not first_changed(out_dir, record["Files"])


def _seal(out_dir: Path, record: dict[str, Any]) -> tuple[Path, str]:
    """The seal's cache path, and the seal: a hash of the files' checksums, sizes and times."""
    versions = [file_version(out_dir / name) for name in record["Files"]]
    path = out_dir / CACHE / f"{stem(record['Samples'][0]['Entities'])}.seal"
    return path, digest(record["Files"], versions)


def _refuse_atlas_name_clash(out_dir: Path, analysis: Analysis, record: dict[str, Any]) -> None:
    """Refuse to replace the results of another atlas of the same name. An edited atlas passes."""
    atlas = analysis.atlas
    file, place = atlas.image or atlas.table, provenance.atlas_place(atlas)
    if not file or record.get("Places", {}).get("Atlas", place) == place:
        return
    if record["Settings"]["atlas_sha256"] not in (None, provenance.atlas_checksum(atlas)):
        raise InputError(
            f"{out_dir} has results of another atlas that is also called {atlas.name}, and those "
            f"of {file.path} would replace them. Give that file a name of its own, or choose "
            "another output folder."
        )


def _is_of_other_scans(earlier: dict[str, Any], record: dict[str, Any]) -> bool:
    """Whether earlier results came from another input, which shares no scan with the new one."""
    if earlier.get("Places", {}).get("Input") in (None, record["Places"]["Input"]):
        return False
    known = tuple(entry[1] for entry in earlier["Inputs"])
    return not any(scan.startswith(known) for scan in record["Scans"])
