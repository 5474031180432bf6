"""Telling whether the program has changed."""

import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cord_fmri.files.stamps import content_checksum, digest

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn", "pydra")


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
