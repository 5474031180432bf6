"""Arrays that would give plausible, wrong numbers if they were taken at face value."""

import numpy as np
import pytest

from cord_fmri import CORD, StableCORD, TemplateCORD, block_average, prewhiten
from cord_fmri.clustering.baselines import ledoit_wolf
from cord_fmri.clustering.blocks import streamed_block_means
from cord_fmri.clustering.partitions import membership
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.streamed_scores import squared_losses
from cord_fmri.clustering.template import Template, fit_template

LABELS = np.arange(18) % 3
RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 3))[:, LABELS] + RNG.normal(size=(100, 18))
R = np.corrcoef(X.T)
TAKE_SAMPLES = {
    "CORD": CORD().fit,
    "StableCORD": StableCORD().fit,
    "TemplateCORD": TemplateCORD(LABELS).fit,
    "fit_stable": fit_stable,
    "ledoit_wolf": ledoit_wolf,
    "block means": lambda values: streamed_block_means(values, LABELS),
    "losses from": lambda values: squared_losses(values, LABELS, X, "pearson"),
    "losses on": lambda values: squared_losses(X, LABELS, values, "pearson"),
}


def masked(values, *places):
    hidden = np.ma.array(values)
    for place in places:
        hidden[place] = np.ma.masked
    return hidden


@pytest.mark.parametrize("name", TAKE_SAMPLES)
def test_masked_values_and_correlation_matrices_are_no_samples(name):
    for row in (0, 5):
        with pytest.raises(ValueError, match=r"NaN|finite"):
            TAKE_SAMPLES[name](masked(X, row))
    with pytest.raises(ValueError, match="is a correlation matrix"):
        TAKE_SAMPLES[name](R)


def test_masked_matrices_labels_and_means_are_refused():
    model = TemplateCORD(LABELS).fit(X)
    for call in (
        lambda: model.transform(masked(X, 0)),
        lambda: model.inverse_transform(masked(X[:, :3], 0)),
        lambda: CORD(0.1, input="cor").fit(masked(R, (0, 1), (1, 0))),
        lambda: fit_stable(X, R=masked(R, (0, 1), (1, 0))),
        lambda: block_average(R, masked(LABELS, 0)),
        lambda: TemplateCORD(masked(LABELS, 0)).fit(X),
    ):
        with pytest.raises(ValueError, match=r"NaN|of numbers|needs a label"):
            call()


def test_masked_values_are_missing_where_values_may_be():
    gapped, lacking = masked(X, np.s_[10:20]), masked(R, 0, np.s_[:, 0])
    np.testing.assert_array_equal(prewhiten(gapped), prewhiten(gapped.filled(np.nan)))
    np.testing.assert_array_equal(prewhiten(masked(X)), prewhiten(X))
    assert np.isnan(Template(LABELS, lacking).matrix[0]).all()
    assert fit_template(lacking, Template(LABELS), 100).labels.tolist() == [-1, *LABELS[1:]]


@pytest.mark.parametrize(
    ("labels", "retest", "cause"),
    [
        (LABELS, X[:, 1:], "18 columns and X2 has 17"),
        (LABELS, X * np.nan, "fewer than 2"),
        (LABELS, X + np.inf, "Infinite"),
        (LABELS[1:], X, "a label for each"),
        (LABELS - 1, X, "count from 0"),
        (LABELS * 2, X, "count from 0"),
    ],
)
def test_streamed_losses_refuse_what_does_not_fit(labels, retest, cause):
    with pytest.raises(ValueError, match=cause):
        squared_losses(X, labels, retest, "pearson")


def test_a_variable_without_a_label_belongs_to_no_cluster():
    assert membership(np.array([1, -1, 0])).tolist() == [[0, 1], [0, 0], [1, 0]]
