"""The chance that a variable keeps its network in another scan.

It keeps it if its two networks are paired by `agreement.match_clusters`. Whole networks split and
merge between scans, which the margins of one fit cannot show. So the chance is a logistic
regression on the evidence below, fitted to pairs of scans by `benchmarks/fit_confidence.py`.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtr

from cord_fmri.clustering.agreement import adjusted_rand, is_trivial, roi_agreement
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.partitions import membership
from cord_fmri.clustering.stable.hard_blocks import HardBlocks
from cord_fmri.clustering.stable.split_half import Blocks

HARD_WEIGHTS = {"intercept": -1.86, "dice_with_halves": 3.15, "ari_between_halves": 3.93}
SOFT_WEIGHTS = {
    "intercept": -1.6,
    "dice_with_halves": 0.9,
    "silhouette": 1.96,
    "log_odds_of_staying": 0.1,
}
STAYING_RANGE = 0.01, 0.999  # keeps the log odds finite


def keeping_chances(labels: Integers, whole: Blocks, halves: Sequence[Blocks]) -> Floats:
    """Each variable's chance of keeping its network; NaN if the partition is trivial."""
    if is_trivial(labels):
        return np.full(len(labels), np.nan)
    found, hard = evidence(labels, whole, halves), isinstance(whole, HardBlocks)
    weights = HARD_WEIGHTS if hard else SOFT_WEIGHTS
    chances = expit(sum(weight * found[name] for name, weight in weights.items()))
    # Hard blocks may come back for certain, and one variable still lie between two of them.
    return np.asarray(np.minimum(chances, found["staying"]) if hard else chances)


def evidence(
    labels: Integers, whole: Blocks, halves: Sequence[Blocks]
) -> dict[str, Floats | float]:
    """What one scan shows of how firmly each variable belongs."""
    refits = [half.partition(int(labels.max()) + 1) for half in halves]
    costs, first, second = (part.costs(labels) for part in (whole, *halves))
    # Hard blocks err by sampling alone, and then the whole errs by half of the halves' difference.
    noise = (first - second) / (2 if isinstance(whole, HardBlocks) else 1)
    staying = _chance_of_staying(costs, labels, noise)
    return {
        "intercept": 1.0,
        "dice_with_halves": np.mean([roi_agreement(labels, refit) for refit in refits], axis=0),
        # Each half agrees somewhat with the whole even in noise, but not with the other half.
        "ari_between_halves": adjusted_rand(*refits),
        "silhouette": _silhouette(costs, labels),
        "staying": staying,
        "log_odds_of_staying": logit(np.clip(staying, *STAYING_RANGE)),
    }


def _silhouette(costs: Floats, labels: Integers) -> Floats:
    """Silhouettes: from 0, as near another network's centre as its own, to 1, at its own."""
    own = membership(labels) == 1
    nearest_other = np.where(own, np.inf, costs).min(axis=1)
    return np.asarray(np.clip(1 - costs[own] / np.maximum(nearest_other, 1e-9), 0, 1))


def _chance_of_staying(costs: Floats, labels: Integers, noise: Floats) -> Floats:
    """The chance of still preferring its network to every other, were the networks held fixed.

    `noise` is one example of how `costs` change. Its size is pooled over each network's members.
    """
    own, members = (np.arange(len(labels)), labels), membership(labels)
    margins = costs - costs[own][:, None]
    variances = members.T @ (noise - noise[own][:, None]) ** 2 / members.sum(axis=0)[:, None]
    chances = ndtr(margins / np.sqrt(variances[labels] + 1e-12))
    chances[own] = 1
    return np.asarray(chances.prod(axis=1))
