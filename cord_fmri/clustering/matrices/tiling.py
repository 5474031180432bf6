"""Working through a large symmetric matrix a square tile at a time, on several threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, TypeVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from cord_fmri.clustering.arrays import Floats

TILE = 512
Tile = tuple[slice, slice, Floats]  # its rows, its columns and its entries
TileSource = Callable[[slice, slice], Floats]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def tiles(
    source: Callable[[slice, slice], _Result], p: int, threads: int
) -> Iterator[tuple[slice, slice, _Result]]:
    """The tiles on and above the diagonal of a p x p matrix, always in the same order."""
    spans = [slice(start, min(start + TILE, p)) for start in range(0, p, TILE)]
    places = list(combinations_with_replacement(spans, 2))
    # BLAS may round differently when it divides the work between its own threads.
    with blas_threads(1):
        yield from in_threads(lambda place: (*place, source(*place)), places, threads)


def assemble(source: TileSource, p: int, threads: int) -> Floats:
    """A whole correlation matrix from its tiles."""
    if p <= TILE:
        ((_, _, R),) = tiles(source, p, threads)
    else:
        R = np.empty((p, p))
        for rows, columns, tile in tiles(source, p, threads):
            R[rows, columns] = tile
            if rows != columns:
                R[columns, rows] = tile.T
    np.fill_diagonal(R, 1)
    return R


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> Iterator[_Result]:
    """Map in threads, running only a little ahead so that few results pile up."""
    if threads == 1 or len(items) == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[_Result]] = deque()
        for done in range(len(items)):
            upcoming = items[done + len(ahead) : done + 2 * threads]
            ahead.extend(pool.submit(work, item) for item in upcoming)
            yield ahead.popleft().result()


def useful_threads(threads: int, p: int) -> int:
    """The threads worth starting: one for a matrix of one tile."""
    return threads if p > TILE else 1


def blas_threads(most: int) -> AbstractContextManager[Any]:
    """Hold BLAS to so many threads within a `with` block."""
    libraries = _libraries(has_scipy="scipy.linalg" in sys.modules)
    return cast(AbstractContextManager[Any], libraries.limit(limits=most, user_api="blas"))


@cache
def _libraries(has_scipy: bool) -> Any:
    """Find the loaded libraries, which takes milliseconds. SciPy brings a BLAS of its own."""
    return ThreadpoolController()
