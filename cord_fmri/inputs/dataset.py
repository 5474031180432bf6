"""Finding the derivatives or the scan list, its subjects and their files."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.inputs import names
from cord_fmri.inputs.names import PREPROCESSED, BidsFile
from cord_fmri.inputs.scan_list import example_list, read_scan_list

# Where derivatives lie when BIDS_DIR is not itself their folder, in order of preference.
_DERIVATIVES_FOLDERS = (
    *("derivatives/fmriprep", "derivatives/fmriprep/fmriprep", "fmriprep", "derivatives"),
    *("derivatives/*[fF][mM][rR][iI][pP]rep*", "derivatives/*/fmriprep"),
    *("derivatives/xcp*", "derivatives/giga*", "xcp_d"),
)
_SCAN_ENDINGS = (".nii.gz", ".nii", ".img", ".gii", ".1d", ".npy", ".mat", ".netts")
# The error for a folder without scans looks at only so much, so a whole disk is refused quickly.
_SUBJECTS_TO_DESCRIBE, _FOLDERS_TO_DESCRIBE = 20, 200

_log = logging.getLogger(__name__)


def locate(bids_dir: Path, wanted: Sequence[str] = ()) -> Path:
    """Find the scan list, or the folder with the scans: `bids_dir`, or one inside it."""
    if bids_dir.is_file() or (bids_dir.is_symlink() and not bids_dir.exists()):
        for remark in read_scan_list(bids_dir).remarks:
            _log.warning(remark)
        return bids_dir
    if not bids_dir.is_dir():
        raise InputError(
            f"{bids_dir} does not exist. Give the folder that fMRIPrep wrote, or a scan list."
        )

    def has_scans(folder: Path, of_any_desc: bool) -> bool:
        return folder.is_dir() and any(
            file.image_desc == PREPROCESSED
            or file.is_extracted
            or (of_any_desc and file.image_desc)
            for file in _files_of(folder, chain(wanted, _each_subject(folder)))
        )

    places = [[bids_dir], *(sorted(bids_dir.glob(place)) for place in _DERIVATIVES_FOLDERS)]
    for of_any_desc in (False, True):
        for folders in places:
            usable = [folder for folder in folders if has_scans(folder, of_any_desc)]
            if len(usable) > 1:
                raise InputError(
                    f"{bids_dir} holds several sets of derivatives: {listing(usable)}. "
                    "Give the one to use as BIDS_DIR."
                )
            if usable:
                return usable[0].resolve()
    subjects = subjects_in(bids_dir)[:_SUBJECTS_TO_DESCRIBE]
    files = [file for label in subjects for file in functional_files(bids_dir, label)[0]]
    raise nothing_usable(bids_dir, files)


def with_raw_dataset(folder: Path) -> list[Path]:
    """List a folder of derivatives, then the raw dataset that it lies in, if it lies in one."""
    for parent in (folder, *folder.parents)[:3]:
        if parent.name == "derivatives":
            return [folder, parent.parent]
    return [folder, folder.parent] if folder.name in _DERIVATIVES_FOLDERS else [folder]


def participants_table(bids_dir: Path) -> Path | None:
    """Find participants.tsv in BIDS_DIR, in the raw dataset above it, or beside the scan list."""
    folders = [bids_dir.parent] if bids_dir.is_file() else with_raw_dataset(bids_dir)
    # A link whose content is not fetched counts, so that reading it says how to fetch it.
    return next(filter(os.path.lexists, (folder / "participants.tsv" for folder in folders)), None)


def subjects_in(root: Path) -> list[str]:
    return sorted(_each_subject(root), key=names.natural_order)


def choose_subjects(root: Path, wanted: Sequence[str]) -> list[str]:
    """Spell the wanted subjects as the dataset does. If none is named, all are wanted."""
    if not wanted and root.is_dir():
        _mention_other_folders(root)
    are_exact = wanted and all(_is_subject(root, label) for label in wanted)
    known = set(wanted if are_exact else _each_subject(root))
    chosen = []
    for label in wanted or sorted(known, key=names.natural_order):
        if not (found := names.find_label(label, known)):
            raise InputError(f"{root} has no subject {label!r}. {suggestion(label, known)}")
        chosen.append(found)
    for first, second in names.clashes(dict.fromkeys(chosen), str.casefold):
        raise InputError(
            f"{root} has both sub-{first} and sub-{second}, whose results would share one "
            "folder on macOS or Windows. Rename one of them."
        )
    return list(dict.fromkeys(chosen))


def check_labels(
    root: Path, subjects: Sequence[str], tasks: Sequence[str], sessions: Sequence[str]
) -> None:
    """Refuse a task that all these subjects lack, or a session that the whole dataset lacks."""
    for key, missing, among, complaint in (
        ("task", tasks, subjects, f"No chosen subject in {root} has task"),
        ("ses", sessions, _each_subject(root), f"Nobody in {root} has session"),
    ):
        known, files = set(), _files_of(root, among)
        while missing and (file := next(files, None)):  # each subject costs a folder listing
            known.add(label := file.entities.get(key, ""))
            missing = [name for name in missing if not names.same_label(name, label)]
        if missing:
            raise InputError(f"{complaint} {missing[0]!r}. {suggestion(missing[0], known - {''})}")


def functional_files(root: Path, subject: str) -> tuple[list[BidsFile], list[BidsFile]]:
    """List a subject's files in the right func folder, and then the misplaced files of runs."""
    folder, in_place, misplaced = root / f"sub-{subject}", [], []
    for parent in filter(Path.is_dir, [folder, *sorted(folder.glob("[sS][eE][sS]*"))]):
        for path in sorted(parent.iterdir()):
            in_func = path.name.lower() == "func"
            for file in names.files_in(path) if in_func else filter(None, [names.parse(path)]):
                in_session = parent.name in (folder.name, f"ses-{file.session}")
                is_of_run = file.suffix in ("timeseries", "regressors", "mask", "outliers")
                if in_func and in_session and file.entities.get("sub") == subject:
                    in_place.append(file)
                # A sidecar may lie above the runs that inherit it.
                elif (file.image_desc or is_of_run) and file.extension != ".json":
                    misplaced.append(file)
    return in_place, misplaced


