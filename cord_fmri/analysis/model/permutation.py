"""The null distribution of the largest statistic, by the method of Freedman and Lane (1983).

Permuting residuals is the same as permuting the design the other way. So many permutations are one
matrix product of stacked, permuted regressors with residuals that never move.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cord_fmri.analysis.model.regression import Effects, Regressors
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.tiling import one_blas_thread

# These fix the arithmetic, so no result depends on the number of threads.
_PERMUTATIONS_AT_ONCE = 100
_MEASURES_AT_ONCE = 512
_TIE = 1e-4  # permutations are in single precision; this near the observed value counts as equal


@dataclass(frozen=True)
class Shuffling:
    count: int
    seed: int = 0
    threads: int = 1
    flip_signs: bool = False  # to test a mean, which no permutation changes


@dataclass(frozen=True)
class ComponentRule:
    """How the measures whose score passes a threshold join into components."""

    threshold: float
    # From (permutations, measures that passed in them, number of permutations): the size of each
    # permutation's largest component.
    largest: Callable[[Integers, Integers, int], Integers]


def null_maxima(
    regressors: Regressors, fit: Effects, shuffling: Shuffling, joining: ComponentRule | None = None
) -> Floats:
    """Two rows: each permutation's largest score, and the size of its largest component."""
    nuisance = regressors.nuisance if shuffling.flip_signs else _moving_part(regressors)
    tested = regressors.tested / np.linalg.norm(regressors.tested)
    columns = np.vstack([tested, nuisance.T]).astype(np.float32)
    scale = ((regressors.df + 1) / fit.null_inflation).astype(np.float32)

    def batch(first: int) -> Floats:
        count = min(_PERMUTATIONS_AT_ONCE, shuffling.count - first)
        rng = np.random.default_rng([shuffling.seed, first])
        if shuffling.flip_signs:
            signs = rng.choice(np.array([-1, 1], np.float32), (count, len(tested)))
            shuffled = columns[:, None] * signs
        else:
            shuffled = columns[:, within_blocks(regressors.blocks, count, rng)]
        stacked = shuffled.reshape(-1, len(tested))
        maxima, passed = np.zeros((2, count)), []
        for start in range(0, len(scale), _MEASURES_AT_ONCE):
            part = slice(start, start + _MEASURES_AT_ONCE)
            explained = (stacked @ fit.residuals[:, part]).reshape(len(columns), count, -1)
            np.square(explained, out=explained)
            scores = explained[0] * scale[part]
            if len(columns) > 1:
                scores /= np.maximum(1 - explained[1:].sum(axis=0), 1e-6)
            np.maximum(maxima[0], scores.max(axis=1), out=maxima[0])
            if joining:
                rows, places = np.divmod(
                    np.flatnonzero(scores > joining.threshold), scores.shape[1]
                )
                passed.append((rows, start + places))
        if joining:
            permutations, measures = np.hstack(passed)
            maxima[1] = joining.largest(permutations, measures, count)
        return maxima

    with one_blas_thread(), ThreadPoolExecutor(shuffling.threads) as pool:
        return np.hstack(list(pool.map(batch, range(0, shuffling.count, _PERMUTATIONS_AT_ONCE))))


def within_blocks(blocks: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Random orders of the people, one a row, in which nobody leaves their block."""
    orders = np.empty((count, len(blocks)), np.int64)
    orders[:, np.argsort(blocks, kind="stable")] = np.argsort(blocks + rng.random(orders.shape))
    return orders


def corrected_p(observed: Floats, null: Floats) -> Floats:
    """The share of permutations, the observed order among them, that reach each value."""
    reached = len(null) - np.searchsorted(np.sort(null), observed * (1 - _TIE))
    return np.where(np.isfinite(observed), (1 + reached) / (1 + len(null)), np.nan)


def _moving_part(regressors: Regressors) -> Floats:
    """The nuisance basis without what is constant in every block, such as the intercept and the
    sites: permuted residuals stay orthogonal to that."""
    membership, nuisance = regressors.membership, regressors.nuisance
    means = membership @ nuisance / membership.sum(axis=1, keepdims=True)
    _, lengths, directions = np.linalg.svd(nuisance - means[regressors.blocks], full_matrices=False)
    return np.asarray(nuisance @ directions[lengths > 1e-8].T)
