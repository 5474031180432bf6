"""The greedy loop of CORD: the closest free pair starts a cluster, which takes those near it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.compiling import allocating_kernel, helper
from cord_fmri.clustering._kernels.distances import (
    SLACK,
    Distances,
    exact_distance,
    first_pair,
    gaps,
    rounded_distance,
)
from cord_fmri.clustering._kernels.lanes import LANES, Lanes, as_bits, largest, load, lowest_bit
from cord_fmri.clustering.arrays import Floats, Integers

Taken = NDArray[np.uint16]
_TAKEN = 0xFFFF  # OR-ed into a bound, it puts the pair past any limit
_FARTHEST = 32766  # the largest rounded distance
_HUGE = np.finfo(np.float64).max


class _Search(NamedTuple):
    """The state of the search for the closest pair of free variables."""

    taken: Taken
    floors: Floats  # no later free variable is nearer to each than this; infinite once it is taken
    nearest: Integers  # a later variable that is just that near, or -1 if none is known
    lowest: Floats  # at most the least floor of each 64 variables


@allocating_kernel
def greedy_partitions(distances: Distances, alphas: Floats) -> tuple[Integers, float]:
    """The labels at increasing thresholds, and one short of which the last cannot change."""
    p = len(distances.rounded)
    labels, until = np.empty((len(alphas), p), np.int64), -np.inf
    for step, alpha in enumerate(alphas):
        if alpha < until:
            for c in range(p):
                labels[step, c] = labels[step - 1, c]
            continue
        taken = np.zeros(p + LANES, np.uint16)
        taken[p:] = _TAKEN
        lowest = np.zeros(-(-p // LANES))
        search = _Search(taken, distances.floors.copy(), distances.nearest.copy(), lowest)
        until = _grow_clusters(distances, alpha, search, labels[step])
    return labels, until


@helper
def _grow_clusters(distances: Distances, alpha: float, search: _Search, labels: Integers) -> float:
    taken, floors, nearest, _ = search
    p = len(labels)
    count, until = 0, np.inf
    # Looking a little beyond alpha can show that the labels hold that far too.
    reach = _reach(distances, 1.05 * alpha)
    while True:
        a = _closest_pair(distances, alpha, search)
        if count == 0:  # nothing is taken yet, so this holds at every threshold
            for c in range(p):
                distances.floors[c], distances.nearest[c] = floors[c], nearest[c]
        if a < 0:
            break
        b = nearest[a]
        labels[a] = labels[b] = count
        taken[a] = taken[b] = _TAKEN
        floors[a] = floors[b] = np.inf
        for start in range(0, p, LANES):
            free = ~as_bits(load(taken, start, LANES))
            candidates = free & _plausible(distances, a, b, start, reach)
            while candidates:
                c = start + lowest_bit(candidates)
                candidates &= candidates - 1
                distance = _decisive_distance(distances, a, c, alpha)
                if distance > alpha:
                    distance = min(distance, _decisive_distance(distances, b, c, alpha))
                if distance > alpha:
                    until = min(until, distance)
                else:
                    labels[c], taken[c], floors[c] = count, _TAKEN, np.inf
        count += 1
    any_grown = count > 0
    for c in range(p):
        if not taken[c]:
            labels[c] = count
            count += 1
            until = min(until, floors[c])
    if count > 1 and any_grown:
        until = min(until, _least_distance(distances, reach + 1))
    return until


@helper
def _plausible(distances: Distances, a: int, b: int, start: int, reach: int) -> int:
    """Bits for the variables that column b allows near a, or column a near b."""
    if not distances.rounded.shape[1]:
        return -1
    of_a, of_b = distances.rounded[a], distances.rounded[b]
    near_b = gaps(load(of_a, start, LANES), of_a[b]) < reach + 1
    near_a = gaps(load(of_b, start, LANES), of_a[b]) < reach + 1
    return int(as_bits(near_a | near_b))


@helper
def _closest_pair(distances: Distances, alpha: float, search: _Search) -> int:
    """The `a` of the closest free pair (a, nearest[a]), or -1 if none is within `alpha`."""
    taken, floors, nearest, lowest = search
    limit, best = alpha, -1
    for block in range(len(lowest)):  # the pairs already known limit the search for others
        candidates = _floors_within(floors, block, limit) if lowest[block] <= limit else 0
        while candidates:
            a = block * LANES + lowest_bit(candidates)
            candidates &= candidates - 1
            known = (nearest[a] >= 0) & (taken[nearest[a]] == 0)
            limit = min(limit, floors[a] if known else np.inf)
    for block in range(len(lowest)):
        if lowest[block] > limit:
            continue
        candidates = _floors_within(floors, block, limit)
        while candidates:
            a = block * LANES + lowest_bit(candidates)
            candidates &= candidates - 1
            if floors[a] <= limit and (nearest[a] < 0 or taken[nearest[a]]):
                nearest[a], floors[a] = _nearest_later(distances, a, limit, taken)
            if nearest[a] >= 0 and (floors[a] < limit or (floors[a] == limit and best < 0)):
                limit, best = floors[a], a
                if limit == 0:
                    return int(best)
        inverted = load(floors.view(np.int64), block * LANES, LANES) ^ -1
        lowest[block] = np.int64(~largest(inverted)).view(np.float64)
    return int(best)


@helper
def _floors_within(floors: Floats, block: int, limit: float) -> int:
    """Bits for a block's finite floors up to `limit`. Read as integers, they keep their order."""
    beyond = np.float64(min(abs(limit), _HUGE)).view(np.int64) + 1
    return int(as_bits(load(floors.view(np.int64), block * LANES, LANES) < beyond))


