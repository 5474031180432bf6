"""Giving each region to the template's network whose members it is most like.

A region's likeness to a network is the cosine between its profile and the network's mean profile.
A penalty, from the template, holds it back from networks where it is not expected.
"""

from dataclasses import dataclass, replace

import numpy as np

from cord_fmri.clustering.arrays import MAD_TO_SD, Flags, Floats, Integers
from cord_fmri.clustering.matrices.spectrum import low_rank_spectrum, spectrum
from cord_fmri.clustering.partitions import membership
from cord_fmri.clustering.stable.soft_blocks import SoftBlocks

# These were chosen on the odd-numbered people of benchmarks/cohorts.py, for networks that come back
# and still differ from a stranger's.
SWEEPS = 3
# The mean penalty of a cohort's template. More makes scans agree, by making people alike.
PULL = 0.105
# A mean of a dozen scans has this contrast. One with less is noisy, and pulls less.
CLEAR_CONTRAST = 0.4
# In units of the scan's scatter: evidence this strong overrules any template.
LARGEST_PENALTY = 2.5
# In the same units, for leaving a network of which nothing is known but its members.
ATLAS_PENALTY = 1.5
LEAST_SCATTER = 1e-3  # noiseless blocks have none to divide by
# Among fewer regions, centring with the diagonal would leave a weak network no neighbours at all.
SMALL_ATLAS = 50


@dataclass(frozen=True)
class Evidence:
    """What decided one scan's networks. Both tables are regions x networks."""

    likeness: Floats
    penalty: Floats
    scatter: float
    from_atlas: Flags  # the regions of which the template has only a label

    @property
    def labels(self) -> Integers:
        return np.asarray(np.argmax(self.likeness - self.penalty, axis=1))


def profiles(R: Floats) -> Floats:
    """Each region's profile, of length 1. The root keeps a few neighbours from ruling it."""
    exact = low_rank_spectrum(R) or spectrum(R)
    reach = SoftBlocks(R, exact, edges_only=len(R) < SMALL_ATLAS).profiles
    return np.asarray(np.sqrt(reach / reach.sum(axis=1, keepdims=True)))


def likeness(profiles: Floats, labels: Integers, n_networks: int) -> Floats:
    """Cosines, as regions x networks; minus infinity for a network without members."""
    centres = membership(labels, n_networks).T @ profiles
    lengths = np.linalg.norm(centres, axis=1)
    return np.where(lengths > 0, profiles @ centres.T / np.maximum(lengths, 1e-12), -np.inf)


def expected_penalty(profiles: Floats, labels: Integers, n_networks: int) -> Floats:
    """How much less each region is like each network than like its best, in a template's matrix."""
    table = likeness(profiles, labels, n_networks)
    shortfall = table.max(axis=1, keepdims=True) - table
    contrast = shortfall[np.isfinite(shortfall)].mean()
    return np.asarray(PULL * shortfall / max(contrast, CLEAR_CONTRAST))


def weigh_evidence(rows: Floats, start: Integers, expected: Floats) -> Evidence:
    """Move regions from the labels `start`, by a scan's profiles.

    `expected` is NaN where only the labels are known.
    """
    n_networks = expected.shape[1]
    table = likeness(rows, start, n_networks)
    # Noise lowers likeness and scatter together, so as many regions move in a short scan as in a
    # long one, and networks keep their size.
    scatter = _scatter(table, start)
    leaving = (start[:, None] >= 0) & (start[:, None] != np.arange(n_networks))
    penalty = np.where(
        np.isnan(expected),
        ATLAS_PENALTY * scatter * leaving,
        np.minimum(expected, LARGEST_PENALTY * scatter),
    )
    evidence = Evidence(table, penalty, scatter, np.isnan(expected[:, 0]))
    for _ in range(SWEEPS - 1):
        evidence = replace(evidence, likeness=likeness(rows, evidence.labels, n_networks))
    return evidence


def _scatter(table: Floats, labels: Integers) -> float:
    """The robust standard deviation of likeness among the members of one network."""
    members = membership(labels, table.shape[1])
    sizes = members.sum(axis=0)
    table = table[:, sizes > 0]
    table = table - table.mean(axis=1, keepdims=True)
    residuals = table - members @ (members.T @ table / np.maximum(sizes, 1)[:, None])
    in_company = members @ sizes > 1
    if not in_company.any():
        return LEAST_SCATTER
    return max(MAD_TO_SD * float(np.median(np.abs(residuals[in_company]))), LEAST_SCATTER)
