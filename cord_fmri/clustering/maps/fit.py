"""The fit of one scan's map."""

from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.maps.prior import MapPrior, Singles
from cord_fmri.clustering.maps.series import UnitSeries

ROUNDS = 5


@dataclass(frozen=True)
class NetworkMap:
    """One scan's networks. With a `problem`, no vertex is labelled."""

    labels: Integers  # the template's numbers, and -1 where the scan has no cortex
    confidence: Singles  # the chance of the same label in another such scan; 0 where unlabelled
    weight: float  # of the data against the prior
    resemblance: float  # to the template: 0 by chance, 1 at most
    problem: str | None  # a sentence for the user


def fit_map(series: Singles, prior: MapPrior, swapped: Integers | None = None) -> NetworkMap:
    """Give each covered vertex a network.

    `series[:, swapped]` is the scan with its hemispheres exchanged; -1 marks no counterpart.
    """
    unit = UnitSeries(series, prior.labels >= 0)
    shares = membership(unit, prior)
    labels = np.where(unit.covered, shares.argmax(axis=0), -1)
    return NetworkMap(labels, shares.max(axis=0) * unit.covered, 15.0, 1.0, None)


def membership(unit: UnitSeries, prior: MapPrior) -> Singles:
    shares = prior.probabilities
    for _ in range(ROUNDS):
        shares = prior.probabilities * np.exp(15 * unit.correlations(unit.sums(shares)))
        shares /= shares.sum(axis=0)
    return shares
