"""Each person's networks, vertex by vertex. A voxel counts as a vertex.

Series are volumes by vertices, each run through `series.condense`. They are never copied whole. A
column that is constant or holds NaN is a vertex that the scan did not cover.

A round of the fit takes the networks' mean signals, correlates every vertex with them, and weighs
that against the prior. Noise in fMRI is shared by neighbours, so what the map leaves unexplained
around a vertex is first taken off its correlations.
"""

from dataclasses import dataclass

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers, Singles
from cord_fmri.clustering.maps.checks import find_problem
from cord_fmri.clustering.maps.prior import MapPrior
from cord_fmri.clustering.maps.series import UnitSeries, unit_rows

# All four were set on simulated people (benchmarks/map_people.py).
ROUNDS = 4
# The share of the surroundings' residual that is taken off. With all of it, the middle of a large
# patch that differs from the template would be invisible.
SHARED_NOISE = 0.8
# The data's weight, for each unit of their signal-to-noise ratio.
WEIGHT = 5.0
# The logistic scale of a retest's change in the evidence, in standard deviations of its noise.
RETEST_SPREAD = 1.15


@dataclass(frozen=True)
class NetworkMap:
    """One scan's networks. With a `problem`, no vertex is labelled."""

    labels: Integers  # the template's numbers, and -1 where the scan has no cortex
    confidence: Singles  # the chance of the same label in another such scan; 0 where unlabelled
    weight: float  # of the data against the prior
    resemblance: float  # to the template: 0 by chance, 1 at most
    problem: str | None  # a sentence for the user


@dataclass(frozen=True)
class Posterior:
    membership: Singles  # networks x vertices; an uncovered vertex has its prior
    log_odds: Singles
    weight: float
    noise: float  # the standard deviation that sampling gives the log odds


def fit_map(
    series: Singles, prior: MapPrior, swapped: Integers | None = None, places: Floats | None = None
) -> NetworkMap:
    """Give each covered vertex a network.

    Two checks need more. `series[:, swapped]` is the scan with its hemispheres exchanged, where -1
    marks no counterpart; and the vertices' `places`, in mm, reveal misregistration.
    """
    unit = UnitSeries(series, prior.labels >= 0)
    resemblance, problem = find_problem(unit, prior, swapped, places)
    if problem:
        nowhere = np.zeros(len(prior.labels), dtype=np.float32)
        return NetworkMap(np.full(len(nowhere), -1), nowhere, 0.0, resemblance, problem)
    fit = fit_posterior(unit, prior)
    labels = np.where(unit.covered, fit.log_odds.argmax(axis=0), -1)
    confidence = _softmax(fit.log_odds / (RETEST_SPREAD * fit.noise)).max(axis=0)
    return NetworkMap(labels, confidence * unit.covered, fit.weight, resemblance, None)


def fit_posterior(unit: UnitSeries, prior: MapPrior) -> Posterior:
    membership, log_prior = prior.probabilities, np.log(prior.probabilities)
    noise = _sampling_noise(unit, prior)
    # A signal that the whole cortex shares raises every correlation, but tells no networks apart.
    shared = float(np.square(unit.total() / unit.covered.sum()).sum())
    for _ in range(ROUNDS):
        signals = unit_rows(unit.sums(membership))
        correlations = unit.correlations(signals)
        strength = float(np.vdot(membership, correlations) / unit.covered.sum())
        expected = (strength * signals @ signals.T) @ membership * unit.covered
        evidence = correlations - SHARED_NOISE * prior.blur(correlations - expected)
        weight = WEIGHT * max((strength**2 - shared) / (1 - shared), 1e-4) ** 0.5 / noise
        log_odds = log_prior + evidence * (np.float32(weight) * unit.covered)
        membership = _softmax(log_odds)
    return Posterior(membership, log_odds, weight, weight * noise)


def _sampling_noise(unit: UnitSeries, prior: MapPrior) -> float:
    """The standard error of the evidence, from how it differs between the scan's halves.

    Unlike a count of volumes, it allows for filtering, smoothing and the repetition time.
    """
    signals = unit.sums(prior.probabilities)
    signals[:, signals.shape[1] // 2 :] *= -1
    difference = unit.correlations(signals)
    difference -= SHARED_NOISE * prior.blur(difference)
    return max(float(np.sqrt(difference.var(axis=0, ddof=1)[unit.covered].mean())), 1e-4)


def _softmax(log_odds: Singles) -> Singles:
    # The floor keeps products clear of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(log_odds - log_odds.max(axis=0), -30))
    return np.asarray(odds / odds.sum(axis=0))
