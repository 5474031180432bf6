import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.covariance import LedoitWolf
from sklearn.metrics import adjusted_rand_score

from cord_fmri import block_average, correlation
from cord_fmri.clustering.baselines import (
    average_linkage,
    kmeans,
    ledoit_wolf,
    scaled,
    ward,
)
from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.gmodels import sample, talk_model
from cord_fmri.clustering.matrices.missing import spread_clustering, spread_matrix
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines, baseline_scores, loss_against_k, score
from cord_fmri.clustering.scoring.retest import RetestScorer, block_estimate

MODEL = talk_model("block", 40, 4)
X1, X2 = sample(MODEL, 60, seed=1), sample(MODEL, 60, seed=2)
R1, R2 = np.corrcoef(X1.T), np.corrcoef(X2.T)
Z = (X1 - X1.mean(axis=0)) / X1.std(axis=0)


def without(R, *dropped):
    kept = ~np.isin(np.arange(len(R)), dropped)
    return spread_matrix(R[np.ix_(kept, kept)], kept)


@pytest.mark.parametrize("k", [2, 5, 17])
def test_trees_equal_scikit_learns_on_the_standardised_series(k):
    for ours, linkage in ((ward, "ward"), (average_linkage, "average")):
        theirs = AgglomerativeClustering(k, linkage=linkage).fit_predict(Z.T)
        assert adjusted_rand_score(ours(R1, k), theirs) == 1


@pytest.mark.parametrize("k", [2, 5, 17])
def test_kmeans_is_as_tight_as_scikit_learns(k):
    labels = kmeans(R1, k)
    inertia = sum(Z[:, labels == c].var(axis=1).sum() * (labels == c).sum() for c in range(k))
    assert inertia <= KMeans(k, n_init=10, random_state=0).fit(Z.T).inertia_ * (1 + 1e-9)


@pytest.mark.parametrize("method", [kmeans, ward, average_linkage])
@pytest.mark.parametrize("R", [np.ones((40, 40)), np.eye(40), correlation(X1[:10])])
def test_there_are_k_clusters_despite_ties_and_negative_eigenvalues(method, R):
    for k in (1, 7, 40):
        assert set(method(R, k)) == set(range(k))
    with pytest.raises(ValueError, match="from 1 to 40"):
        method(R, 41)


@pytest.mark.parametrize("X", [X1, X1[:8], np.random.default_rng(3).standard_normal((50, 4))])
def test_ledoit_wolf_shrinks_correlations_whatever_the_units(X):
    expected = LedoitWolf().fit((X - X.mean(axis=0)) / X.std(axis=0)).covariance_
    units = np.geomspace(1e-200, 1e200, X.shape[1])
    np.testing.assert_allclose(ledoit_wolf(X * units), expected, atol=1e-12)


