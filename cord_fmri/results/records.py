"""The records that vouch for results, whether those are current, and why a subject has none."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError, listing
from cord_fmri.files.json_files import read_json, write_json
from cord_fmri.files.stamps import checksum, digest
from cord_fmri.inputs.names import BidsFile, analysis_entities, parse, stem
from cord_fmri.results import legacy
from cord_fmri.results.schema import FORMAT_VERSION, GROUP_RECORD, OUTDATED, RECORD

# In a subject's reasons, stands for whichever analysis they lack.
ANY_ANALYSIS = "*"
_UNFINISHED = "_unfinished.json"
_MARK = f"_{OUTDATED}.json"


def subject_records(out_dir: Path, subject: str, outdated: bool = False) -> dict[str, Path]:
    """The records of the subject's current analyses, or of all, by name."""
    paths = sorted((out_dir / f"sub-{subject}" / "func").glob(f"sub-*{RECORD}"))
    return {
        stem(analysis_entities(file.entities)): file.path
        for file in named_as_records(paths)
        if file.entities["sub"] == subject and (outdated or not is_marked(file.path))
    }


def named_as_records(paths: Iterable[Path]) -> list[BidsFile]:
    """Leave out users' files of the same ending, such as a copy marked `desc-backup`."""
    return [
        file
        for file in filter(None, map(parse, paths))
        if "atlas" in file.entities and not file.entities.keys() & {"desc", "seg", "stat"}
    ]


def group_record(out_dir: Path, name: str) -> Path:
    return out_dir / "group" / f"{name}{GROUP_RECORD}"


def read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    check_format(record, path)
    return legacy.upgraded_record(record)


def check_format(metadata: dict[str, object], path: Path) -> None:
    if (version := metadata.get("FormatVersion")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has output format {version}, and this cord_fmri reads formats up to "
            f"{FORMAT_VERSION}. Upgrade cord_fmri, or choose a new output folder."
        )


def own_files(listed: dict[str, Any], folder: str) -> dict[str, Any]:
    """Drop the names that lie outside `folder`: a record can arrive in a copy from anybody."""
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


def fingerprint(path: Path) -> str:
    """What a group remembers of a member: a hash of its inputs, settings and results."""
    return _identity(str(path), _version(str(path)))[1]


def why_outdated(out_dir: Path, name: str, group: dict[str, Any]) -> str | None:
    """Compare a group's record with its members' as they are now. None if it is current."""
    if out_dir.parent.parts[-2:] == ("group", OUTDATED):
        return "they were superseded"
    found = {
        subject: _member(out_dir, subject, name, group.get("Records", {}).get(subject))
        for subject in group["Subjects"]
    }
    if not any(found.values()) and not any(out_dir.glob("sub-*/")):
        return None  # the group's folder was shared by itself
    if gone := [f"sub-{subject}" for subject, member in found.items() if not member]:
        return f"the results of {listing(gone, 3)} are outdated or gone"
    members = {subject: member for subject, member in found.items() if member}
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


def _member(out_dir: Path, subject: str, name: str, file: str | None) -> tuple[int, str] | None:
    """The format and fingerprint of a member's current record, which may still be called `file`."""
    path = f"{out_dir}/sub-{subject}/func/{file}"  # pathlib would take most of the time
    if file and os.path.lexists(path):
        if os.path.lexists(path.removesuffix(RECORD) + _MARK):
            return None
    elif not (path := str(subject_records(out_dir, subject).get(name, ""))):
        return None
    return _identity(path, _version(path))


def _version(path: str) -> tuple[int, ...]:
    status = os.lstat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=2**15)
def _identity(path: str, version: tuple[int, ...]) -> tuple[int, str]:
    """Cached, since opening each subject of a group compares every member again."""
    record = read_record(Path(path))
    known = checksum(Path(path)) if legacy.is_legacy(record) else record["Fingerprint"]
    return record["FormatVersion"], known


def shared_record(path: Path) -> dict[str, Any]:
    """A group's record, read once for all its members. Do not change it."""
    return _shared_record(path, _version(str(path)))


@lru_cache(maxsize=4)
def _shared_record(path: Path, version: tuple[int, ...]) -> dict[str, Any]:
    return read_record(path)


def unfinished(out_dir: Path, subject: str) -> dict[str, str]:
    """Why the subject's last run failed, by the name of the analysis."""
    try:
        return dict(read_json(_unfinished_path(out_dir, subject)))
    except InputError:
        return {}


def why_absent(out_dir: Path, subject: str) -> dict[str, str]:
    """Why analyses that were asked for have no current results, by name."""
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
