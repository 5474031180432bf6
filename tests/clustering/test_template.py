from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from uneven_models import draw, error, gradient, uneven

from cord_fmri.clustering.estimators.template import TemplateCORD
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.missing import spread_matrix
from cord_fmri.clustering.pooling import Cohort, fit_pooled
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.template import Template, fit_template, template_labels
from cord_fmri.clustering.template.networks import profiles


def blocks(labels, r=0.4):
    return r * (labels == labels[:, None]) + (1 - r) * np.eye(len(labels))


def scan(truth, n, seed=0):
    return np.corrcoef(draw(truth, n, seed).T)


def fit_with_halves(X, template):
    halves = np.array([profiles(np.corrcoef(half.T)) for half in np.array_split(X, 2)])
    return fit_template(np.corrcoef(X.T), template, len(X), half_profiles=halves)


LABELS = np.arange(60) % 5
TEMPLATES = [Template(LABELS), Template(LABELS, blocks(LABELS))]


@pytest.fixture(scope="module")
def graded():
    cohort = Cohort(80)
    for person in range(100, 112):
        cohort.add(scan(gradient(80, person), 150, person), None, 150)
    return cohort.template()


@pytest.mark.parametrize("template", TEMPLATES)
def test_displaced_regions_are_found_and_trusted(template):
    truth = LABELS.copy()
    truth[:6] = (truth[:6] + 2) % 5
    R = scan(blocks(truth, 0.3), 160)
    fit = fit_template(R, template, 160)
    assert_array_equal(fit.labels, truth)
    assert_array_equal(template_labels(R, template), truth)
    assert fit.confidence.min() > 0.8
    assert error(fit.estimate, blocks(truth, 0.3)) < error(R, blocks(truth, 0.3)) / 4


def test_free_regions_join_their_networks():
    X, truth = uneven(200, 0)
    given = np.where(np.arange(len(truth)) % 7, truth, -1)
    assert_array_equal(template_labels(np.corrcoef(X.T), Template(given)), truth)


@pytest.mark.parametrize("seed", range(10))
def test_a_tiny_atlas_works(seed):
    labels = np.arange(12) % 3
    assert_array_equal(template_labels(scan(blocks(labels), 120, seed), Template(labels)), labels)


def test_a_tiny_atlas_accepts_two_displaced_regions_and_seldom_noise():
    labels = np.arange(12) % 3
    truth = np.r_[1, 2, labels[2:]]
    assert template_labels(scan(blocks(truth), 300), Template(labels)).min() >= 0
    noise = [template_labels(scan(np.eye(12), 120, seed), Template(labels)) for seed in range(300)]
    assert np.mean(np.min(noise, axis=1) >= 0) < 0.03


@pytest.mark.parametrize("template", TEMPLATES)
def test_missing_regions_stay_missing_and_the_numbers_stay_put(template):
    kept = LABELS != 1
    fit = fit_template(spread_matrix(scan(blocks(LABELS[kept]), 150), kept), template, 150)
    assert_array_equal(fit.labels, np.where(kept, LABELS, -1))
    assert_array_equal(np.isfinite(fit.confidence), kept)
    assert_array_equal(np.isfinite(fit.estimate), np.outer(kept, kept))


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("kind", ["white", "slow", "global", "shuffled"])
def test_noise_and_shuffled_scans_are_not_handed_the_template(template, kind):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 60))
        X = {
            "white": X,
            "slow": lfilter([1], [1, -0.9], X, axis=0),
            "global": X + rng.normal(size=(150, 1)) * rng.uniform(0.3, 1.5, 60),
            "shuffled": draw(blocks(rng.permutation(LABELS)), 150, seed),
        }[kind]
        R = np.corrcoef(X.T)
        fit = fit_template(R, template, 150, R)
        assert (fit.details["Resembles"], fit.weight, set(fit.labels)) == (False, 0, {-1})
        assert np.isnan(fit.confidence).all()
        assert_allclose(fit.estimate, R)


def test_confidence_holds_and_borrowing_follows_the_data_but_sizes_do_not(graded):
    weight, sizes = [], []
    for n in (60, 240):
        first, second = (
            [fit_with_halves(draw(gradient(80, i), n, [i, day]), graded) for i in range(20)]
            for day in (0, 1)
        )
        stayed = np.mean([a.labels == b.labels for a, b in zip(first, second, strict=True)])
        assert np.mean([fit.confidence for fit in first]) == pytest.approx(stayed, abs=0.05)
        weight.append(np.mean([fit.weight for fit in first]))
        counts = [np.bincount(fit.labels, minlength=graded.n_networks) for fit in first + second]
        sizes.append(np.mean(counts, axis=0))
    assert weight[0] > weight[1] > 0
    assert_allclose(*sizes, atol=1)


