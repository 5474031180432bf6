import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from naive_cord import naive_block_average, naive_distance, naive_partition, planted, smooth
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from cord_fmri import cord_partition, correlation
from cord_fmri.clustering.cord import fit_cord, fit_matrix, fit_memory
from cord_fmri.clustering.cord.folds import Folds
from cord_fmri.clustering.gmodels import g_block, sample, talk_model
from cord_fmri.clustering.matrices.tiling import assemble
from cord_fmri.clustering.theory import same_partition
from cord_fmri.signals.whitening import whiten


def recovery(model, n, trials=20, **choice):
    fits = (fit_cord(sample(model, n, seed), **choice) for seed in range(trials))
    return np.mean([same_partition(fit.labels, model.labels) for fit in fits])


def share_alone(labels):
    return np.sum(np.bincount(labels) == 1) / len(labels)


def test_cross_validation_recovers_the_block_model():
    assert recovery(talk_model("block"), 600) >= 0.9


@pytest.mark.thorough
@pytest.mark.parametrize(("kind", "n"), [("sparse", 600), ("negative", 1000)])
def test_cross_validation_is_no_worse_than_theory(kind, n):
    model = talk_model(kind)
    assert recovery(model, n) >= max(recovery(model, n, alpha="theory"), 0.9)


@pytest.mark.thorough
@pytest.mark.parametrize(("p", "k", "n"), [(20, 4, 600), (60, 20, 800), (40, 2, 500)])
def test_cross_validation_recovers_other_shapes(p, k, n):
    assert recovery(talk_model("block", p, k), n) >= 0.9


def test_networks_of_unequal_size_come_back():
    sizes = [28, 30, 5, 14, 13, 58, 5, 9, 31, 25, 18, 13, 4, 11]
    model = g_block(0.1 + np.diag(np.linspace(0.6, 1.4, 14)), sizes)
    for seed in range(5):
        assert adjusted_rand_score(fit_cord(sample(model, 200, seed)).labels, model.labels) >= 0.95


def test_variables_that_are_truly_alone_stay_alone():
    distance = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    model = g_block(4 * 0.7**distance, [5, 1, 1, 1, 1, 1, 1, 5])
    assert recovery(model, 2000, trials=10) >= 0.9


@pytest.mark.parametrize("shape", [(30, 100), (100, 10), (200, 60)])
def test_pure_noise_is_one_cluster(shape):
    for seed in range(10):
        assert not fit_cord(np.random.default_rng(seed).normal(size=shape)).labels.any()


@pytest.mark.parametrize("cohort", ["nyu", "swu4", "kirby"])
def test_real_scans_are_neither_left_alone_nor_collapsed(cohort, shared_data):
    shares = []
    for file in sorted((shared_data / "retest" / cohort).glob("*/ses-1/func/*series.tsv"))[:10]:
        X = pd.read_csv(file, sep="\t").to_numpy(float)
        labels = fit_cord(whiten(X[:, X.std(axis=0) > 0]).series).labels
        assert labels.max() >= 5
        shares.append(share_alone(labels))
    assert shares and np.median(shares) <= 1 / 3


@pytest.mark.parametrize("method", ["kendall", "pearson"])
def test_the_curve_is_the_held_out_block_loss(method):
    X = planted(103, 20, 3)[0]
    curve = fit_cord(X, method=method).curve
    losses = []
    for test in np.array_split(np.arange(103), 5):
        R, held_out = correlation(np.delete(X, test, 0), method), correlation(X[test], method)
        found = (naive_partition(naive_distance(R), a * np.sqrt(5 / 4)) for a in curve.alphas)
        losses.append([np.sum((naive_block_average(R, g) - held_out) ** 2) for g in found])
    excess = np.transpose(losses) - np.transpose(losses)[curve.loss.argmin()]
    assert_allclose(curve.loss, np.mean(losses, axis=0), rtol=1e-3)
    assert_allclose(curve.error, excess.std(axis=1, ddof=1) / np.sqrt(5), atol=3e-3)


