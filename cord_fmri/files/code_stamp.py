"""Telling whether the code that a step runs has changed."""

import re
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cord_fmri import __version__
from cord_fmri.files.stamps import ATLAS_FOLDER, content_checksum, digest

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn", "pydra")
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *from cord_fmri((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def code_stamp(*modules: str) -> str:
    """Changes with these modules, all of ours that they import, their data, and any version.

    Modules are named from the package, as in "signals.extraction". None is imported.
    """
    sources: dict[Path, bytes] = {}
    waiting = [_PACKAGE.joinpath(*module.split(".")) for module in modules]
    while waiting:
        path = waiting.pop().with_suffix(".py")
        if path not in sources and path.is_file():
            sources[path] = path.read_bytes()
            for package, names in _IMPORT.findall(sources[path].decode()):
                base = _PACKAGE.joinpath(*package.split("."))
                waiting += [base, *(base / name for name in re.findall(r"\w+", names))]
    templates = [
        file
        for folder in {path.parent for path in sources}
        for file in folder.glob("templates/*.*")
    ]
    data = [*sorted(templates), *sorted(ATLAS_FOLDER.glob("*.tsv"))]
    content = [sources[path] for path in sorted(sources)] + [file.read_bytes() for file in data]
    versions = __version__, sys.version_info[:2], library_versions()
    return digest(content_checksum(b"".join(content)), versions)
