"""Telling whether an input or the code has changed, without reading images."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cord_fmri.errors import InputError

ATLAS_FOLDER = Path(str(import_module("cord_fmri.atlases").__file__)).parent
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn", "pydra")


@dataclass(frozen=True)
class Stamp:
    """A file as it is now. The change time catches copies that keep size and modification time."""

    path: Path
    size: int
    modified_ns: int
    changed_ns: int


def stamp(path: Path) -> Stamp:
    if path.is_symlink() and not path.exists():
        raise InputError(
            f"{path} is a link to content that is not here. "
            "If this is a DataLad dataset, fetch the file with `datalad get`."
        )
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    status = path.stat()
    return Stamp(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(*parts: object) -> str:
    """A short hash of values whose `repr` says all about them."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def code_stamp() -> str:
    """Changes with any edit to the package or its atlases, and with any library's version."""
    package = Path(__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.glob("report/templates/*.*")])
    # An installed package has its atlases inside it and a checkout beside it; both stamp alike.
    sources = [path for path in sources if path.parent != ATLAS_FOLDER]
    sources += sorted(ATLAS_FOLDER.glob("*.tsv"))
    content = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return digest(content.hexdigest(), sys.version_info[:2], library_versions())
