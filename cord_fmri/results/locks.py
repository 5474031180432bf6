"""Taking turns with other jobs that write to the same output folder."""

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
