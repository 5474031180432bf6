"""Kendall's counts for short series: a bit for each pair of samples, in time that grows as n^2.

A variable gives each pair of samples a sign: 1, -1, or 0 for a tie. Tau follows from the sum, over
pairs, of the squared difference of two variables' signs. Signs are held as three planes of bits:
less, greater and untied. A squared difference is twice the differing bits of the first two planes,
minus that of the third. Without ties, it is four times that of the first.
"""

from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.lanes import (
    Lanes,
    aligned,
    count_bits,
    load,
    padded,
    store,
    zeros,
)
from cord_fmri.clustering._kernels.rank_buckets import STRIP, Ranks, Strips, in_strips
from cord_fmri.clustering.arrays import Flags, Floats, Integers

Words = NDArray[np.int64]  # planes x groups of variables x words, those of a group side by side
Piece = tuple[int, int]  # some successive samples, from and to
_GROUP = 8
_STEP = 8  # words counted at a time
_LONGEST_PIECE = 112  # the words of two pieces' pairs stay in the cache


def sign_distances(
    sides: list[Ranks], has_ties: list[Flags], edges: Integers, subsets: Flags
) -> Floats:
    """Sums of squared differences of signs: subsets x rows x columns.

    `sides` are the rows' ranks and the columns'. If there is one, the rows meet each other, and
    only the lower triangle is meaningful. `edges` cuts the samples into stretches, and row s of
    `subsets` marks those in subset s. A pair of samples is compared once for all its subsets.
    """
    strips = [in_strips(ranks, np.int16) for ranks in sides]
    tied = [np.logical_or.reduceat(flags, range(0, len(flags), _GROUP)) for flags in has_ties]
    height, width, any_ties = len(sides[0]), len(sides[-1]), bool(tied[0].any() or tied[-1].any())
    sums = aligned((padded(width, _GROUP) // _GROUP, height, len(subsets), _GROUP), np.int32)
    sums.fill(0)
    pieces = [
        (stretch, (first, min(first + _LONGEST_PIECE, stop)))
        for stretch, (start, stop) in enumerate(pairwise(edges.tolist()))
        for first in range(start, stop, _LONGEST_PIECE)
    ]
    for (one, early), (other, late) in combinations_with_replacement(pieces, 2):
        holding = np.flatnonzero(subsets[:, one] & subsets[:, other])
        if holding.size:
            words = [_signs(side, early, late, any_ties) for side in strips]
            _add_distances(words[0], words[-1], tied[0], tied[-1], len(sides) == 1, holding, sums)
    distances = np.empty((len(subsets), height, width))
    _write_tiles(sums, len(sides) == 1, distances)
    return distances


@kernel
def _write_tiles(sums: NDArray[np.int32], lower_only: bool, tiles: Floats) -> None:
    for subset, tile in enumerate(tiles):
        for a, row in enumerate(tile):
            for b in range(a + 1 if lower_only else len(row)):
                row[b] = sums[b // _GROUP, a, subset, b % _GROUP]


def _signs(strips: Strips, early: Piece, late: Piece, any_ties: bool) -> Words:
    """The planes of bits for the pairs of an early sample and a later one."""
    size = late[1] - late[0]
    pairs = size * (size - 1) // 2 if early == late else size * (early[1] - early[0])
    n_words = padded(pairs, 64 * _STEP) // 64
    shape = 3 if any_ties else 1, len(strips) * STRIP // _GROUP, n_words * _GROUP
    words, quarters = aligned(shape, np.int64), np.zeros((4 * n_words + 1, STRIP), np.uint16)
    _write_less(strips, early, late, quarters, words[0])
    if any_ties:
        _write_less(-strips, early, late, quarters, words[1])
        words[2] = words[0] ^ words[1]
    return words


@kernel
def _write_less(
    strips: Strips, early: Piece, late: Piece, quarters: NDArray[np.uint16], words: Words
) -> None:
    """Write whether each pair's early sample is less. Ranks have 16 bits: a quarter of a word.

    Each word is stored as its XOR with all before it, which does a part of the counting once for
    each variable, and not for each pair of variables.
    """
    for s, strip in enumerate(strips):
        pair, bits = 0, zeros(np.int16, STRIP)
        for i in range(late[0], late[1]):
            later = load(strip, i * STRIP, STRIP)
            for j in range(early[0], min(early[1], i)):
                bits = bits + bits - (load(strip, j * STRIP, STRIP) < later)
                pair += 1
                if not pair & 15:
                    store(quarters, (pair // 16 - 1) * STRIP, bits)
        store(quarters, pair // 16 * STRIP, bits & ((1 << pair % 16) - 1))
        for first in range(0, STRIP, _GROUP):
            group, so_far = words[(s * STRIP + first) // _GROUP], zeros(np.int64, _GROUP)
            for k in range(len(group) // _GROUP):
                word = zeros(np.int64, _GROUP)
                for quarter in range(4 * k, 4 * k + 4):
                    word = (word << 16) | load(quarters, quarter * STRIP + first, _GROUP)
                so_far = so_far ^ word
                store(group, k * _GROUP, so_far)


@kernel
def _add_distances(
    rows: Words,
    columns: Words,
    tied_rows: Flags,
    tied_columns: Flags,
    lower_only: bool,
    subsets: Integers,
    sums: NDArray[np.int32],
) -> None:
    """Add each two variables' squared differences to some subsets' sums. Ties are by group."""
    for g in range(len(sums)):
        for a in range(g * _GROUP if lower_only else 0, sums.shape[1]):
            tied, count = tied_rows[a // _GROUP] | tied_columns[g], zeros(np.int32, _GROUP)
            for plane in range(3 if tied else 1):
                differing = _differing(rows[plane, a // _GROUP, a % _GROUP :], columns[plane, g])
                count = count + differing * ((2, 2, -1)[plane] if tied else 4)
            for subset in subsets:
                place = subset * _GROUP
                store(sums[g, a], place, load(sums[g, a], place, _GROUP) + count)


@helper
def _differing(own: Words, group: Words) -> Lanes:
    """Count the bits in which a variable differs from each of a group.

    Counting the bits of a word is slow, so each of the 64 places has a counter of three bits, and
    only their overflow is counted: the method of Harley and Seal.
    """
    ones = twos = fours = total = zeros(np.int64, _GROUP)
    for k in range(0, len(group) // _GROUP, _STEP):
        ones, twos, first = _add_four_words(own, group, k, ones, twos)
        ones, twos, second = _add_four_words(own, group, k + 4, ones, twos)
        fours, eights = _add(fours, first, second)
        total = total + count_bits(eights)
    for digit in (fours, twos, ones):
        total = total + total + count_bits(digit)
    return total


@helper
def _add_four_words(
    own: Words, group: Words, k: int, ones: Lanes, twos: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The counters' ones and twos after four more words, and their carry.

    The stored words give the ones after each word directly. A one that falls to 0 has carried.
    """
    a, b = _ones(own, group, k), _ones(own, group, k + 1)
    c, d = _ones(own, group, k + 2), _ones(own, group, k + 3)
    twos, carry = _add(twos, _falls(ones, a) | _falls(a, b), _falls(b, c) | _falls(c, d))
    return d, twos, carry


@helper
def _ones(own: Words, group: Words, k: int) -> Lanes:
    """Where an odd number of the words up to k differ. An unsigned index spares a sign test."""
    return load(group, k * _GROUP, _GROUP) ^ own[np.uint64(k * _GROUP)]


@helper
def _falls(before: Lanes, after: Lanes) -> Lanes:
    return before & (after ^ -1)


@helper
def _add(x: Lanes, y: Lanes, z: Lanes) -> tuple[Lanes, Lanes]:
    """The sum and the carry at each bit."""
    return x ^ y ^ z, (x & y) | ((x ^ y) & z)
