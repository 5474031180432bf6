import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from uneven_models import draw, error, gradient

from cord_fmri.clustering.agreement import adjusted_rand
from cord_fmri.clustering.gmodels import sample, talk_model
from cord_fmri.clustering.matrices.missing import spread_matrix
from cord_fmri.clustering.pooling import Cohort, fit_pooled
from cord_fmri.clustering.stable import fit_stable

P = 60


def evidence(X, missing=()):
    kept = ~np.isin(np.arange(X.shape[1]), missing)
    fit = fit_stable(X[:, kept], method="pearson")
    return spread_matrix(fit.matrix, kept), spread_matrix(fit.estimate, kept), len(X)


def person(index, n=80, session=0, missing=()):
    return evidence(draw(gradient(P, index), n, [index, session]), missing)


def gathered(subjects, n_clusters=None):
    cohort = Cohort(len(subjects[0][0]), n_clusters)
    for subject in subjects:
        cohort.add(*subject)
    return cohort


def pooled(subjects):
    cohort = gathered(subjects)
    return [fit_pooled(cohort, *subject) for subject in subjects]


PEOPLE = [person(index) for index in range(12)]


@pytest.mark.parametrize(("size", "ceiling"), [(2, 1), (3, 0.95), (12, 0.75)])
def test_pooling_brings_estimates_nearer_to_each_persons_truth(size, ceiling):
    fits, truths = pooled(PEOPLE[:size]), [gradient(P, index) for index in range(size)]
    alone = sum(map(error, (subject[1] for subject in PEOPLE), truths))
    assert sum(map(error, (fit.estimate for fit in fits), truths)) < ceiling * alone


def test_pooled_networks_come_back_better_and_stay_personal():
    first = [fit.labels for fit in pooled(PEOPLE)]
    second = [fit.labels for fit in pooled([person(index, session=1) for index in range(12)])]
    alone = [
        adjusted_rand(*(fit_stable(draw(gradient(P, i), 80, [i, s])).labels for s in (0, 1)))
        for i in range(12)
    ]
    scores = np.array([[adjusted_rand(a, b) for b in second] for a in first])
    assert np.diag(scores).mean() > np.mean(alone)
    assert np.diag(scores).mean() > scores[~np.eye(12, dtype=bool)].mean() + 0.01


def test_the_sums_give_what_leaving_each_subject_out_gives():
    subjects = [person(index, missing=[index, 59] if index else []) for index in range(5)]
    cohort, matrices = gathered(subjects), np.array([subject[0] for subject in subjects])
    assert_allclose(cohort.mean(), np.nanmean(matrices, axis=0))
    for index, subject in enumerate(subjects):
        left, rest = cohort.template(subject), gathered(subjects[:index] + subjects[index + 1 :])
        assert_allclose(left.matrix, rest.template().matrix, atol=1e-12)
        assert left.variance == pytest.approx(rest.template().variance)
        assert left.labels[59] == -1


@pytest.mark.parametrize(("count", "size", "r"), [(2, 3, 0.3), (2, 6, 0.3), (3, 4, 0.2)])
def test_weak_networks_of_a_small_atlas_are_kept(count, size, r):
    rng, truth = np.random.default_rng(0), np.arange(count * size) // size
    shared, own = rng.normal(size=(10, 600, count)), rng.normal(size=(10, 600, len(truth)))
    scans = [np.corrcoef(X.T) for X in r**0.5 * shared[..., truth] + (1 - r) ** 0.5 * own]
    cohort = Cohort(len(truth))
    for R in scans:
        cohort.add(R, None, 600)
    assert all(adjusted_rand(fit_pooled(cohort, R, None, 600).labels, truth) == 1 for R in scans)


def test_merged_cohorts_are_as_one():
    merged, whole = gathered(PEOPLE[5:]), gathered(PEOPLE)
    merged.networks()
    merged.merge(gathered(PEOPLE[:5]))
    assert_allclose(merged.mean(), whole.mean())
    assert_array_equal(merged.networks(), whole.networks())


def test_a_noise_subject_neither_gives_nor_takes():
    noise = evidence(draw(np.eye(P), 80, 99))
    cohort = gathered([noise, *PEOPLE[:4]])
    assert (cohort.n_subjects, cohort.n_left_out) == (4, 1)
    assert_allclose(cohort.mean(), gathered(PEOPLE[:4]).mean())
    fit = fit_pooled(cohort, *noise)
    assert (set(fit.labels), fit.weight) == ({-1}, 0)
    assert set(pooled([noise])[0].labels) == {-1}


