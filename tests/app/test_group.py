import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from studies import NAMES, NETWORKS, Study, network_series, tables

from cord_fmri import InputError, load_group_results, load_results

UPPER = np.triu_indices(12, 1)


def add_person(study, label, sessions="12", lacks=(), seed=0):
    """A person with one region more in another network than in its usual one."""
    region = int(label)
    networks = np.append(NETWORKS, (NETWORKS[region] + 1) % 3)
    for session in sessions:
        rng = np.random.default_rng([int(label), int(session), seed])
        values, other = np.split(network_series(rng, 100, networks), [12], axis=1)
        values[:, region] += 1.2 * other[:, 0]
        values[:, list(lacks)] = np.nan
        metadata = {"RepetitionTime": 2, "MeanFramewiseDisplacement": rng.uniform(0.05, 0.3)}
        study.add_series(f"sub-{label}_ses-{session}_task-rest", values, **metadata)


def run_both(study, *options):
    assert study.run(*options) == 0
    assert study.run(*options, level="group") == 0
    return load_group_results(study.out)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("cohort"))
    for label in range(1, 7):
        add_person(study, f"0{label}", lacks={2: [0], 3: [0, 11]}.get(label, ()))
    add_person(study, "07", sessions="2")
    assert study.run() == 0
    shutil.rmtree(study.data)  # the group level needs participant outputs alone
    assert study.run(level="group") == 0
    return study


def edges_of(study):
    """People x sessions x edges."""
    people = [load_results(study.out, label).sessions for label in range(1, 7)]
    return np.array(
        [[scan.correlation().to_numpy()[UPPER] for scan in person] for person in people]
    )


def test_the_cohorts_matrix_and_networks(cohort):
    first, second = load_group_results(cohort.out).sessions
    assert [visit.record["Subjects"] for visit in (first, second)] == [6, 7]
    mean = np.nanmean(edges_of(cohort)[:, 0], axis=0)
    np.testing.assert_allclose(first.correlation().to_numpy()[UPPER], mean, atol=1e-6)
    assert adjusted_rand_score(first.labels("cohort"), NETWORKS) == 1
    assert first.nodes("cohort")["cluster_name"].tolist() == [name[0].upper() for name in NAMES]


def test_pooled_results_join_each_subjects_own(cohort):
    results = load_results(cohort.out, "03")
    first, second = results.sessions
    assert first.nodes("pooled")["cluster"].isna().tolist() == [True, *[False] * 10, True]
    row = results.scores.set_index("method").loc["pooled"]
    gaps = first.estimate("pooled") - second.correlation()
    assert row["loss"] == pytest.approx(np.sqrt(np.nansum(gaps**2)), rel=1e-5)
    assert (
        set(results.dice["method"])
        == set(results.agreement["method"])
        == {"CORD", "stable", "template", "pooled"}
    )
    scores = load_group_results(cohort.out).scores
    assert scores["participant_id"].nunique() == 7 and {"mean_fd", "n_effective"} < set(scores)
    assert (
        scores.query("participant_id == 'sub-03'")["loss"].tolist()
        == results.scores["loss"].tolist()
    )


def test_equal_scores_are_a_win_for_neither(cohort):
    tied = load_group_results(cohort.out).comparisons.query("abs(difference) < 1e-8")
    assert "pooled" in set(tied["method"]) and not tied["n_better"].any()


def test_comparisons_equal_a_paired_t_test(cohort):
    group = load_group_results(cohort.out)
    between = group.scores.query("scope == 'between-session'")
    wide = between.pivot(index="participant_id", columns="method", values="error_ratio")
    wanted = "measure == 'error_ratio' and method == 'stable' and against == 'pearson'"
    row = group.comparisons.query(f"{wanted} and n_subjects > 1").squeeze()
    interval = stats.ttest_rel(wide["stable"], wide["pearson"]).confidence_interval()
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(list(interval), abs=1e-6)
    assert (row["n_subjects"], row["n_better"]) == (6, np.sum(wide["stable"] < 1))


def naive_icc(table):
    n, k = table.shape
    rows, columns = k * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)
    residuals = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
    error = np.sum(residuals**2) / (n - 1) / (k - 1)
    return (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)


def test_reliability_equals_naive_versions(cohort):
    group, edges = load_group_results(cohort.out), edges_of(cohort)
    found = group.reliability.set_index(["measure", "method"])["value"]
    scans = pd.DataFrame(edges.reshape(12, -1).T).corr().to_numpy()
    nearer = [
        scans[i, i ^ 1] > scans[i, j] for i in range(12) for j in range(12) if j // 2 != i // 2
    ]
    assert found["discriminability", "raw"] == pytest.approx(np.mean(nearer))
    hits = [scans[::2, 1::2].argmax(axis) == np.arange(6) for axis in (0, 1)]
    assert found["identification_rate", "raw"] == pytest.approx(np.mean(hits))
    columns = [edge[np.isfinite(edge).all(axis=1)] for edge in edges.transpose(2, 0, 1)]
    icc = group.table("icc").to_numpy()[UPPER]
    np.testing.assert_allclose(icc, list(map(naive_icc, columns)), atol=1e-5)
    motion = group.scores.groupby("participant_id")["mean_fd"].first().to_numpy()[:6]
    tests = [
        stats.pearsonr(edge[np.isfinite(edge)], motion[np.isfinite(edge)]) for edge in edges[:, 0].T
    ]
    assert found["qcfc_median_absolute", "raw"] == pytest.approx(
        np.median([abs(t.statistic) for t in tests]), abs=1e-5
    )
    assert found["qcfc_share_significant", "raw"] == pytest.approx(
        np.mean([t.pvalue < 0.05 for t in tests])
    )
    labels = [
        [s.labels("stable") for s in load_results(cohort.out, i).sessions] for i in range(1, 7)
    ]

    def ari(a, b):
        return adjusted_rand_score(a[(a >= 0) & (b >= 0)], b[(a >= 0) & (b >= 0)])

    pairs = np.array([[ari(own[0], other[1]) for other in labels] for own in labels])
    assert found["ari_same_person", "stable"] == pytest.approx(np.diag(pairs).mean())
    assert found["ari_different_person", "stable"] == pytest.approx(
        pairs[~np.eye(6, dtype=bool)].mean()
    )


