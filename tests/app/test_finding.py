import json
import re
import shutil

import nibabel as nib
import pytest
from dry_runs import refusal, used
from studies import SPACE, Study, only, tables

from cord_fmri.cli.app import main


@pytest.mark.thorough
@pytest.mark.parametrize("place", ["derivatives/fmriprep", "fmriprep", "derivatives/fMRIPrep-23.2"])
def test_derivatives_are_found_inside_a_dataset(study, capsys, place):
    study.add_subject()
    raw = study.folder / "raw"
    (raw / "sub-01" / "func").mkdir(parents=True)
    (raw / "sub-01" / "func" / "sub-01_task-rest_bold.nii.gz").touch()
    shutil.move(study.data, raw / place)
    study.data, study.out = raw, raw / "derivatives" / "cord_fmri"
    assert study.run() == 0
    assert str(raw / place) in capsys.readouterr().err and len(study.scores()) > 0


@pytest.mark.thorough
def test_the_first_session_is_scored_against_each_later_one_and_tasks_stay_apart(study):
    study.add_subject(sessions="123")
    study.add_run("sub-01_ses-1_task-motor")
    assert study.run() == 0
    rest = study.scores("*task-rest*").query("method == 'CORD'")
    assert rest["retest"].tolist() == ["ses-2", "ses-3"] and set(rest["volumes_kept"]) == {150}
    assert set(study.scores("*task-motor*")["scope"]) == {"within-session"}


@pytest.mark.thorough
def test_a_retest_in_a_folder_named_in_capitals_is_used(study):
    _, retest = study.add_subject()
    retest.parent.rename(retest.parent.with_name("Func"))
    assert study.run() == 0
    assert set(study.scores()["retest"]) == {"ses-2"}


@pytest.mark.thorough
def test_entities_are_carried_in_bids_order_and_no_two_runs_share_an_output(study):
    for tail in ("run-1_dir-AP", "dir-PA_run-1", "dir-AP_run-02"):
        for echo in "12":
            study.add_run(f"sub-01_foo-x_echo-{echo}_task-rest_{tail}_acq-mb4", 80)
    assert study.run() == 0
    names = {path.name.split("_stat")[0] for path in study.out.rglob("*mean_timeseries.tsv")}
    assert len(names) == 6
    assert f"sub-01_task-rest_acq-mb4_dir-PA_run-1_echo-2_foo-x_{SPACE}_atlas-Toy" in names
    assert study.record("*echo-1*")["Samples"][0]["Quality"]["volumes_kept"] == 240


def test_one_space_and_resolution_is_chosen(study, capsys):
    spaces = ["", "space-T1w", "space-MNI152NLin6Asym_res-2", f"{SPACE}_res-1", f"{SPACE}_res-2"]
    for space in spaces:
        study.add_subject(volumes=3, space=space)
    study.add_subject(volumes=3, space=spaces[-1], ending=".nii")
    for options, space in (
        ([], spaces[-1]),
        (["--space", "MNI152NLin6Asym"], spaces[2]),
        (["--space", "T1w"], "space-T1w"),
    ):
        expected = [f"sub-01_ses-{i}_task-rest_{space}_desc-preproc_bold.nii.gz" for i in "12"]
        assert used(study, capsys, *options) == expected
    assert study.run("--dry-run") == 0
    assert (
        "space-T1w_desc-preproc_bold.nii.gz: its space, T1w, is not used" in capsys.readouterr().out
    )
    assert "needs an adult MNI space" in refusal(study, capsys, "--space", "T1w", atlas=False)


def test_spaces_that_do_not_fit_the_atlas_are_listed(study, capsys):
    for space in ("", "space-MNIPediatricAsym_cohort-2", "space-MNIInfant_cohort-1"):
        study.add_subject(volumes=3, space=space)
    assert "native, MNIInfant, MNIPediatricAsym" in refusal(study, capsys, atlas=False)


