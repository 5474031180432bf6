"""Sandwich tests and the wild bootstrap, against R's clubSandwich, SciPy and a naive version."""

import io
import shutil
import subprocess

import bct
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import block_diag

from cord_fmri.analysis.model import sandwich
from cord_fmri.analysis.model.bootstrap import EdgeGraph, Resampling, large_statistics
from cord_fmri.analysis.model.effects import estimate_effects, estimate_means
from cord_fmri.analysis.model.sandwich import Model, basis, without

QUICK = Resampling(199)
KINDS = ["people", "families", "visits", "within", "within families"]


def study(kind, outcomes=3, seed=0):
    """Columns 1 to 3 are tested. Rows come in no order, and clusters differ in size."""
    rng = np.random.default_rng(seed)
    visits = rng.integers(1, 4, 36) if kind not in KINDS[:2] else np.ones(36, int)
    people = rng.permutation(np.repeat(np.arange(36), visits))
    families = np.unique(rng.integers(24, size=36), return_inverse=True)[1]
    columns = [
        np.ones(len(people)),
        *rng.normal(size=(3, len(people))),
        1e3 * rng.random(36)[people],
    ]
    columns[1] = (columns[1] > 0.5).astype(float)
    values = rng.normal(size=(len(people), outcomes)) * (1 + columns[1][:, None])
    values += rng.normal(size=(36, outcomes))[people]
    clusters = families[people] if "families" in kind else people
    return Model(np.column_stack(columns), people, clusters, "within" in kind), values


CLUB_SANDWICH = """
suppressMessages(library(clubSandwich))
for (rows in split(read.csv(file("stdin")), ~ case)) {
  fit <- if (rows$within[1]) lm(y ~ x1 + x2 + x3 + factor(person), rows)
         else lm(y ~ x1 + x2 + x3 + x4, rows)
  v <- vcovCR(fit, rows$cluster, type = "CR2")
  one <- coef_test(fit, v, coefs = "x1")
  ends <- conf_int(fit, v, coefs = "x1")
  all <- Wald_test(fit, constrain_zero(c("x1", "x2", "x3")), v, test = "HTZ")
  cat(sprintf("%.12g", c(one$beta, one$SE, one$df_Satt, one$p_Satt, ends$CI_L, ends$CI_U,
                         all$Fstat, all$df_denom, all$p_val)), "\n")
}
"""


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with clubSandwich")
def test_estimates_errors_and_degrees_of_freedom_equal_club_sandwich(tmp_path):
    cases, ours = [], []
    for kind in KINDS:
        model, values = study(kind, 2)
        values[::15, 1] = np.nan
        one, several = estimate_effects(model, [[1], [1, 2, 3]], values, QUICK)
        figures = one[["estimate", "se", "df", "p", "ci_low", "ci_high"]], several[["F", "df", "p"]]
        ours += np.hstack(figures).tolist()
        table = pd.DataFrame(model.matrix).add_prefix("x")
        table = table.assign(person=model.people, cluster=model.clusters, within=int(model.within))
        cases += [table.assign(y=y, case=len(cases) + k).dropna() for k, y in enumerate(values.T)]
    (script := tmp_path / "oracle.R").write_text(CLUB_SANDWICH)
    rows = pd.concat(cases).to_csv()
    done = subprocess.run(
        ["Rscript", script], input=rows, capture_output=True, text=True, check=True
    )
    np.testing.assert_allclose(ours, np.loadtxt(io.StringIO(done.stdout)), rtol=1e-6)


def test_two_groups_get_welchs_t_cohens_d_and_their_means():
    patient = np.arange(30) < 10
    values = np.random.default_rng(0).normal(size=(30, 4)) * (1 + patient[:, None])
    model = Model(np.column_stack([np.ones(30), patient]), np.arange(30), np.arange(30))
    (table,) = estimate_effects(model, [[1]], values, QUICK)
    groups = values[patient], values[~patient]
    np.testing.assert_allclose(table["t"], stats.ttest_ind(*groups, equal_var=False).statistic)
    np.testing.assert_allclose(table["d"], stats.ttest_ind(*groups).statistic * 0.15**0.5)
    np.testing.assert_allclose(table["p"], 2 * stats.t.sf(table["t"].abs(), table["df"]))
    means = estimate_means(model, np.array([[1.0, 1], [1, 0]]), values)
    for found, group in zip(means, groups, strict=True):
        interval = stats.ttest_1samp(group, 0).confidence_interval()
        np.testing.assert_allclose(found[["ci_low", "ci_high"]].T, interval)


def test_means_keep_their_intervals_beside_somebody_who_is_fitted_exactly():
    alone, people = np.eye(20)[0], np.arange(20)
    model = Model(np.column_stack([np.ones(20), people % 2, alone - alone.mean()]), people, people)
    values = np.random.default_rng(0).normal(size=(20, 4000))
    for means in estimate_means(model, np.array([[1.0, 0, 0], [1, 1, 0]]), values):
        covered = (means["ci_low"] < 0) & (means["ci_high"] > 0)
        assert covered.mean() == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [[1], [1, 2, 3]])
