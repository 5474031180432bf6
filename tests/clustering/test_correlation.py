import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from naive_cord import planted
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kendalltau

from cord_fmri import correlation
from cord_fmri.clustering.validation import LONGEST_SIDE

METHODS = ["kendall", "pearson"]


def scipy_entry(X, a, b):
    return np.sin(np.pi / 2 * kendalltau(X[:, a], X[:, b]).statistic)


@pytest.mark.parametrize("n", [3, 4, 63, 64, 65, 129, 200, 1000, 2000])
@pytest.mark.parametrize("tied_columns", [[], [5], range(7)])
def test_kendall_is_scipys_tau_b(n, tied_columns):
    X = planted(n, 7, 2, seed=n)[0]
    X[:, tied_columns] = X[:, tied_columns].round()
    X[0] += 10.5  # so that no column is constant
    expected = [[scipy_entry(X, a, b) for a in range(7)] for b in range(7)]
    assert_allclose(correlation(X), expected, atol=1e-14)


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_kendall_counts_past_32_bits(decimals):
    X = planted(100_000, 2, 1)[0].round(decimals)
    assert correlation(X)[0, 1] == pytest.approx(scipy_entry(X, 0, 1), abs=1e-13)


def test_kendall_counts_the_largest_ties_that_a_table_may_have():
    halves = np.arange(LONGEST_SIDE) % 2  # from 2**17 samples, their pairs would overflow a counter
    R = correlation(np.column_stack([halves, halves, -halves]))
    assert_allclose(R[0], [1, 1, -1], atol=1e-14)


@pytest.mark.thorough
@pytest.mark.parametrize("n", [150, 1500])
def test_kendall_is_the_same_without_vector_instructions(n, tmp_path):
    X = planted(n, 70, 3)[0]
    X[:, 65:] = X[:, 65:].round(1)
    np.save(tmp_path / "X.npy", X)
    script = "import numpy as np, cord_fmri; np.save('R', cord_fmri.correlation(np.load('X.npy')))"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | plain, check=True)
    assert_array_equal(np.load(tmp_path / "R.npy"), correlation(X))


@pytest.mark.parametrize("n", [113, 450, 1300, 2**15 - 1, 2**15])
def test_kendall_is_scipys_whatever_the_ties(n):
    rng = np.random.default_rng(n)
    X = planted(n, 42, 2, seed=n)[0]
    X[:, :40:3] = np.floor(X[:, :40:3] * 10.0 ** rng.uniform(-1, 3, 14))
    X[:, 1], X[:, 2], X[:, 41] = np.arange(n), np.maximum(X[:, 2], 0), -np.arange(n)
    R = correlation(X)
    for a, b in [(1, 41), (2, 41), (0, 2), *rng.integers(42, size=(12, 2))]:
        assert R[a, b] == pytest.approx(scipy_entry(X, a, b), abs=1e-14)


def test_kendall_counts_past_16_bits_for_opposite_variables():
    x = np.random.default_rng(0).normal(size=400)
    assert correlation(np.column_stack([x, -x] * 3))[0].tolist() == [1, -1] * 3


@pytest.mark.parametrize("long_series", [0, 1000])
def test_kendall_is_right_in_every_tile(long_series, monkeypatch):
    monkeypatch.setattr("cord_fmri.clustering._kernels.kendall._LONG_SERIES", long_series)
    X = planted(40, 1100, 5)[0]
    X[:, ::9] = X[:, ::9].round()
    signs = np.sign(X[:, None] - X).reshape(-1, 1100)
    agreement = signs.T @ signs
    tau = agreement / np.sqrt(np.outer(np.diag(agreement), np.diag(agreement)))
    assert_allclose(correlation(X), np.sin(np.pi / 2 * tau), atol=1e-14)


def test_kendall_is_unchanged_by_increasing_transforms():
    X = planted(90, 12, 3)[0].round(1)
    warped = np.hstack([np.exp(X[:, :4]), X[:, 4:8] ** 3, 1e-9 * X[:, 8:] + 5])
    assert_array_equal(correlation(warped), correlation(X))


@pytest.mark.parametrize("factor", [1, 1e-300, 1e300])
def test_pearson_is_numpys_in_any_units(factor):
    X = planted(50, 600, 4)[0]
    assert_allclose(correlation(X * factor, "pearson"), np.corrcoef(X.T), atol=1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_matrix_is_symmetric_bounded_and_the_same_on_any_threads(method):
    X = planted(30, 1100, 4)[0]
    X[:, 1], X[:, 700] = X[:, 0], -X[:, 0]
    R = correlation(X, method, threads=1)
    assert_array_equal(R, R.T)
    assert_array_equal(np.diag(R), 1)
    assert np.abs(R).max() == 1
    assert_array_equal(correlation(X, method, threads=3), R)


@pytest.mark.parametrize("method", METHODS)
def test_any_layout_or_type_gives_the_same_matrix_and_is_left_alone(method):
    X = (10 * planted(40, 6, 2)[0]).round()
    original, expected = X.copy(), correlation(X, method)
    frame = pd.DataFrame(X)
    for table in np.asfortranarray(X), X.astype(np.int8), X.tolist(), frame, frame.astype("Int64"):
        assert_array_equal(correlation(table, method), expected)
        assert_array_equal(table, original)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, np.nan, 2, 3], r"NaN\) in column bad"),
        (pd.array([1, None, 2, 3], "Int64"), r"NaN\) in column bad"),
        ([1, -np.inf, 2, 3], "Infinite .* column bad"),
        ([0.1] * 4, "Constant values in column bad"),
        (list("wxyz"), "not numbers in column bad"),
        (pd.date_range("2020", periods=4), "not numbers in column bad"),
    ],
)
def test_a_faulty_column_is_named(column, message):
    with pytest.raises(ValueError, match=message):
        correlation(pd.DataFrame({"good": [1, 3, 2, 4], "bad": column}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(5), "samples x variables"),
        (np.eye(2), "Too few rows"),
        (np.eye(3) * 1j, "Complex"),
        (np.ma.masked_equal([[1, 2], [2, 0], [3, 1]], 0), "NaN.* column 1"),
        (np.broadcast_to(0, (100_001, 2)), "past the limits"),
        (np.broadcast_to(0, (3, 100_001)), "past the limits"),
    ],
)
def test_a_faulty_table_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        correlation(X)


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="'kendall' or 'pearson'"):
        correlation(np.eye(3), "spearman")
