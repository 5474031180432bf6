"""A cache of what nilearn draws alike on every page.

Importing nilearn's plotting takes as long as several pages (benchmarks/bench_report.py).
"""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from cord_fmri.files.array_cache import Arrays, keep_arrays, read_arrays
from cord_fmri.files.cache_folder import private_folder
from cord_fmri.files.stamps import digest


def drawn_once(name: str, draw: Callable[[], Arrays]) -> Arrays:
    """Give `draw()`, from a cache that lasts until its module or nilearn changes."""
    source = Path(draw.__code__.co_filename).read_bytes()
    file = f"{name}-{digest(source, version('nilearn'))}.npz"
    for folder in _folders():
        if arrays := read_arrays(folder / file):
            return arrays
    arrays = draw()
    any(keep_arrays(folder / file, arrays) for folder in _folders())
    return arrays


def _folders() -> Iterator[Path]:
    """The places for the cache. The first is filled when a container image is built."""
    yield Path(__file__).parent / "__pycache__"
    if folder := private_folder():
        yield folder
