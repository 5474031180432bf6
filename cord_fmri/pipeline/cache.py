"""Pydra's cache for one analysis: safe to resume from, and small once the work is done."""

import pickle
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from cord_fmri.stamps import code_stamp


@contextmanager
def analysis_cache(work_dir: Path, subject: str, name: str) -> Iterator[Path]:
    """Lock the cache, and clear it of other code's results and of what a kill left behind."""
    versions = work_dir / f"{subject}.work" / name
    cache = versions / code_stamp()
    work_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(work_dir / f"{subject}.work-lock"):
        cache.mkdir(parents=True, exist_ok=True)
        prune(versions, [cache])
        prune(cache, [folder for folder in cache.glob("python-*") if _succeeded(folder)])
        yield cache


def prune(folder: Path, kept: Collection[Path]) -> None:
    for path in folder.iterdir():
        if path not in kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _succeeded(folder: Path) -> bool:
    try:
        with (folder / "_result.pklz").open("rb") as file:
            result = pickle.load(file)
    except Exception:  # a pickle that was cut short can fail in any way
        return False
    # A moved cache would still refer to files in its old place.
    return not result.errored and result.outputs is not None and result.cache_dir == folder
