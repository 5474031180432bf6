"""The talk's three simulations. Each task draws samples of one model and returns table rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydra.compose import python

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.baselines import average_linkage, kmeans, ward
from cord_fmri.clustering.blocks import block_loss
from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.cord.distance import cord_distance, from_matrix
from cord_fmri.clustering.cord.partition import follow
from cord_fmri.clustering.gmodels import Kind, sample, talk_model
from cord_fmri.clustering.matrices.correlation import correlation
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.theory import minimax_samples, same_partition, separation

Rows = list[dict[str, Any]]
CONSTANTS = np.linspace(0.5, 5, 19)  # c in alpha = c sqrt(log p / n)
THRESHOLDS = np.linspace(0, 1.2, 121)
# Apart from the small seeds with which the methods were developed and are tested.
FIRST_SEED = 1_000_000


@dataclass(frozen=True)
class Simulation:
    kind: Kind
    n: int
    p: int
    k: int
    repeats: int
    correlation: str


@python.define(outputs=["rows"])
def Recovery(case: Simulation) -> Rows:
    """The share of samples from which each method finds the exact partition."""
    model = talk_model(case.kind, case.p, case.k)
    exact: dict[str, list[bool]] = {}
    for seed in range(case.repeats):
        X = sample(model, case.n, FIRST_SEED + seed)
        R = correlation(X, case.correlation)
        shared: dict[str, Any] = {"method": case.correlation, "R": R}
        plain = CONSTANTS[_split_half_loss(X, case.correlation).argmin()]
        found = {
            "CORD, theory": fit_cord(X, alpha="theory", **shared).labels,
            "CORD, cv": fit_cord(X, alpha="cv", **shared).labels,
            "CORD, split-half": _at_constants(R, case.n, np.array([plain]))[0],
            "StableCORD": fit_stable(X, **shared).labels,
            "kmeans": kmeans(R, case.k, starts=100),  # so that no failure is only a poor start
            "average": average_linkage(R, case.k),
            "ward": ward(R, case.k),
        }
        for method, labels in found.items():
            exact.setdefault(method, []).append(same_partition(labels, model.labels))
    eta = separation(model.correlation, model.labels)
    about = {"model": case.kind, "eta": eta, "minimax_n": minimax_samples(case.p, eta), "n": case.n}
    return [about | {"method": m, "recovery": float(np.mean(hits))} for m, hits in exact.items()]


@python.define(outputs=["rows"])
def CrossValidation(case: Simulation) -> Rows:
    """Recovery and the talk's split-half loss at each constant, and the constants chosen."""
    model = talk_model(case.kind, case.p, case.k)
    losses, exact, chosen = [], [], []
    for seed in range(case.repeats):
        X = sample(model, case.n, FIRST_SEED + seed)
        R = correlation(X, case.correlation)
        losses.append(_split_half_loss(X, case.correlation))
        exact.append([same_partition(G, model.labels) for G in _at_constants(R, case.n, CONSTANTS)])
        chosen.append(fit_cord(X, method=case.correlation, R=R).alpha / _rate(case.p, case.n))
    about = {
        "model": case.kind,
        "n": case.n,
        "split_half_constant": float(np.median(CONSTANTS[np.argmin(losses, axis=1)])),
        "cv_constant": float(np.median(chosen)),
    }
    curves = zip(CONSTANTS, np.mean(losses, axis=0), np.mean(exact, axis=0), strict=True)
    return [about | {"constant": c, "loss": loss, "recovery": hits} for c, loss, hits in curves]


@python.define(outputs=["rows"])
def Discoveries(case: Simulation) -> Rows:
    """Count the pairs within a threshold that belong together, and those that do not."""
    model = talk_model(case.kind, case.p, case.k)
    pairs = np.triu_indices(case.p, 1)
    together = np.equal.outer(model.labels, model.labels)[pairs]
    counts = np.zeros((2, 2, len(THRESHOLDS)))
    for seed in range(case.repeats):
        R = correlation(sample(model, case.n, FIRST_SEED + seed), case.correlation)
        for tally, distance in zip(counts, (cord_distance(R)[pairs], 1 - R[pairs]), strict=True):
            for row, group in zip(tally, (together, ~together), strict=True):
                row += np.searchsorted(np.sort(distance[group]), THRESHOLDS, side="right")
    return [
        {"model": case.kind, "n": case.n, "distance": name, "threshold": threshold}
        | {"true_found": true / together.sum(), "false_discoveries": false}
        for name, tally in zip(("CORD", "1 - r"), counts / case.repeats, strict=True)
        for threshold, true, false in zip(THRESHOLDS, *tally, strict=True)
    ]


def _rate(p: int, n: int) -> float:
    return math.sqrt(math.log(p) / n)


def _at_constants(R: Floats, n: int, constants: Floats) -> Integers:
    return follow(from_matrix(R), constants * _rate(len(R), n)).labels


def _split_half_loss(X: Floats, method: str) -> Floats:
    half = len(X) // 2
    train, test = correlation(X[:half], method), correlation(X[half:], method)
    return np.array([block_loss(train, G, test) for G in _at_constants(train, half, CONSTANTS)])
