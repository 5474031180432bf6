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
    sources: set[Path] = set()
    waiting = [_PACKAGE.joinpath(*module.split(".")).with_suffix(".py") for module in modules]
    while waiting:
        if (path := waiting.pop()) not in sources and path.is_file():
            sources.add(path)
            waiting += _imported_by(path)
    templates = [
        file
        for folder in {path.parent for path in sources}
        for file in folder.glob("templates/*.*")
    ]
    data = [*sorted(templates), *sorted(ATLAS_FOLDER.glob("*.tsv"))]
    content = [file.read_bytes() for file in (*sorted(sources), *data)]
    versions = __version__, sys.version_info[:2], library_versions()
    return digest(content_checksum(b"".join(content)), versions)


@cache
def _imported_by(path: Path) -> set[Path]:
    """Our modules that this one imports from. A name that is imported may be a module too."""
    found = set()
    for package, names in _IMPORT.findall(path.read_text("utf-8")):
        base = _PACKAGE.joinpath(*package.split("."))
        found.add(base.with_suffix(".py"))
        if base.is_dir():
            found.add(base / "__init__.py")
            found.update(base / f"{name}.py" for name in re.findall(r"\w+", names))
    return found
