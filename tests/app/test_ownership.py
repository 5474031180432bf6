"""Only our own files are ours, and nothing that is out of date is served as current."""

import json
import os
import pickle
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
from running.launching import forked, results
from studies import Study, network_series, only

from cord_fmri import InputError, load_group_results, load_results, load_table
from cord_fmri.analysis.group import cohort_files
from cord_fmri.cli.app import main

SUBJECTS = ("01", "02", "03")
FOREIGN = (
    "group/task-rest_atlas-Toy_patientsVsControls.tsv",
    "group/task-rest_atlas-Toy_desc-ttest_relmat.tsv",
    "group/figures/task-rest_atlas-Toy_paper.svg",
    "group/task-rest_atlas-Toy_scores.tsv",
    "sub-01/ses-1/func/sub-01_ses-1_task-rest_atlas-Toy_seg-handEdited_dseg.tsv",
    "sub-02/ses-2/func/sub-02_ses-2_task-rest_atlas-Toy_stat-fisherz_relmat.tsv",
    "sub-02/ses-1/func/sub-02_ses-1_task-rest_atlas-Toy_seg-pooled_nodes.tsv",
    "sub-03/ses-1/func/sub-03_ses-1_task-rest_atlas-Toy_seg-stable_dseg.tsv",
    "sub-03/figures/sub-03_task-rest_atlas-Toy_desc-paper_networks.svg",
    "sub-03/func/sub-03_task-rest_atlas-Toy_dice.tsv",
    "sub-01.html",
    "logs/notes.txt",
)


def scan(study, subject, sessions="12"):
    return [study.add_series(f"sub-{subject}_ses-{label}_task-rest") for label in sessions]


def run_both(study, *options, **keywords):
    for level in ("participant", "group"):
        assert study.run("--nprocs", "1", *options, level=level, **keywords) == 0


@pytest.fixture
def cohort(study, capsys):
    for subject in SUBJECTS:
        scan(study, subject)
    run_both(study)
    capsys.readouterr()
    return study


