"""A correlation matrix with its variables in cluster order."""

import math

import numpy as np
from matplotlib import colormaps

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.report.drawing import marks
from cord_fmri.report.drawing.marks import Drawing, Label, Lines, Mark, Raster
from cord_fmri.results.palette import NamedLabels

MOST_CLUSTERS = 40  # the most that get their name beside the matrix
RED_BLUE = colormaps["RdBu_r"].resampled(255).with_extremes(bad="#999999")
_MOST_PIXELS = 1500


def cluster_order(labels: Integers) -> Integers:
    """Indices of the labelled variables, cluster by cluster, with the singletons last."""
    kept = np.flatnonzero(labels >= 0)
    alone = np.bincount(labels[kept])[labels[kept]] == 1
    return kept[np.lexsort((labels[kept], alone))]


def colour_limit(R: Floats) -> float:
    """Choose the colour scale's end: the 99th percentile of the |r| below 1, rounded up."""
    known = np.abs(R[np.abs(R) < 1])
    return float(np.clip(np.ceil(10 * np.quantile(known, 0.99)) / 10, 0.2, 1)) if len(known) else 1


def matrix(R: Floats, clusters: NamedLabels, limit: float, title: str, named: bool) -> Drawing:
    """Draw `R` on a scale of ±`limit`, with a strip of the clusters' colours on two sides.

    A variable labelled -1 is left out, and NaN is grey. Clusters are `named` where there is room.
    """
    order = cluster_order(clusters.labels)
    p, ordered = len(order), clusters.labels[order]
    shown = order[:: math.ceil(p / _MOST_PIXELS)]
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    sizes = np.diff(starts, append=p)
    blocks = [(at, at + size) * 2 for at, size in zip(starts, sizes, strict=True) if size > 1]
    outer, inner = -0.025 * p, -0.005 * p
    drawn: list[Mark] = [
        Raster(R[np.ix_(shown, shown)], RED_BLUE, (-limit, limit), (0, p, p, 0)),
        marks.paletted(clusters.labels[None, shown], clusters.colours, (0, p, inner, outer)),
        marks.paletted(clusters.labels[shown, None], clusters.colours, (outer, inner, p, 0)),
        Lines(marks.rectangles(blocks), "black", 0.5),
    ]
    line, taken = 0.052 * p if blocks else 1, list[float]()
    for block in np.argsort(-sizes, kind="stable")[: MOST_CLUSTERS if named else 0]:
        middle = starts[block] + sizes[block] / 2
        if all(abs(middle - other) >= line for other in taken) and (sizes[block] > 1 or not blocks):
            taken.append(middle)
            name = marks.shortened(clusters.names[ordered[starts[block]]])
            drawn.append(Label(1.6 * outer, middle, name, align="right"))
    return Drawing((outer, p, p, outer), drawn, title)
