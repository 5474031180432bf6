"""The shortcuts to a matrix's eigenvalues, against NumPy's full decomposition."""

import numpy as np
import pytest

from cord_fmri import correlation
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.matrices.spectrum import (
    MANY_VARIABLES,
    count_above,
    low_rank_spectrum,
    spectrum,
)
from cord_fmri.clustering.stable.soft_blocks import RIDGE, SoftBlocks


def random_matrix(seed, method):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(5, 60), rng.integers(4, 90)
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p))
    X[:, 1] = X[:, 0] + rng.choice([0, 1e-6, 1e-3, 1]) * rng.normal(size=n)
    return correlation(X, method)


@pytest.mark.parametrize("method", ["pearson", "kendall"])
@pytest.mark.parametrize("seed", range(25))
def test_root_and_profiles_follow_their_definitions(seed, method):
    R = random_matrix(seed, method)
    values, vectors = np.linalg.eigh(R)
    found = SoftBlocks(R, low_rank_spectrum(R) or spectrum(R))
    root = vectors * np.sqrt(np.maximum(values, RIDGE)) @ vectors.T
    np.testing.assert_allclose(found.root, root, atol=1e-7)
    weights = found.affinity / found.affinity.sum(axis=1, keepdims=True)
    step = weights + np.diag(np.sum(weights**2, axis=1))
    reach = step @ step
    np.testing.assert_allclose(found.profiles, reach / np.linalg.norm(reach, axis=1)[:, None])


def test_only_a_matrix_of_few_samples_takes_the_short_way():
    X = np.random.default_rng(0).normal(size=(20, 60))
    assert len(low_rank_spectrum(correlation(X, "pearson")).values) == 19
    assert low_rank_spectrum(correlation(X, "kendall")) is None
    assert low_rank_spectrum(correlation(X.T, "pearson")) is None


@pytest.mark.parametrize("seed", range(25))
def test_eigenvalues_are_counted(seed):
    matrix = random_matrix(seed, "kendall")
    np.fill_diagonal(matrix, 0)
    for level in (-0.71, 0, 0.3, 2.1):
        assert count_above(matrix, level) == np.sum(np.linalg.eigvalsh(matrix) > level)


def test_a_large_matrix_is_repaired_as_well_as_a_small_one():
    R = correlation(np.random.default_rng(0).normal(size=(40, MANY_VARIABLES + 1)))
    values, vectors = np.linalg.eigh(R)
    positive = vectors * np.maximum(values, 0) @ vectors.T
    scale = np.sqrt(np.diag(positive))
    repaired = semidefinite(R)
    np.testing.assert_allclose(repaired, positive / np.outer(scale, scale), atol=1e-5)
    assert np.linalg.eigvalsh(repaired).min() > -1e-10