@helper
def _nearest_later(distances: Distances, a: int, limit: float, taken: Taken) -> tuple[int, float]:
    """The nearest free b > a and its distance, or -1 and a lower bound if it is past `limit`."""
    p = distances.rounded.shape[0]
    bounds, gone = distances.bounds[first_pair(p, a) :], taken[a + 1 :]
    reach, least = _reach(distances, limit), _TAKEN
    for start in range(0, p - a - 1, LANES):
        least = min(least, _least(load(bounds, start, LANES) | load(gone, start, LANES)))
    if least >> 1 > reach:
        return -1, _least_distance(distances, least >> 1)
    if least & 1:
        reach = min(reach, (least >> 1) + 2)
    best, nearest, beyond = np.inf, -1, _FARTHEST + 1
    for start in range(0, p - a - 1, LANES):
        free = load(bounds, start, LANES) | load(gone, start, LANES)
        near = free < 2 * reach + 2
        beyond, candidates = min(beyond, _least(free | near) >> 1), as_bits(near)
        while candidates:
            k = start + lowest_bit(candidates)
            candidates &= candidates - 1
            gap = rounded_distance(distances, a, a + 1 + k, reach)
            if gap > reach:
                beyond = min(beyond, gap)
                continue
            distance = exact_distance(distances, a, a + 1 + k, gap)
            if distance < best:
                best, nearest, reach = distance, a + 1 + k, min(reach, gap + 2)
                if best == 0:
                    return nearest, best
    if best <= limit:
        return nearest, best
    return -1, min(best, _least_distance(distances, beyond))


@helper
def _least(bounds: Lanes) -> int:
    return int(_TAKEN - np.int64(largest(bounds ^ _TAKEN)))


@helper
def _reach(distances: Distances, limit: float) -> int:
    """The largest rounded distance that may truly be within `limit`."""
    return int(min(limit * distances.scale + SLACK + 1e-6, _FARTHEST))


@helper
def _least_distance(distances: Distances, gap: int) -> float:
    """A lower bound for pairs whose rounded distance is `gap` or more; infinite if none can be."""
    return np.inf if gap > _FARTHEST else (gap - SLACK) / distances.scale


@helper
def _decisive_distance(distances: Distances, a: int, c: int, alpha: float) -> float:
    """0 if the pair is surely within `alpha`; otherwise its distance or a bound above `alpha`."""
    a, c = min(a, c), max(a, c)
    reach = _reach(distances, alpha)
    gap = rounded_distance(distances, a, c, reach)
    if gap > reach:
        return _least_distance(distances, gap)
    return 0.0 if gap < reach - 2 else exact_distance(distances, a, c, gap)
