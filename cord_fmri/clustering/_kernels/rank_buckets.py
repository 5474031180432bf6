"""Kendall's counts for long series, from buckets of ranks, in time that grows as n^(4/3).

Each variable's samples are dealt into buckets of neighbouring ranks. A pair of samples that x and
y both put in different buckets is counted from a histogram of the buckets. That leaves few pairs,
which are compared one by one: those that share a bucket of x, by their ranks in y; and those that
share a bucket of y, by their buckets in x. Tied samples share a bucket, and are never compared.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cord_fmri.clustering._kernels.compiling import allocating_kernel, helper
from cord_fmri.clustering._kernels.lanes import aligned, larger, load, padded, smaller, store, zeros
from cord_fmri.clustering.arrays import Integers

Ranks = NDArray[np.int32]  # variables x samples: how many samples are smaller
Strips = NDArray[Any]  # strips x samples x the variables of a strip
STRIP = 32


def in_strips(values: Ranks, dtype: DTypeLike) -> Strips:
    """Lay variables side by side for lanes. Padding repeats the last variable."""
    p, n = values.shape
    strips = aligned((padded(p, STRIP) // STRIP, n, STRIP), dtype)
    variables = values.take(np.arange(padded(p, STRIP)), axis=0, mode="clip")
    strips[:] = variables.reshape(-1, STRIP, n).swapaxes(1, 2)
    return strips


def agreements(rows: Ranks, columns: Ranks, lower_only: bool) -> Integers:
    """Concordant less discordant pairs of samples, for each row variable with each column one."""
    n = rows.shape[1]
    size = round((24 * n) ** (1 / 3))  # timed: it balances the histograms and the comparisons
    counts = np.zeros((padded(len(rows), STRIP), padded(len(columns), STRIP)), np.int64)
    dtype, compare = (np.int16, _compare_short) if n < 2**15 else (np.int32, _compare_long)
    ranks, orders = _sort(rows)
    sides = zip(in_strips(columns, dtype), in_strips(columns // size, np.int16), strict=True)
    for s, (column_ranks, column_buckets) in enumerate(sides):
        strip = slice(s * STRIP, (s + 1) * STRIP)
        part = slice(strip.start if lower_only else 0, len(rows))
        counts[part, strip] += _across_buckets(ranks[part], orders[part], size, column_buckets)
        counts[part, strip] += compare(ranks[part], orders[part], size, column_ranks)
    if not lower_only:
        ranks, orders = _sort(columns)
    for s, row_buckets in enumerate(in_strips(rows // size, np.int16)):
        strip = slice(s * STRIP, (s + 1) * STRIP)
        part = slice(min(strip.stop, len(columns)) if lower_only else len(columns))
        counts[strip, part] += _compare_short(ranks[part], orders[part], size, row_buckets).T
    return counts[: len(rows), : len(columns)]


@allocating_kernel
def _sort(ranks: Ranks) -> tuple[Ranks, Ranks]:
    """Each variable's ranks in rising order, and their samples, by a counting sort."""
    rising, orders = np.empty_like(ranks), np.empty_like(ranks)
    for a in range(len(ranks)):
        ties_met = np.zeros_like(ranks[a])
        for sample, rank in enumerate(ranks[a]):
            place = rank + ties_met[rank]
            rising[a, place], orders[a, place] = rank, sample
            ties_met[rank] += 1
    return rising, orders


@allocating_kernel
def _across_buckets(ranks: Ranks, orders: Ranks, size: int, buckets: Strips) -> Integers:
    """The count over pairs in different buckets, of each sorted variable with a strip."""
    n = ranks.shape[1]
    counts = np.empty((len(ranks), STRIP), np.int64)
    for a, order in enumerate(orders):
        # Histograms of the strip's buckets, with and without the samples of the current bucket.
        met, earlier = np.zeros((2, n // size + 1, STRIP), np.uint32)
        total, start = zeros(np.int64, STRIP), 0
        while start < n:
            stop = _bucket_end(ranks[a], start, size)
            for sample in order[start:stop]:
                for lane, bucket in enumerate(buckets[sample]):
                    met[np.uint16(bucket), lane] += 1
            concordant = discordant = below = zeros(np.uint32, STRIP)
            for place in range(0, met.size, STRIP):
                old = load(earlier, place, STRIP)
                new = load(met, place, STRIP) - old
                concordant = concordant + new * below
                below = below + old
                discordant = discordant - new * (below - start)  # the earlier samples above
                store(earlier, place, old + new)
            total, start = total + concordant - discordant, stop
        store(counts, a * STRIP, total)
    return counts


@helper
def _bucket_end(ranks: Ranks, start: int, size: int) -> int:
    """The place, among sorted ranks, after the bucket that begins at `start`."""
    stop = min((start // size + 1) * size, len(ranks))
    while stop < len(ranks) and ranks[stop] < stop:  # tied with the sample before
        stop += 1
    return stop


# A kernel may be called with one set of types only, so each width of ranks has its own.
@allocating_kernel
def _compare_short(ranks: Ranks, orders: Ranks, size: int, strip: Strips) -> Ranks:
    counts = np.empty((len(ranks), STRIP), np.int32)
    _within_buckets(ranks, orders, size, strip, np.empty_like(strip), counts)
    return counts


@allocating_kernel
def _compare_long(ranks: Ranks, orders: Ranks, size: int, strip: Strips) -> Ranks:
    counts = np.empty((len(ranks), STRIP), np.int32)
    _within_buckets(ranks, orders, size, strip, np.empty_like(strip), counts)
    return counts


@helper
def _within_buckets(
    ranks: Ranks, orders: Ranks, size: int, strip: Strips, bucket: Strips, out: Ranks
) -> None:
    """The count over pairs in one bucket, of each sorted variable with a strip."""
    for a, order in enumerate(orders):
        total, start = zeros(np.int32, STRIP), 0
        while start < len(order):
            stop = _bucket_end(ranks[a], start, size)
            for place, sample in enumerate(order[start:stop]):
                store(bucket, place * STRIP, load(strip, sample * STRIP, STRIP))
            for place, rank in enumerate(ranks[a, start:stop]):
                # sign(own - other) is own less the other clipped to within 1 of own.
                own = load(bucket, place * STRIP, STRIP)
                signs = own * (rank - start)
                for lower in range(rank - start):
                    other = load(bucket, lower * STRIP, STRIP)
                    signs = signs - smaller(larger(other, own - 1), own + 1)
                total = total + signs
            start = stop
        store(out, a * STRIP, total)
