"""Nothing finished is lost, only our own files are replaced, and nothing outdated is served."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from running.launching import results
from studies import Study, contents, network_series, only, write_tsv

from cord_fmri import InputError, load_group_results, load_results, load_table
from cord_fmri.cli.app import main
from cord_fmri.files import stamps
from cord_fmri.results import replacing

SUBJECTS = [f"{number:02d}" for number in range(1, 13)]
MODEL = ("--model", "diagnosis", "--contrast", "diagnosis", "--n-permutations", "19")


def scan(study, subject, sessions="1"):
    return [study.add_series(f"sub-{subject}_ses-{label}_task-rest") for label in sessions]


def write_people(study, name="participants.tsv", shift=0):
    people = {"participant_id": [f"sub-{number:02d}" for number in range(1, 21)]}
    people |= {"diagnosis": np.roll(["control", "patient"] * 10, shift), "age": range(20, 40)}
    write_tsv(study.data / name, pd.DataFrame(people).assign(surname="Secretson"))
    return study.data / name


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Twelve people through both levels, with a contrast. The first two have a retest."""
    study = Study(tmp_path_factory.mktemp("finished"))
    for subject in SUBJECTS:
        scan(study, subject, "12" if subject < "03" else "1")
    write_people(study)
    assert study.run() == 0 and study.run(*MODEL, level="group") == 0
    return study


@pytest.fixture
def cohort(finished, tmp_path):
    """A copy of input and output, without hidden files and with new times."""
    return finished.copy(tmp_path / "copy")


def under(out, *tops):
    return {path: data for path, data in results(out).items() if path.parts[0].startswith(tops)}


def test_each_level_keeps_to_its_own_files(cohort):
    group, subjects = under(cohort.out, "group"), under(cohort.out, "sub-")
    assert cohort.run(*MODEL[:1], "age", "--contrast", "age", *MODEL[4:], level="group") == 0
    assert cohort.run("--participant-label", *SUBJECTS[1:], level="group") == 0
    assert under(cohort.out, "sub-") == subjects and under(cohort.out, "group") != group
    group = under(cohort.out, "group")
    scan(cohort, "02")
    assert cohort.run() == 0
    assert under(cohort.out, "group") == group and under(cohort.out, "sub-") != subjects


def test_a_copied_input_and_output_are_the_same(cohort, capsys):
    before = under(cohort.out, "sub-", "group")
    assert cohort.run() == 0 and cohort.run(*MODEL, level="group") == 0
    assert "already done" in capsys.readouterr().out
    assert under(cohort.out, "sub-", "group") == before


def test_an_added_subject_outdates_nothing_and_the_next_group_keeps_the_contrast(cohort, capsys):
    earlier = load_group_results(cohort.out).contrast().tests
    scan(cohort, "13")
    assert cohort.run() == 0
    assert load_group_results(cohort.out).contrast().tests.equals(earlier)
    assert "pooled" not in load_results(cohort.out, "13").first.methods
    assert cohort.run(level="group") == 0 and "moved to group/outdated" in capsys.readouterr().err
    group = load_group_results(cohort.out)
    assert len(group.subjects) == 13 and not group.contrasts
    with pytest.raises(InputError, match="outdated=True"):
        group.contrast("diagnosis")
    kept = group.contrast("diagnosis", outdated=True)
    assert kept.tests.equals(earlier) and kept.group.subjects == SUBJECTS
    with pytest.raises(InputError, match="superseded"):
        load_group_results(kept.out_dir)


@pytest.mark.thorough
@pytest.mark.parametrize("change", ["rerun", "copied in", "deleted", "failed"])
def test_a_changed_member_outdates_the_group_when_it_is_read(cohort, change):
    earlier = load_group_results(cohort.out).contrast().tests
    assert "pooled" in load_results(cohort.out, "01").first.methods
    (path,) = scan(cohort, "05")
    if change == "copied in":
        assert cohort.run("--participant-label", "05", out=cohort.folder / "other") == 0
        shutil.copytree(cohort.folder / "other/sub-05", cohort.out / "sub-05", dirs_exist_ok=True)
    elif change == "deleted":
        shutil.rmtree(cohort.out / "sub-05")
    else:
        path.write_text("damaged" if change == "failed" else path.read_text())
        assert cohort.run() == (change == "failed")
    with pytest.raises(InputError, match=r"outdated: .*sub-05.*outdated=True"):
        load_group_results(cohort.out)
    assert load_group_results(cohort.out, outdated=True).contrast().tests.equals(earlier)
    after = load_results(cohort.out, "01")
    assert "pooled" not in [*after.first.methods, *after.scores["method"], *after.dice["method"]]


