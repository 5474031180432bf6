"""The group level on cohorts that are tiny, uneven or noise, and its statistics at any size."""

import shutil

import numpy as np
import pandas as pd
import pytest
from running.launching import forked
from sklearn.metrics import adjusted_rand_score
from studies import Study, only

from cord_fmri import load_group_results, load_results
from cord_fmri.analysis.group import edges, reliability
from cord_fmri.cli.app import main
from cord_fmri.pipeline import group as pipeline

# Each subject's sessions, as a capital for networks and a small letter for noise.
SESSIONS = {"01": "AB", "02": "ABC", "03": "Ab", "04": "aB", "05": "A", "06": "a", "07": "AB"}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("uneven"))
    for subject, sessions in SESSIONS.items():
        for letter in sessions:
            noise = study.rng(None).standard_normal((150, 12)) if letter.islower() else None
            study.add_series(f"sub-{subject}_ses-{letter.upper()}_task-rest", noise)
    assert study.run("--nprocs", "1") == 0
    return study


@pytest.fixture
def out(analysed, tmp_path):
    return shutil.copytree(analysed.out, tmp_path / "out")


def run_group(out, *subjects, nprocs=1):
    chosen = ["--participant-label", *subjects] if subjects else []
    assert main(["absent", str(out), "group", "--no-reports", f"--nprocs={nprocs}", *chosen]) == 0
    return load_group_results(out)


@pytest.mark.thorough
def test_counts_say_whether_they_include_noise(out, capsys):
    group = run_group(out)
    counts = [(s.record["Subjects"], s.record["SubjectsClustered"]) for s in group.sessions]
    assert counts == [(7, 5), (5, 4), (1, 1)]
    assert np.load(group.template)["n_subjects"] == 5
    own, noisy_first = (load_results(out, subject).sessions[1] for subject in ("01", "04"))
    assert [s.details("pooled")["OtherSubjects"] for s in (own, noisy_first)] == [4, 5]
    notes = " ".join(group.record["Notes"])
    assert "template: sub-04 (ses-A), sub-06 (ses-A), sub-03 (ses-B)" in notes
    assert "not at hand" in capsys.readouterr().err


@pytest.mark.thorough
def test_a_retest_of_noise_is_scored_but_has_no_networks(out):
    group = run_group(out)
    subject = load_results(out, "03")
    assert ["pooled" in session.methods for session in subject.sessions] == [True, False]
    row = subject.scores.set_index("method").loc["pooled"]
    assert np.isnan(row["ari"]) and abs(row["retest_r"]) < 0.4
    assert group.identity["participant_id"].tolist() == [f"sub-0{n}" for n in (1, 2, 2, 3, 4, 7)]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("subjects", "fitted"),
    [("04 06", ""), ("06", ""), ("01", ""), ("01 06", ""), ("01 05", "01 05"), ("01 04", "")],
)
def test_pooling_needs_another_subject_with_networks(out, subjects, fitted):
    group = run_group(out, *subjects.split())
    having = [s for s in group.subjects if "pooled" in load_results(out, s).first.methods]
    assert having == fitted.split() and not group.path("template").exists()
    assert group.sessions[0].record["Subjects"] == len(subjects.split())


@pytest.mark.thorough
def test_a_grown_cohort_equals_a_fresh_run_on_two_cpus(out, tmp_path):
    fresh = run_group(shutil.copytree(out, tmp_path / "fresh"), nprocs=2)
    run_group(out, *list(SESSIONS)[:-1])
    grown = run_group(out)
    for table in ("scores", "networks", "reliability"):
        pd.testing.assert_frame_equal(grown.table(table), fresh.table(table), atol=1e-7)


@pytest.mark.thorough
def test_a_subject_rerun_during_the_group_level_fails_it(study, capsys, monkeypatch):
    def rerun_meanwhile(*arguments, total=pipeline.cohort_sums):
        study.add_series("sub-02_task-rest")
        forked(study.arguments()).join()
        return total(*arguments)

    for subject in ("01", "02"):
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run() == 0
    monkeypatch.setattr(pipeline, "cohort_sums", rerun_meanwhile)
    assert study.run(level="group") == 1
    assert "changed while the group level ran" in capsys.readouterr().err
    assert not (study.out / "group").exists()


