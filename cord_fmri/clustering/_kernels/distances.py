"""The CORD distance between variables, worked out only as far as a question needs.

Every pair has a lower bound, first from a few telling columns. Asked whether a pair is within some
limit, we scan its two rows of the rounded matrix and stop as soon as it is not. When rounding
could sway the answer, the few columns that may hold the maximum are compared in float64.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.kendall import kendall_entry
from cord_fmri.clustering._kernels.lanes import (
    LANES,
    Lanes,
    as_bits,
    larger,
    largest,
    load,
    lowest_bit,
    smaller,
)
from cord_fmri.clustering.arrays import Floats, Integers

Rounded = NDArray[np.int16]  # a matrix in 16 bits, its rows padded with zero correlations
UNIT = 16383  # -1, 0 and 1 are stored as 0, UNIT and 2 UNIT
# Its gap to any entry overflows to a negative number, so a maximum passes over it for free.
DIAGONAL = -32768
Bounds = NDArray[np.uint16]
# A rounded gap is within 1 of the true one; the rest allows for a slightly asymmetric matrix.
SLACK = 1.1
# What `Distances.values` holds.
MATRIX, DISTANCES, PEARSON_SERIES, KENDALL_SERIES, NOTHING = range(5)


class Distances(NamedTuple):
    """The distances between all pairs of variables, as far as they are known."""

    rounded: Rounded
    scale: float  # rounded units in a distance of 1
    # For each a < b in row order: twice the widest rounded gap seen, plus 1 if none is unseen.
    # Padding follows the last, for lanes.
    bounds: Bounds
    values: Floats  # what exact distances come from; read-only
    kind: int
    # Exact distances already worked out, as (pair, distance) in the row that the pair hashes to.
    # A path of thresholds asks for the same few again and again.
    remembered: Floats
    floors: Floats  # no later variable is nearer to each than this; padded with infinity
    nearest: Integers  # a later variable that is just that near, or -1 if none is known


@kernel
def store_tile(tile: Floats, scale: float, top: int, left: int, rounded: Rounded) -> None:
    """Round a tile on or above the diagonal, times `scale`, into its place and its mirror image."""
    height, width = tile.shape
    for i in range(height):
        row = rounded[top + i, left:]
        for j in range(width):
            row[j] = np.int32(tile[i, j] * scale + (UNIT + 0.5))
    for j in range(width):
        row = rounded[left + j, top:]
        for i in range(height if top != left else j):
            row[i] = rounded[top + i, left + j]
        if top == left:
            row[j] = DIAGONAL


@helper
def gaps(x: Lanes, y: Lanes) -> Lanes:
    return larger(x, y) - smaller(x, y)


@helper
def row_gaps(x: Rounded, y: Rounded, start: int) -> Lanes:
    return gaps(load(x, start, LANES), load(y, start, LANES))


@helper
def first_pair(p: int, a: int) -> int:
    """The place in `bounds` at which the pairs of `a` with later variables start."""
    return a * (2 * p - a - 1) >> 1


@helper
def pair_index(p: int, a: int, b: int) -> int:
    """The place of the pair a < b in `bounds`."""
    return first_pair(p, a) + b - a - 1


@helper
def rounded_distance(distances: Distances, a: int, b: int, limit: int) -> int:
    """The rounded distance of a < b if it is within `limit`, or else a lower bound above it."""
    p, width = distances.rounded.shape
    place = pair_index(p, a, b)
    bound = np.int64(distances.bounds[place])
    gap = bound >> 1
    if bound & 1 or gap > limit:
        return int(gap)
    x, y = distances.rounded[a], distances.rounded[b]
    start = a & -LANES  # in an image, variables differ most near themselves
    for _ in range(width // LANES):
        gap = max(gap, largest(row_gaps(x, y, start)))
        if gap > limit:
            break
        start = start + LANES if start + LANES < width else 0
    distances.bounds[place] = 2 * gap + (gap <= limit)
    return int(gap)


@helper
def exact_distance(distances: Distances, a: int, b: int, gap: int) -> float:
    """The float64 distance of a < b, given their rounded distance."""
    if distances.kind == DISTANCES:
        return float(distances.values[a, b])
    if distances.kind == NOTHING:
        return gap / distances.scale
    pair = a * len(distances.rounded) + b
    slot = distances.remembered[(a * 40_503 + b) & (len(distances.remembered) - 1)]
    if slot[0] != pair:
        slot[0], slot[1] = pair, _from_contenders(distances, a, b, gap)
    return float(slot[1])


@helper
def _from_contenders(distances: Distances, a: int, b: int, gap: int) -> float:
    """The widest float64 gap, among the columns whose rounded gap is near enough to hold it."""
    if distances.kind != MATRIX and gap <= 1 and _same(distances.values[a], distances.values[b]):
        return 0.0  # copies, as in an upsampled image: every column would be a contender
    p, width = distances.rounded.shape
    x, y = distances.rounded[a], distances.rounded[b]
    distance = 0.0
    for start in range(0, width, LANES):
        contenders = ~as_bits(row_gaps(x, y, start) < max(gap - 2, 0))
        while contenders:
            c = start + lowest_bit(contenders)
            contenders &= contenders - 1
            if c < p:
                distance = max(distance, abs(_entry(distances, a, c) - _entry(distances, b, c)))
    return distance


@helper
def _same(x: Floats, y: Floats) -> bool:
    difference = 0.0
    for i in range(len(x)):
        difference = max(difference, abs(x[i] - y[i]))
    return difference < 1e-15


@helper
def _entry(distances: Distances, a: int, c: int) -> float:
    if distances.kind == MATRIX:
        return float(distances.values[a, c])
    x, y = distances.values[a], distances.values[c]
    if distances.kind == KENDALL_SERIES:
        return kendall_entry(x, y)
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def farthest_from(distances: Distances, a: int, b: int) -> float:
    """The greatest distance of any variable from the nearer of a and b."""
    farthest = 0.0
    for c in range(len(distances.rounded)):
        if c in (a, b):
            continue
        gap = min(_whole_gap(distances, a, c), _whole_gap(distances, b, c))
        if gap + SLACK > farthest * distances.scale:
            farthest = max(farthest, min(_distance(distances, a, c), _distance(distances, b, c)))
    return farthest


@kernel
def fill_matrix(distances: Distances, D: Floats) -> None:
    """Write the CORD matrix, but for its diagonal."""
    for top in range(0, len(D), 16):  # sixteen rows stay in the cache as the others stream past
        for b in range(top + 1, len(D)):
            for a in range(top, min(top + 16, b)):
                D[a, b] = D[b, a] = _distance(distances, a, b)


@helper
def _distance(distances: Distances, a: int, b: int) -> float:
    return exact_distance(distances, min(a, b), max(a, b), _whole_gap(distances, a, b))


@helper
def _whole_gap(distances: Distances, a: int, b: int) -> int:
    no_limit = int(np.int64(2 * UNIT))  # a literal would compile the helper again
    return rounded_distance(distances, min(a, b), max(a, b), no_limit)
