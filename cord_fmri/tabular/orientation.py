"""Noticing a table that has a row a region, and turning it."""

from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.tabular.arrays import array_table
from cord_fmri.tabular.layout import ROW_NAMES
from cord_fmri.tabular.reading import numbers

_VOLUMES_TO_TELL, _REGIONS_TO_TELL, _MOST_EXAMINED = 40, 8, 600
_LEAST_SPREAD = 1e-12
# BOLD varies by about 1% of its level, and regions' levels by 10%; a global signal stays near 1.
_BASELINE_SPREAD = 5


def looks_transposed(values: Floats) -> bool:
    """Tell whether time runs along the rows: columns follow each other smoothly, and rows do not.

    Or each row has a baseline of its own, as regions do. Series with neither autocorrelation nor
    baselines give no sign of their direction, and pass either way round.
    """
    if not values.size:
        return False
    corner = values[:_MOST_EXAMINED, :_MOST_EXAMINED]
    corner = corner[np.fmax.reduce(corner, axis=1) > np.fmin.reduce(corner, axis=1)]
    if len(corner) < _REGIONS_TO_TELL:
        return False
    corner = corner[:, np.fmax.reduce(corner) > np.fmin.reduce(corner)]
    if corner.shape[1] < _VOLUMES_TO_TELL:
        return False
    filled = corner[:, np.isfinite(corner).all(axis=0)]
    if filled.size:
        jumps = np.abs(np.diff(filled.mean(axis=1)))
        if np.median(jumps) > _BASELINE_SPREAD * np.median(filled.std(axis=1)):
            return True
    across = _smoothness(standard := _standardised(corner))
    # The margin is what variables sorted by cluster reach by chance in so few samples.
    is_smooth = across > 1.1 + 1.7 / np.sqrt(len(corner))
    return bool(is_smooth and across - 1 > 2 * (_smoothness(standard.T) - 1))


def transposed(table: pd.DataFrame, source: Path | str, labelled: bool = False) -> pd.DataFrame:
    """Make the rows into columns. A first column of names or label numbers becomes the header."""
    first = table.iloc[:, 0]
    names = []
    if labelled or first.dtype.kind != "f" or first.name == ROW_NAMES or _is_label_column(table):
        cells = first.map("{:.15g}".format) if first.dtype.kind == "f" else first.fillna("NA")
        names, table = [str(cell) for cell in cells], table.iloc[:, 1:]
    return array_table(numbers(table, table.columns, source).T, source, names)


def _is_label_column(table: pd.DataFrame) -> bool:
    """Tell whether the first column has distinct whole numbers, and the next has fractions."""
    start = table.select_dtypes(float).iloc[:, :2].to_numpy()
    whole = (start == np.rint(start)).all(axis=0).tolist()
    return whole == [True, False] and table.iloc[:, 0].is_unique


def _standardised(values: Floats) -> Floats:
    """Remove the level and scale of each row and column, since either may be the regions."""
    present = np.isfinite(values)
    standard = np.where(present, values, 0)
    standard /= np.abs(standard).max()
    for axis in (0, 1):
        counts = np.maximum(present.sum(axis, keepdims=True), 1)
        standard = present * (standard - standard.sum(axis, keepdims=True) / counts)
    for axis in (1, 0, 1, 0):
        standard /= np.maximum(standard.std(axis, keepdims=True), _LEAST_SPREAD)
    return standard


def _smoothness(values: Floats) -> float:
    """Measure how much more a column differs from the fourth after it than from the next.

    In time that holds all along. Among variables that are sorted by cluster it holds only near
    the clusters' borders, so the smallest ratio of three quantiles is taken.
    """
    near, far = (
        np.quantile(np.mean((values[:, lag:] - values[:, :-lag]) ** 2, axis=0), [0.1, 0.5, 0.9])
        for lag in (1, 4)
    )
    return float(np.min(far / np.maximum(near, _LEAST_SPREAD)))
