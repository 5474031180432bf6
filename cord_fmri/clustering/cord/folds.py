"""The folds of cross-validation, and the correlation matrices of their samples."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering._kernels.distances import UNIT
from cord_fmri.clustering._kernels.kendall import Kendall
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cord.distance import DENSE_LIMIT
from cord_fmri.clustering.matrices.correlation import Correlator, correlator
from cord_fmri.clustering.matrices.tiling import TILE, TileSource
from cord_fmri.clustering.validation import MIN_SAMPLES

FOLDS = 5
# For training matrices that wait for their turn. All five fit, up to 20,000 variables.
MOST_KEPT_BYTES = 2**31


class Folds:
    """Folds that each hold out one stretch of the samples, and train on all the rest.

    Neighbouring samples of a time series are alike, so shuffled folds would leak.
    """

    def __init__(self, samples: Floats, method: str) -> None:
        self._samples, self._method = samples, method
        n, self.n_variables = samples.shape
        stretches = np.array_split(np.arange(n), min(FOLDS, n // MIN_SAMPLES))
        self._edges = np.cumsum([0, *map(len, stretches)])
        self.whole: Correlator = (
            _SharedKendall(samples, self._edges)
            if method == "kendall"
            else correlator(samples, method)
        )

    def __len__(self) -> int:
        return len(self._edges) - 1

    def training(self, fold: int) -> TileSource:
        if isinstance(self.whole, _SharedKendall):
            return partial(self.whole.subset_tile, fold + 1)
        return correlator(np.delete(self._samples, self._stretch(fold), axis=0), self._method).tile

    def held_out(self, fold: int) -> TileSource:
        return correlator(self._samples[self._stretch(fold)], self._method).tile

    def _stretch(self, fold: int) -> slice:
        return slice(self._edges[fold], self._edges[fold + 1])


def kept_memory(n_variables: int) -> int:
    """Bytes that the waiting training matrices of Kendall's correlation take, at most."""
    return _matrices_kept(n_variables) * _matrix_bytes(n_variables)


def _matrices_kept(p: int) -> int:
    return min(FOLDS, MOST_KEPT_BYTES // _matrix_bytes(p))


def _matrix_bytes(p: int) -> int:
    """The size of a matrix's tiles on and above the diagonal."""
    return (8 if p <= DENSE_LIMIT else 2) * p * (p + min(p, TILE)) // 2


class _SharedKendall(Kendall):
    """Kendall's matrices of subset 0, the whole sample, and of subset 1 + f, which trains fold f.

    They share most pairs of samples, so all six cost little more than one. A request for a tile
    therefore also makes that tile for the following subsets, and keeps it until they ask.
    """

    def __init__(self, samples: Floats, edges: Integers) -> None:
        super().__init__(np.array(samples.T, order="C"))
        self._stretches = edges
        self._subsets = ~np.eye(len(edges), len(edges) - 1, k=-1, dtype=np.bool_)
        self._kept: dict[tuple[int, int, int], NDArray[Any]] = {}

    def tile(self, rows: slice, columns: slice) -> Floats:
        return self.subset_tile(0, rows, columns)

    def subset_tile(self, subset: int, rows: slice, columns: slice) -> Floats:
        p = len(self.series)
        kept = self._kept.pop((subset, rows.start, columns.start), None)
        if kept is not None:
            return kept if p <= DENSE_LIMIT else kept * (1 / UNIT)
        wanted = self._subsets[subset : subset + 1 + _matrices_kept(p)]
        tile, *following = self.subset_tiles(rows, columns, self._stretches, wanted)
        for later, kept in enumerate(following, subset + 1):
            # A fold rounds a large matrix anyway.
            small = kept.copy() if p <= DENSE_LIMIT else np.rint(kept * UNIT).astype(np.int16)
            self._kept[later, rows.start, columns.start] = small
        return np.asarray(tile)