@pytest.mark.thorough
def test_the_first_session_of_the_group_is_that_of_most_subjects(study):
    for subject, sessions in ("01", "2"), ("02", "12"), ("03", "12"):
        for session in sessions:
            path = study.add_series(f"sub-{subject}_ses-{session}_task-rest")
    shutil.copy(path, only(study.data, "sub-01_ses-2*_timeseries.tsv"))
    assert study.run("--nprocs", "1") == 0
    group = run_group(study.out)
    assert group.session().label == "ses-1"
    assert "sub-01, sub-03 have an identical scan" in " ".join(group.record["Notes"])


@pytest.mark.thorough
def test_scans_are_compared_alike_in_blocks(out, tmp_path, monkeypatch):
    whole = run_group(shutil.copytree(out, tmp_path / "whole"))
    monkeypatch.setattr(edges, "PAIRS_AT_ONCE", 30)
    monkeypatch.setattr(edges, "EDGES_AT_ONCE", 200)
    blocks = run_group(out)
    for table in ("identity", "reliability", "icc"):
        pd.testing.assert_frame_equal(blocks.table(table), whole.table(table), atol=1e-5)


@pytest.mark.thorough
def test_subjects_without_sessions_and_a_given_number_of_networks(study):
    for subject in ("01", "02", "03"):
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run("--n-clusters", "2") == 0
    (session,) = (group := run_group(study.out)).sessions
    assert session.label == "the session" and len(session.clusters()) == 2
    assert set(group.scores.query("method == 'pooled'")["n_clusters"]) == {2}
    assert group.networks["session"].isna().all()


@pytest.mark.thorough
def test_names_that_differ_only_in_case_are_refused(study, capsys):
    study.add_series("sub-01_task-rest")
    study.add_series("sub-02_task-Rest")
    assert study.run() == 0 and study.run(level="group") == 1
    assert "Spell them alike" in capsys.readouterr().err


@pytest.mark.thorough
def test_listed_files_elsewhere_are_found_without_the_atlas(study, tmp_path_factory):
    paths = [study.add_series(f"sub-0{number}_task-rest") for number in (1, 2, 3)]
    scans = tmp_path_factory.mktemp("list") / "scans.csv"
    rows = [f"0{number},2,{path}" for number, path in enumerate(paths, 1)]
    scans.write_text("\n".join(["subject,tr,path", *rows]))
    words = [str(scans), str(study.out), "--no-reports"]
    assert main([*words, "participant", "--atlas", str(study.atlas)]) == 0
    paths[2].unlink()
    assert main([*words, "group"]) == 0
    group = load_group_results(study.out)
    assert group.subjects == ["01", "02"] and "no longer there" in group.left_out["03"]


@pytest.mark.parametrize("missing", [0, 0.02, 0.4])
@pytest.mark.parametrize("rows", [slice(0, 6), slice(4, 9)])
def test_similarity_equals_pandas(missing, rows):
    rng = np.random.default_rng(0)
    table = (rng.standard_normal((9, 300)) + rng.standard_normal(300)).astype(np.float32)
    table[rng.random(table.shape) < missing] = np.nan
    found = edges.similarity(np.array_split(table.copy(), 4, axis=1), rows, 6)
    np.testing.assert_allclose(found, pd.DataFrame(table.T).corr().to_numpy()[rows, :6], atol=1e-5)


@pytest.mark.parametrize("n_labels", [1, 3, 200])
def test_agreement_with_strangers_equals_scikit_learns(n_labels):
    first, second = np.random.default_rng(n_labels).integers(-1, n_labels, (2, 5, 30))
    shared = [[(a[(k := (a >= 0) & (b >= 0))], b[k]) for b in second] for a in first]
    table = np.array([[adjusted_rand_score(*pair) for pair in row] for row in shared])
    own, others = reliability.own_and_strangers(first, second)
    np.testing.assert_allclose(own, np.diag(table), atol=1e-12)
    np.testing.assert_allclose(others, (table.sum(axis=1) - own) / 4, atol=1e-12)