@pytest.mark.thorough
def test_no_second_session_touches_anyones_first(study):
    def first_sessions():
        firsts = [load_results(study.out, label).first for label in ("01", "02", "03")]
        return np.array([[first.estimate(name) for name in first.methods] for first in firsts])

    for label in ("01", "02", "03"):
        add_person(study, label)
    run_both(study)
    before = first_sessions()
    for label in ("01", "02", "03"):
        add_person(study, label, sessions="2", lacks=[4], seed=1)
    run_both(study)
    assert before.shape[1] == 4 and np.array_equal(first_sessions(), before)
    add_person(study, "02", sessions="1", seed=2)
    run_both(study)
    assert (first_sessions() == before)[0].all(axis=(1, 2)).tolist() == [True, True, True, False]


@pytest.mark.thorough
def test_a_rerun_changes_nothing_and_a_smaller_cohort_leaves_nothing_stale(study, capsys):
    for label in ("01", "02"):
        add_person(study, label)
    run_both(study, "--nprocs", "2")
    before = tables(study.out)
    run_both(study, "--nprocs", "1")
    assert tables(study.out) == before and "already done" in capsys.readouterr().out
    group = run_both(study, "--participant-label", "01")
    assert not list(study.out.glob("group/*pooled*")) and group.reliability is None
    assert "pooled" not in set(group.scores["method"]) | set(
        load_results(study.out, 1).scores["method"]
    )


@pytest.mark.thorough
def test_different_settings_are_never_mixed(study, capsys):
    for label in ("01", "02", "03"):
        add_person(study, label)
    run_both(study)
    assert study.run("--alpha", "theory", level="group") == 1
    assert "--alpha is theory, but the results" in capsys.readouterr().err
    assert study.run("--participant-label", "03", "--prewhiten", "none") == 0
    assert study.run(level="group") == 1
    assert "prewhiten is shared for sub-01, sub-02, but none for sub-03" in capsys.readouterr().err
    with pytest.raises(InputError, match="Run the group level again"):
        load_group_results(study.out)


@pytest.mark.thorough
def test_sessions_that_share_no_label_go_by_their_order(study):
    add_person(study, "01", sessions="13")
    add_person(study, "02", sessions="24")
    assert [visit.label for visit in run_both(study).sessions] == ["ses-visit1", "ses-visit2"]
    assert "pooled" in load_results(study.out, "02").session(4).methods


@pytest.mark.thorough
def test_sessions_that_are_spelled_otherwise_are_the_same_visit(study):
    for label, sessions in ("01", "12"), ("02", "12"), ("03", ["01", "02"]):
        add_person(study, label, sessions)
    group = run_both(study)
    assert [session.label for session in group.sessions] == ["ses-1", "ses-2"]
    assert set(group.networks["session"]) == set(group.quality["session"]) == {"1", "2"}


@pytest.mark.thorough
def test_a_cohort_with_one_session_is_pooled_and_scored_by_halves(study):
    for label in ("01", "02", "03"):
        add_person(study, label, sessions="1")
    group = run_both(study)
    assert set(group.reliability["scope"]) == {"within-session"}
    assert group.scores.query("method == 'pooled'")["retest"].tolist() == ["second half"] * 3


def test_the_group_level_needs_participant_results(study, capsys):
    assert study.run(level="group") == 1
    assert "Run the participant level" in capsys.readouterr().err and not study.out.exists()


def test_dice_and_agreement_between_sessions(study):
    study.add_series("sub-01_ses-1_task-rest")
    moved = NETWORKS[[0, 1, 2, 4, *range(4, 12)]]
    study.add_series("sub-01_ses-2_task-rest", network_series(study.rng(0), 300, moved))
    assert study.run() == 0
    dice = load_results(study.out, "01").dice.query("method == 'stable'")
    assert dict(zip(dice["name"], dice["dice"], strict=True)) == pytest.approx(
        {"A": 6 / 7, "B": 8 / 9, "C": 1}
    )
    agreement = load_results(study.out, "01").agreement.query("method == 'stable'")
    assert agreement["agreement"].tolist() == pytest.approx(
        [6 / 7] * 3 + [2 / 9] + [8 / 9] * 4 + [1] * 4
    )
    first, second = (s.clusters("stable") for s in load_results(study.out, "01").sessions)
    assert first.set_index("name")["color"].to_dict() == second.set_index("name")["color"].to_dict()


@pytest.mark.thorough
def test_series_of_different_cleanings_are_never_mixed(study):
    for label, desc in (("01", "simple"), ("02", "gsr")):
        study.add_series(f"sub-{label}_task-rest_desc-{desc}")
    assert study.run() == 0 and study.run(level="group") == 0
    groups = [load_group_results(study.out, rec=desc) for desc in ("simple", "gsr")]
    assert [group.subjects for group in groups] == [["01"], ["02"]]


@pytest.mark.thorough
def test_the_group_level_says_which_sessions_it_has(study, capsys):
    add_person(study, "01", sessions="12")
    add_person(study, "02", sessions="23")
    assert "ses-1 for 1, ses-2 for 1" in " ".join(run_both(study).record["Notes"])
    assert study.run("--session-label", "2", "3", level="group") == 1
    assert "the results of sub-01" in capsys.readouterr().err
