"""Taking turns with other jobs that write to the same output folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from cord_fmri.files.atomic import write_text

# Hidden, so that BIDS tools pass over it: locks, unpublished files and the default work folder.
CACHE = ".cache"
GROUP = "group-level"  # takes the place of a subject's label, which never has a hyphen


@contextmanager
def locked(out_dir: Path, label: str) -> Iterator[None]:
    """Keep other jobs from writing this subject, or the group."""
    if not (ignore := out_dir / CACHE / ".gitignore").exists():
        write_text(ignore, "*\n")  # or DataLad would save the locks, and make them read-only
    with FileLock(out_dir / CACHE / f"{label}.lock"):
        yield


@contextmanager
def scratch_folder(work_dir: Path, label: str) -> Iterator[Path]:
    """A place for one workflow's files, cleared before and after. Output folders may share it."""
    folder = work_dir / f"{label}.work"
    work_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(work_dir / f"{label}.work-lock"):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
