"""One session's connectivity within and between networks, from labels and Pearson matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers, ratio
from cord_fmri.clustering.stable.reassignment import membership

# Segregation divides by `within`, or by this where that is less: a ratio to almost nothing would
# be an outlier, and leaving it out would hide exactly the weakest networks from a comparison.
LEAST_WITHIN = 0.05
# Two copies of one series correlate perfectly, and would have an infinite Fisher z.
LARGEST_R = 0.99999


@dataclass(frozen=True)
class NetworkMeasures:
    """Means of Fisher's z over edges; NaN where there is no such edge."""

    within: Floats  # for each network: edges between two of its regions
    between: Floats  # edges from its regions to those of all other networks
    segregation: Floats  # (within - between) / within (Chan et al. 2014)
    matrix: Floats  # networks x networks, with `within` on the diagonal
    participation: Floats  # for each region, from positive edges (Guimerà and Amaral 2005)


def network_measures(splits: Sequence[tuple[Integers, Floats]], n_networks: int) -> NetworkMeasures:
    """Measure each (labels, Pearson matrix) pair, and average over the pairs.

    Networks are numbered from 0 to `n_networks` - 1, alike in every pair. Regions labelled -1 and
    those whose row is NaN take no part. Labels that were fitted to a person must come with a
    matrix of other volumes: on the volumes that chose them, even noise has strong networks.
    """
    measured = [_measure(labels, correlation, n_networks) for labels, correlation in splits]
    matrix, between, participation = (
        _mean_of_known(np.stack(values)) for values in zip(*measured, strict=True)
    )
    within = matrix.diagonal().copy()
    segregation = (within - between) / np.maximum(within, LEAST_WITHIN)
    return NetworkMeasures(within, between, segregation, matrix, participation)


def fisher_z(correlation: Floats) -> Floats:
    """Fisher's z of correlations, finite also where they are perfect."""
    return np.arctanh(np.clip(correlation, -LARGEST_R, LARGEST_R))


def _measure(
    labels: Integers, correlation: Floats, n_networks: int
) -> tuple[Floats, Floats, Floats]:
    known = np.isfinite(correlation)
    np.fill_diagonal(known, False)
    z = np.where(known, fisher_z(correlation), 0)
    members = membership(labels, n_networks)
    sums, counts = members.T @ z @ members, members.T @ known @ members
    others = ~np.eye(n_networks, dtype=bool)
    between = ratio(sums.sum(axis=1, where=others), counts.sum(axis=1, where=others))
    strength = np.maximum(z, 0) @ members
    participation = 1 - ratio(np.sum(strength**2, axis=1), strength.sum(axis=1) ** 2)
    return ratio(sums, counts), between, np.where(labels >= 0, participation, np.nan)


def _mean_of_known(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))