def overlapping(seed, p=60):
    """Networks whose members also load at random on the others, which no smoothing recovers."""
    rng = np.random.default_rng(seed)
    loadings = 0.7 * np.eye(5)[np.arange(p) % 5] + 0.2 * rng.normal(size=(p, 5))
    covariance = loadings @ loadings.T + 0.6 * np.eye(p)
    R = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    return np.eye(p) + (R - np.eye(p)) * 0.15 / edges(R).std()  # equally strong in everybody


@pytest.mark.parametrize("personal", [0.1, 0.5, 1])
@pytest.mark.parametrize("n_people", [5, 14])
def test_the_pooled_estimate_matches_the_blend_that_knows_the_retests(personal, n_people):
    cohort, subjects, retests = Cohort(60), [], []
    for person in range(1, n_people + 1):
        truth = (1 - personal) * overlapping(0) + personal * overlapping(person)
        fit = fit_stable(draw(truth, 200, [person, 0]), method="pearson")
        subjects.append((fit.matrix, fit.estimate, 200))
        retests.append(scan(truth, 200, [person, 1]))
        cohort.add(*subjects[-1])
    raw = np.array([subject[0] for subject in subjects])
    others = (raw.sum(axis=0) - raw) / (n_people - 1)
    best = min(error(raw + w * (others - raw), retests) for w in np.linspace(0, 1, 21))
    pooled = np.array([fit_pooled(cohort, *subject).estimate for subject in subjects])
    assert error(pooled, retests) < 1.02 * best


def test_scans_that_differ_in_strength_borrow_more():
    weights = []
    for strengths in (np.full(8, 0.85), np.linspace(0.6, 1, 8)):
        cohort = Cohort(60)
        for person, share in enumerate(strengths):
            truth = (overlapping(0) + overlapping(person + 1)) / 2
            cohort.add(scan(share * truth + (1 - share) * np.eye(60), 200, person), None, 200)
        template = replace(cohort.shareable_template(), variance=0.005)
        R = scan((overlapping(0) + overlapping(20)) / 2, 200)
        weights.append(fit_template(R, template, 200, R).weight)
    assert weights[0] + 0.05 < weights[1]


def test_confidence_from_labels_alone_is_calibrated_for_moved_regions_too():
    atlas = Template(
        fit_stable(draw(gradient(100), 2_000, 0), method="pearson", n_clusters=10).labels
    )
    first, retest = (
        [fit_with_halves(draw(gradient(100, i), 500, [i, day]), atlas) for i in range(200, 230)]
        for day in (0, 1)
    )
    labels = np.array([fit.labels for fit in first])
    kept = labels == [fit.labels for fit in retest]
    chances = np.array([fit.confidence for fit in first])
    for regions in (labels == atlas.labels, labels != atlas.labels):
        assert regions.sum() > 100
        assert chances[regions].mean() == pytest.approx(kept[regions].mean(), abs=0.1)


def test_the_estimate_is_semidefinite_with_gaps_in_the_template(graded):
    matrix = graded.matrix.copy()
    matrix[3] = matrix[:, 3] = matrix[5, 6] = matrix[6, 5] = np.nan
    R = scan(gradient(80, 0), 40)
    fit = fit_template(R, Template(graded.labels, matrix), 40, R)
    assert np.linalg.eigvalsh(fit.estimate).min() > -1e-8
    assert error(fit.estimate, gradient(80, 0)) < 0.7 * error(R, gradient(80, 0))
    assert fit.labels.min() >= 0


def test_a_template_survives_a_file_without_pickles(graded, tmp_path):
    np.savez(tmp_path / "t.npz", **{f.name: getattr(graded, f.name) for f in fields(graded)})
    R = scan(gradient(80, 0), 100)
    with np.load(tmp_path / "t.npz", allow_pickle=False) as stored:
        again = fit_template(R, Template(**stored), 100)
    assert_allclose(again.estimate, fit_template(R, graded, 100).estimate)


@pytest.mark.parametrize(
    "arguments",
    [([0, 0.5],), ([0, -2],), (["a", "b"],), ([0, 1], np.eye(3)), ([0, 1], 2 * np.eye(2))],
)
def test_a_faulty_template_is_refused(arguments):
    with pytest.raises(ValueError, match="template"):
        Template(*arguments)


def test_the_estimator_keeps_the_numbers_of_empty_networks():
    X = draw(blocks(LABELS), 150, 0)
    model = clone(TemplateCORD(Template(2 * LABELS))).fit(X)
    assert_array_equal(model.labels_, 2 * LABELS)
    assert_allclose(model.transform(X)[:, 2], X[:, LABELS == 1].mean(axis=1))
    assert not model.transform(X)[:, 1].any()
    with pytest.raises(ValueError, match="does not resemble"):
        TemplateCORD(np.sort(LABELS)).fit(X)
    with pytest.raises(ValueError, match="60 columns"):
        TemplateCORD(LABELS[1:]).fit(X)
