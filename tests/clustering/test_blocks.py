import numpy as np
import pytest
from naive_cord import naive_block_average, planted
from numpy.testing import assert_allclose, assert_array_equal

from cord_fmri import block_average, correlation
from cord_fmri.clustering.blocks import block_loss, streamed_block_means


@pytest.mark.parametrize("k", [1, 4, 25, 1000])
def test_average_and_loss_follow_their_definitions(k):
    R, other = (correlation(planted(30, 30, 3, seed)[0]) for seed in (0, 1))
    labels = np.random.default_rng(k).integers(k, size=30) * 3 - 1
    expected = naive_block_average(R, labels)
    average = block_average(R, labels)
    assert_allclose(average, expected, atol=1e-14)
    assert_array_equal(average, average.T)
    assert_allclose(block_average(average, labels), average, atol=1e-14)  # idempotent
    assert block_loss(R, labels, other) == pytest.approx(np.sum((expected - other) ** 2))


def test_means_are_in_label_order_and_missing_within_a_singleton():
    X = planted(30, 3, 2)[0]
    R = correlation(X)
    between = R[2, :2].mean()
    assert_allclose(
        streamed_block_means(X, ["z", "z", "a"]), [[np.nan, between], [between, R[0, 1]]]
    )


@pytest.mark.parametrize("method", ["kendall", "pearson"])
def test_streaming_gives_the_dense_results_on_any_threads(method):
    X = planted(30, 1100, 3)[0]
    labels = np.random.default_rng(0).integers(500, size=1100)
    means = streamed_block_means(X, labels, method)
    codes, apart = np.unique(labels, return_inverse=True)[1], ~np.eye(1100, dtype=bool)
    average = block_average(correlation(X, method), labels)
    assert_allclose(means[np.ix_(codes, codes)][apart], average[apart], atol=1e-14)
    np.testing.assert_array_equal(streamed_block_means(X, labels, method, threads=3), means)


def test_sizes_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="a label for each of 3 variables"):
        block_average(np.eye(3), [0, 1])
    with pytest.raises(ValueError, match="labels are missing"):
        block_average(np.eye(3), [0, 1, np.nan])
    with pytest.raises(ValueError, match="a label for each of 4 variables"):
        block_loss(np.eye(3), [0, 1, 1], np.eye(4))
