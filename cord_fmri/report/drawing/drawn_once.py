"""Keeping what nilearn draws alike on every page, since importing it takes longer than a page."""

from collections.abc import Callable, Iterator
from pathlib import Path

from cord_fmri.files.array_cache import Arrays, keep_arrays, read_arrays
from cord_fmri.files.cache_folder import private_folder
from cord_fmri.files.code_stamp import code_stamp


def drawn_once(name: str, draw: Callable[[], Arrays]) -> Arrays:
    """What `draw` gives, from a cache that lasts until its module or nilearn changes."""
    file = f"{name}-{code_stamp(draw.__module__.removeprefix('cord_fmri.'))}.npz"
    for folder in _folders():
        if arrays := read_arrays(folder / file):
            return arrays
    arrays = draw()
    any(keep_arrays(folder / file, arrays) for folder in _folders())
    return arrays


def _folders() -> Iterator[Path]:
    """The first is filled when a container image is built."""
    yield Path(__file__).parent / "__pycache__"
    if folder := private_folder():
        yield folder
