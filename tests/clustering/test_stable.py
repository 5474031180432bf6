import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from uneven_models import draw, error, gradient, uneven

from cord_fmri import StableCORD, correlation
from cord_fmri.clustering.agreement import adjusted_rand, match_clusters
from cord_fmri.clustering.baselines import ledoit_wolf, ward
from cord_fmri.clustering.gmodels import KINDS, g_block, sample, talk_model
from cord_fmri.clustering.matrices.spectrum import spectrum
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.stable.hard_blocks import _merge_deviance
from cord_fmri.clustering.stable.soft_blocks import SoftBlocks
from cord_fmri.clustering.validation import MAX_STABLE_VARIABLES
from cord_fmri.signals.whitening import whiten

SMOOTH = gradient(100)


@parametrize_with_checks([StableCORD(), StableCORD("pearson")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_estimator_gives_the_functions_result():
    X = draw(SMOOTH, 80, 0)
    model = StableCORD("pearson", 5).fit(pd.DataFrame(X))
    fit = fit_stable(X, method="pearson", n_clusters=5)
    assert (model.n_clusters_, model.transform(X).shape) == (5, (80, 5))
    assert_array_equal(model.labels_, fit.labels)
    assert_allclose(model.estimate_, fit.estimate)
    assert_allclose(model.confidence_, fit.confidence)
    assert model.shrinkage_ == pytest.approx(fit.weight)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_g_models_are_recovered_from_175_samples_without_k(kind):
    model = talk_model(kind)
    fits = [fit_stable(sample(model, 175, seed)) for seed in range(10)]
    assert sum(adjusted_rand(fit.labels, model.labels) == 1 for fit in fits) >= 8 + (
        kind == "block"
    )
    assert all(fit.details["HardBlocks"] for fit in fits)


def test_it_finds_clusters_that_correlation_distance_cannot():
    model = talk_model("negative")
    X = sample(model, 400)
    assert adjusted_rand(ward(correlation(X), 10), model.labels) < 0.9
    for n_clusters in (None, 10):
        assert adjusted_rand(fit_stable(X, n_clusters=n_clusters).labels, model.labels) == 1


def test_one_signal_at_two_distinct_strengths_makes_two_clusters():
    model = g_block([[1, 1, 0], [1, 1, 0], [0, 0, 1]], 15, noise=[0.3, 3, 1])
    assert adjusted_rand(fit_stable(sample(model, 500)).labels, model.labels) == 1


@pytest.mark.parametrize("n", [200, 400, 1500])
@pytest.mark.parametrize("seed", range(2))
def test_networks_of_uneven_size_and_strength_stay_whole(n, seed):
    X, labels = uneven(n, seed)
    assert adjusted_rand(fit_stable(X).labels, labels) >= 0.99


def test_merging_costs_what_the_gaussian_likelihood_loses():
    R = np.corrcoef(draw(gradient(12), 60, 0).T)
    labels = np.repeat(np.arange(4), [1, 2, 4, 5])

    def deviance(labels):
        model = pd.DataFrame(R).mask(np.eye(12, dtype=bool)).stack()
        keys = [labels[model.index.get_level_values(level)] for level in (0, 1)]
        model = model.groupby(keys).transform("mean").unstack().to_numpy(copy=True)
        np.fill_diagonal(model, 1)
        return np.linalg.slogdet(model)[1] + np.trace(np.linalg.solve(model, R))

    G = np.eye(4)[labels]
    found = _merge_deviance(G.T @ R @ G, G.sum(axis=0))
    for a, b in zip(*np.triu_indices(4, 1), strict=True):
        lost = deviance(np.where(labels == b, a, labels)) - deviance(labels)
        assert found[a, b] == pytest.approx(lost)


def test_without_exact_blocks_it_beats_ledoit_wolf_and_ward():
    scans = [draw(SMOOTH, 80, seed) for seed in range(6)]
    fits = [fit_stable(X) for X in scans]
    assert not any(fit.details["HardBlocks"] for fit in fits)
    rival = sum(error(ledoit_wolf(X), SMOOTH) for X in scans)
    assert sum(error(fit.estimate, SMOOTH) for fit in fits) < 0.85 * rival
    ours = [fit.labels for fit in fits]
    wards = [ward(fit.matrix, fit.labels.max() + 1) for fit in fits]
    assert sum(map(adjusted_rand, ours, ours[1:])) > sum(map(adjusted_rand, wards, wards[1:]))


def test_shrinkage_fades_as_samples_grow():
    fits = [fit_stable(draw(SMOOTH, n, 0), method="pearson") for n in (60, 600, 20_000)]
    assert fits[0].weight > 0.25 > fits[1].weight > 0.02 > fits[2].weight
    for fit in fits:
        assert error(fit.estimate, SMOOTH) < 1.05 * error(fit.matrix, SMOOTH)


def test_a_global_signal_leaves_the_networks_and_stays_in_the_estimate():
    X = draw(SMOOTH, 600, 0)
    plain = fit_stable(X, n_clusters=6)
    fit = fit_stable(X + np.random.default_rng(1).normal(size=(600, 1)), n_clusters=6)
    assert adjusted_rand(fit.labels, plain.labels) > 0.6
    assert np.abs(fit.estimate - (SMOOTH + 1) / 2).mean() < 0.04


def test_a_variable_between_two_networks_has_the_least_confidence():
    X, _ = uneven(300, 0, sizes=(20, 20, 20))
    X[:, 0] = X[:, 1:40].mean(axis=1) + np.random.default_rng(1).normal(0, 0.6, 300)
    confidence = fit_stable(X, n_clusters=3).confidence
    assert confidence[0] < 0.9 < confidence[1:].min()


def assert_calibrated(pairs):
    stated = np.concatenate([fit.confidence for fit, _ in pairs])
    kept = np.concatenate(
        [match_clusters(a.labels, b.labels)[0][a.labels] == b.labels for a, b in pairs]
    )
    for third in np.array_split(np.argsort(stated), 3):
        assert stated[third].mean() == pytest.approx(kept[third].mean(), abs=0.1)
    assert roc_auc_score(kept, stated) > 0.65


def test_confidence_is_the_chance_of_keeping_a_soft_network():
    truths = [gradient(100, person) for person in range(20, 30)]
    assert_calibrated(
        [
            [fit_stable(draw(R, 200, [seed, scan])) for scan in (0, 1)]
            for seed, R in enumerate(truths)
        ]
    )


@pytest.mark.parametrize("k", [2, 10])
def test_confidence_is_near_one_in_sharp_blocks(k):
    assert fit_stable(plain_networks(0, 200, 100, k)[0]).confidence.min() > 0.95


@pytest.mark.parametrize(
    "truth", [SMOOTH, 0.5 * (np.eye(100) + np.kron(np.eye(5), np.ones((20, 20))))]
)
def test_the_estimate_is_of_the_unwhitened_series_though_whitening_weakens_them(truth):
    before = draw(truth, 1000, 0)
    weakened = before + np.random.default_rng(1).normal(size=before.shape)
    fit, upper = fit_stable(weakened, unwhitened=before), np.triu_indices(100, 1)
    assert np.polyfit(fit.estimate[upper], truth[upper], 1) == pytest.approx([1, 0], abs=0.08)


def test_runs_that_differ_in_state_are_shrunk_as_suits_their_mean():
    X = np.vstack([draw(gradient(100, state), 600, state) for state in (1, 2)])
    retest = np.mean([gradient(100, state) for state in range(3, 23)], axis=0)
    one, two = (fit_stable(X, method="pearson", n_runs=n_runs) for n_runs in (1, 2))
    assert two.weight < one.weight
    assert error(two.estimate, retest) < error(two.matrix, retest)


def test_single_precision_moves_a_large_halfs_pattern_by_rounding_alone():
    R = correlation(draw(gradient(520), 60, 0))
    rough, exact = (SoftBlocks(R, spectrum(R, rough=rough)).smoothed() for rough in (True, False))
    assert rough.dtype == np.float32
    assert_allclose(rough, exact, atol=0.01)


def test_column_order_and_increasing_transforms_change_nothing():
    X, order = draw(SMOOTH, 100, 0), np.random.default_rng(0).permutation(100)
    fit, other = fit_stable(X), fit_stable(np.exp(X[:, order]))
    assert adjusted_rand(fit.labels[order], other.labels) == 1
    assert_allclose(fit.estimate[np.ix_(order, order)], other.estimate, atol=1e-8)


def test_the_unwhitened_series_share_the_sample_matrix():
    X, before = draw(SMOOTH, 60, 0), draw(SMOOTH, 60, 1)
    fit = fit_stable(X, R=correlation(X), unwhitened=before)
    assert_allclose(fit.matrix, (correlation(X) + np.corrcoef(before.T)) / 2)


@pytest.mark.parametrize("shape", [(30, 200), (100, 50), (500, 20)])
def test_noise_is_one_cluster_and_is_shrunk_away(shape):
    fit = fit_stable(np.random.default_rng(0).normal(size=shape))
    assert not fit.labels.any()
    assert np.isnan(fit.confidence).all()
    assert fit.weight > 0.8


def awkward(kind, n, p, rng):
    X = rng.normal(size=(n, p))
    if kind == "repeated":
        return X[:, np.arange(p) // 2] * rng.choice([-1, 1], p)
    if kind == "identical":
        return np.tile(X[:, :1], p)
    if kind == "rare":
        return np.eye(n)[rng.integers(n, size=p)].T
    return X


@pytest.mark.parametrize("kind", ["noise", "repeated", "identical", "rare"])
@pytest.mark.parametrize("p", [1, 2, 3, 5, 12])
def test_small_and_degenerate_tables_give_a_valid_fit(kind, p):
    rng = np.random.default_rng(p)
    for n_clusters in (None, *range(1, p + 1)):
        fit = fit_stable(awkward(kind, rng.choice([6, 10, 50]), p, rng), n_clusters=n_clusters)
        sizes = np.bincount(fit.labels)
        assert len(sizes) == n_clusters if n_clusters else len(sizes) <= max(p // 2, 1)
        assert sizes.min() >= min(2, p // len(sizes))
        assert_array_equal(fit.estimate, fit.estimate.T)
        assert_array_equal(np.diag(fit.estimate), 1)
        assert np.abs(fit.estimate).max() <= 1
        assert np.linalg.eigvalsh(fit.estimate)[0] > -1e-8
        if 1 < len(sizes) < p:
            assert 0 <= fit.confidence.min() <= fit.confidence.max() <= 1
        else:
            assert np.isnan(fit.confidence).all()
        assert 0 <= fit.weight <= 1


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((5, 4), {}, "needs 6 samples"),
        ((6, MAX_STABLE_VARIABLES + 1), {}, "at most 5,000 variables"),
        ((20, 4), {"n_clusters": 5}, "from 1 to the 4"),
        ((20, 4), {"n_clusters": 0}, "from 1 to the 4"),
        ((20, 4), {"n_clusters": 2.5}, "whole number"),
        ((20, 4), {"n_effective": np.nan}, "positive"),
        ((20, 4), {"R": np.eye(3)}, "4 x 4"),
        ((20, 4), {"unwhitened": np.eye(4)}, "unwhitened"),
        ((20, 4), {"method": "spearman"}, "spearman"),
    ],
)
def test_bad_arguments_are_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        fit_stable(np.random.default_rng(0).normal(size=shape), **options)


def test_real_networks_come_back_better_than_wards(shared_data):
    ours, wards, ratios, pairs = [], [], [], []
    for subject in sorted(shared_data.glob("retest/nyu/sub-*"))[:6]:
        files = sorted(subject.glob("*/func/*.tsv"))
        scans = [pd.read_csv(path, sep="\t").to_numpy() for path in files]
        scans = [X[:, (scans[0].std(axis=0) > 0) & (scans[1].std(axis=0) > 0)] for X in scans]
        white = [whiten(X) for X in scans]
        first, second = (
            fit_stable(w.series, n_effective=w.n_effective, unwhitened=X)
            for w, X in zip(white, scans, strict=True)
        )
        P1, P2 = (np.corrcoef(X.T) for X in scans)
        pairs += [(first, second), (second, first)]
        assert np.linalg.eigvalsh(first.estimate)[0] > -1e-8
        k = first.labels.max() + 1
        assert 7 <= k <= 20
        ours.append(adjusted_rand(first.labels, second.labels))
        wards.append(adjusted_rand(ward(P1, k), ward(P2, k)))
        ratios.append(error(first.estimate, P2) / error(P1, P2))
    assert np.mean(ours) > np.mean(wards)
    assert np.mean(ratios) < 0.8
    assert_calibrated(pairs)


def plain_networks(seed, n, p, k):
    rng, labels = np.random.default_rng(seed), np.arange(p) % k
    return rng.standard_normal((n, k))[:, labels] + rng.standard_normal((n, p)), labels


@pytest.mark.parametrize("seed", range(5))
def test_slow_noise_before_whitening_does_not_split_true_blocks(seed):
    X, labels = plain_networks(seed, 300, 150, 5)
    slow = lfilter([1], [1, -0.8], X, axis=0)
    assert adjusted_rand_score(fit_stable(X, unwhitened=slow).labels, labels) == 1


@pytest.mark.parametrize("seed", range(20))
def test_removing_the_global_signal_does_not_merge_networks(seed):
    X, labels = plain_networks(seed, 200, 40, 4)
    fit = fit_stable(X - X.mean(axis=1, keepdims=True))
    assert adjusted_rand_score(fit.labels, labels) == 1


def test_true_blocks_are_shrunk_as_suits_the_whole_sample_not_its_halves():
    slopes = []
    for seed in range(20):
        X, labels = plain_networks(seed, 100, 120, 12)
        upper = np.triu_indices(120, 1)
        truth, found = 0.5 * (labels == labels[:, None])[upper], fit_stable(X).estimate[upper]
        slopes.append(np.polyfit(found, truth, 1)[0])
    assert np.mean(slopes) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("method", ["kendall", "pearson"])
@pytest.mark.parametrize(("p", "k"), [(40, 2), (24, 3), (100, 7)])
def test_removing_the_global_mean_exactly_keeps_the_blocks(method, p, k):
    rng, labels = np.random.default_rng(p), np.arange(p) % k
    X = 0.7 * rng.standard_normal((200, k))[:, labels] + rng.standard_normal((200, p))
    mean = X.mean(axis=1) - X.mean()
    X -= np.outer(mean, mean @ X / (mean @ mean))
    fit = fit_stable(X, method=method, unwhitened=X)
    assert fit.labels.tolist() == labels.tolist() and fit.details["HardBlocks"]
