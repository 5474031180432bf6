"""Correlations of vertices with networks, by products that never pair two vertices."""

import numpy as np

from cord_fmri.clustering.arrays import Flags, Integers, Singles

# Networks' signals are slow, so faster volumes are averaged up to this interval.
SLOWEST_SECONDS = 2.2


def volumes_a_row(repetition_time: float) -> int:
    """Count the volumes that `condense` averages into each row."""
    return max(1, int(SLOWEST_SECONDS / repetition_time))


def condense(run: Singles, repetition_time: float) -> tuple[Singles, float]:
    """A cleaned run as the maps take it, standardised, and the seconds between its rows.

    Runs are then put end to end. A vertex that is constant or holds NaN becomes 0.
    """
    step = volumes_a_row(repetition_time)
    rows = len(run) // step
    series = run[: rows * step : step].astype(np.float32, order="C")
    for offset in range(1, step):
        series += run[offset : rows * step : step]
    series[:, ~np.isfinite(series).all(axis=0)] = 0
    varies = np.ptp(series, axis=0) > 0
    series -= series.mean(axis=0)
    spread = np.sqrt(np.einsum("tv,tv->v", series, series) / rows)
    series *= varies / np.where(varies, spread, 1)
    return series, step * repetition_time


class UnitSeries:
    """Centred series, treated as if each covered column had length 1 and the others 0."""

    def __init__(self, values: Singles, inside: Flags) -> None:
        if values.ndim != 2 or values.shape[1] != len(inside):
            raise ValueError(
                f"Series of shape {values.shape} do not have a column for each of the "
                f"template's {len(inside)} vertices."
            )
        values = np.asarray(values, dtype=np.float32)
        spread = np.ptp(values, axis=0)
        self.covered: Flags = inside & np.isfinite(spread) & (spread > 0)
        if not np.isfinite(spread).all():
            values = np.where(self.covered, values, np.float32(0))
        self.values = values
        lengths = np.sqrt(np.einsum("tv,tv->v", values, values))
        self.scale: Singles = self.covered / np.where(self.covered, lengths, np.float32(1))

    def sums(self, weights: Singles) -> Singles:
        """The weighted sum of the vertices' series, for each row of weights."""
        return (weights * self.scale) @ self.values.T

    def total(self) -> Singles:
        """The sum of all the vertices' series, as one row."""
        return self.scale[None] @ self.values.T

    def correlations(self, signals: Singles) -> Singles:
        """Signals by vertices: the correlation of each with each."""
        return (unit_rows(signals) @ self.values) * self.scale


def unit_rows(rows: Singles) -> Singles:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def sample_of(flags: Flags, most: int) -> Integers:
    """Some of the flagged vertices, the same every time."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(flags))[:most])


def indicators(labels: Integers, count: int) -> Singles:
    """Networks by vertices: 1 where the vertex has that label."""
    return np.asarray(labels == np.arange(count)[:, None], dtype=np.float32)