def test_a_failed_rerun_keeps_the_files_which_count_again_when_the_input_is_back(cohort):
    before, path = under(cohort.out, "sub-", "group"), only(cohort.data, "sub-02_ses-1*.tsv")
    assert cohort.run("--participant-label", "02", "--min-time", "1000") == 1
    assert load_group_results(cohort.out).contrast().label == "diagnosis"
    content = path.read_bytes()
    path.write_text("damaged")
    assert cohort.run() == 1 and before.items() <= results(cohort.out).items()
    with pytest.raises(InputError, match=r"has changed.*It failed"):
        load_results(cohort.out, "02")
    path.write_bytes(content)
    assert cohort.run() == 0 and under(cohort.out, "sub-", "group") == before
    assert load_group_results(cohort.out).contrast().label == "diagnosis"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options",
    [
        [*MODEL, "--participant-label", "01", "03", "05"],
        ["--model", "height", "--contrast", "height", "--participant-label", *SUBJECTS[1:]],
        ["--atlas", "Power264"],
        ["--task-id", "movie"],
        ["--map", "Yeo17"],
        ["--methods", "CORD"],
    ],
)
def test_a_group_run_that_fails_touches_nothing(cohort, options):
    before = under(cohort.out, "group", "sub-")
    assert cohort.run(*options, level="group") == 1
    assert under(cohort.out, "group", "sub-") == before


@pytest.mark.thorough
def test_the_group_level_refuses_another_atlas_of_the_same_name(cohort, capsys):
    cohort.atlas.write_text(cohort.atlas.read_text().replace("-12", "-11"))
    assert cohort.run(level="group") == 1 and "matches no results" in capsys.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options", ["--methods CORD template stable", "--template atlas", "--outputs all"]
)
def test_the_same_results_asked_for_otherwise_outdate_nothing(cohort, options):
    assert cohort.run("--participant-label", "05", *options.split()) == 0
    assert cohort.run(level="group") == 0
    assert load_group_results(cohort.out).contrast().label == "diagnosis"


def test_corrected_covariates_outdate_only_the_contrasts_that_used_them(cohort, capsys):
    assert cohort.run(*MODEL[:1], "age", "--contrast", "age", *MODEL[4:], level="group") == 0
    corrected = write_people(cohort, "corrected.tsv", shift=1)
    assert cohort.run("--participants-file", corrected, level="group") == 0
    assert "contrast-diagnosis is outdated" in capsys.readouterr().err
    group = load_group_results(cohort.out)
    assert [contrast.label for contrast in group.contrasts] == ["age"]
    assert len(group.contrast("diagnosis", outdated=True).edges) == 66


@pytest.mark.thorough
def test_no_contrast_is_lost_to_another_with_its_name(cohort):
    first = load_group_results(cohort.out).contrast().path("tests").read_bytes()
    assert cohort.run("--model", "diagnosis + age", *MODEL[2:], level="group") == 0
    contrasts = load_group_results(cohort.out).contrasts
    assert sorted(each.model for each in contrasts) == ["diagnosis", "diagnosis + age"]
    assert all(len(each.edges) == 66 for each in contrasts)
    assert cohort.run(*MODEL[:-1], "39", level="group") == 0
    assert len(load_group_results(cohort.out).contrasts) == 2 and first in contents(cohort.out)


@pytest.mark.thorough
def test_a_page_of_outdated_results_is_moved_until_a_new_one_is_drawn(cohort):
    one, page = ("--participant-label", "01"), cohort.out / "sub-01.html"
    assert cohort.run(*one, reports=True) == 0
    drawn = page.read_bytes()
    assert cohort.run(*one, "--n-clusters", "2") == 0
    assert not page.exists() and drawn in contents(cohort.out)
    assert cohort.run(*one, "--n-clusters", "2", reports=True) == 0
    assert page.exists() and drawn not in contents(cohort.out)
    assert not (cohort.out / "logs").exists() and not (cohort.out / "sub-01/outdated").exists()


def test_an_edited_file_is_refused_and_then_set_aside(cohort, capsys):
    edited = only(cohort.out, "sub-01_ses-1*_seg-stable_dseg.tsv")
    original, own = edited.read_bytes(), edited.with_name(edited.name.replace("stable", "mine"))
    for path in (edited, own):
        path.write_bytes(original.replace(b"A", b"Z"))
    with pytest.raises(InputError, match="was changed after it was written"):
        load_results(cohort.out, "01").first.clusters("stable")
    assert cohort.run() == 0 and edited.name in capsys.readouterr().err
    assert only(cohort.out / "logs", "*_dseg.1.tsv").read_bytes() == own.read_bytes()
    assert edited.read_bytes() == original and load_group_results(cohort.out).contrasts


