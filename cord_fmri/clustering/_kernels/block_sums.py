"""Sums of a float64 matrix over the blocks of a partition, with codes from 0."""

from cord_fmri.clustering._kernels.compiling import kernel
from cord_fmri.clustering.arrays import Floats, Integers


@kernel
def add_to_blocks(tile: Floats, top: int, left: int, codes: Integers, sums: Floats) -> None:
    """Add the entries above the diagonal, from a tile that starts at (top, left)."""
    for i in range(len(tile)):
        row = sums[codes[top + i]]
        for j in range(max(top + i + 1 - left, 0), tile.shape[1]):
            row[codes[left + j]] += tile[i, j]
