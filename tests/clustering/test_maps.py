"""Maps of planted networks, against the truth and against full correlation matrices."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cord_fmri import simulation
from cord_fmri.clustering.estimators.maps import NetworkMapper
from cord_fmri.clustering.maps import fit_map, measures
from cord_fmri.clustering.maps.measures import measure_map, score_map
from cord_fmri.clustering.maps.prior import Blur, map_prior
from cord_fmri.clustering.maps.series import condense
from cord_fmri.inputs.geometry import Surface, Volume, built_in_labels

MESH = simulation.MESH
TEMPLATE = built_in_labels("Yeo17", MESH) - 1
CORTEX = TEMPLATE >= 0
PRIOR = map_prior(TEMPLATE, MESH.neighbours)
TRUTH = simulation.planted_map(1)


def scan(seed, volumes=150, signal=0.3, truth=TRUTH, smooth=None):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((volumes, len(truth)), "f4")
    if smooth:
        noise = Blur(MESH.neighbours, smooth)(noise)
        noise /= noise.std()
    sources = rng.standard_normal((volumes, 17), "f4")
    return condense((signal * sources[:, truth] + noise) * (truth >= 0), 2.0)[0]


def fit(series):
    return fit_map(series, PRIOR, MESH.swapped, MESH.points)


def right(labels, truth=TRUTH):
    return np.mean((labels == truth)[truth >= 0])


@pytest.mark.parametrize("smooth", [None, 6])
def test_more_data_bring_the_map_nearer_the_truth(smooth):
    short, long = (fit(scan(0, volumes, smooth=smooth)) for volumes in (100, 1000))
    assert right(TEMPLATE) + 0.05 < right(short.labels) < right(long.labels)
    assert right(long.labels) > 0.99
    assert long.weight > 2 * short.weight


def test_repeating_each_volume_adds_no_weight():
    series = scan(0)
    assert fit(np.repeat(series, 4, axis=0)).weight == pytest.approx(fit(series).weight, rel=0.01)


@pytest.mark.parametrize("smooth", [None, 6])
def test_confidence_is_the_share_that_keeps_its_network(smooth):
    first, second = (fit(scan(seed, smooth=smooth)) for seed in (1, 2))
    kept, confidence = (first.labels == second.labels)[CORTEX], first.confidence[CORTEX]
    assert abs(confidence.mean() - kept.mean()) < 0.1
    assert kept[confidence < 0.6].mean() < kept[confidence > 0.9].mean() - 0.2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda series: scan(0, signal=0), "noise"),
        (lambda series: scan(0, signal=0, smooth=12), "noise"),
        (lambda series: np.random.default_rng(0).permutation(series, axis=1), "another space"),
        (lambda series: series[:, MESH.swapped], "swapped"),
        (
            lambda series: series[:, KDTree(MESH.points).query(MESH.points + np.r_[0, 12, 7])[1]],
            "misregistered",
        ),
        (np.zeros_like, "no signal"),
    ],
)
def test_a_spoilt_scan_gets_a_reason_and_no_map(spoil, cause):
    found = fit(spoil(scan(0, signal=0.5)))
    assert cause in found.problem
    assert (found.labels == -1).all() and not found.confidence.any()


def test_uncovered_cortex_is_unlabelled_and_enlarges_no_network():
    series = scan(0, signal=0.5)
    whole = measure_map(series, PRIOR, MESH.areas, 2)
    gap = (MESH.points[:, 1] < -75) & CORTEX
    series[:, gap & MESH.left], series[5, gap & ~MESH.left] = 0, np.nan
    found, measured = fit(series), measure_map(series, PRIOR, MESH.areas, 2)
    assert np.array_equal(found.labels >= 0, CORTEX & ~gap)
    assert np.isnan(measured.membership[gap]).all()
    assert np.isnan(measured.areas[0]) and np.isnan(measured.connectivity[0]).all()
    known = np.isfinite(measured.areas)
    assert known.sum() > 10
    assert measured.areas[known] == pytest.approx(whole.areas[known], abs=0.003)


def test_areas_follow_the_truth_and_not_the_scans_length():
    truth = simulation.planted_map(1, enlarged=True, gain=0.2)
    network, series = simulation.ENLARGED_NETWORK, scan(0, 600, 0.5, truth)

    def area(rows):
        return measure_map(rows - rows.mean(axis=0), PRIOR, MESH.areas, 2).areas[network]

    usual = area(scan(0, 600, 0.5))
    assert area(series) / usual > 1.1
    assert np.mean([area(part) for part in np.split(series, 4)]) == pytest.approx(
        area(series), rel=0.01
    )
    assert np.isnan(area(series[:80]))


def test_connectivity_is_measured_on_volumes_that_did_not_choose_the_networks():
    within = [
        measure_map(scan(0, signal=signal), PRIOR, MESH.areas, 2).connectivity.diagonal().mean()
        for signal in (0, 1)
    ]
    assert within == [pytest.approx(0, abs=2e-3), pytest.approx(0.5, abs=0.03)]


def test_scores_equal_those_of_the_full_matrix(monkeypatch):
    monkeypatch.setattr(measures, "SAMPLED_VERTICES", 10**6)
    series, some = scan(0, signal=1), CORTEX & (np.arange(MESH.size) % 5 == 0)
    scores = score_map(np.where(some, TRUTH, -1), TEMPLATE, series, PRIOR, MESH.points)
    R, far = np.corrcoef(series[:, some].T), cdist(*[MESH.points[some]] * 2) > 20
    for suffix, labels in (("", TRUTH[some]), ("_fixed", TEMPLATE[some])):
        mates = (labels[:, None] == labels) & ~np.eye(len(R), dtype=bool)
        assert scores["homogeneity" + suffix] == pytest.approx(R.mean(1, where=mates).mean(), 1e-4)
        blocks = (17 * labels[:, None] + labels)[far]
        fitted = (np.bincount(blocks, R[far]) / np.maximum(np.bincount(blocks), 1))[blocks]
        assert scores["explained" + suffix] == pytest.approx(fitted.var() / R[far].var(), 1e-3)
    assert scores["agreement"] == pytest.approx(1 - scores["moved"])


@pytest.mark.parametrize("name", ["fsaverage4", "fsaverage5", "fsLR"])
def test_a_width_means_the_same_on_every_mesh(name):
    graph = Surface(name).neighbours
    starts = np.random.default_rng(0).choice(graph.shape[0], 30)
    spread = Blur(graph, 12)((np.arange(graph.shape[0]) == starts[:, None]).astype("f4"))
    distances = np.nan_to_num(dijkstra(graph, indices=starts, limit=80), posinf=0)
    assert np.sqrt(np.average(distances**2, weights=spread)) == pytest.approx(12, abs=2)


def test_condensing_averages_fast_volumes_only():
    run = np.random.default_rng(0).normal(100, 1, (31, 4))
    run[3, 0], run[:, 1] = np.nan, 0.1
    series, interval = condense(run, 0.7)
    means = run[:30, 2:].reshape(10, 3, 2).mean(axis=1)
    assert series[:, 2:] == pytest.approx((means - means.mean(0)) / means.std(0), abs=1e-3)
    assert not series[:, :2].any() and interval == pytest.approx(2.1)
    assert len(condense(run, 3)[0]) == 31


def test_the_estimator_takes_labels_or_probabilities():
    series = scan(0)
    by_labels = NetworkMapper(TEMPLATE, MESH.neighbours).fit(1000 + 5 * series)
    by_shares = NetworkMapper(TEMPLATE[:, None] == np.arange(17), MESH.neighbours).fit(series)
    assert right(by_labels.labels_, by_shares.labels_) > 0.999
    assert right(by_shares.labels_, fit(series).labels) > 0.999
    means = series[:, by_shares.labels_ == 3].mean(axis=1)
    assert by_shares.transform(series)[:, 3] == pytest.approx(means, abs=1e-5)


def test_a_vertex_without_a_network_is_given_no_networks_values():
    series = np.repeat(np.random.default_rng(0).normal(size=(50, 2)), [4, 5], axis=1)
    model = NetworkMapper([0] * 4 + [1] * 4 + [-1], 5 * np.eye(9, k=1)).fit(series)
    assert model.transform([[1] * 4 + [2] * 4 + [np.nan]]).tolist() == [[1, 2]]
    np.testing.assert_array_equal(model.inverse_transform([[1, 2]]), [[1] * 4 + [2] * 4 + [np.nan]])


@pytest.mark.parametrize(
    ("template", "series", "message"),
    [
        (TEMPLATE, scan(0, signal=0), "noise"),
        (TEMPLATE, scan(0).T, "a column for each"),
        (TEMPLATE[1:], scan(0), "graph of neighbours"),
        (TEMPLATE + 0.5, scan(0), "whole number"),
        (0 * TEMPLATE, scan(0), "two networks"),
    ],
)
def test_the_estimator_names_what_is_wrong(template, series, message):
    with pytest.raises(ValueError, match=message):
        NetworkMapper(template, MESH.neighbours).fit(series)


def test_a_signal_that_all_vertices_share_changes_nothing():
    series = scan(0, signal=0.5)
    shared = np.random.default_rng(1).standard_normal((len(series), 1))
    plain, found = fit(series), fit(condense(series + shared * CORTEX, 2)[0])
    assert right(found.labels, plain.labels) > 0.99
    assert found.confidence.mean() == pytest.approx(plain.confidence.mean(), abs=0.02)


def test_smoothed_noise_in_a_volume_gets_no_map():
    grid = simulation.GRID
    whole = Volume(grid, np.arange(np.prod(grid.shape)))
    cortex = Volume(grid, np.flatnonzero(built_in_labels("Yeo17", whole)))
    prior = map_prior(built_in_labels("Yeo17", cortex) - 1, cortex.neighbours)
    noise = np.random.default_rng(0).standard_normal((400, *grid.shape[::-1]), "f4")
    series = gaussian_filter(noise, (0, 1, 1, 1)).reshape(400, -1)[:, cortex.places]
    found = fit_map(condense(series, 2)[0], prior, cortex.swapped, cortex.points)
    assert abs(found.resemblance) < 0.05 and "noise" in found.problem