@pytest.mark.parametrize("choice", [{}, {"alpha": "theory"}, {"alpha": 0.3}, {"n_clusters": 4}])
def test_the_path_spans_every_scale_and_changes_no_label(choice):
    X = smooth(80, 40)
    R = correlation(X)
    fit = fit_cord(X, path=True, R=R, n_effective=50, **choice)
    assert_array_equal(fit.labels, fit_cord(X, n_effective=50, **choice).labels)
    assert_array_equal(fit.labels, cord_partition(R, fit.alpha))
    assert fit.theory_alpha == pytest.approx(2 * np.sqrt(np.log(40) / 50))
    assert fit.cv_alpha == fit_cord(X).alpha
    assert {fit.alpha, fit.theory_alpha, fit.cv_alpha} <= set(fit.path.alphas)
    assert fit.path.n_clusters[[0, -1]].tolist() == [40, 1]
    assert_array_equal(fit.path.labels, [cord_partition(R, alpha) for alpha in fit.path.alphas])


@pytest.mark.parametrize("seed", range(4))
def test_n_clusters_is_the_nearest_that_any_threshold_gives(seed):
    X = smooth(30, 24, seed) if seed % 2 else planted(30, 24, 3, seed)[0].round()
    D = naive_distance(correlation(X))
    possible = sorted({naive_partition(D, alpha).max() + 1 for alpha in np.unique(D)})
    for k in range(1, 25):
        nearest = possible[np.abs(np.subtract(possible, k)).argmin()]
        assert fit_cord(X, n_clusters=k).labels.max() + 1 == nearest


@pytest.mark.parametrize(
    ("matrix", "is_distance", "labels"),
    [
        ([[0, 1], [1, 0]], True, [0, 0]),
        ([[0, 0.1, 1], [0.1, 0, 1], [1, 1, 0]], True, [0, 0, 1]),
        ([[0, 0.1, 1], [0.1, 0, 1], [1, 1, 0]], True, [0, 0, 0]),
        ([[1, 1, -1], [1, 1, -1], [-1, -1, 1]], False, [0, 0, 1]),
        ([[1, 1, -1], [1, 1, -1], [-1, -1, 1]], False, [0, 0, 0]),
    ],
)
def test_the_search_for_n_clusters_ends_at_the_largest_distance(matrix, is_distance, labels):
    fit = fit_matrix(matrix, is_distance=is_distance, alpha="cv", n_clusters=max(labels) + 1)
    assert fit.labels.tolist() == labels


def test_n_clusters_is_found_among_many_variables():
    X, labels = planted(300, 520, 8)
    assert same_partition(fit_cord(X, n_clusters=8).labels, labels)
    for k in 1, 100, 520:
        assert abs(fit_cord(X, n_clusters=k).labels.max() + 1 - k) <= 1


@pytest.mark.parametrize("method", ["kendall", "pearson"])
@pytest.mark.parametrize("n", [3, 5, 6, 7, 14, 15])
@pytest.mark.parametrize("p", [1, 2, 3, 8])
def test_tiny_tables_get_labels_or_a_clear_error(method, n, p):
    X = planted(n, p, 2)[0]
    assert fit_cord(X, method=method, alpha="theory", path=True).labels.shape == (p,)
    if n < 6:
        with pytest.raises(ValueError, match="cross-validation needs 6 samples"):
            fit_cord(X, method=method)
    else:
        fit = fit_cord(X, method=method)
        assert_array_equal(fit.labels, cord_partition(correlation(X, method), fit.alpha))


@pytest.mark.parametrize("method", ["kendall", "pearson"])
def test_duplicates_and_columns_constant_in_a_fold_do_no_harm(method):
    X, labels = planted(300, 20, 4)
    event = np.arange(300) == 7
    fit = fit_cord(np.column_stack([X, X[:, labels == 0].mean(axis=1), event]), method=method)
    assert np.isfinite(fit.curve.loss).all()
    assert same_partition(fit.labels[:20], labels)
    assert same_partition(fit_cord(X[:, [0, 1, 2] * 3], method=method).labels, [0, 1, 2] * 3)


