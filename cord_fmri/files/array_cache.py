"""Caches of plain arrays. Nothing in them can run, wherever they came from."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from cord_fmri.files.atomic import atomic_path

Arrays = dict[str, NDArray[Any]]


def read_arrays(path: Path) -> Arrays:
    """Nothing, if the file is missing or a crash has cut it short."""
    with (
        suppress(OSError, ValueError, EOFError, BadZipFile),
        path.open("rb") as file,
        np.load(file, allow_pickle=False) as stored,
    ):
        return dict(stored)
    return {}


def keep_arrays(path: Path, arrays: Mapping[str, Any]) -> bool:
    """Returns whether it could. A cache that cannot be written only costs time."""
    with suppress(OSError):
        with atomic_path(path) as draft:
            np.savez(draft, **arrays)
        return True
    return False
