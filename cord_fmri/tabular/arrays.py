"""Arrays as tables. Nothing in NumPy's files is ever run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import require_content
from cord_fmri.files.text import MAX_LINES
from cord_fmri.tabular.layout import MAX_COLUMNS, numbered, refuse_repeated_columns


def array_table(array: NDArray[Any], source: object, names: Sequence[str] = ()) -> pd.DataFrame:
    """Make a table like `read_table`'s of an array, and of its columns' names if it has any."""
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        raise InputError(
            f"{source} holds {array.dtype} of shape {array.shape}. "
            "Give a two-dimensional array of real numbers, with a row a sample or volume."
        )
    check_limits(array.shape, source)
    refuse_repeated_columns(names, str(source))
    columns = list(names) or numbered(array.shape[1])
    table = pd.DataFrame(np.asarray(array, float), columns=columns, copy=False)
    table.attrs["header"] = bool(names)
    return table


def map_npy(path: Path) -> NDArray[Any]:
    """Map a file, so that a shape that it cannot hold is refused before any allocation."""
    with explained(path, "NumPy array of numbers", "Write it with numpy.save"):
        return np.lib.format.open_memmap(path, mode="r")


def check_limits(shape: tuple[int, ...], source: object) -> None:
    if shape[0] > MAX_LINES or math.prod(shape[1:]) > MAX_COLUMNS:
        raise InputError(
            f"{source} has shape {shape}, past the limits of {MAX_LINES:,} rows and "
            f"{MAX_COLUMNS:,} columns. Use a part of it."
        )


@contextmanager
def explained(path: Path, kind: str, remedy: str) -> Iterator[None]:
    """Require a file, and refuse it if a library cannot read it as this `kind`."""
    require_content(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The libraries' parsers raise many kinds on a damaged file.
        raise InputError(f"{path} is not a whole {kind} ({error!s:.200}). {remedy}.") from error
