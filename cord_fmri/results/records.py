"""Records (JSON files that list a result's files): finding them, and judging them current."""

import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError, listing
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import read_json, write_json
from cord_fmri.files.stamps import checksum, digest, remembered
from cord_fmri.inputs.names import BidsFile, Entities, analysis_entities, parse, stem, without
from cord_fmri.results import legacy
from cord_fmri.results.schema import FORMAT_VERSION, GROUP_RECORD, OUTDATED, RECORD

# The key, among a subject's reasons for failure, of one that applies to all of their analyses.
ANY_ANALYSIS = "*"
_UNFINISHED = "_unfinished.json"
_MARK = f"_{OUTDATED}.json"
_path = lru_cache(2**15)(Path)  # making paths would be most of the work of `why_outdated`


def subject_records(out_dir: Path, subject: str, outdated: bool = False) -> dict[str, Path]:
    """The records of the subject's current analyses, or of all, by name."""
    paths = sorted((out_dir / f"sub-{subject}" / "func").glob(f"sub-*{RECORD}"))
    return {
        stem(analysis_entities(file.entities)): file.path
        for file in named_as_records(paths)
        if file.entities["sub"] == subject and (outdated or not is_marked(file.path))
    }


def named_as_records(paths: Iterable[Path]) -> list[BidsFile]:
    """Keep the paths that are named like our records, and not a user's `desc-backup` copy."""
    return [
        file
        for file in filter(None, map(parse, paths))
        if "atlas" in file.entities and not file.entities.keys() & {"desc", "seg", "stat"}
    ]


def entities_of(record: Path) -> Entities:
    file = parse(record)
    assert file is not None
    return file.entities


def group_record(out_dir: Path, name: str) -> Path:
    return out_dir / "group" / f"{name}{GROUP_RECORD}"


def record_among(files: Files) -> dict[str, Any]:
    """Parse the record of a result that is still in memory, which is its last file."""
    record: dict[str, Any] = json.loads(files[next(reversed(files))])
    return record


def read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    check_format(record, path)
    if legacy.is_legacy(record):
        return legacy.upgraded_record(record) | {"Fingerprint": checksum(path)}
    return record


def check_format(metadata: dict[str, object], path: Path) -> None:
    if (version := metadata.get("FormatVersion")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has output format {version}, and this cord_fmri reads formats up to "
            f"{FORMAT_VERSION}. Upgrade cord_fmri, or choose a new output folder."
        )


def listed_files(out_dir: Path, path: Path) -> dict[str, str | None]:
    """List the files of the record at `path`, with their checksums. The record comes last."""
    record, name = read_record(path), path.relative_to(out_dir).as_posix()
    if not legacy.is_legacy(record):
        listed = record["Files"]
    elif "Samples" in record:
        listed = legacy.subject_files(out_dir, record)
    else:
        listed = dict.fromkeys(legacy.group_files(path))
    return own_files(without(listed, name), name.split("/")[0]) | {name: checksum(path)}


def own_files(listed: dict[str, Any], folder: str) -> dict[str, Any]:
    """Keep the names inside `folder`, and its page. A copied record could name any path."""
    return {
        name: known
        for name, known in listed.items()
        if name == f"{folder}.html" or (name.startswith(f"{folder}/") and ".." not in name)
    }


def mark_path(record: Path) -> Path:
    """The file whose presence says that a subject's record is outdated."""
    return record.with_name(record.name.removesuffix(RECORD) + _MARK)


def is_marked(record: Path) -> bool:
    return os.path.lexists(mark_path(record))


def why_outdated(out_dir: Path, name: str, group: dict[str, Any]) -> str | None:
    """Compare a group's record with its members' as they are now. None if it is current."""
    if out_dir.parent.parts[-2:] == ("group", OUTDATED):
        return "they were superseded"
    paths = {subject: member_record(out_dir, name, group, subject) for subject in group["Subjects"]}
    members = {subject: _identity(path) for subject, path in paths.items() if path}
    if not members and not any(out_dir.glob("sub-*/")):
        return None  # the group's folder was shared by itself
    if gone := [f"sub-{subject}" for subject in paths if subject not in members]:
        return f"the results of {listing(gone, 3)} are outdated or gone"
    if not legacy.is_legacy(group):
        changed = [key for key, known in group["Members"].items() if members[key][1] != known]
    else:
        changed = [key for key, (version, _) in members.items() if version > group["FormatVersion"]]
        cohort = digest([(subject, known) for subject, (_, known) in members.items()])
        if not changed and group["FormatVersion"] == 2 and cohort != group["Cohort"]:
            return "a subject's results have changed"
    if changed:
        return f"the results of {listing((f'sub-{label}' for label in changed), 3)} have changed"
    return None


def member_record(out_dir: Path, name: str, group: dict[str, Any], subject: str) -> Path | None:
    """The path of a member's current record, looked for first under the name that it had."""
    path = f"{out_dir}/sub-{subject}/func/{group.get('Records', {}).get(subject)}"
    if os.path.lexists(path) and not os.path.lexists(path.removesuffix(RECORD) + _MARK):
        return _path(path)
    return subject_records(out_dir, subject).get(name)


def is_member(subject: str, record: dict[str, Any], group: dict[str, Any]) -> bool:
    """Whether a group was made of the results with this record."""
    if legacy.is_legacy(group):
        return legacy.is_legacy(record) and subject in group["Subjects"]
    return bool(group["Members"].get(subject) == record["Fingerprint"])


@remembered  # since opening each subject of a group compares every member again
def _identity(path: Path) -> tuple[int, str]:
    """A record's format and fingerprint."""
    record = read_record(path)
    return record["FormatVersion"], record["Fingerprint"]


def unfinished(out_dir: Path, subject: str) -> dict[str, str]:
    """Read why the subject's analyses failed when they were last run, by analysis name."""
    try:
        return dict(read_json(_unfinished_path(out_dir, subject)))
    except InputError:
        return {}


def why_absent(out_dir: Path, subject: str) -> dict[str, str]:
    """Read why a subject's analyses have no current results (failed or outdated), by name."""
    reasons = unfinished(out_dir, subject)
    for name, path in subject_records(out_dir, subject, outdated=True).items():
        if is_marked(path):
            marked = read_json(mark_path(path)).get("Reason", "")
            reasons[name] = f"{marked} {reasons.get(name, '')}".strip()
        else:
            reasons.pop(name, None)
    return reasons


def unfinished_subjects(out_dir: Path) -> list[str]:
    paths = (out_dir / "logs").glob(f"sub-*{_UNFINISHED}")
    return [path.name.removeprefix("sub-").removesuffix(_UNFINISHED) for path in paths]


def write_unfinished(out_dir: Path, subject: str, reasons: dict[str, str]) -> None:
    if not reasons:
        _unfinished_path(out_dir, subject).unlink(missing_ok=True)
    elif reasons != unfinished(out_dir, subject):
        write_json(_unfinished_path(out_dir, subject), dict(sorted(reasons.items())))


def _unfinished_path(out_dir: Path, subject: str) -> Path:
    return out_dir / "logs" / f"sub-{subject}{_UNFINISHED}"
