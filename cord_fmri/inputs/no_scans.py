"""Saying what a folder holds in place of scans that we can find, and what to do about it."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.kinds import VOLUME_EXTENSIONS, image_desc
from cord_fmri.inputs.names import BidsFile
from cord_fmri.inputs.scan_list import example_list

_SCAN_ENDINGS = (
    ".nii.gz",
    ".nii",
    ".img",
    ".gii",
    ".1d",
    ".npy",
    ".mat",
    ".netts",
    ".tsv",
    ".csv",
    ".txt",
)
_MOST_FOLDERS = 200


def nothing_usable(folder: Path, files: Sequence[BidsFile]) -> InputError:
    """Explain the lack of scans. `files` are those with BIDS names in the func folders."""
    images = [file for file in files if file.suffix == "bold"]
    if descs := sorted({desc for file in images if (desc := image_desc(file))}):
        return InputError(
            f"{folder} has no desc-preproc_bold image, only images with desc {listing(descs)}. "
            "Name the one to use with --bold-desc."
        )
    if raw := [file for file in images if file.extension in VOLUME_EXTENSIONS]:
        if any("space" in file.entities for file in raw):
            return _unknown_layout(folder)
        found, remedy = "only raw BOLD images", "Run fMRIPrep on it first"
    elif any(file.suffix == "boldref" or "confounds" in file.path.name for file in files):
        kinds = sorted({file.suffix + file.extension for file in files})
        found = f"no resampled BOLD image (desc-preproc_bold), only {listing(kinds)}"
        remedy = "Run fMRIPrep with --level full"
    else:
        return _unknown_layout(folder)
    return InputError(
        f"{folder} has {found}. {remedy}, with --output-spaces MNI152NLin2009cAsym, and give its "
        "output folder as BIDS_DIR. For scans preprocessed in another way, give a scan list "
        f"instead.\n{example_list()}"
    )


def _unknown_layout(folder: Path) -> InputError:
    paths = _some_files(folder)
    scans = [path.as_posix() for path in paths if path.name.lower().endswith(_SCAN_ENDINGS)]
    scans.sort(key=lambda name: name.endswith((".tsv", ".csv", ".txt")))  # which may be anything
    found = listing(scans, 3) or "no image or table"
    lists = [path for path in paths if path.name.lower() in ("scans.tsv", "scans.csv")]
    hint = f" Did you mean {folder / lists[0]}?" if lists else ""
    return InputError(
        f"{folder} has no scans named and placed as fMRIPrep (1.2 or later), XCP-D or "
        f"giga_connectome write them. Found there: {found}. Give such an "
        f"output folder as BIDS_DIR, or a scan list in its place.{hint}\n{example_list(*scans[:1])}"
    )


def _some_files(folder: Path) -> list[Path]:
    """List the files of the first few folders only, so that a whole disk is refused quickly."""
    found = []
    for parent, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        relative = Path(parent).relative_to(folder)
        found += [relative / name for name in sorted(names) if not name.startswith(".")]
    return found
