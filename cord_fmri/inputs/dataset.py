"""Finding the derivatives or the scan list, and listing its subjects."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.inputs.kinds import PREPROCESSED, image_desc, is_extracted
from cord_fmri.inputs.names import BidsFile, find_label, natural_order, same_label
from cord_fmri.inputs.no_scans import nothing_usable
from cord_fmri.inputs.placement import functional_files
from cord_fmri.inputs.scan_list import read_scan_list

# Where derivatives lie when BIDS_DIR is not itself their folder, in order of preference.
_DERIVATIVES_FOLDERS = (
    *("derivatives/fmriprep", "derivatives/fmriprep/fmriprep", "fmriprep", "derivatives"),
    *("derivatives/*[fF][mM][rR][iI][pP]rep*", "derivatives/*/fmriprep"),
    *("derivatives/xcp*", "derivatives/giga*", "xcp_d"),
)
_SUBJECTS_TO_DESCRIBE = 20

_log = logging.getLogger(__name__)


def locate(bids_dir: Path, wanted: Sequence[str] = ()) -> Path:
    """The scan list, or the folder with the scans: `bids_dir`, or one inside it."""
    if bids_dir.is_file() or (bids_dir.is_symlink() and not bids_dir.exists()):
        for remark in read_scan_list(bids_dir).remarks:
            _log.warning(remark)
        return bids_dir
    if not bids_dir.is_dir():
        raise InputError(
            f"{bids_dir} does not exist. Give the folder that fMRIPrep wrote, or a scan list."
        )
    for is_scan in (_is_usual_scan, image_desc):
        for folders in (
            [bids_dir],
            *(sorted(bids_dir.glob(place)) for place in _DERIVATIVES_FOLDERS),
        ):
            usable = [folder for folder in folders if _has_scans(folder, wanted, is_scan)]
            if len(usable) > 1:
                raise InputError(
                    f"{bids_dir} holds several sets of derivatives: {listing(usable)}. "
                    "Give the one to use as BIDS_DIR."
                )
            if usable:
                return usable[0].resolve()
    subjects = subjects_in(bids_dir)[:_SUBJECTS_TO_DESCRIBE]
    files = [file for subject in subjects for file in _files_in_place(bids_dir, subject)]
    raise nothing_usable(bids_dir, files)


def with_raw_dataset(folder: Path) -> list[Path]:
    """A folder of derivatives, then the raw dataset that it lies in, if it lies in one."""
    for parent in (folder, *folder.parents)[:3]:
        if parent.name == "derivatives":
            return [folder, parent.parent]
    return [folder, folder.parent] if folder.name in _DERIVATIVES_FOLDERS else [folder]


def participants_table(bids_dir: Path) -> Path | None:
    """participants.tsv in BIDS_DIR, in the raw dataset above it, or beside the scan list."""
    folders = [bids_dir.parent] if bids_dir.is_file() else with_raw_dataset(bids_dir)
    paths = [folder / "participants.tsv" for folder in folders]
    # A link whose content is not fetched counts, so that reading it says how to fetch it.
    return next((path for path in paths if path.exists() or path.is_symlink()), None)


def subjects_in(root: Path) -> list[str]:
    return sorted(_each_subject(root), key=natural_order)


def choose_subjects(root: Path, wanted: Sequence[str]) -> list[str]:
    if wanted and all(_is_subject(root, label) for label in wanted):
        chosen = list(wanted)
    else:
        known = subjects_in(root)
        lookup = set(known)
        chosen = [_find_subject(root, label, lookup) for label in wanted] or known
    if not wanted and root.is_dir():
        _mention_other_folders(root)
    spellings: dict[str, str] = {}
    for label in chosen:
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f"{root} has both sub-{other} and sub-{label}, whose results would share one "
                "folder on macOS or Windows. Rename one of them."
            )
    return list(spellings.values())


def check_tasks(root: Path, subjects: Sequence[str], wanted: Sequence[str]) -> None:
    """Refuse a task that all these subjects lack. Some may lack one."""
    _require(wanted, _labels(root, subjects, "task"), f"No chosen subject in {root} has task")


def check_sessions(root: Path, wanted: Sequence[str]) -> None:
    """Refuse a session that nobody has. All subjects count, since a job may be given only one."""
    _require(wanted, _labels(root, _each_subject(root), "ses"), f"Nobody in {root} has session")


def _files_in_place(root: Path, subject: str) -> list[BidsFile]:
    return functional_files(root / f"sub-{subject}")[0]


def _each_subject(root: Path) -> Iterator[str]:
    if root.is_file():
        yield from read_scan_list(root).rows
    else:
        labels = (path.name[4:] for path in root.glob("sub-*"))
        yield from (label for label in labels if _is_subject(root, label))


def _is_subject(root: Path, label: str) -> bool:
    return label.replace("+", "").isalnum() and (root / f"sub-{label}").is_dir()


def _find_subject(root: Path, label: str, known: set[str]) -> str:
    if not (found := find_label(label, known)):
        raise InputError(f"{root} has no subject {label!r}. {suggestion(label, known)}")
    return found


def _mention_other_folders(root: Path) -> None:
    for path in sorted(root.glob("[sS][uU][bB]-*")):
        if path.is_symlink() and not path.exists() and not path.suffix:
            _log.warning(f"{path} is left out: it is a link to a folder that is not there.")
        elif path.is_dir() and not (path.name[:4] == "sub-" and _is_subject(root, path.name[4:])):
            _log.warning(
                f"{path} is left out: a subject's folder is named sub- and then only letters, "
                "digits or +. If it is a subject, rename it and its files, or use a scan list."
            )


def _labels(root: Path, subjects: Iterable[str], key: str) -> Iterator[str]:
    for subject in subjects:
        if root.is_file():
            yield from (row.entities.get(key, "") for row in read_scan_list(root).rows[subject])
        else:
            with suppress(OSError):
                yield from {file.entities.get(key, "") for file in _files_in_place(root, subject)}


def _require(wanted: Sequence[str], labels: Iterable[str], complaint: str) -> None:
    """Refuse a wanted label that is absent. Stop early, since each label costs a folder listing."""
    if not wanted:
        return
    missing, known = list(wanted), set()
    for label in labels:
        known.add(label)
        missing = [name for name in missing if not same_label(name, label)]
        if not missing:
            return
    raise InputError(f"{complaint} {missing[0]!r}. {suggestion(missing[0], known - {''})}")


def _is_usual_scan(file: BidsFile) -> bool:
    return image_desc(file) == PREPROCESSED or is_extracted(file)


def _has_scans(folder: Path, wanted: Sequence[str], is_scan: Callable[[BidsFile], object]) -> bool:
    def any_scan(subjects: Iterable[str]) -> bool:
        for subject in subjects:
            with suppress(OSError):  # one unreadable subject says nothing about the dataset
                if any(map(is_scan, _files_in_place(folder, subject))):
                    return True
        return False

    return folder.is_dir() and (any_scan(wanted) or any_scan(_each_subject(folder)))
