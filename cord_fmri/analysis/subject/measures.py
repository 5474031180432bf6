"""One session's connectivity within and between networks, from labels and Pearson matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers, ratio
from cord_fmri.clustering.matrices.edges import fisher_z
from cord_fmri.clustering.partitions import membership

# A region that a larger share of a cohort's scans lack is left out of everybody's measures.
MOST_LACKING = 0.05


@dataclass(frozen=True)
class NetworkMeasures:
    """Means of Fisher's z over edges; NaN where there is no such edge."""

    within: Floats  # for each network: edges between two of its regions
    between: Floats  # edges from its regions to those of all other networks
    segregation: Floats  # 1 - between / within, both with negative z set to 0 (Chan et al. 2014)
    matrix: Floats  # networks x networks, with `within` on the diagonal
    participation: Floats  # for each region, from positive edges (Guimerà and Amaral 2005)


@dataclass(frozen=True)
class Coverage:
    """What makes measures mean the same in scans that lack different regions."""

    lacking: Floats  # for each region, the share of a cohort's scans that lack it
    correlation: Floats  # the cohort's mean

    def shared(self, labels: Integers) -> Integers:
        """Leave out the regions that many scans lack."""
        return np.where(self.lacking > MOST_LACKING, -1, labels)

    def filled(self, correlation: Floats) -> Floats:
        return np.where(np.isnan(correlation), self.correlation, correlation)

    def placed(self, labels: Integers, gaps: Flags) -> Integers:
        """Give each missing region to that of a person's networks which it usually follows most."""
        if labels.max() < 0:
            return labels
        members = membership(labels, labels.max() + 1)
        means = ratio(np.nan_to_num(self.correlation) @ members, members.sum(axis=0))
        return self.shared(np.where(gaps, np.nanargmax(means, axis=1), labels))


def network_measures(splits: Sequence[tuple[Integers, Floats]], n_networks: int) -> NetworkMeasures:
    """Measure each (labels, Pearson matrix) pair, and average over the pairs.

    Networks are numbered from 0 to `n_networks` - 1, alike in every pair. Regions labelled -1 and
    those whose row is NaN take no part. Labels that were fitted to a person must come with a
    matrix of other volumes: on the volumes that chose them, even noise has strong networks.
    """
    measured = [_measure(labels, correlation, n_networks) for labels, correlation in splits]
    matrix, between, positive, participation = (
        _mean_of_known(np.stack(values)) for values in zip(*measured, strict=True)
    )
    segregation = 1 - ratio(positive[1], positive[0])
    return NetworkMeasures(matrix.diagonal().copy(), between, segregation, matrix, participation)


def _measure(labels: Integers, correlation: Floats, n_networks: int) -> tuple[Floats, ...]:
    """The matrix, `between`, `within` and `between` of positive z, and participation."""
    known = np.isfinite(correlation)
    np.fill_diagonal(known, False)
    z = np.where(known, fisher_z(correlation), 0)
    members = membership(labels, n_networks)
    strength = np.maximum(z, 0) @ members
    sums, counts = members.T @ z @ members, members.T @ known @ members
    others, positive = ~np.eye(n_networks, dtype=bool), members.T @ strength
    between, positive_between = (
        ratio(totals.sum(axis=1, where=others), counts.sum(axis=1, where=others))
        for totals in (sums, positive)
    )
    clipped = np.array([ratio(positive, counts).diagonal(), positive_between])
    participation = 1 - ratio(np.sum(strength**2, axis=1), strength.sum(axis=1) ** 2)
    return ratio(sums, counts), between, clipped, np.where(labels >= 0, participation, np.nan)


def _mean_of_known(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))