def test_what_fewer_than_three_people_have_is_not_shared():
    subjects = [person(0, missing=[0, 1]), person(1, missing=[0, 2]), *PEOPLE[2:4]]
    shared = gathered(subjects).shareable_template()
    assert_array_equal(np.flatnonzero(shared.labels < 0), [0])
    assert np.isnan([*shared.matrix[0], shared.matrix[1, 2]]).all()
    assert np.isfinite(shared.matrix[1:, 3:]).all()


def test_the_estimate_is_near_the_blend_that_knows_the_truth():
    truths, cohort = [gradient(P, index) for index in range(12)], gathered(PEOPLE)
    pairs = [(subject[0], cohort.template(subject).matrix) for subject in PEOPLE]
    best = min(
        sum(map(error, (R + weight * (mean - R) for R, mean in pairs), truths))
        for weight in np.linspace(0, 1, 21)
    )
    assert sum(map(error, (fit.estimate for fit in pooled(PEOPLE)), truths)) < 1.2 * best


def test_missing_variables_stay_missing_and_unshared_ones_keep_their_own_estimate():
    subjects = [person(0, missing=[0, 1]), person(1, missing=[0, 2]), person(2, missing=[0, 2])]
    fit = pooled(subjects)[0]
    assert_array_equal(np.flatnonzero(fit.labels < 0), [0, 1])
    assert_array_equal(np.flatnonzero(np.isnan(fit.confidence)), [0, 1])
    assert_array_equal(np.isnan(fit.estimate), np.isnan(subjects[0][0]))
    assert_allclose(fit.estimate[2], subjects[0][1][2], atol=0.01)
    assert np.abs(fit.estimate[3, 4:] - subjects[0][1][3, 4:]).min() > 0
    assert_array_equal(np.flatnonzero(gathered(subjects).networks() < 0), [0])


def test_a_subject_alone_borrows_nothing():
    (fit,) = pooled(PEOPLE[:1])
    assert fit.weight == 0
    assert_allclose(fit.estimate, PEOPLE[0][1])


def test_longer_scans_borrow_less():
    short, usual, long = pooled([person(20, n=40), PEOPLE[0], person(21, n=4000), *PEOPLE[1:]])[:3]
    assert 1 > short.weight > usual.weight > 0.1 > long.weight


def test_unrelated_subjects_lend_almost_nothing():
    orders = [np.random.default_rng(seed).permutation(P) for seed in range(6)]
    subjects = [evidence(draw(gradient(P), 80, i)[:, order]) for i, order in enumerate(orders)]
    for fit, subject in zip(pooled(subjects), subjects, strict=True):
        assert np.abs(fit.estimate - subject[1]).mean() < 0.01


def test_a_g_model_cohort_keeps_its_blocks_and_one_persons_difference():
    model = talk_model("block", P, 4)
    scans = [sample(model, 400, seed) for seed in range(6)]
    order = np.r_[P - 1, 1 : P - 1, 0]
    scans[0] = scans[0][:, order]
    subjects = [evidence(X) for X in scans]
    fits = pooled(subjects)
    assert adjusted_rand(gathered(subjects[1:]).networks(), model.labels) == 1
    assert adjusted_rand(fits[0].labels, model.labels[order]) == 1
    assert adjusted_rand(fits[1].labels, model.labels) == 1


def test_n_clusters_holds_for_the_cohort_and_its_subjects():
    cohort = gathered(PEOPLE, n_clusters=4)
    assert set(cohort.networks()) == set(fit_pooled(cohort, *PEOPLE[0]).labels) == {0, 1, 2, 3}


def test_a_cohort_does_not_grow_and_forgets_its_networks_when_added_to():
    small, large = gathered(PEOPLE[:2]), gathered(PEOPLE * 5)
    assert len(pickle.dumps(large)) == len(pickle.dumps(small))
    early = small.networks()
    small.add(*PEOPLE[2])
    assert small.networks().tolist() == gathered(PEOPLE[:3]).networks().tolist() != early.tolist()


def test_bad_input_is_refused():
    R, estimate, n = PEOPLE[0]
    with pytest.raises(ValueError, match="no subjects"):
        Cohort(P).networks()
    with pytest.raises(ValueError, match="5 x 5"):
        Cohort(5).add(R, estimate, n)
    with pytest.raises(ValueError, match="positive"):
        Cohort(P).add(R, estimate, 0)
    partial = person(1, missing=[3])
    with pytest.raises(ValueError, match="complete"):
        fit_pooled(gathered(PEOPLE), R, partial[1], n)
    with pytest.raises(ValueError, match="not added"):
        fit_pooled(gathered([partial]), R, estimate, n)