def test_a_fit_uses_its_own_variables_and_the_score_the_shared_ones():
    first, second = without(R1, 0), without(R2, 39)
    labels = np.r_[-1, MODEL.labels[1:]]
    again = np.r_[np.arange(39) // 5, -1]
    found = score(block_estimate(first, labels), first, second, labels, again)
    loss = np.linalg.norm(block_average(R1[1:, 1:], labels[1:])[:-1, :-1] - R2[1:-1, 1:-1])
    assert (found.n_clusters, found.n_singletons, found.n_rois) == (4, 0, 38)
    assert found.loss == pytest.approx(loss)
    assert found.error_ratio == pytest.approx(loss**2 / np.sum((R1 - R2)[1:-1, 1:-1] ** 2))
    assert found.ari == pytest.approx(adjusted_rand_score(labels[1:-1], again[1:-1]))


def test_baselines_are_fitted_without_the_retest():
    scores = baseline_scores(R1, without(R2, 39), 6, X1, MODEL.labels)
    estimates = {
        "kmeans": block_average(R1, kmeans(R1, 6)),
        "average": block_average(R1, average_linkage(R1, 6)),
        "ward": block_average(R1, ward(R1, 6)),
        "atlas": block_average(R1, MODEL.labels),
        "raw": R1,
        "ledoit-wolf": ledoit_wolf(X1),
        "identity": np.eye(40),
    }
    assert set(scores) == {*estimates, "scaled"}
    for method, estimate in estimates.items():
        assert scores[method].loss == pytest.approx(np.linalg.norm((estimate - R2)[:-1, :-1]))
    own = adjusted_rand_score(ward(R1, 6)[:-1], ward(R2[:-1, :-1], 6))
    assert scores["ward"].ari == pytest.approx(own)


def test_curves_compare_the_methods_at_the_same_numbers_of_clusters():
    path = fit_cord(X1[:, 1:], method="pearson", alpha="theory", path=True).path
    points = loss_against_k(path, without(R1, 0), without(R2, 39))
    cord, tree = ([point for point in points if point.method == m] for m in ("CORD", "ward"))
    assert len(cord) > 5
    for ours, theirs in zip(cord, tree, strict=True):
        assert ours.n_clusters == theirs.n_clusters
        fit = fit_cord(X1[:, 1:], method="pearson", alpha=ours.alpha)
        for point, labels in ((ours, fit.labels), (theirs, ward(R1[1:, 1:], ours.n_clusters))):
            error = (block_average(R1[1:, 1:], labels) - R2[1:, 1:])[:-1, :-1]
            assert point.loss == pytest.approx(np.linalg.norm(error))


def test_identical_sessions_have_no_error_ratio():
    assert np.isnan(score(np.eye(40), R1, R1).error_ratio)


@pytest.mark.parametrize("seed", range(10))
def test_retest_r_and_explained_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([-1, 0, 2, 3, 7], 40)
    estimate, yardstick = (np.corrcoef(sample(MODEL, 50, seed + n).T) for n in (10, 20))
    found = score(estimate, R1, without(R2, 39), labels, pearson2=yardstick)
    a, b = np.triu_indices(39, 1)
    assert found.retest_r == pytest.approx(np.corrcoef(estimate[a, b], R2[a, b])[0, 1])
    blocks = [np.minimum(labels[a], labels[b]), np.maximum(labels[a], labels[b])]
    means = pd.Series(yardstick[a, b]).groupby(blocks).transform("mean")
    assert found.explained == pytest.approx(np.var(means) / np.var(yardstick[a, b]))
    assert found.n_clusters == 4


def test_a_strangers_retest_scores_worse():
    order = np.random.default_rng(0).permutation(40)
    own, other = (score(R1, R1, R, MODEL.labels) for R in (R2, R2[order][:, order]))
    assert own.retest_r > 0.5 > 0.1 > abs(other.retest_r)
    assert own.explained > 0.5 > 0.1 > other.explained


def test_what_is_true_by_construction_is_missing():
    together, apart, none = np.zeros(40, dtype=int), np.arange(40), np.full(40, -1)
    one, each, unlabelled = (
        score(block_estimate(R1, labels), R1, R2, labels, labels)
        for labels in (together, apart, none)
    )
    assert np.isnan([one.ari, one.retest_r, each.ari, each.explained]).all()
    assert np.isnan([unlabelled.ari, unlabelled.explained]).all()
    assert (one.explained, unlabelled.n_clusters) == (pytest.approx(0), 0)
    scores = baseline_scores(R1, R2, 4, atlas=MODEL.labels)
    assert np.isnan([scores["atlas"].ari, scores["identity"].retest_r]).all()


@pytest.mark.parametrize("n_clusters", [1, 6, 30, 200])
def test_block_means_are_repaired_and_scored_as_the_whole_matrix(n_clusters):
    R, labels = correlation(X1[:12]), np.random.default_rng(0).integers(n_clusters, size=40)
    estimate = block_estimate(R, labels)
    np.testing.assert_allclose(estimate, semidefinite(block_average(R, labels)), atol=1e-10)
    assert np.linalg.eigvalsh(estimate)[0] > -1e-9
    assert (np.linalg.eigvalsh(block_average(R, labels))[0] < 0) == (n_clusters > 1)
    retest = without(R2, 3, 4)
    loss = np.sqrt(np.nansum((estimate - retest) ** 2))
    assert RetestScorer(R, retest).score_blocks(labels).loss == pytest.approx(loss)


@pytest.mark.parametrize(
    "R", [np.ones((9, 9)), np.eye(9), R1[:3, :3], R1[:2, :2], 1.1 * np.eye(9) - 0.1]
)
def test_every_baseline_takes_a_degenerate_matrix(R):
    X = X1[:3, : len(R)]
    for k in range(1, len(R) + 1):
        assert all(found.loss >= 0 for found in baseline_scores(R, R, k, X).values())


def test_scaling_removes_noise_and_keeps_signal():
    noise = np.random.default_rng(0).normal(size=(60, 40))
    assert np.abs(scaled(np.corrcoef(noise.T), noise, "pearson") - np.eye(40)).max() < 0.05
    X = sample(MODEL, 5000)
    np.testing.assert_allclose(scaled(correlation(X), X, "kendall"), correlation(X), atol=0.01)
    assert Baselines(R1, R2).estimates(X1, "pearson")["scaled"].error_ratio < 1


def test_a_clustering_is_padded_to_all_variables():
    fit = Clustering(np.array([0, 1]), np.eye(2), np.eye(2), np.array([0.5, 0.6]), 0.3)
    padded = spread_clustering(fit, np.array([True, False, True]))
    assert (padded.labels.tolist(), padded.weight) == ([0, -1, 1], 0.3)
    np.testing.assert_array_equal(padded.confidence, [0.5, np.nan, 0.6])
    for matrix in (padded.estimate, padded.matrix):
        np.testing.assert_array_equal(np.diag(matrix), [1, np.nan, 1])