def test_loaded_results_never_mix_in_later_files(cohort):
    before = load_results(cohort.out, "05")
    scan(cohort, "05")
    assert cohort.run() == 0
    with pytest.raises(InputError, match="Load the results again"):
        before.first.timeseries()


def test_another_tools_pages_are_left_alone(study, capsys):
    scan(study, "01")
    study.out.mkdir()
    (study.out / "sub-01.html").write_text("another tool's")
    assert study.run(reports=True) == 1 and "did not write" in capsys.readouterr().err
    assert [path.read_text() for path in study.out.iterdir()] == ["another tool's"]


def test_a_record_has_no_say_outside_its_folder(cohort):
    outside, path = cohort.folder / "thesis.txt", only(cohort.out / "sub-05", "*ility.json")
    outside.write_text("years of work")
    record = json.loads(path.read_text())
    for name in ("sub-05/../../thesis.txt", str(outside)):
        record["Files"][name] = stamps.checksum(outside)
    path.write_text(json.dumps(record))
    assert cohort.run("--participant-label", "05", "--n-clusters", "2") == 0 and outside.exists()


@pytest.mark.thorough
def test_no_folders_name_and_no_unused_column_is_written(tmp_path, finished):
    study, rows = Study(tmp_path / "Secret Study"), ["subject,tr,path"]
    for subject, volumes in ("01", 150), ("02", 150), ("03", 20):
        (folder := study.data / f"Secret {subject}").mkdir()
        np.save(folder / "rest.npy", network_series(study.rng(None), volumes))
        rows.append(f"{subject},2,{folder.name}/rest.npy")
    rows.append("04,2,Secret 04/absent.npy")
    study.data = study.data / "scans.csv"
    study.data.write_text("\n".join(rows))
    assert study.run("--outputs", "all") == 1 and study.run(level="group") == 0
    assert "Too little data" in load_group_results(study.out).left_out["03"]
    for content in contents(study.out) | contents(finished.out):
        assert b"Secret" not in content and b"fmriprep" not in content
        assert tmp_path.parent.name.encode() not in content


@pytest.mark.thorough
def test_another_atlas_of_the_same_name_replaces_nothing(study, capsys):
    study.add_subject()
    assert study.run() == 0
    before, other = results(study.out), study.folder / "other" / study.atlas.name
    other.parent.mkdir()
    other.write_text("".join(study.atlas.read_text().splitlines(True)[:-2]))
    assert study.run("--atlas", other) == 1 and "also called Toy" in capsys.readouterr().err
    assert results(study.out) == before


@pytest.mark.thorough
def test_another_studys_subject_of_the_same_label_loses_nothing(cohort, capsys):
    table = only(cohort.out, "sub-01_ses-1*_seg-CORD_relmat.tsv").read_bytes()
    other = Study(cohort.folder / "other")
    other.count = 500
    scan(other, "01")
    assert other.run("--atlas", cohort.atlas, out=cohort.out) == 0
    assert "were of other scans" in capsys.readouterr().err and table in contents(cohort.out)


@pytest.mark.thorough
def test_the_group_accounts_for_every_subject(cohort):
    cohort.add_series("sub-13_ses-1_task-rest", network_series(cohort.rng(0), 20))
    assert cohort.run() == 1
    shutil.rmtree(cohort.data / "sub-03")
    for subject, session in ("04", "1"), ("07", "3"), ("14", "1"):
        scan(cohort, subject, session)
    only(cohort.out, "sub-08_*arrays.npz").write_bytes(b"PK")
    assert cohort.run(level="group") == 0
    left_out = load_group_results(cohort.out).left_out
    reasons = {"03": "not in the input", "04": "has changed", "13": "It failed", "14": "no results"}
    reasons |= {"07": "have changed", "08": "changed or removed"}
    assert left_out.keys() == reasons.keys()
    assert all(words in left_out[subject] for subject, words in reasons.items())
    assert "pooled" not in load_results(cohort.out, "03").first.methods


@pytest.mark.thorough
def test_python_names_who_is_missing_and_mixes_no_settings(cohort, caplog):
    cohort.add_series("sub-02_ses-1_task-movie")
    only(cohort.data, "sub-02_ses-1_task-rest*.tsv").write_text("damaged")
    assert cohort.run("--participant-label", "02") == 1
    assert len(load_table(cohort.out, "scores", "cord", task="rest")) == 11
    assert "no rows for sub-02" in caplog.text
    with pytest.raises(InputError, match="no current results of task-rest"):
        load_results(cohort.out, "02")
    assert load_results(cohort.out, "02", task="movie").name == "task-movie_atlas-Toy"
    assert cohort.run("--participant-label", "03", "--correlation", "pearson") == 0
    with pytest.raises(InputError, match="but pearson for sub-03"):
        load_table(cohort.out, "scores", task="rest")