def test_each_resample_is_the_test_of_data_with_flipped_residuals(kind, columns):
    model, values = study(kind)
    order = np.argsort(model.clusters, kind="stable")
    model, values = model.among(order), values[order]
    others, centred = np.delete(model.regressors, columns, axis=1), model.centred(values)
    directions = np.linalg.qr(without(basis(others), model.regressors[:, columns]))[0]
    leverage = np.bincount(model.clusters, np.sum(directions**2, axis=1))
    scale = (leverage + 1 / len(leverage))[model.clusters, None] ** -0.5
    maker = np.eye(len(values)) - scale * others @ np.linalg.pinv(scale * others)
    roots = []
    for cluster in np.unique(model.clusters):
        room, axes = np.linalg.eigh(maker[np.ix_(*[model.clusters == cluster] * 2)])
        roots.append(axes / room**0.5 @ axes.T)
    residuals = block_diag(*roots) @ maker @ (scale * centred) / scale
    signs = Resampling(4).signs(len(roots))
    tested = sandwich.tested_sandwich(model, columns)
    found = large_statistics(tested, model.stacked(centred), signs, 0)[2].reshape(3, 4)
    for own, wald in zip(signs, found.T, strict=True):
        (table,) = estimate_effects(model, [columns], residuals * own[model.clusters, None], QUICK)
        expected = table["F"] * 3 * (table["df"] + 2) / table["df"]
        np.testing.assert_allclose(wald, expected.fillna(table["t"] ** 2), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("kind", ["people", "within families"])
@pytest.mark.parametrize("columns", [[1], [1, 2, 3]])
def test_stopping_early_finds_the_large_statistics_of_an_exhaustive_search(kind, columns):
    model, values = study(kind, 100)
    data, signs = (
        model.stacked(model.centred(values**3)),
        Resampling(999).signs(model.clusters.max() + 1),
    )
    tested = sandwich.tested_sandwich(model, columns)
    every = large_statistics(tested, data, signs, 0)[2]
    least = np.quantile(every, 0.999)
    found = large_statistics(tested, data, signs, least)[2]
    assert len(found) >= 0.99 * np.sum(every > least)


@pytest.mark.parametrize("kind", KINDS)
def test_screening_misses_no_large_statistic_among_few_people(kind):
    model, values = study(kind, 100)
    rows = model.people < 12
    model, values = model.among(rows), values[rows]
    tested, data = sandwich.tested_sandwich(model, [2]), model.stacked(model.centred(values**3))
    signs = Resampling(999).signs(len(data))
    every = large_statistics(tested, data, signs, 0)[2]
    least = np.quantile(every, 0.999) * 1.001
    found = large_statistics(tested, data, signs, least)[2]
    np.testing.assert_allclose(np.sort(found), np.sort(every[every > least]), rtol=1e-4)


def test_threads_units_and_untestable_outcomes_change_nothing():
    model, values = study("families", 435)
    values[:, :30] += 2.5 * model.matrix[:, [1]]
    values[:3, 50], values[:, 51], values[:, 52], values[5:, 53] = np.nan, np.nan, 7.0, np.nan
    values[model.matrix[:, 1] == 1, 54] = np.nan
    graph = EdgeGraph(30)
    (table,) = estimate_effects(model, [[1]], values, QUICK, graph, 0.01)
    (again,) = estimate_effects(model, [[1]], values * 1e-20, Resampling(199, 0, 2), graph, 0.01)
    columns = ["t", "p_fwe", "p_nbs", "component"]
    pd.testing.assert_frame_equal(table[columns], again[columns])
    assert table.index[table["p"].isna()].tolist() == [51, 52, 53, 54]
    assert table["n"][49:51].tolist() == [36, 33]
    assert (table["component"] > 0).equals(table["p"] < 0.01)
    assert table["p_nbs"].min() <= 0.05


def test_components_are_bctpys_and_their_p_is_close_to_its_permutations():
    patient, graph = np.arange(30) < 15, EdgeGraph(14)
    planted = (graph.second < 4) | ((graph.first == 8) & (graph.second == 9))
    values = np.random.default_rng(0).normal(size=(30, 91)) + 2.2 * np.outer(patient, planted)
    model = Model(np.column_stack([np.ones(30), patient]), np.arange(30), np.arange(30))
    (table,) = estimate_effects(model, [[1]], values, Resampling(2000), graph, 0.001)
    matrices = np.zeros((14, 14, 30))
    matrices[graph.first, graph.second] = matrices[graph.second, graph.first] = values.T
    groups = matrices[..., patient], matrices[..., ~patient]
    p, numbers, _ = bct.nbs_bct(*groups, stats.t.isf(0.0005, 28), k=100, seed=0)
    theirs, ours = numbers[graph.first, graph.second].astype(int), table["component"].to_numpy()
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) == 3
    assert table["p_nbs"][ours > 0].to_numpy() == pytest.approx(p[theirs[ours > 0] - 1], abs=0.07)


@pytest.mark.thorough
def test_a_small_group_that_varies_more_gives_few_false_findings():
    patient, rng = np.arange(24) < 6, np.random.default_rng(0)
    model = Model(np.column_stack([np.ones(24), patient]), np.arange(24), np.arange(24))
    studies = rng.normal(size=(400, 24, 60)) * (1 + patient[:, None])
    found = [estimate_effects(model, [[1]], values, QUICK)[0]["p_fwe"].min() for values in studies]
    assert 0.02 < np.mean(np.array(found) <= 0.05) < 0.09


def test_means_within_people_differ_by_the_estimate():
    model, values = study("within")
    cells = np.tile(model.matrix.mean(axis=0), (2, 1))
    cells[:, 1] = [0, 1]
    before, after = estimate_means(model, cells, values)
    (table,) = estimate_effects(model, [[1]], values, QUICK)
    np.testing.assert_allclose(after["mean"] - before["mean"], table["estimate"], rtol=1e-5)
