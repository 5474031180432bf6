import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score
from synthetic_runs import LABELS, edges, haemodynamic, true_size

from cord_fmri import CORD, StableCORD, prewhiten
from cord_fmri.signals.whitening import whiten

WITHIN = (LABELS[:, None] == LABELS)[np.triu_indices(len(LABELS), 1)]


@pytest.mark.thorough
@pytest.mark.parametrize("breathing", [0, 0.5])
@pytest.mark.parametrize("tr", [0.4, 0.72, 1.0, 1.5, 2.0, 3.0])
def test_planted_networks_keep_their_strength_and_come_back(tr, breathing):
    X = haemodynamic(np.random.default_rng(0), tr, breathing=breathing)
    whitened = prewhiten(X)
    before, after = (r[WITHIN].mean() - r[~WITHIN].mean() for r in map(edges, (X, whitened)))
    assert after > 0.7 * before
    for estimator in (CORD(), StableCORD()):
        assert adjusted_rand_score(LABELS, estimator.fit(whitened).labels_) > 0.85


@pytest.mark.parametrize("censored", [0, 0.2])
def test_smoothed_series_have_the_size_that_correlations_between_scans_imply(censored):
    rng = np.random.default_rng(1)
    gaps = np.where(rng.random(600) < censored, np.nan, 0)[:, None]
    runs = [whiten(haemodynamic(rng, 0.5, 300) + gaps) for _ in range(6)]
    assert all(run.smoothing > 1 for run in runs)
    series = np.nan_to_num([run.series for run in runs])
    unrelated = [a.T @ b / np.sum(gaps == 0) for i, a in enumerate(series) for b in series[:i]]
    size = np.mean([run.n_effective for run in runs])
    assert size == pytest.approx(1 / np.mean(np.square(unrelated)), rel=0.15)


def test_smoothing_crosses_no_gap():
    X = haemodynamic(np.random.default_rng(2), 0.5, 300)
    X[300] = np.nan
    longer_gap = np.insert(X, [300] * 3, np.nan, axis=0)
    first, second = whiten(X), whiten(longer_gap)
    assert first.smoothing == second.smoothing > 0
    np.testing.assert_allclose(first.series[301:], second.series[304:], atol=1e-9)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_series_that_lose_nothing_by_whitening_are_not_smoothed(correlation):
    rng = np.random.default_rng(3)
    for _ in range(10):
        X = rng.standard_normal((200, 42)) + correlation * rng.standard_normal((200, 6))[:, LABELS]
        found = whiten(lfilter([1], [1, -0.6], X, axis=0))
        assert found.smoothing == 0
    assert correlation or found.n_effective == pytest.approx(true_size(found.series), rel=0.15)


def test_real_scans_keep_the_spread_of_their_correlations_and_their_reliability(shared_data):
    spreads, gains = [], []
    for person in ("01", "03", "05"):
        days = [np.load(shared_data / "hcp" / f"{person}_REST{day}_LR.npy") for day in (1, 2)]
        before, after = [edges(X) for X in days], [edges(prewhiten(X)) for X in days]
        spreads += list(np.std(after, axis=1) / np.std(before, axis=1))
        gains.append(np.corrcoef(after)[0, 1] - np.corrcoef(before)[0, 1])
    assert min(spreads) > 0.8 and np.mean(gains) > -0.01
