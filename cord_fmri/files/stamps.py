"""Telling whether a file, or the program itself, has changed."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from isal.isal_zlib import crc32

from cord_fmri.errors import InputError

ATLAS_FOLDER = Path(str(import_module("cord_fmri.atlases").__file__)).parent
_POINTER = re.compile(rb"version https://git-lfs|[./]*(git/)?annex/objects/")
_PIECES, _PIECE = 64, 2**16
LARGE_FILE = _PIECES * _PIECE
ANNEXED = "annex-"
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn", "pydra")
_SETTLED_SECONDS = 2  # on some disks, two changes within this time leave the same times
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Stamp:
    """A file as it is now. The change time catches copies that keep size and modification time."""

    path: Path
    size: int
    modified_ns: int
    changed_ns: int


def require_content(path: Path) -> None:
    """Refuse a path that is no readable file, or only stands for content kept elsewhere."""
    unfetched = InputError(
        f"{path} is a link or pointer to content that is not here. "
        "Fetch it with `datalad get` (or `git lfs pull`)."
    )
    try:
        if path.is_symlink() and not path.exists():
            raise unfetched
        if not path.is_file():
            cause = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Check the path.")
        with path.open("rb") as file:
            if _POINTER.match(file.read(100)):
                raise unfetched
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def stamp(path: Path) -> Stamp:
    require_content(path)
    status = path.stat()
    return Stamp(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(*parts: object) -> str:
    """A short hash of values whose `repr` says all about them."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


def remembered(read: Callable[[Path], _Read], files: int = 2**15) -> Callable[[Path], _Read]:
    """Make a reader keep its answer for so many files, each for as long as it is unchanged."""
    kept = lru_cache(files)(lambda path, *version: read(path))

    def recall(path: Path) -> _Read:
        try:
            now = path.stat()
        except OSError:
            return read(path)  # which explains the failure
        if time.time() - now.st_ctime < _SETTLED_SECONDS:
            return read(path)
        return kept(path, now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns)

    return recall


@remembered
def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@remembered
def signature(path: Path) -> str:
    """A hash of a file's whole content, quick enough for images of several GB."""
    size = path.stat().st_size
    if size <= LARGE_FILE:
        return checksum(path)[:20]
    with path.open("rb") as file:
        starts = [(size - _PIECE) * piece // (_PIECES - 1) for piece in range(_PIECES)]
        pieces = [os.pread(file.fileno(), _PIECE, start) for start in starts]
        sampled = digest(size, content_checksum(b"".join(pieces)))
        if path.suffix == ".gz":  # whose last piece holds the CRC of all the data
            return sampled
        crc = 0
        while piece := file.read(16 * _PIECE):
            crc = crc32(piece, crc)
    return f"{sampled}{crc:08x}"


def file_version(path: Path) -> str:
    """A token that stays the same only while the content does, found without reading the file.

    A link into git-annex names its content, even when that has been dropped.
    """
    if path.is_symlink() and "annex/objects/" in (target := path.readlink()).as_posix():
        return ANNEXED + digest(target.name)
    status = path.stat()
    return digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def code_stamp() -> str:
    """A hash of the package's code, templates and tables, and of its libraries' versions."""
    paths = sorted(Path(__file__).parents[1].rglob("*.*"))
    sources = [path for path in paths if path.suffix in (".py", ".html", ".css", ".js", ".tsv")]
    content = b"".join(path.read_bytes() for path in sources)
    return digest(content_checksum(content), sys.version_info[:2], library_versions())
