"""A place for this user's caches, also where HOME is missing or read-only."""

import os
import stat
from contextlib import suppress
from pathlib import Path

# A read-only container still has /dev/shm.
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


def private_folder() -> Path | None:
    """A writable folder that nobody else can change, since code is loaded from it."""
    if not hasattr(os, "getuid"):  # Windows
        return None
    if (base := _standard_folder("XDG_CACHE_HOME", ".cache")) and _claim(base / "cord_fmri"):
        return base / "cord_fmri"
    for shared in (os.environ.get("TMPDIR", ""), *SHARED_FOLDERS):
        folder = Path(shared, f"cord_fmri-{os.getuid()}")
        if folder.is_absolute() and os.access(shared, os.W_OK) and _claim(folder):
            return folder
    return None


def name_a_home() -> None:
    """Pydra cannot be imported by a user without one, though we let it write nothing there."""
    if not _standard_folder("XDG_CACHE_HOME", ".cache"):
        os.environ["HOME"] = os.devnull


def shelter_matplotlib() -> None:
    """Without a home, matplotlib would warn and list the fonts anew in every process, or fail."""
    if "MPLCONFIGDIR" in os.environ:
        return
    usual = [_standard_folder("XDG_CONFIG_HOME", ".config")]
    usual += [_standard_folder("XDG_CACHE_HOME", ".cache")]
    if all(base and _can_write(base / "matplotlib") for base in usual):
        return
    if folder := private_folder():
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")


def _standard_folder(variable: str, in_home: str) -> Path | None:
    choices = os.environ.get(variable, ""), os.path.expanduser(f"~/{in_home}")  # noqa: PTH111
    return next((folder for folder in map(Path, choices) if folder.is_absolute()), None)


def _can_write(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _claim(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        ours = status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        return stat.S_ISDIR(status.st_mode) and ours and os.access(folder, os.W_OK)
    return False