def contents(folder):
    """Of every file, those in archives too."""
    found = {path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for path in folder.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            found |= {archive.read(name) for name in archive.namelist()}
    assert found
    return found


def killed_at(count):
    """Kill the command and its workers at a process's nth rename or removal of a file."""

    def prepare():
        calls = iter(range(count))
        for name in ("replace", "unlink"):

            def counted(*arguments, original=getattr(Path, name), **keywords):  # noqa: B008
                if next(calls, None) is None:
                    os.killpg(0, signal.SIGKILL)
                return original(*arguments, **keywords)

            setattr(Path, name, counted)

    return prepare


def served(out, subject):
    try:
        return load_results(out, subject)
    except InputError:
        return None


@pytest.mark.parametrize("seed", range(3))
def test_random_runs_changes_and_kills_lose_nothing_and_end_as_a_fresh_run(cohort, seed):
    rng, planted, kills = np.random.default_rng(seed), {}, 0
    for step in range(8):
        for name in rng.choice(FOREIGN, 3, replace=False):
            if (path := cohort.out / name).exists() and path.read_bytes() in planted.values():
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(planted.setdefault((name, step), f"{name} {step}\n".encode()))
        if rng.random() < 0.6:
            scan(cohort, rng.choice(SUBJECTS), rng.choice(["1", "2", "3"]))
        level = ("participant", "group")[step % 2]
        prepare = killed_at(rng.integers(1, 200)) if rng.random() < 0.6 else None
        process = forked(cohort.arguments("--nprocs", "1", level=level), prepare)
        process.join()
        kills += process.exitcode == -signal.SIGKILL
        assert set(planted.values()) <= contents(cohort.out)
        for subject in SUBJECTS:
            if (found := served(cohort.out, subject)) and "pooled" in found.first.methods:
                assert subject in load_group_results(cohort.out).subjects
    run_both(cohort)
    run_both(cohort, out=cohort.folder / "fresh")
    assert kills and set(planted.values()) <= contents(cohort.out)
    fresh = results(cohort.folder / "fresh")
    ours = {
        path: data
        for path, data in results(cohort.out).items()
        if path.parts[0] != "logs" and (cohort.out / path).read_bytes() not in planted.values()
    }
    assert ours == fresh


def test_an_edited_file_is_set_aside_and_named(cohort, capsys):
    edited = only(cohort.out, "sub-01_ses-1*_seg-stable_dseg.tsv")
    original = edited.read_bytes()
    edited.write_bytes(original.replace(b"A", b"Z"))
    assert cohort.run() == 0
    assert f"{edited.name} was changed after we wrote it" in capsys.readouterr().err
    assert only(cohort.out / "logs", "*_dseg.1.tsv").read_bytes() == original.replace(b"A", b"Z")
    assert edited.read_bytes() == original


def test_another_tools_pages_are_left_alone(study, capsys):
    scan(study, "01")
    study.out.mkdir()
    (study.out / "sub-01.html").write_text("another tool's")
    assert study.run(reports=True) == 1 and "did not write" in capsys.readouterr().err
    assert [path.read_text() for path in study.out.iterdir()] == ["another tool's"]


def test_a_ledger_has_no_say_outside_its_folder(cohort):
    outside, ledger = cohort.folder / "thesis.txt", cohort.out / "sub-01" / ".files.json"
    outside.write_text("years of work")
    content = json.loads(ledger.read_text())
    for name in ("sub-01/../../thesis.txt", str(outside)):
        content["Parts"]["task-rest_atlas-Toy"][name] = []
    ledger.write_text(json.dumps(content))
    assert cohort.run("--n-clusters", "2") == 0 and outside.exists()


def test_no_pickle_is_kept_or_loaded(cohort):
    class Probe:
        def __reduce__(self):
            return os.mkdir, (str(cohort.folder / "ran"),)

    cohort.add_subject("04")
    assert cohort.run() == 0
    cached = [path for path in (cohort.out / ".cache").rglob("*") if path.is_file()]
    assert {path.suffix for path in cached if path.stat().st_size} == {".npz"}
    planted = cohort.out / ".cache" / "04.work" / "python-0" / "_result.pklz"
    planted.parent.mkdir(parents=True)
    for path in (*cached, planted):
        path.write_bytes(pickle.dumps(Probe()))
    assert cohort.run("--participant-label", "01", "02", level="group") == 0
    assert cohort.run("--participant-label", "04", "--n-clusters", "2") == 0
    assert not (cohort.folder / "ran").exists() and not planted.exists()


def test_no_absolute_path_is_written(tmp_path):
    study = Study(tmp_path / "Secret Name")
    for subject in SUBJECTS:
        study.add_subject(subject)
    only(study.data, "sub-03_ses-1*confounds*").write_text("a\n1\n")
    assert study.run(reports=True) == 1 and study.run(level="group", reports=True) == 0
    assert "sub-03_ses-1_task-rest_desc-confounds" in load_group_results(study.out).left_out["03"]
    for content in contents(study.out):
        assert b"Secret" not in content and tmp_path.name.encode() not in content


def test_another_atlas_of_the_same_name_replaces_nothing(study, capsys):
    study.add_subject()
    assert study.run() == 0
    before, other = results(study.out), study.folder / "other" / study.atlas.name
    other.parent.mkdir()
    other.write_text("".join(study.atlas.read_text().splitlines(True)[:-2]))
    assert study.run("--atlas", other) == 1 and "also called Toy" in capsys.readouterr().err
    assert results(study.out) == before


def test_another_studys_subject_of_the_same_label_loses_nothing(cohort, capsys):
    table = only(cohort.out, "sub-01_ses-1*_seg-stable_relmat.tsv").read_bytes()
    other = Study(cohort.folder / "other")
    other.count = 50
    scan(other, "01")
    assert other.run("--atlas", cohort.atlas, out=cohort.out) == 0
    assert "were of other scans" in capsys.readouterr().err and table in contents(cohort.out)


def test_the_group_accounts_for_every_subject(cohort, capsys):
    for subject in ("04", "05", "06", "07", "08"):
        scan(cohort, subject)
    failing = cohort.add_series("sub-05_ses-1_task-rest", network_series(cohort.rng(0), 20))
    only(cohort.data, "sub-05_ses-2*.tsv").unlink()
    assert cohort.run("--participant-label", "04", "05", "07", "08") == 1
    shutil.rmtree(cohort.data / "sub-03")
    scan(cohort, "04", "2")
    scan(cohort, "07", "3")
    with only(cohort.out, "sub-08_ses-1*denoised_relmat.tsv").open("a") as file:
        file.write("\n")
    capsys.readouterr()
    assert cohort.run(level="group", reports=True) == 0
    group, printed = load_group_results(cohort.out), capsys.readouterr().out
    reasons = {"03": "not in the input", "04": "has changed", "05": "It failed", "06": "no results"}
    reasons |= {"07": "have changed", "08": "changed or removed"}
    assert group.subjects == ["01", "02"] and group.left_out.keys() == reasons.keys()
    page = (cohort.out / "group.html").read_text()
    for subject, words in reasons.items():
        assert words in group.left_out[subject]
        assert f"sub-{subject}" in printed and f"sub-{subject}" in page
    assert "pooled" not in load_results(cohort.out, "03").first.methods
    failing.unlink()
    assert main(["absent", str(cohort.out), "group", "--no-reports"]) == 0
    assert load_group_results(cohort.out).left_out.keys() == {"05", "08"}


def test_python_names_who_is_missing_and_mixes_no_settings(cohort, caplog):
    cohort.add_series("sub-02_ses-1_task-movie")
    only(cohort.data, "sub-02_ses-1_task-rest*.tsv").write_text("damaged")
    assert cohort.run("--participant-label", "02") == 1
    table = load_table(cohort.out, "scores", "cord", task="rest")
    assert table["participant_id"].tolist() == ["sub-01", "sub-03"]
    assert "no rows for sub-02" in caplog.text
    with pytest.raises(InputError, match="no current results of task-rest"):
        load_results(cohort.out, "02")
    assert load_results(cohort.out, "02", task="movie").name == "task-movie_atlas-Toy"
    assert cohort.run("--participant-label", "03", "--correlation", "pearson") == 0
    with pytest.raises(InputError, match="kendall for sub-01, but pearson for sub-03"):
        load_table(cohort.out, "scores", task="rest")


def test_a_users_copy_of_a_record_is_no_record(cohort):
    records = [only(cohort.out / "sub-01", "*ility.json"), only(cohort.out, "*_group.json")]
    copies = [path.with_name(path.name.replace("Toy_", "Toy_desc-old_")) for path in records]
    copies.append(cohort.out / "sub-02" / "func" / records[0].name)
    for record, copy in zip([*records, records[0]], copies, strict=True):
        shutil.copy(record, copy)
    assert load_group_results(cohort.out).subjects == list(SUBJECTS)
    only(cohort.data, "sub-01_ses-1*.tsv").write_text("damaged")
    assert cohort.run() == 1 and all(copy.exists() for copy in copies)
    assert load_results(cohort.out, "02").subject == "02"
    with pytest.raises(InputError, match="no current results"):
        load_results(cohort.out, "01")
    with pytest.raises(InputError, match="no current group"):
        load_group_results(cohort.out)


def test_results_copied_in_from_another_folder_outdate_the_group(cohort):
    scan(cohort, "02")
    assert cohort.run("--participant-label", "02", out=cohort.folder / "elsewhere") == 0
    shutil.copytree(cohort.folder / "elsewhere/sub-02", cohort.out / "sub-02", dirs_exist_ok=True)
    assert "pooled" not in load_results(cohort.out, "02").first.methods
    with pytest.raises(InputError, match=r"sub-02 .* were replaced"):
        load_group_results(cohort.out)
    assert cohort.run("--reports-only", "--participant-label", "02", reports=True) == 0
    assert "In the cohort" not in (cohort.out / "sub-02.html").read_text("utf-8")
    assert cohort.run(level="group") == 0
    assert "pooled" in load_results(cohort.out, "02").first.methods


@pytest.mark.parametrize("files", ["ba", "cb", "xb"])
def test_a_corrected_row_of_a_scan_list_outdates_its_subject(study, files):
    def run(level, first_subjects):
        pairs = {"01": first_subjects, "02": "de"}
        rows = [f"{s},{n},2,{f}.npy" for s in pairs for n, f in enumerate(pairs[s], 1)]
        (study.folder / "scans.csv").write_text("\n".join(["subject,session,tr,path", *rows]))
        assert main([str(study.folder / "scans.csv"), *study.arguments(level=level)[1:]]) == 0

    for name in "abcde":
        np.save(study.folder / f"{name}.npy", network_series(study.rng(None), 150))
    run("participant", "ab")
    run("group", files)
    assert load_group_results(study.out).subjects == ["02"]


def test_sessions_that_are_spelled_otherwise_are_the_same_visit(cohort):
    scan(cohort, "04", ["01", "02"])
    run_both(cohort)
    group = load_group_results(cohort.out)
    assert [session.label for session in group.sessions] == ["ses-1", "ses-2"]
    assert set(group.networks["session"]) == set(group.quality["session"]) == {"1", "2"}


def test_a_folder_that_lost_its_description_is_still_ours(cohort):
    (cohort.out / "dataset_description.json").unlink()
    assert cohort.run(level="group") == 0
    assert (cohort.out / "dataset_description.json").exists()


def test_a_command_can_be_repeated_after_it_withdrew_its_own_template(cohort):
    template = only(cohort.out / "group", "*_template.npz")
    for subject in ("01", "02"):  # as the jobs of an array do
        assert cohort.run("--template", template, "--participant-label", subject) == 0
        assert not template.exists()
    first, second = (load_results(cohort.out, subject).settings for subject in ("01", "02"))
    assert first["template"] == second["template"] != "atlas"


def test_a_copied_input_is_the_same_input(cohort):
    copy = shutil.copytree(cohort.data, cohort.folder / "copy", copy_function=shutil.copy)
    assert main([str(copy), str(cohort.out), "group", "--no-reports"]) == 0
    assert load_group_results(cohort.out).subjects == list(SUBJECTS)


def test_different_selections_of_runs_are_never_mixed(cohort, capsys):
    assert cohort.run("--participant-label", "02", "--session-label", "2", "1") == 0
    assert cohort.run(level="group") == 1 and "session-label is" in capsys.readouterr().err
    assert cohort.run("--participant-label", "02", "--session-label", "1", "2") == 0
    assert cohort.run(level="group") == 0
    (query := cohort.folder / "filter.json").write_text('{"bold": {"session": "1"}}')
    assert cohort.run("--participant-label", "02", "--bids-filter-file", query) == 0
    assert cohort.run(level="group") == 1 and "bids-filter-file is" in capsys.readouterr().err


def test_pooled_results_go_with_their_cohort(cohort):
    before = load_results(cohort.out, "01")
    assert "pooled" in before.first.methods
    scan(cohort, "03", "1")
    assert cohort.run("--participant-label", "03") == 0
    after = load_results(cohort.out, "01")
    assert "pooled" not in [*after.first.methods, *after.scores["method"], *after.dice["method"]]
    assert not [*cohort.out.rglob("*pooled*"), *cohort.out.glob("group/*")]
    with pytest.raises(InputError, match="Load them again"):
        before.first.nodes("pooled")


def test_a_subject_rerun_during_the_group_level_fails_it(cohort, capsys, monkeypatch):
    notes = cohort_files._notes

    def rerun_meanwhile(*arguments):
        scan(cohort, "02", "2")
        process = forked(cohort.arguments("--participant-label", "02"))
        process.join()
        return notes(*arguments)

    scan(cohort, "04")
    assert cohort.run() == 0
    monkeypatch.setattr(cohort_files, "_notes", rerun_meanwhile)
    assert cohort.run("--nprocs", "1", level="group") == 1
    assert "changed while the group level ran" in capsys.readouterr().err
    assert not [*cohort.out.rglob("*pooled*"), *cohort.out.glob("group/*")]


def test_after_a_kill_no_old_result_is_served_and_going_back_costs_nothing(cohort, capsys):
    def die_at_the_first_fit():
        from cord_fmri.analysis.subject import fitting

        fitting.observe = lambda *_: os.killpg(0, signal.SIGKILL)

    forked(cohort.arguments("--n-clusters", "2", "--nprocs", "1"), die_at_the_first_fit).join()
    for load in (lambda out: load_results(out, "03"), load_group_results):
        with pytest.raises(InputError, match="no current"):
            load(cohort.out)
    assert cohort.run() == 0 and capsys.readouterr().out.count("CORD: 3 clusters") == 3
    assert load_table(cohort.out, "scores")["participant_id"].nunique() == 3
    assert not list((cohort.out / "logs").iterdir())


@pytest.mark.parametrize("damage", ["table", "folder"])
def test_results_of_an_input_that_now_fails_are_archived(cohort, damage):
    table = only(cohort.out, "sub-02_ses-1*_seg-stable_relmat.tsv").read_bytes()
    if damage == "table":
        only(cohort.data, "sub-02_ses-1*.tsv").write_text("a\tb\n1\n")
    else:
        for session in cohort.data.glob("sub-02/*"):
            shutil.rmtree(session)
    assert cohort.run() == 1 and table in contents(cohort.out)
    with pytest.raises(InputError, match="It failed"):
        load_results(cohort.out, "02")


@pytest.mark.parametrize("second", ["ses-1_task-rest_run-2", "ses-2_task-rest"])
@pytest.mark.parametrize(
    "alter",
    [
        lambda x: np.round(3 * x + 100, 2),
        lambda x: x[4:-20],
        lambda x: np.vstack([x[::-1][:30], x]),
        lambda x: np.where(np.arange(150)[:, None] % 5, x, np.nan),
    ],
)
def test_one_scan_present_twice_is_refused(study, capsys, second, alter):
    values = network_series(study.rng(0), 150)
    paths = [
        study.add_series("sub-01_ses-1_task-rest_run-1", values),
        study.add_series(f"sub-01_{second}", alter(values)),
    ]
    assert study.run() == 1
    assert f"{paths[0]} and {paths[1]} hold the same scan" in capsys.readouterr().err
