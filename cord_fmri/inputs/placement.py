"""Checking that a subject's files lie where their names say, and handling those that do not."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.inputs import names
from cord_fmri.inputs.filters import select
from cord_fmri.inputs.kinds import image_desc, is_extracted
from cord_fmri.inputs.names import BidsFile
from cord_fmri.inputs.settings import Selection

_SESSION_FOLDER = re.compile(r"ses(?:sion)?[-_ ]?(.+)", re.IGNORECASE)

_log = logging.getLogger(__name__)


def functional_files(folder: Path) -> tuple[list[BidsFile], list[BidsFile]]:
    """The files in a subject's folder that are in place, and those of runs that are misplaced."""
    files = []
    for parent in filter(Path.is_dir, [folder, *sorted(folder.glob("[sS][eE][sS]*"))]):
        for path in sorted(parent.iterdir()):
            if path.name.lower() == "func":
                files += names.files_in(path)
            elif file := names.parse(path):
                files.append(file)
    in_place, misplaced = [], []
    for file in files:
        if _is_in_place(file, folder):
            in_place.append(file)
        elif _is_scan(file) or file.suffix in ("timeseries", "regressors", "mask", "outliers"):
            misplaced.append(file)
    # A sidecar may lie above the runs that inherit it.
    return in_place, [file for file in misplaced if file.extension != ".json"]


def pass_over(misplaced: list[BidsFile], folder: Path, unused: dict[Path, str]) -> None:
    unused |= {file.path: "its name and its folder disagree" for file in misplaced}
    if misplaced:
        paths = [file.path.relative_to(folder.parent) for file in misplaced]
        _log.warning(
            f"Not using {counted(len(paths), 'file')} whose name and folder disagree: "
            f"{listing(paths, 3)}. sub-X_ses-Y_... belongs in sub-X/ses-Y/func."
        )


def refuse_hidden_sessions(
    misplaced: list[BidsFile], used: list[BidsFile], folder: Path, selection: Selection
) -> None:
    """Refuse to lose a misplaced scan's session, since a retest might be clustered in its stead."""
    present = {names.label_key(file.entities.get("ses", "")) for file in used}
    for file in misplaced:
        if not _is_scan(file) or _analysis_key(file) != _analysis_key(used[0]):
            continue
        for label in _possible_sessions(file, folder):
            moved = replace(file, entities={**file.entities, "sub": folder.name[4:], "ses": label})
            is_absent = names.label_key(label) not in present
            if is_absent and moved in select([*used, moved], selection, {}):
                raise InputError(
                    f"{file.path} does not lie where its name says, and without it ses-{label} "
                    "has no scan. Rename or move it, so that sub-X_ses-Y_... lies in "
                    "sub-X/ses-Y/func, or name the other sessions with --session-label."
                )


def _is_in_place(file: BidsFile, folder: Path) -> bool:
    """Whether a file's name and folder agree, unlike a stray from another subject or session."""
    func, entities = file.path.parent, file.entities
    return (
        func.name.lower() == "func"
        and func.parent.name in (folder.name, f"ses-{entities.get('ses')}")
        and f"sub-{entities.get('sub')}" == folder.name
    )


def _is_scan(file: BidsFile) -> bool:
    return bool(image_desc(file)) or is_extracted(file)


def _analysis_key(file: BidsFile) -> object:
    return names.entities_key(names.analysis_entities(names.acquisition(file.entities)))


def _possible_sessions(file: BidsFile, folder: Path) -> list[str]:
    """The session of the file's folder, and that of its name unless that is another subject's."""
    match = _SESSION_FOLDER.match(file.path.relative_to(folder).parts[0])
    is_own = names.same_label(file.entities.get("sub", ""), folder.name[4:])
    labels = [match[1] if match else None, file.entities.get("ses") if is_own else None]
    return list(filter(None, labels))