@pytest.mark.thorough
def test_a_users_copy_of_a_record_is_no_record(cohort):
    records = [only(cohort.out / "sub-01", "*ility.json"), only(cohort.out, "*_group.json")]
    copies = [path.with_name(path.name.replace("Toy_", "Toy_desc-old_")) for path in records]
    copies.append(cohort.out / "sub-02" / "func" / records[0].name)
    for record, copy in zip([*records, records[0]], copies, strict=True):
        shutil.copy(record, copy)
    assert load_group_results(cohort.out).subjects == SUBJECTS
    only(cohort.data, "sub-01_ses-1*.tsv").write_text("damaged")
    assert cohort.run() == 1 and all(copy.exists() for copy in copies)
    assert load_results(cohort.out, "02").subject == "02"
    with pytest.raises(InputError, match="no current results"):
        load_results(cohort.out, "01")


@pytest.mark.thorough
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


def test_one_changed_byte_of_a_large_file_is_seen(tmp_path):
    path = tmp_path / "bold.nii"
    path.write_bytes(bytes(4 * stamps.LARGE_FILE))
    before = stamps.signature(path)
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"1", 2**16 + 1)
    assert stamps.signature(path) != before


@pytest.mark.thorough
def test_a_folder_that_lost_its_description_is_still_ours(cohort):
    (cohort.out / "dataset_description.json").unlink()
    assert cohort.run(level="group") == 0
    assert (cohort.out / "dataset_description.json").exists()


def test_the_groups_folder_can_be_shared_by_itself(cohort):
    for folder in cohort.out.glob("sub-*"):
        shutil.rmtree(folder)
    assert len(load_group_results(cohort.out).contrast().edges) == 66


@pytest.mark.thorough
def test_nobody_is_scored_against_a_template_of_their_own_scans(cohort):
    scan(cohort, "13")
    template = load_group_results(cohort.out).template
    assert cohort.run("--template", template, "--participant-label", "01", "05", "13") == 0
    for subject, is_scored in ("01", False), ("05", False), ("13", True):
        found = load_results(cohort.out, subject)
        scores = found.scores.set_index("method")[["retest_r", "explained", "loss"]]
        assert set(scores.loc[["template", "fixed-template"]].notna().to_numpy().flat) == {
            is_scored
        }
        assert ("template" in set(found.dice["method"])) == is_scored
        assert found.first.recommended == "template" and scores.loc["stable"].notna().all()
        assert any("own scans" in note for note in found.record["Notes"]) != is_scored


@pytest.mark.thorough
def test_different_selections_of_runs_are_never_mixed(cohort, capsys):
    assert cohort.run("--participant-label", "02", "--session-label", "2", "1") == 0
    assert cohort.run(level="group") == 1 and "session-label is" in capsys.readouterr().err
    (query := cohort.folder / "filter.json").write_text('{"bold": {"session": "1"}}')
    assert cohort.run("--participant-label", "02", "--bids-filter-file", query) == 0
    assert cohort.run(level="group") == 1 and "bids-filter-file is" in capsys.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize("moved", [1, 4, 9])
def test_a_kill_during_the_move_to_outdated_splits_no_contrast(cohort, monkeypatch, moved):
    earlier = load_group_results(cohort.out).contrast()
    tests, edges, move, calls = earlier.tests, earlier.edges, replacing._move, iter(range(moved))

    def interrupted(*paths):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        move(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(replacing, "_move", interrupted)
        assert cohort.run("--participant-label", *SUBJECTS[1:], level="group") == 130
    assert cohort.run(level="group") == 0
    (folder,) = (cohort.out / "group" / "outdated").iterdir()
    kept = load_group_results(folder, outdated=True).contrast()
    assert kept.tests.equals(tests) and kept.edges.equals(edges)
    assert not list((cohort.out / "group").glob("*contrast*"))
    assert load_group_results(cohort.out).subjects == SUBJECTS


def test_an_edit_that_keeps_size_and_time_is_seen_by_python_and_a_rerun(study, monkeypatch):
    monkeypatch.setattr(stamps, "_SETTLED_SECONDS", 0)
    scan(study, "01")
    assert study.run() == 0
    first = load_results(study.out, "01").first
    path = first.path("clusters", seg="stable")
    original, status = path.read_bytes(), path.stat()
    assert len(first.clusters("stable")) == 3
    path.write_bytes(original.replace(b"A", b"Z"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match="was changed after it was written"):
        load_results(study.out, "01").first.clusters("stable")
    assert study.run() == 0 and path.read_bytes() == original
