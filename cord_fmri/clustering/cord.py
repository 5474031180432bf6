"""A whole CORD fit: from samples to labels, with the threshold chosen as asked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.blocks import block_loss
from cord_fmri.clustering.correlation import correlation
from cord_fmri.clustering.distance import cord_distance
from cord_fmri.clustering.folds import contiguous_folds
from cord_fmri.clustering.partition import partitions
from cord_fmri.clustering.threshold import theory_alpha
from cord_fmri.clustering.validation import as_samples


@dataclass(frozen=True)
class Path:
    alphas: Floats
    n_clusters: Integers
    labels: Integers


@dataclass(frozen=True)
class Curve:
    alphas: Floats
    loss: Floats
    error: Floats


@dataclass(frozen=True)
class CordFit:
    labels: Integers
    alpha: float
    theory_alpha: float
    cv_alpha: float | None
    path: Path | None
    curve: Curve | None


def fit_cord(
    X: ArrayLike,
    *,
    method: str = "kendall",
    alpha: float | str = "cv",
    n_clusters: int | None = None,
    n_effective: float | None = None,
    R: Floats | None = None,
    path: bool = False,
    threads: int = 1,
) -> CordFit:
    """Cluster the columns of X."""
    X = as_samples(X)
    n, p = X.shape
    D = cord_distance(correlation(X, method) if R is None else R)
    theory = theory_alpha(p, n_effective or n)
    curve = cv_alpha = None
    if path or (alpha == "cv" and n_clusters is None):
        grid = theory * np.geomspace(0.5, 3, 20)
        losses = []
        for train, test in contiguous_folds(n, 5):
            fit, held = correlation(X[train], method), correlation(X[test], method)
            found = partitions(cord_distance(fit), grid * 1.25**0.5)
            losses.append([block_loss(fit, labels, held) for labels in found])
        loss = np.mean(losses, axis=0)
        error = np.std(losses - np.array(losses)[:, [loss.argmin()]], axis=0, ddof=1) / 5**0.5
        curve = Curve(grid, loss, error)
        tied = grid[loss <= loss.min() + error]
        cv_alpha = float(np.sqrt(tied[-1] * grid[loss.argmin()]))
    alphas = np.linspace(0, D.max(), 60)
    found = partitions(D, alphas)
    counts = found.max(axis=1) + 1
    if n_clusters is not None:
        chosen = alphas[np.abs(counts - n_clusters).argmin()]
    else:
        chosen = {"cv": cv_alpha, "theory": theory}.get(alpha, alpha)
    labels = partitions(D, np.array([chosen]))[0]
    return CordFit(
        labels,
        float(chosen),
        theory,
        cv_alpha,
        Path(alphas, counts, found) if path else None,
        curve,
    )
