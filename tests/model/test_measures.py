"""Network measures and their ICC, against loops over edges, bctpy and a plain ANOVA."""

import bct
import numpy as np
import pytest
from scipy import stats

from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.subject.measures import network_measures


def session(seed, regions=30, networks=4):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(regions) % networks)
    series = rng.normal(size=(80, networks))[:, labels] + rng.normal(size=(80, regions))
    return labels, np.corrcoef(series.T)


def mean_z(correlation, rows, columns):
    edges = [
        correlation[i, j] for i in np.flatnonzero(rows) for j in np.flatnonzero(columns) if i != j
    ]
    return np.nanmean(np.arctanh(edges))


@pytest.mark.parametrize("seed", range(3))
def test_measures_are_means_over_the_known_edges_of_labelled_regions(seed):
    labels, correlation = session(seed)
    labels[:2] = -1
    correlation[5] = correlation[:, 5] = np.nan
    found = network_measures([(labels, correlation)], 4)
    for network in range(4):
        inside = labels == network
        within = mean_z(correlation, inside, inside)
        between = mean_z(correlation, inside, ~inside & (labels >= 0))
        assert found.within[network] == pytest.approx(within)
        assert found.between[network] == pytest.approx(between)
        positive = np.maximum(correlation, 0)
        chan = 1 - mean_z(positive, inside, ~inside & (labels >= 0)) / mean_z(
            positive, inside, inside
        )
        assert found.segregation[network] == pytest.approx(chan)
        pairs = [mean_z(correlation, inside, labels == other) for other in range(4)]
        assert found.matrix[network] == pytest.approx(pairs)
    kept = np.setdiff1d(np.arange(30), [0, 1, 5])
    positive = np.arctanh(np.maximum(correlation[np.ix_(kept, kept)] - np.eye(27), 0))
    assert found.participation[kept] == pytest.approx(
        bct.participation_coef(positive, labels[kept])
    )
    assert np.isnan(found.participation[[0, 1, 5]]).all()


def test_empty_and_one_region_networks_have_no_within():
    labels, correlation = session(0)
    labels[0] = 4
    found = network_measures([(labels, correlation)], 6)
    assert np.isnan([*found.within[4:], *found.segregation[4:], found.between[5]]).all()
    assert np.isfinite(found.within[:4]).all()


def test_splits_are_averaged_where_they_have_the_network():
    first, second = session(0), session(1, networks=3)
    alone = [network_measures([split], 4).within for split in (first, second)]
    assert network_measures([first, second], 4).within == pytest.approx(np.nanmean(alone, axis=0))


def test_noise_and_copied_series_give_moderate_values():
    rng = np.random.default_rng(0)
    for _ in range(20):
        noise = np.corrcoef(rng.normal(size=(30, 200)))
        assert np.abs(network_measures([(np.arange(30) % 3, noise)], 3).segregation).max() < 1
    assert np.isfinite(network_measures([(np.arange(4) % 2, np.ones((4, 4)))], 2).matrix).all()


def anova_icc(table):
    """ICC(A,1) and its interval as McGraw and Wong (1996) write them."""
    n, k = table.shape
    rows = k * table.mean(axis=1).var(ddof=1)
    columns = n * table.mean(axis=0).var(ddof=1)
    residual = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    error = np.sum(residual**2) / (n - 1) / (k - 1)
    icc = (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)
    a, b = k * icc / (n * (1 - icc)), 1 + k * icc * (n - 1) / (n * (1 - icc))
    df = (a * columns + b * error) ** 2 / (
        (a * columns) ** 2 / (k - 1) + (b * error) ** 2 / ((n - 1) * (k - 1))
    )
    f_low, f_high = stats.f.ppf(0.975, n - 1, df), stats.f.ppf(0.975, df, n - 1)
    rest = k * columns + (k * n - k - n) * error
    low = n * (rows - f_low * error) / (f_low * rest + n * rows)
    return icc, low, n * (f_high * rows - error) / (rest + n * f_high * rows)


def test_icc_and_interval_equal_an_anova_of_the_people_with_both_sessions():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=(25, 6)) * np.arange(6) / 2
    first, second = trait + rng.normal(size=(25, 6)), trait + 0.4 + rng.normal(size=(25, 6))
    first[:3, 1] = second[7, 2] = np.nan
    for column, found in enumerate(np.transpose(icc_interval(first, second))):
        table = np.column_stack([first[:, column], second[:, column]])
        assert found == pytest.approx(anova_icc(table[np.isfinite(table).all(axis=1)]))


def test_a_constant_measure_or_two_people_have_no_icc():
    assert np.isnan(icc_interval(np.ones((9, 1)), np.ones((9, 1)))).all()
    assert np.isnan(icc_interval(np.eye(2), np.eye(2) * 2)).all()
