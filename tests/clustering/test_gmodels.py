import itertools
import math

import numpy as np
import pytest

from cord_fmri import cord_partition, correlation
from cord_fmri.clustering.gmodels import KINDS, g_block, sample, sample_latent, talk_model
from cord_fmri.clustering.theory import (
    is_coarser,
    minimal_partition,
    minimax_samples,
    minimax_separation,
    same_partition,
    separation,
)

UNEQUAL = {"k": 5, "sizes": [2, 7, 3, 4, 5], "noise": [0.5, 1, 2, 1, 3]}


def test_the_block_model_is_as_described():
    covariance = talk_model("block").covariance
    C = np.kron(np.eye(5), [[0.6, 0.8], [0.8, 2]])
    np.testing.assert_allclose(covariance, np.kron(C, np.ones((20, 20))) + np.eye(200))


@pytest.mark.parametrize("options", [{}, {"p": 23, "k": 3}, UNEQUAL])
@pytest.mark.parametrize("kind", KINDS)
def test_a_models_labels_are_its_minimal_partition(kind, options):
    model = talk_model(kind, **options)
    assert np.linalg.eigvalsh(model.covariance)[0] > 0
    order = np.random.default_rng(0).permutation(len(model.labels))
    found = minimal_partition(1e-12 * model.covariance[np.ix_(order, order)])
    assert same_partition(found, model.labels[order])


def test_only_the_negative_model_has_no_latent_variables():
    for kind in KINDS:
        C = talk_model(kind).covariance[::20, 1::20]
        assert (np.linalg.eigvalsh(C)[0] < 0) == (kind == "negative")
    with pytest.raises(ValueError, match="not positive semidefinite"):
        sample_latent(C, 20, n=5)


def test_the_minimal_partition_merges_twins_and_splits_by_variance():
    covariance = g_block([[1, 1, 0], [1, 1, 0], [0, 0, 1]], 2).covariance
    assert minimal_partition(covariance).tolist() == [0, 0, 0, 0, 1, 1]
    covariance[1, 1] += 1
    assert minimal_partition(covariance).tolist() == [0, 1, 0, 0, 2, 2]


def test_both_samplers_have_the_models_covariance():
    C, sizes, noise = [[0.6, 0.8], [0.8, 2]], [2, 3], [0.5, 2]
    model = g_block(C, sizes, noise)
    X, Z = sample_latent(C, sizes, 100_000, noise=noise)
    np.testing.assert_allclose(np.cov(Z.T), C, atol=0.04)
    for drawn in (X, sample(model, 100_000)):
        np.testing.assert_allclose(np.cov(drawn.T), model.covariance, atol=0.07)


def test_kendall_sees_through_copula_margins():
    model = talk_model("block", 8, 2)
    X = sample(model, 3000, margins=lambda x: np.exp(2 * x))
    assert np.abs(correlation(X) - model.correlation).max() < 0.06
    assert np.abs(np.corrcoef(X.T) - model.correlation).max() > 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_the_theoretical_threshold_recovers_each_model(kind):
    model = talk_model(kind)
    alpha = 2 * math.sqrt(math.log(200) / 2000)
    found = [cord_partition(np.corrcoef(sample(model, 2000, s).T), alpha) for s in range(10)]
    assert sum(same_partition(labels, model.labels) for labels in found) >= 7


def test_the_order_on_partitions():
    assert is_coarser([0, 0, 0], [0, 1, 2])
    assert not is_coarser([0, 1, 2], [0, 0, 0])
    assert not is_coarser([0, 0, 1], [0, 1, 1])
    assert not is_coarser([0, 1, 1], [0, 0, 1])
    assert same_partition(["a", "a", "b"], [5, 5, 0])


def test_separation_is_the_least_distance_across_clusters():
    model = talk_model("sparse", **UNEQUAL)
    R, p = model.correlation, len(model.labels)
    naive = min(
        max(abs(R[a, c] - R[b, c]) for c in range(p) if c not in (a, b))
        for a, b in itertools.combinations(range(p), 2)
        if model.labels[a] != model.labels[b]
    )
    assert separation(R, model.labels) == pytest.approx(naive, abs=1e-6)


def test_the_minimax_bound_and_its_inverse():
    assert minimax_separation(200, 100) == pytest.approx(3.14627 / (15.38792 + 3.14627), rel=1e-4)
    assert minimax_samples(200, minimax_separation(200, 100)) == pytest.approx(100)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2], [0, 1]], 2), "symmetric"),
        (([[0, 1], [1, 0]], 9), "too negative"),
        ((np.eye(2), [1, 2, 3]), "sizes"),
        ((np.eye(2), 1.5), "whole"),
        ((np.eye(2), 2, -1), "noise"),
    ],
)
def test_impossible_models_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        g_block(*arguments)