@pytest.mark.thorough
def test_storage_layout_and_litter_do_not_change_the_result(study):
    bold, _ = study.add_subject(seed=None)
    assert study.run() == 0
    before = tables(study.out)
    # Another orientation and format, a wrong TR in the header, and the mask left as it was.
    turned = nib.load(bold).as_reoriented([[1, -1], [0, 1], [2, -1]])
    nib.Nifti2Image(turned.get_fdata(), turned.affine).to_filename(bold.with_suffix(""))
    bold.unlink()
    for path in list(study.data.rglob("*_bold.json")):
        path.write_text('{"SkullStripped": false}')
    (study.data / "bold.json").write_text('{"RepetitionTime": 0.7}')
    (study.data / "task-rest_bold.json").write_text('{"RepetitionTime": 2}')
    (study.data / "task-other_bold.json").write_text("broken")
    for path in list(study.data.rglob("*confounds*")):
        path.rename(str(path).replace("_timeseries", "_regressors"))
    for litter in (
        f"._{bold.name}",
        ".DS_Store",
        "Thumbs.db",
        f"{bold.name}.bak",
        f"~${bold.name}",
    ):
        (bold.parent / litter).write_bytes(b"\0\5\26\7")
    study.add_run("sub-02_task-rest").write_bytes(b"broken")
    study.data = study.data.rename(study.folder / "données d'été [1] $HOME")
    study.out = study.folder / "résultats *"
    listing = {path: path.stat().st_mtime_ns for path in study.data.rglob("*")}
    assert study.run("--participant_label", "sub-01") == 0
    assert tables(study.out).keys() == before.keys()
    for name, content in tables(study.out).items():
        assert content == before[name], name
    assert {path: path.stat().st_mtime_ns for path in study.data.rglob("*")} == listing


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ("{}", "No sidecar gives"),
        ('{"RepetitionTime": 2000}', "number of seconds"),
        ("{", "not valid JSON"),
        ("[2]", "names and values"),
    ],
)
def test_a_repetition_time_is_never_assumed(study, capsys, sidecar, cause):
    study.add_run("sub-01_task-rest", 3)
    only(study.data, "*bold.json").write_text(sidecar)
    assert cause in refusal(study, capsys)


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"bold": {"run": 2, "suffix": "bold"}, "t1w": {"session": "9"}}, 1),
        ({"bold": {"acquisition": None}}, 2),
        ({"acquisition": "*"}, 1),
        ({"bold": {"run": ["01", 2], "acq": [None, "mb"]}}, 3),
    ],
)
def test_filter_files(study, capsys, query, count):
    for tail in ("run-01", "run-02", "acq-mb_run-01"):
        study.add_run(f"sub-01_task-rest_{tail}", 3)
    (path := study.folder / "filter.json").write_text(json.dumps(query))
    assert len(used(study, capsys, "--bids-filter-file", path)) == count


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--participant-label", "contrl01"], "Did you mean control01?"),
        (["--session-label", "tset"], "Did you mean test"),
        (["--session-label", "test", "retset"], "Did you mean retest"),
        (["-t", "rest", "rset"], "Did you mean rest?"),
        (["-t", "rset"], "Did you mean rest?"),
        (["--space", "MNI152NLin2009Asym"], "Did you mean MNI152NLin2009cAsym?"),
    ],
)
def test_unknown_labels_get_the_close_matches(study, capsys, options, hint):
    study.add_subject("control01", ("test", "retest"), volumes=3)
    assert hint in refusal(study, capsys, *options)


@pytest.mark.thorough
def test_a_failing_subject_stops_no_other(study, capsys):
    study.add_subject("01")[1].write_bytes(b"broken")
    study.add_subject("02")
    link = study.add_subject("03")[0]
    link.unlink()
    link.symlink_to("../../../.git/annex/objects/absent")
    study.add_run("sub-04_task-motor")
    assert study.run("-t", "rest") == 1
    printed = capsys.readouterr()
    assert "1 done, 2 failed: sub-01 sub-03" in printed.out and "sub-04: left out" in printed.out
    assert "truncated or corrupt" in printed.err and "datalad get" in printed.err
    assert [path.name for path in study.out.glob("sub-*")] == ["sub-02"]


