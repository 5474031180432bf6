from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive_cord import naive_distance, naive_partition, planted, smooth
from numpy.testing import assert_array_equal

from cord_fmri import cord_distance, cord_partition, correlation
from cord_fmri.clustering import gmodels
from cord_fmri.clustering.cord import fit_cord, fit_matrix
from cord_fmri.clustering.theory import same_partition, separation

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = pd.read_csv(REFERENCE / "expected.tsv", sep="\t")


@pytest.mark.parametrize("case", range(40))
def test_labels_are_those_of_the_r_package(case):
    name, method, alpha, labels = CASES.iloc[case]
    X = pd.read_csv(REFERENCE / name, sep="\t")
    expected = np.array(labels.split(), int) - 1
    assert_array_equal(cord_partition(correlation(X, method), alpha), expected)
    assert_array_equal(fit_cord(X, method=method, alpha=alpha).labels, expected)


def awkward_matrix(kind, p):
    rng = np.random.default_rng(p)
    R = correlation(smooth(40, p, p) if kind == "smooth" else planted(60, p, 4, p)[0])
    jitter = rng.normal(size=(p, p))
    return {
        "ties": R.round(1),
        "near ties": R.round(1) + 1e-12 * (jitter + jitter.T),
        "finer than the rounding": R.round(1) + 3e-5 * (jitter + jitter.T),
        "slightly asymmetric": R + 1e-7 * jitter,
        "signs": np.sign(R),
        "covariance": R * 1e4,
        "zeros": R * 0,
    }.get(kind, R)


KINDS = ["planted", "smooth", "ties", "near ties", "finer than the rounding"]
KINDS += ["slightly asymmetric", "signs", "covariance", "zeros"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("p", [1, 2, 3, 9, 64, 65, 150])
def test_distance_and_labels_are_the_plain_algorithms_to_the_last_bit(kind, p):
    R = awkward_matrix(kind, p)
    D = naive_distance(R)
    assert_array_equal(cord_distance(R), D)
    on_a_distance = np.quantile(D, [0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1], method="nearest")
    for alpha in np.unique([on_a_distance, np.nextafter(on_a_distance, 0)]):
        expected = naive_partition(D, alpha)
        assert_array_equal(cord_partition(R, alpha), expected)
        assert_array_equal(fit_matrix(D, is_distance=True, alpha=alpha).labels, expected)


@pytest.mark.parametrize("method", ["kendall", "pearson"])
def test_labels_are_the_same_when_the_matrix_is_never_held(method, monkeypatch):
    X = smooth(50, 600).round(1)
    R = correlation(X, method)
    monkeypatch.setattr("cord_fmri.clustering.cord.distance.DENSE_LIMIT", 0)
    for alpha in 0.2, 0.3, 0.5:
        labels = fit_cord(X, method=method, alpha=alpha, threads=2).labels
        assert 1 < labels.max() < 599
        assert_array_equal(labels, cord_partition(R, alpha))
    closest = np.sort(cord_distance(R), axis=None)[600]
    assert fit_cord(X, method=method, alpha=closest - 1e-13).labels.max() == 599
    assert fit_cord(X, method=method, alpha=closest + 1e-13).labels.max() == 598


@pytest.mark.parametrize("choice", [{}, {"alpha": "theory"}, {"alpha": 0.3}, {"n_clusters": 9}])
@pytest.mark.parametrize("seed", range(4))
def test_permuting_variables_permutes_the_result(choice, seed):
    X = smooth(150, 50, seed) if seed % 2 else planted(100, 50, 5, seed)[0]
    order = np.random.default_rng(seed).permutation(50)
    fit, permuted = fit_cord(X, **choice), fit_cord(X[:, order], **choice)
    assert same_partition(permuted.labels, fit.labels[order])
    assert permuted.alpha == fit.alpha


@pytest.mark.parametrize("kind", gmodels.KINDS)
@pytest.mark.parametrize("seed", range(5))
def test_the_consistency_theorems_conditions_give_the_exact_partition(kind, seed):
    model = gmodels.talk_model(kind, sizes=[1, 2, 7, 12, 5, 3], k=6, seed=seed)
    eta = separation(model.correlation, model.labels)
    tau = eta / 4.5
    error = np.triu(np.random.default_rng(seed).choice([-tau, tau], (30, 30)), 1)
    for alpha in 2 * tau + 1e-12, eta - 2 * tau - 1e-12:
        labels = cord_partition(model.correlation + error + error.T, alpha)
        assert same_partition(labels, model.labels)


@pytest.mark.parametrize("alpha", [-0.1, np.nan, "cv", None, True])
def test_a_faulty_threshold_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha must be a number"):
        cord_partition(np.eye(3), alpha)


@pytest.mark.parametrize(
    ("R", "message"),
    [
        (np.ones((3, 4)), "square"),
        (np.empty((0, 0)), "square"),
        (np.tri(3), r"symmetric, but entry \(0, 1\) is 0 and entry \(1, 0\) is 1"),
        (np.diag([1, np.nan, 1]), "NaN.* column 1"),
    ],
)
def test_a_faulty_matrix_is_refused(R, message):
    with pytest.raises(ValueError, match=message):
        cord_partition(R, 0.1)
    with pytest.raises(ValueError, match=message):
        cord_distance(R)


@pytest.mark.parametrize("method", ["kendall", "pearson"])
def test_copies_of_a_variable_are_at_distance_zero_in_a_large_table(method):
    X = np.repeat(smooth(100, 700), 3, axis=1) * np.tile([1, 1, 3], 700)
    assert_array_equal(fit_cord(X, method=method, alpha=0).labels, np.repeat(np.arange(700), 3))
