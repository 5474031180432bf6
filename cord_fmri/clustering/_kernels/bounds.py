"""A first lower bound on every CORD distance, which spares most pairs a scan of their rows.

Each variable gets some telling columns. It is likeliest to differ from a stranger where it
correlates most strongly, and from one of its own cluster where it departs most from its neighbours.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.distances import (
    UNIT,
    Bounds,
    Rounded,
    gaps,
    pair_index,
    row_gaps,
)
from cord_fmri.clustering._kernels.lanes import (
    LANES,
    Lanes,
    aligned,
    as_bits,
    larger,
    largest,
    load,
    store,
    zeros,
)

Keys = NDArray[np.int32]  # a strength above a column's number, so that a maximum finds both
_COLUMN_BITS = 17
_COLUMN = (1 << _COLUMN_BITS) - 1
_STRONG, _DEPARTING, _NEIGHBOURS = 16, 128, 4


class Telling(NamedTuple):
    """Each variable's telling columns, and its entries in them."""

    columns: Keys
    entries: Rounded
    enough: NDArray[np.int16]  # its rounded distance from one neighbour: more rules a pair out


def telling_columns(rounded: Rounded) -> Telling:
    p, width = rounded.shape
    # Rows of a few hundred entries are scanned faster than many columns are chosen.
    shape = p, _STRONG + (_DEPARTING if p > 4 * _DEPARTING else 0)
    telling = Telling(np.zeros(shape, np.int32), np.empty(shape, np.int16), np.zeros(p, np.int16))
    _find_telling(rounded, telling, np.empty(width, np.int32), np.empty(LANES, np.int32))
    return telling


def fill_bounds(rounded: Rounded, telling: Telling, bounds: Bounds, part: int, parts: int) -> None:
    """Write one of several equal shares of `Distances.bounds`."""
    strip, found = aligned((len(rounded), LANES), np.int16), aligned((LANES,), np.int16)
    for left in range(part * LANES, len(rounded), parts * LANES):
        _bound_strip(rounded, telling, left, strip, found, bounds)


@kernel
def _find_telling(rounded: Rounded, telling: Telling, signed: Keys, lanes: Keys) -> None:
    p = len(rounded)
    for a in range(p):
        row, keys = rounded[a], telling.columns[a]
        for c in range(len(row)):
            signed[c] = row[c] - UNIT
        signed[a] = 0
        _strongest(signed, 0, lanes)
        for k in range(_STRONG):
            keys[k] = max(lanes[k], lanes[k + 16], lanes[k + 32], lanes[k + 48])
        if len(keys) > _STRONG:
            neighbour = rounded[_subtract_neighbours(rounded, a, lanes, signed)]
            for start in range(0, len(row), LANES):
                telling.enough[a] = max(telling.enough[a], largest(row_gaps(row, neighbour, start)))
            _strongest(signed, 3, keys[_STRONG:])
        for k in range(len(keys)):
            keys[k] = min(keys[k] & _COLUMN, p - 1)
            telling.entries[a, k] = row[keys[k]]


@helper
def _strongest(values: Keys, shift: int, keys: Keys) -> None:
    """Deal the columns into as many sets as there are keys, and find each set's largest value."""
    for k in range(len(keys)):
        keys[k] = 0
    for start in range(0, len(values), len(keys)):
        part = values[start : start + len(keys)]
        for k in range(len(part)):
            strength = np.int32(abs(part[k]) >> shift)
            keys[k] = max(keys[k], np.int32(strength << _COLUMN_BITS | start + k))


@helper
def _subtract_neighbours(rounded: Rounded, a: int, candidates: Keys, signed: Keys) -> int:
    """Turn row a into the sum of its differences from those it correlates with most; return one."""
    for c in range(len(signed)):
        signed[c] *= _NEIGHBOURS
    for _ in range(_NEIGHBOURS):
        best = 0
        for k in range(len(candidates)):
            best = k if candidates[k] > candidates[best] else best
        neighbour = min(candidates[best] & _COLUMN, len(rounded) - 1)
        candidates[best] = 0
        row, sign = rounded[neighbour], 1 if rounded[a, neighbour] > UNIT else -1
        for c in range(len(signed)):
            signed[c] -= sign * (row[c] - UNIT)
        signed[neighbour] = 0
    signed[a] = 0
    return int(neighbour)


@kernel
def _bound_strip(
    rounded: Rounded, telling: Telling, left: int, strip: Rounded, found: Rounded, bounds: Bounds
) -> None:
    """Bound the pairs whose later variable is one of the 64 from `left` on.

    Their columns are first copied side by side, where they stay in the cache.
    """
    p = len(rounded)
    for c in range(p):
        store(strip, c * LANES, load(rounded[c], left, LANES))
    right = min(left + LANES, p)
    for a in range(right - 1):
        columns, own = telling.columns[a], telling.entries[a]
        widest = _widest_gaps(strip, columns[:_STRONG], own)
        if as_bits(widest < telling.enough[a]):
            widest = _widest_gaps(strip, columns, own)
        store(found, 0, widest)
        later = max(left, a + 1)
        known = bounds[pair_index(p, a, later) :]
        for k, gap in enumerate(found[later - left : right - left]):
            known[k] = 2 * gap


@helper
def _widest_gaps(strip: Rounded, columns: Keys, entries: Rounded) -> Lanes:
    """How far each variable of a strip is from some entries, at most, in their columns."""
    widest = zeros(np.int16, LANES)
    for k, column in enumerate(columns):
        lanes = load(strip, column * LANES, LANES)
        widest = larger(widest, gaps(lanes, entries[k]))
    return widest