def nothing_usable(folder: Path, files: Sequence[BidsFile]) -> InputError:
    """Make the error for a folder without usable scans. `files` are those in its func folders."""
    if descs := sorted({file.image_desc for file in files} - {""}):
        return InputError(
            f"{folder} has no desc-preproc_bold image, only images with desc {listing(descs)}. "
            "Name the one to use with --bold-desc."
        )
    raw = [file for file in files if file.suffix == "bold" and ".nii" in file.extension]
    if raw and not any("space" in file.entities for file in raw):
        found, remedy = "only raw BOLD images", "Run fMRIPrep on it first"
    elif not raw and any(file.suffix == "boldref" or file.desc == "confounds" for file in files):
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
    paths = []
    for parent, folders, files in islice(os.walk(folder), _FOLDERS_TO_DESCRIBE):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        relative = Path(parent).relative_to(folder)
        paths += [relative / name for name in sorted(files) if not name.startswith(".")]
    scans = [str(path) for path in paths if path.name.lower().endswith(_SCAN_ENDINGS)]
    scans += [str(path) for path in paths if path.suffix.lower() in (".tsv", ".csv", ".txt")]
    lists = [path for path in paths if path.name.lower() in ("scans.tsv", "scans.csv")]
    hint = f" Did you mean {folder / lists[0]}?" if lists else ""
    return InputError(
        f"{folder} has no scans named and placed as fMRIPrep (1.2 or later), XCP-D or "
        f"giga_connectome write them. Found there: {listing(scans, 3) or 'no image or table'}. "
        "Give such an output folder as BIDS_DIR, or a scan list in its place."
        f"{hint}\n{example_list(*scans[:1])}"
    )


def _each_subject(root: Path) -> Iterator[str]:
    if root.is_file():
        yield from read_scan_list(root).rows
    else:
        labels = (path.name[4:] for path in root.glob("sub-*"))
        yield from (label for label in labels if _is_subject(root, label))


def _is_subject(root: Path, label: str) -> bool:
    return label.replace("+", "").isalnum() and (root / f"sub-{label}").is_dir()


def _files_of(root: Path, subjects: Iterable[str]) -> Iterator[BidsFile]:
    for subject in subjects:
        if root.is_file():
            yield from read_scan_list(root).rows[subject]
        else:
            with suppress(OSError):  # one unreadable subject says nothing about the dataset
                yield from functional_files(root, subject)[0]


def _mention_other_folders(root: Path) -> None:
    for path in sorted(root.glob("[sS][uU][bB]-*")):
        if path.is_symlink() and not path.exists() and not path.suffix:
            _log.warning(f"{path} is left out: it is a link to a folder that is not there.")
        elif path.is_dir() and not (path.name[:4] == "sub-" and _is_subject(root, path.name[4:])):
            _log.warning(
                f"{path} is left out: a subject's folder is named sub- and then only letters, "
                "digits or +. If it is a subject, rename it and its files, or use a scan list."
            )
