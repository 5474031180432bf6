"""Replacing our files by new ones, without ever losing a user's."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from cord_fmri.errors import counted, listing
from cord_fmri.files.atomic import Files
from cord_fmri.files.stamps import checksum, content_checksum, digest
from cord_fmri.results.output_folder import CACHE

SET_ASIDE = "logs/set_aside"

# Our files, by their paths from the output folder, with their checksums. A checksum is None
# where it is not known, as in earlier formats.
Listing = Mapping[str, str | None]

_log = logging.getLogger(__name__)


def checksums(files: Files) -> dict[str, str]:
    return {name: content_checksum(content) for name, content in sorted(files.items())}


def first_changed(out_dir: Path, listed: Listing) -> str | None:
    """Name the first listed file that is gone or edited. One that DataLad dropped is unchanged."""
    for name, known in listed.items():
        try:
            if checksum(out_dir / name) != known and known:
                return name
        except OSError:
            if not (out_dir / name).is_symlink():
                return name
    return None


@contextmanager
def replacing(out_dir: Path, files: Files, old: Listing) -> Iterator[None]:
    """Stage `files` in the cache, run the block, and then put them in the place of `old`.

    A full disk thus shows before anything is touched. The files appear in their order, so a
    record should be last. Call it under the lock of the subject or group that they belong to.
    """
    staging = out_dir / CACHE / f"{digest(next(reversed(files)))}.staging"
    shutil.rmtree(staging, ignore_errors=True)  # a killed job may have left it
    staging.mkdir(parents=True)
    try:
        for number, content in enumerate(files.values()):
            (staging / str(number)).write_bytes(content)
        _make_folders(out_dir, files)
        yield
        make_way(out_dir, old, files)
        _make_folders(out_dir, files)  # again, since those that fell empty were removed
        for number, name in enumerate(files):
            (staging / str(number)).replace(out_dir / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def make_way(out_dir: Path, old: Listing, new: Files, aside: str = SET_ASIDE) -> None:
    """Delete the old files that no new one replaces. What may be a user's is set aside instead."""
    if users := [name for name in {**new, **old} if _is_users(out_dir, name, old, new)]:
        for name in users:
            _move(out_dir / name, _free_place(out_dir / aside / name, first=1))
        _log.warning(
            f"Moved {counted(len(users), 'file')} to {aside} that may hold work of yours: "
            f"{listing((Path(name).name for name in users), 3)}."
        )
    gone = [name for name in old if name not in new]
    for name in gone:
        (out_dir / name).unlink(missing_ok=True)
    _remove_empty_folders(out_dir, gone)


def move(out_dir: Path, names: Iterable[str], target: Path) -> None:
    """Move files to the same relative paths under `target`. Links still reach their content."""
    moved = [name for name in names if os.path.lexists(out_dir / name)]
    for name in moved:
        _move(out_dir / name, _free_place(target / name))
    _remove_empty_folders(out_dir, moved)


def _move(path: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():  # DataLad's links are relative to their folder
        place.symlink_to(os.path.relpath(path.resolve(), place.parent.resolve()))
        path.unlink()
    else:
        path.replace(place)


def _is_users(out_dir: Path, name: str, old: Listing, new: Files) -> bool:
    """Whether the file at `name` may be a user's: it matches neither our old file nor the new."""
    path = out_dir / name
    if not path.is_file():
        return os.path.lexists(path) and (path.is_dir() or name not in old)
    found = checksum(path)
    return found != old.get(name) and (name not in new or found != content_checksum(new[name]))


def _free_place(path: Path, first: int = 0) -> Path:
    """Find a free name, numbered before its extension so that searches for the original miss it."""
    base, dot, extension = path.name.partition(".")
    places = (path.with_name(f"{base}.{n}{dot}{extension}") if n else path for n in count(first))
    return next(place for place in places if not os.path.lexists(place))


def _make_folders(out_dir: Path, names: Iterable[str]) -> None:
    for folder in {name.rpartition("/")[0] for name in names}:
        (out_dir / folder).mkdir(parents=True, exist_ok=True)


def _remove_empty_folders(out_dir: Path, names: Iterable[str]) -> None:
    folders = {folder for name in names for folder in Path(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (out_dir / folder).rmdir()
