"""Concordant less discordant pairs in one pass through a sorted series, for long or few series.

The ranks met so far are bits, 64 to a word. Three levels of running totals count them: by word
within 16 words, by 16 words within 256, and by 256 words. So one vector addition a level records a
rank, and one look-up a level counts the ranks below it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import helper, kernel
from cord_fmri.clustering._kernels.lanes import aligned, count_after, padded, set_bits
from cord_fmri.clustering._kernels.signs import Ranks
from cord_fmri.clustering.arrays import Floats, Integers

_index = np.uint64  # unsigned, so that numba does not test for negative ones


class _Met(NamedTuple):
    bits: Integers
    by_word: NDArray[np.int16]
    by_16_words: NDArray[np.int16]
    by_256_words: NDArray[np.int32]  # its 8 totals cover 131,072 ranks
    equal: NDArray[np.int32]  # how often each rank was met


def agreements(rows: Ranks, columns: Ranks, lower_only: bool) -> Floats:
    """The count for each row variable with each column variable; both are variables x samples."""
    out, n_ranks = np.zeros((len(rows), len(columns))), int(columns.max()) + 1
    words = (n_ranks + columns.shape[1]) // 64 + 1
    met = _Met(
        np.empty(words, np.int64),
        aligned((padded(words),), np.int16),
        aligned((padded(words // 16 + 1),), np.int16),
        aligned((8,), np.int32),
        np.empty(n_ranks, np.int32),
    )
    orders = np.argsort(rows, axis=1)
    _fill_agreements(np.take_along_axis(rows, orders, 1), orders, columns, lower_only, met, out)
    return out


@kernel
def _fill_agreements(
    sorted_rows: Ranks, orders: Integers, columns: Ranks, lower_only: bool, met: _Met, out: Floats
) -> None:
    for a in range(len(orders)):
        for b in range(a + 1 if lower_only else len(columns)):
            met.bits[:] = met.by_word[:] = met.by_16_words[:] = met.by_256_words[:] = 0
            met.equal[:] = 0
            out[a, b] = _agreement(sorted_rows[a], orders[a], columns[b], met)


@helper
def _agreement(x: Ranks, order: Integers, y: Ranks, met: _Met) -> int:
    """Go up through the sorted x, meeting the y of each sample whose x is smaller."""
    total = smaller = 0
    for place in range(len(x)):
        while x[_index(smaller)] < x[place]:
            rank = y[_index(order[_index(smaller)])]
            slot = rank + met.equal[_index(rank)]  # tied ranks leave as many free above them
            met.equal[_index(rank)] += 1
            met.bits[_index(slot >> 6)] |= 1 << (slot & 63)
            count_after(met.by_word, slot >> 6)
            count_after(met.by_16_words, slot >> 10)
            count_after(met.by_256_words, slot >> 14)
            smaller += 1
        rank = y[_index(order[place])]
        below = set_bits(met.bits[_index(rank >> 6)] & ((1 << (rank & 63)) - 1))
        below += met.by_word[_index(rank >> 6)] + met.by_16_words[_index(rank >> 10)]
        below += met.by_256_words[_index(rank >> 14)]
        total += 2 * below + met.equal[_index(rank)] - smaller
    return total
