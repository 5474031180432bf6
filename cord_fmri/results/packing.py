"""The `arrays.npz` files: zip archives of plain arrays and tables, in which nothing can run."""

import io
import json
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering.matrices.edges import edges

Packed = bytes | NDArray[Any]
_SAME = "same.json"  # maps each duplicate member's name to that of the copy that is stored
_SMALL = 2**14  # bytes; compressing all the smaller members saves under 3% of a subject's files
_SAMPLE = 1000


def pack(members: Mapping[str, Packed]) -> bytes:
    """Pack members into a zip archive. Equal members always give the same bytes."""
    content, first, same = io.BytesIO(), dict[bytes, str](), {}
    with ZipFile(content, "w") as archive:
        for name, value in members.items():
            stored = value if isinstance(value, bytes) else _npy(value)
            if first.setdefault(stored, name) != name:
                same[name] = first[stored]
            else:
                method = ZIP_DEFLATED if len(stored) > _SMALL and _compresses(value) else ZIP_STORED
                archive.writestr(ZipInfo(name), stored, method, 1)
        archive.writestr(ZipInfo(_SAME), json.dumps(same))
    return content.getvalue()


class Archive(Mapping[str, Packed]):
    """A mapping of the members of an archive from `pack`, each unpacked when it is asked for."""

    def __init__(self, content: bytes) -> None:
        self._archive = ZipFile(io.BytesIO(content))
        self._names = {name: name for name in self._archive.namelist()}
        self._names |= json.loads(self._archive.read(self._names.pop(_SAME)))

    def __getitem__(self, name: str) -> Packed:
        content = self._archive.read(self._names[name])
        return np.load(io.BytesIO(content)) if name.endswith(".npy") else content

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def archive_for(name: str, archives: Collection[str]) -> tuple[str, str]:
    """Choose a file's archive (its own folder's, or else the first), and its name inside it."""
    folder, _, member = name.rpartition("/")
    return min(archives, key=lambda own: (own.rpartition("/")[0] != folder, own)), member


def triangle(matrix: NDArray[Any]) -> NDArray[np.float32]:
    """Flatten a symmetric matrix to float32: its diagonal, and then its upper triangle."""
    return np.concatenate([np.diagonal(matrix), edges(matrix)], dtype=np.float32)


def edges_of(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Take the off-diagonal entries of a matrix that `triangle` has flattened."""
    return values[math.isqrt(2 * len(values)) :]


def from_triangle(values: NDArray[np.float32]) -> NDArray[np.float64]:
    size = math.isqrt(2 * len(values))
    matrix, upper = np.empty((size, size)), ~np.tri(size, dtype=bool)
    matrix[upper] = matrix.T[upper] = values[size:]
    np.fill_diagonal(matrix, values[:size])
    return matrix


def _npy(values: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.save(content, values, allow_pickle=False)
    return content.getvalue()


def _compresses(value: Packed) -> bool:
    """Whether to compress: block matrices shrink tenfold, other floats slowly and by a tenth."""
    if isinstance(value, bytes):
        return True
    sample = value.ravel()[:: max(1, value.size // _SAMPLE)]
    return len(np.unique(sample)) < len(sample) / 2
