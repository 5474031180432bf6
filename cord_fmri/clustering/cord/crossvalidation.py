"""Choosing the threshold by cross-validation on the block-average loss.

The folds only find the region of good thresholds. Which threshold there puts the last variable in
its right cluster is an accident of each sample, so the full sample's path makes the final choice.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from cord_fmri.clustering._kernels.block_sums import loss_less_norm
from cord_fmri.clustering._kernels.distances import Distances, Rounded
from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.clustering.cord.distance import from_tiles, round_matrix
from cord_fmri.clustering.cord.folds import Folds
from cord_fmri.clustering.cord.partition import ThresholdPath, follow, theory_alpha
from cord_fmri.clustering.matrices.tiling import in_threads, useful_threads
from cord_fmri.clustering.validation import MIN_SAMPLES

MIN_CV_SAMPLES = 2 * MIN_SAMPLES
# These were chosen on the G-models of workflows/talk and on three resting-state cohorts.
TIED = 2  # standard errors within which a loss is as good as the least
NO_STRUCTURE = 3  # the same for a single cluster: wider, as the least was picked from many
# Noise alone needs no threshold past these multiples of the theoretical one, to hold a cluster
# together and to join everything. Further up, a tie only shows that the folds lack power.
CLUSTER_REACH, NOISE_REACH = 1.25, 2
MOST_ALONE = 0.25  # share of the variables that may be singletons


@dataclass(frozen=True, eq=False)
class LossCurve:
    """The held-out loss against the threshold, which is on the scale of the full sample."""

    alphas: Floats
    loss: Floats  # squared Frobenius norm, mean of the folds
    error: Floats  # standard error of its excess over the least loss, fold by fold


def cross_validate(
    folds: Folds, path: ThresholdPath, misfit: Floats, threads: int
) -> tuple[int, LossCurve]:
    """The best threshold's index on the path, and the losses. docs/cord.md explains the steps."""
    p, alphas = folds.n_variables, path.alphas[::-2][::-1]  # every other, from the largest
    inflation = math.sqrt(len(folds) / (len(folds) - 1))  # of the noise, by training on fewer rows
    losses = np.array(
        [_fold_losses(folds, fold, alphas * inflation, threads) for fold in range(len(folds))]
    )
    loss = losses.mean(axis=0)
    best = loss[1:-1].argmin() + 1
    error = np.std(losses - losses[:, [best]], axis=0, ddof=1) / math.sqrt(len(folds))
    raw, curve, whole = loss[0], LossCurve(alphas, loss[1:-1], error[1:-1]), loss[-1]
    structureless = whole <= min(raw, loss[best] + NO_STRUCTURE * error[-1])
    # The raw loss is the variance of the training entries plus that of the held-out entries.
    variance = raw / max(p * (p - 1), 1) / (inflation**2 + len(folds))
    noise_alpha = theory_alpha(p, 1) * math.sqrt(max(variance, 0))
    if structureless and path.alphas[-1] <= NOISE_REACH * noise_alpha:
        return len(path.alphas) - 1, curve
    low, high = _good_range(curve, inflation, noise_alpha)
    return _choose(path, misfit, low, high, noise_alpha), curve


def _fold_losses(folds: Folds, fold: int, alphas: Floats, threads: int) -> Floats:
    """The losses of the raw matrix, of each threshold, and of a single cluster."""
    p = folds.n_variables
    distances = from_tiles(folds.training(fold), p, threads)
    partitions = np.vstack([np.arange(p), follow(distances, alphas).labels, np.zeros(p, np.int64)])
    fit = distances.rounded
    del distances  # its bounds make room for the held-out matrix
    held_out = round_matrix(folds.held_out(fold), p, threads)
    return _losses(fit, partitions, held_out, threads)


def _losses(fit: Rounded, partitions: Integers, test: Rounded, threads: int) -> Floats:
    """The squared error with which each partition's block means of `fit` predict `test`."""
    is_new = _is_new(partitions)
    terms = partial(loss_less_norm, fit, test)
    found = list(in_threads(terms, list(partitions[is_new]), useful_threads(threads, len(fit))))
    test_norm = -loss_less_norm(test, test, np.arange(len(test)))
    return np.asarray(np.array(found)[np.cumsum(is_new) - 1] + test_norm)


def _is_new(partitions: Integers) -> Flags:
    """Mark each partition that differs from the one before. CORD labels equal ones alike."""
    return np.append(True, (partitions[1:] != partitions[:-1]).any(axis=1))


def misfits(distances: Distances, path: ThresholdPath, threads: int) -> Floats:
    """The full sample's own loss, to choose among partitions with as many clusters; else 0."""
    shared = np.bincount(path.n_clusters[_is_new(path.labels)])[path.n_clusters] > 1
    losses = np.zeros(len(shared))
    if shared.any():
        losses[shared] = _losses(distances.rounded, path.labels[shared], distances.rounded, threads)
    return losses


def _choose(
    path: ThresholdPath, misfit: Floats, low: float, high: float, noise_alpha: float
) -> int:
    """The best partition from `low` to `high`, or a later one with fewer singletons."""
    candidates = np.flatnonzero((path.alphas >= low) & (path.alphas <= high))[::-1]
    # A real number of clusters lasts over many thresholds; a stray variable soon joins.
    counts = path.n_clusters[candidates]
    candidates = candidates[counts == counts[np.bincount(path.n_clusters)[counts].argmax()]]
    candidates = candidates[misfit[candidates] == misfit[candidates].min()]
    place = int(candidates[len(candidates) // 2])
    # Without sharp blocks the loss favours the raw matrix, which clusters nothing.
    while (
        np.count_nonzero(np.bincount(path.labels[place]) == 1) > MOST_ALONE * path.labels.shape[1]
        and path.alphas[place + 1 :].min(initial=math.inf) <= noise_alpha
    ):
        place += 1
    return place


def _good_range(curve: LossCurve, inflation: float, noise_alpha: float) -> tuple[float, float]:
    """The thresholds from that of the least loss to the last tied with it, on the folds' scale."""
    best = last = int(curve.loss.argmin())
    tied = curve.loss <= curve.loss[best] + TIED * curve.error
    while last + 1 < len(tied) and tied[last + 1]:
        last += 1
    at_best, at_last = curve.alphas[[best, last]] * inflation
    high = np.clip(CLUSTER_REACH * noise_alpha, at_best, at_last)
    return curve.alphas[best], high * (1 + 1e-9)  # it can fall on the grid
