"""How well an estimate from one session predicts the correlations of another.

Matrices are p x p, with NaN in the row and column of a variable that their session cannot use;
its label is -1. A fit uses all of its own session's variables. Only the score is confined to those
that both sessions have, so the retest never influences a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cord_fmri.clustering.agreement import adjusted_rand
from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.baselines import hierarchy, kmeans, ledoit_wolf
from cord_fmri.clustering.blocks import block_average
from cord_fmri.clustering.cord import Path

_CURVE_POINTS = 12


@dataclass(frozen=True)
class Score:
    """`loss` is a Frobenius norm; `error_ratio` is its square over that of the raw matrix.

    Without a partition the counts are None and `ari` is NaN.
    """

    n_clusters: int | None
    n_singletons: int | None
    loss: float
    error_ratio: float
    ari: float
    n_rois: int


class CurvePoint(NamedTuple):
    method: str
    n_clusters: int
    alpha: float  # NaN but for CORD
    loss: float
    error_ratio: float


def usable(R: Floats) -> Flags:
    return np.isfinite(np.diagonal(R))


def spread_matrix(matrix: Floats, kept: Flags) -> Floats:
    """Put a matrix of the kept variables among all of them."""
    full = np.full((len(kept), len(kept)), np.nan)
    full[np.ix_(kept, kept)] = matrix
    return full


def spread_labels(labels: Integers, kept: Flags) -> Integers:
    """Put labels of the kept variables among all of them."""
    full = np.full(len(kept), -1, dtype=np.int64)
    full[kept] = labels
    return full


def block_estimate(R: Floats, labels: Integers) -> Floats:
    """Block-average the usable variables. One that has no label is a cluster of its own."""
    kept = usable(R)
    whole = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    return spread_matrix(block_average(_part(R, kept), whole[kept]), kept)


def score(
    estimate: Floats,
    R1: Floats,
    R2: Floats,
    labels: Integers | None = None,
    retest_labels: Integers | None = None,
) -> Score:
    """Score an estimate made from the session of `R1` against the retest's `R2`."""
    both = usable(R1) & usable(R2)
    loss, ratio = _Target(_part(R1, both), _part(R2, both)).errors(_part(estimate, both))
    if labels is None:
        return Score(None, None, loss, ratio, np.nan, int(both.sum()))
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    ari = np.nan if retest_labels is None else adjusted_rand(labels[both], retest_labels[both])
    return Score(len(sizes), int((sizes == 1).sum()), loss, ratio, ari, int(both.sum()))


def baseline_scores(
    R1: Floats,
    R2: Floats,
    n_clusters: int,
    X1: Floats | None = None,
    atlas: Integers | None = None,
    seed: int = 0,
) -> dict[str, Score]:
    """Score kmeans, average and ward at `n_clusters`, then atlas, raw, ledoit-wolf and identity.

    `atlas` is a fixed partition (p,), and `X1` the first session's samples (n, p), which
    Ledoit-Wolf needs; a method is left out if its input is None.
    """
    kept, kept2 = usable(R1), usable(R2)
    first = _partitions(_part(R1, kept), [n_clusters], seed)
    second = _partitions(_part(R2, kept2), [min(n_clusters, int(kept2.sum()))], seed)
    pairs = {
        method: (spread_labels(first[method][0], kept), spread_labels(second[method][0], kept2))
        for method in first
    }
    if atlas is not None:
        pairs["atlas"] = (np.where(kept, atlas, -1), atlas)
    scores = {
        method: score(block_estimate(R1, labels), R1, R2, labels, again)
        for method, (labels, again) in pairs.items()
    }
    scores["raw"] = score(R1, R1, R2)
    if X1 is not None:
        scores["ledoit-wolf"] = score(spread_matrix(ledoit_wolf(X1[:, kept]), kept), R1, R2)
    return scores | {"identity": score(np.eye(len(R1)), R1, R2)}


def loss_against_k(
    path: Path, R1: Floats, R2: Floats, seed: int = 0, counts: Sequence[int] | None = None
) -> list[CurvePoint]:
    """Retest loss of CORD, kmeans, average and ward, at the same numbers of clusters.

    `path` is that of the fit to the usable variables of `R1`. The numbers are those on the path
    that are nearest to `counts`, by default a dozen from 2 to p.
    """
    kept = usable(R1)
    R, both = _part(R1, kept), usable(R2)[kept]
    target = _Target(_part(R, both), _part(R2, kept & usable(R2)))
    grid = np.geomspace(2, len(R), _CURVE_POINTS) if counts is None else np.asarray(counts)
    steps = {
        int(path.n_clusters[i]): i for i in (np.abs(path.n_clusters - k).argmin() for k in grid)
    }
    sizes = sorted(steps)
    found = {"CORD": [path.labels[steps[k]] for k in sizes]} | _partitions(R, sizes, seed)
    return [
        CurvePoint(
            method,
            k,
            float(path.alphas[steps[k]]) if method == "CORD" else np.nan,
            *target.errors(_part(block_average(R, labels), both)),
        )
        for method, partitions in found.items()
        for k, labels in zip(sizes, partitions, strict=True)
    ]


class _Target:
    def __init__(self, R1: Floats, R2: Floats) -> None:
        if len(R2) < 2:
            raise ValueError("The two sessions have fewer than 2 usable variables in common.")
        self.R2, self.raw = R2, float(np.sum((R1 - R2) ** 2))

    def errors(self, estimate: Floats) -> tuple[float, float]:
        squared = float(np.sum((estimate - self.R2) ** 2))
        return squared**0.5, error_ratio(squared, self.raw)


def error_ratio(squared: float, raw: float) -> float:
    """Identical sessions differ by rounding alone, and leave nothing to compare with."""
    return squared / raw if raw > 1e-18 else np.nan


def _part(matrix: Floats, kept: Flags) -> Floats:
    return matrix if kept.all() else matrix[kept][:, kept]


def _partitions(R: Floats, counts: list[int], seed: int) -> dict[str, list[Integers]]:
    return {
        "kmeans": [kmeans(R, k, seed) for k in counts],
        "average": hierarchy(R, "average", counts),
        "ward": hierarchy(R, "ward", counts),
    }