def test_raw_data_are_refused(study, capsys):
    (study.func("sub-01") / "sub-01_task-rest_bold.nii.gz").touch()
    assert re.search("only raw BOLD images. Run fMRIPrep", refusal(study, capsys))


@pytest.mark.parametrize("place", ["fmriprep", "fmriprep/sub-01/out", "other", "."])
def test_output_folders_that_are_not_ours_are_refused(study, capsys, place):
    study.add_subject(volumes=3)
    (study.folder / "other").mkdir()
    (study.folder / "other/dataset_description.json").write_text(
        '{"GeneratedBy": [{"Name": "xcp_d"}]}'
    )
    before = set(study.folder.rglob("*"))
    assert study.run(out=study.folder / place) == 1
    message = capsys.readouterr().err
    assert str(study.data) in message and str(study.folder / place) in message
    assert set(study.folder.rglob("*")) == before


def rebuild(listing, folder, subject):
    """One subject of a real fMRIPrep tree, with tiny images."""
    template = Study(folder / "template")
    files = {"_bold.nii.gz": template.add_run("sub-x_task-x", 90)}
    for ending in ("_mask.nii.gz", "_bold.json", "_timeseries.tsv"):
        files[ending] = only(template.data, f"*{ending}")
    for name in listing.read_text().splitlines():
        if not name.startswith("sub-") or name.startswith(subject):
            (path := folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            source = next((files[end] for end in files if name.endswith(end)), None)
            path.write_bytes(source.read_bytes() if source else b"{}")
    return [
        str(folder / "tree"),
        str(folder / "out"),
        "participant",
        "--no-reports",
        f"--atlas={template.atlas}",
    ]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "subject", "tasks", "runs"),
    [
        ("ds000001", "sub-10", 1, ["run-1", "run-2", "run-3"]),
        ("ds000114", "sub-01", 5, ["ses-test", "ses-retest"]),
    ],
)
def test_real_fmriprep_trees(shared_data, tmp_path, capsys, name, subject, tasks, runs):
    command = [
        *rebuild(shared_data / "file-listings" / f"{name}.txt", tmp_path, subject),
        "--dry-run",
    ]
    for options, image in (
        ([], f"{SPACE}_res-2_desc-preproc"),
        (["--bold-desc=smoothAROMAnonaggr"], "space-MNI152NLin6Asym_desc-smoothAROMAnonaggr"),
    ):
        assert main([*command, *options]) == 0
        printed = capsys.readouterr().out
        images = re.findall(r"^ {6}(\S+), TR 2 s", printed, re.MULTILINE)
        assert all(image in found for found in images)
        assert [re.search(r"(ses|run)-[^_]+", found)[0] for found in images] == runs * tasks
        assert printed.count("desc-confounds_timeseries.tsv") == len(images)


def test_a_real_tree_without_resampled_bold(shared_data, tmp_path, capsys):
    assert main(rebuild(shared_data / "file-listings" / "ds003752.txt", tmp_path, "sub-")) == 1
    assert re.search("no resampled BOLD.*boldref.*--level full", capsys.readouterr().err)


@pytest.mark.thorough
def test_sessions_and_runs_without_a_usable_image_are_listed(study):
    study.add_run("sub-01_ses-1_task-rest", 3, space="space-T1w")
    study.add_run("sub-01_ses-2_task-rest_run-1")
    study.add_run("sub-01_ses-2_task-rest_run-2", 3).unlink()
    (study.func("sub-01_ses-2") / "sub-01_ses-2_task-rest_bold.json").write_bytes(
        b'{"Who": "\xe9"}'
    )
    assert study.run() == 0
    assert list(study.record()["Skipped"]) == [
        "sub-01_ses-1_task-rest",
        "sub-01_ses-2_task-rest_run-2",
    ]
    assert study.run("--session-label", "2") == 0
    assert list(study.record()["Skipped"]) == ["sub-01_ses-2_task-rest_run-2"]