@pytest.mark.thorough
@pytest.mark.parametrize("alpha", ["theory", "cv"])
def test_a_large_fit_holds_no_dense_matrix_and_keeps_to_its_estimate(alpha):
    X, labels = planted(200, 4000, 40, noise=0.5)
    fit_cord(X[:, :9])  # loads the kernels
    tracemalloc.start()
    fit = fit_cord(X, method="pearson", alpha=alpha)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert same_partition(fit.labels, labels)
    assert peak < 8 * 4000**2
    assert 0.4 < peak / fit_memory(200, 4000, "pearson", alpha) <= 1


@pytest.mark.thorough
@pytest.mark.parametrize(("p", "threads"), [(264, 1), (1100, 1), (2100, 3)])
def test_a_kendall_fit_keeps_to_its_estimate(p, threads):
    X = planted(40, p, 20, noise=0.3)[0].round(3)
    fit_cord(X[:, :9])  # loads the kernels
    tracemalloc.start()
    fit_cord(X, threads=threads)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.2 < peak / fit_memory(40, p, threads=threads) <= 1


@pytest.mark.parametrize("job", [fit_cord, correlation])
def test_a_job_too_large_for_memory_is_refused(job, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**9))
    with pytest.raises(ValueError, match=r"Not enough memory: .* 30,000 variables .* 1\.0 GB"):
        job(planted(10, 30_000, 3)[0])


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="only Linux limits the address space")
def test_a_job_too_large_for_ulimit_is_refused():
    process = psutil.Process()
    X, limits = planted(10, 30_000, 3)[0], process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, limits[1]))
    try:
        with pytest.raises(ValueError, match=r"Not enough memory: .* 1\.0 GB is available"):
            fit_cord(X)
    finally:
        process.rlimit(psutil.RLIMIT_AS, limits)


@pytest.mark.parametrize("n_effective", [0, -1, np.nan, np.inf, "50", True])
def test_a_faulty_effective_size_is_refused(n_effective):
    with pytest.raises(ValueError, match="n_effective must be a positive number"):
        fit_cord(planted(20, 5, 2)[0], n_effective=n_effective)


@pytest.mark.parametrize("kept", [0, 2, 5])
def test_folds_of_a_large_table_get_their_own_kendall_matrices(kept, monkeypatch):
    X = planted(33, 600, 4)[0]
    X[:, ::50] = X[:, ::50].round()
    monkeypatch.setattr("cord_fmri.clustering.cord.folds.DENSE_LIMIT", 0)
    monkeypatch.setattr("cord_fmri.clustering.cord.folds.MOST_KEPT_BYTES", kept * 600 * (600 + 512))
    folds = Folds(X, "kendall")
    assert_array_equal(assemble(folds.whole.tile, 600, 2), correlation(X))
    for fold, test in enumerate(np.array_split(np.arange(33), 5)):
        expected = correlation(np.delete(X, test, 0))
        assert_allclose(assemble(folds.training(fold), 600, 2), expected, atol=0.501 / 16383)


def test_folds_of_a_long_table_get_their_own_kendall_matrices():
    X = planted(2601, 3, 2)[0].round(1)
    folds = Folds(X, "kendall")
    for fold, test in enumerate(np.array_split(np.arange(2601), 5)):
        assert_array_equal(assemble(folds.training(fold), 3, 1), correlation(np.delete(X, test, 0)))


@pytest.mark.thorough
def test_the_path_of_many_variables_is_the_same_on_any_threads_and_from_scratch():
    X = planted(40, 530, 30)[0]
    fit, threaded = fit_cord(X), fit_cord(X, threads=3)
    assert_array_equal(fit.curve.loss, threaded.curve.loss)
    assert_array_equal(fit.path.labels, threaded.path.labels)
    D = naive_distance(correlation(X))
    for alpha, labels in zip(fit.path.alphas[::9], fit.path.labels[::9], strict=True):
        assert_array_equal(labels, naive_partition(D, alpha))
