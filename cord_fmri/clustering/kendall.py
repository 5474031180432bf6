"""Kendall's tau-b from bits: one for each pair of samples, saying which is larger."""

import numpy as np
from numba import njit, types
from numba.extending import intrinsic


@intrinsic
def _popcount(typing_context, word):
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(
        args[0]
    )


@njit(cache=True, nogil=True)
def _pack(order, values, block):
    p, n = order.shape
    first = 64 * block
    less = np.zeros((p, n - first), np.uint64)
    differ = np.zeros((p, n - first), np.uint64)
    one = np.uint64(1)
    for v in range(p):
        below = np.uint64(0)
        k = 0
        while k < n:
            end = k
            equal = np.uint64(0)
            while end < n and values[v, order[v, end]] == values[v, order[v, k]]:
                j = order[v, end] - first
                if 0 <= j < 64:
                    equal |= one << np.uint64(j)
                end += 1
            for m in range(k, end):
                i = order[v, m] - first
                if i >= 0:
                    mask = (one << np.uint64(i)) - one if i < 64 else ~np.uint64(0)
                    less[v, i] = below & mask
                    differ[v, i] = ~equal & mask
            below |= equal
            k = end
    return less, differ


@njit(cache=True, nogil=True)
def _count(less, differ, out):
    p, w = less.shape
    for a in range(p):
        for b in range(a, p):
            s = 0
            for k in range(w):
                both = differ[a, k] & differ[b, k]
                s += _popcount(both) - 2 * _popcount((less[a, k] ^ less[b, k]) & both)
            out[a, b] += s
            out[b, a] = out[a, b]


def kendall_tau(X):
    values = np.ascontiguousarray(X.T)
    order = np.argsort(values, axis=1)
    out = np.zeros((len(values), len(values)))
    for block in range(-(-len(X) // 64)):
        _count(*_pack(order, values, block), out)
    d = np.diag(out)
    return out / np.sqrt(np.outer(d, d))
