"""Putting a subject's results in place, and taking them out of service when they are outdated.

Results count only while their record is there. It is renamed as soon as a command finds them out
of date, and a new one comes last, so a kill never leaves old results posing as current.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.atomic import atomic_path
from cord_fmri.files.json_files import read_json
from cord_fmri.files.stamps import checksum, digest, signature
from cord_fmri.inputs.plan import Analysis
from cord_fmri.results.group_publishing import remove_additions, withdraw_group
from cord_fmri.results.ledger import Ledger, subject_ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.results.provenance import atlas_checksum, atlas_place
from cord_fmri.results.records import OUTDATED, subject_records
from cord_fmri.results.schema import RECORD

_log = logging.getLogger(__name__)


def is_current(out_dir: Path, subject: str, name: str, fingerprint: str) -> bool:
    """Whether these very inputs, settings and code made the results, and they are whole."""
    if name not in subject_records(out_dir, subject):
        return False
    return subject_ledger(out_dir, subject).is_current(name, fingerprint)


def refuse_atlas_name_clash(out_dir: Path, analysis: Analysis) -> None:
    """Results may be replaced by those of an edited atlas, but not of another with its name."""
    atlas, record = analysis.atlas, _earlier_record(out_dir, analysis)
    file, place = atlas.image or atlas.table, atlas_place(atlas)
    if not file or record.get("Places", {}).get("Atlas", place) == place:
        return
    if record["Settings"]["atlas_sha256"] not in (None, atlas_checksum(atlas)):
        raise InputError(
            f"{out_dir} has results of another atlas that is also called {atlas.name}, and those "
            f"of {file.path} would replace them. Give that file a name of its own, or choose "
            "another output folder."
        )


def publish(out_dir: Path, analysis: Analysis, staging: Path, fingerprint: str) -> None:
    subject, name = analysis.subject, analysis.name
    if _is_of_other_scans(_earlier_record(out_dir, analysis), analysis):
        path = archive(out_dir, subject, name)
        _log.warning(
            f"The earlier results for {name} were of other scans, and were moved to {path}."
        )
    _withdraw_derived(out_dir, subject, name).publish(name, staging, fingerprint)


def mark_outdated(out_dir: Path, subject: str, name: str) -> None:
    if path := subject_records(out_dir, subject).get(name):
        record = path.relative_to(out_dir).as_posix()
        ledger = _withdraw_derived(out_dir, subject, name)
        ledger.rename(name, record, record.removesuffix(RECORD) + OUTDATED)
        # A group level that began a moment ago has read the old record.
        withdraw_group(out_dir, name, subject)


def restore(out_dir: Path, subject: str, name: str, fingerprint: str) -> None:
    """Put outdated results back in service, if they are what is now asked for."""
    if path := subject_records(out_dir, subject, OUTDATED).get(name):
        marked = path.relative_to(out_dir).as_posix()
        ledger = subject_ledger(out_dir, subject)
        if ledger.is_current(name, fingerprint):
            ledger = _withdraw_derived(out_dir, subject, name)
            ledger.rename(name, marked, marked.removesuffix(OUTDATED) + RECORD)


def archive(out_dir: Path, subject: str, name: str) -> Path | None:
    """Move outdated results into a zip file, where they are kept but cannot pass for current."""
    from zipfile import ZIP_DEFLATED, ZipFile

    if not (record := subject_records(out_dir, subject, OUTDATED).get(name)):
        return None
    ledger = subject_ledger(out_dir, subject)
    path = out_dir / "logs" / f"superseded_sub-{subject}_{name}_{checksum(record)[:8]}.zip"
    if not path.exists():  # else a killed job wrote it, and has removed some of the files
        with (
            atomic_path(path) as draft,
            ZipFile(draft, "w", ZIP_DEFLATED, strict_timestamps=False) as bundle,
        ):
            for file in ledger.parts.get(name, ()):
                if (out_dir / file).is_file():
                    bundle.write(out_dir / file, file.replace(OUTDATED, RECORD))
    ledger.withdraw(name)
    return path


def _earlier_record(out_dir: Path, analysis: Analysis) -> dict[str, Any]:
    for ending in (RECORD, OUTDATED):
        if path := subject_records(out_dir, analysis.subject, ending).get(analysis.name):
            with suppress(InputError):  # a damaged one is simply replaced
                return read_json(path)
    return {}


def _is_of_other_scans(record: dict[str, Any], analysis: Analysis) -> bool:
    """Whether it came from another input folder, with which this one shares no scan."""
    if record.get("Places", {}).get("Input") in (None, digest(analysis.root)):
        return False
    recorded = {known for _, known in record["Inputs"]}
    return recorded.isdisjoint(signature(scan.source.data.path) for scan in analysis.runs)


def _withdraw_derived(out_dir: Path, subject: str, name: str) -> Ledger:
    """Remove the page and the group results that were drawn from an analysis."""
    withdraw_group(out_dir, name, subject)
    ledger = subject_ledger(out_dir, subject)
    ledger.withdraw(PAGE)
    remove_additions(ledger, name)
    return ledger
