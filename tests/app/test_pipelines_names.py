"""The names that fMRIPrep, XCP-D and giga_connectome give their files, and those of our outputs.

fMRIPrep's are in its docs/outputs.rst, and giga_connectome's in its utils.py, output_filename.
"""

import json
import os
import re
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from dry_runs import add_empty, objection, used
from scipy.stats import zscore
from studies import SPACE

from cord_fmri.cli.arguments import parse, to_settings
from cord_fmri.files import stamps
from cord_fmri.inputs.plan import make_plan
from cord_fmri.inputs.settings import Regions, Selection, Settings

IMAGE = f"{SPACE}_desc-preproc_bold.nii.gz"


def analyses(study, atlas=None, **selection):
    settings = Settings(study.data, study.out, (), Selection(**selection), Regions(atlas))
    plan = make_plan(settings, study.data, "01")
    assert not plan.refused
    return plan.analyses


@pytest.mark.parametrize(
    "names",
    [
        ("task-rest_run-1", "task-rest_run-01"),
        ("task-rest_dir-AP", "task-rest_dir-ap"),
        ("task-rest", "task-Rest"),
        ("task-rest_run-1", "task-Rest_run-2"),
        ("task-rest_acq-mb-4", "task-rest_acq-mb4"),
        ("ses-1_task-rest", "ses-01_task-rest"),
    ],
)
def test_names_that_may_mean_one_thing_are_refused_with_both(study, capsys, names):
    paths = [add_empty(study, f"sub-01_{name}_{IMAGE}") for name in names]
    if paths[0].samefile(paths[1]):
        pytest.skip("this file system ignores letter case")
    message = objection(study, capsys)
    assert all(path.name in message for path in paths)


def test_no_subjects_folder_is_passed_over_without_a_word(study, capsys, caplog):
    for label in ("01", "02+a"):
        add_empty(study, f"sub-{label}_task-rest_{IMAGE}")
    for name in ("sub-03_old", "Sub-04"):
        (study.data / name).mkdir()
    (study.data / "sub-05").symlink_to("elsewhere")
    (study.data / "sub-01.html").touch()
    assert study.run("--dry-run") == 0
    printed = capsys.readouterr()
    assert re.findall(r"^sub-(\S+)", printed.out, re.MULTILINE) == ["01", "02+a"]
    left_out = re.findall(r"([^/]+) is left out", caplog.text + printed.err)
    assert set(left_out) == {"sub-03_old", "Sub-04", "sub-05"}


def test_native_echoes_give_way_to_the_combined_run_under_a_filter_too(study, capsys):
    combined = add_empty(study, f"sub-01_task-rest_{IMAGE}")
    for echo in "123":
        add_empty(study, f"sub-01_task-rest_echo-{echo}_desc-preproc_bold.nii.gz")
    (path := study.folder / "filter.json").write_text(json.dumps({"bold": {"echo": [1, 2]}}))
    assert used(study, capsys) == used(study, capsys, "--bids-filter-file", path) == [combined.name]


def test_each_cleaning_has_outputs_of_its_own(study):
    descs = ("denoiseScrubbing.5+gsr", "denoiseScrubbing.2", "denoiseSimple")
    for desc in descs:
        add_empty(study, f"sub-01_task-rest_seg-MIST_desc-{desc}_timeseries.tsv")
    assert [analyses(study, bold_desc=desc)[0].name for desc in descs] == [
        f"task-rest_rec-denoise{label}_atlas-MIST"
        for label in ("Scrubbing5+gsr", "Scrubbing2", "Simple")
    ]


def test_another_desc_is_never_mistaken_for_the_preprocessed_image(study, capsys):
    add_empty(study, f"sub-01_task-rest_rec-norm_{SPACE}_desc-optcom_bold.nii.gz")
    assert "only images with desc optcom. Name the one" in objection(study, capsys)
    add_empty(study, f"sub-01_task-rest_rec-norm_{IMAGE}")
    assert analyses(study, bold_desc="OptCom")[0].name == "task-rest_rec-norm+optcom_atlas-Power264"
    assert "Did you mean optcom?" in objection(study, capsys, "--bold-desc", "optcon")


@pytest.mark.parametrize(
    ("options", "denoise", "confounds"),
    [
        ("smoothAROMAnonaggr", "none", ("white_matter", "csf")),
        ("smoothAROMAnonaggr --confounds global_signal", "none", ("global_signal",)),
        ("smoothAROMAnonaggr --denoise motion", "motion", ()),
        ("denoised", "none", ()),
        ("smoothed", "simple", ()),
    ],
)
def test_motion_is_not_regressed_out_of_cleaned_images_unasked(options, denoise, confounds):
    cleaning = to_settings(parse(f"in out participant --bold-desc {options}".split())).cleaning
    assert (cleaning.denoise, cleaning.confounds) == (denoise, confounds)


def test_xcp_ds_images_and_series_come_with_the_outliers_of_their_own_hash(study):
    for tail in ("outliers.tsv", f"{SPACE}_desc-denoised_bold.nii.gz", "seg-A_timeseries.tsv"):
        for code in ("0f30+0ef9", "2afa+0ef9"):
            add_empty(study, f"sub-01_hash-{code}_task-rest_{tail}")
    runs = [
        run
        for found in analyses(study) + analyses(study, bold_desc="denoised")
        for run in found.runs
    ]
    assert [run.extracted for run in runs] == [True, True, False, False]
    assert all(run.cleaned and run.entities["hash"] in run.outliers.path.name for run in runs)


@pytest.mark.parametrize(
    "layout",
    [
        "sourcedata/atlases/tpl-{space}/tpl-{space}_atlas-A_dseg{ending}",
        "atlases/atlas-A/atlas-A_space-{space}_dseg{ending}",
        "space-{space}_atlas-A_dseg{ending}",
    ],
)
def test_xcp_ds_atlas_is_the_one_in_the_space_of_the_series(study, layout):
    endings = {
        "MNI152NLin2009cAsym": ".nii.gz",
        "MNI152NLin6Asym": ".nii.gz",
        "fsLR": ".dlabel.nii",
    }
    images = {
        space: study.data / layout.format(space=space, ending=endings[space]) for space in endings
    }
    for space in (*images, "T1w"):
        add_empty(study, f"sub-01_task-rest_space-{space}_seg-A_stat-mean_timeseries.tsv")
    for image in images.values():
        image.parent.mkdir(parents=True, exist_ok=True)
        image.touch()
    for space, image in images.items():
        assert analyses(study, space=space)[0].atlas.image.path == image
    assert analyses(study, space="T1w")[0].atlas.image is None


def test_a_dtseries_takes_the_repetition_time_of_its_own_runs_volume(study):
    (atlas := study.folder / "Toy.dlabel.nii").touch()
    for run, seconds in (("1", 0.8), ("2", 1.5)):
        func, name = study.func("sub-01"), f"sub-01_task-rest_run-{run}"
        (func / f"{name}_space-fsLR_den-91k_bold.dtseries.nii").touch()
        (func / f"{name}_space-fsLR_den-91k_bold.dtseries.json").write_text('{"surface": "fsLR"}')
        (func / f"{name}_{SPACE}_desc-preproc_bold.json").write_text(
            f'{{"RepetitionTime": {seconds}}}'
        )
    assert [run.repetition_time for run in analyses(study, str(atlas), tr=3)[0].runs] == [0.8, 1.5]


def test_letter_case_in_a_space_does_not_matter(study):
    for run, space in enumerate((SPACE.lower(), SPACE)):
        add_empty(study, f"sub-01_task-rest_run-{run}_{space}_desc-preproc_bold.nii.gz")
    for wanted in (None, "MNI152NLIN2009CASYM"):
        runs = analyses(study, space=wanted)[0].runs
        assert [f"space-{run.entities['space']}" for run in runs] == [SPACE, SPACE]


def test_a_cohort_is_part_of_the_space(study, capsys):
    for cohort in "12":
        add_empty(study, f"sub-01_task-rest_space-MNIInfant_cohort-{cohort}_desc-preproc_bold.nii")
    assert "MNIInfant+1, MNIInfant+2" in objection(study, capsys, "--space", "MNIInfant")
    assert "cohort-2" in used(study, capsys, "--space", "MNIInfant:cohort-2")[0]
    (atlas := study.folder / "tpl-MNIInfant_cohort-2_atlas-A_dseg.nii.gz").touch()
    (run,) = analyses(study, str(atlas))[0].runs
    assert run.entities["space"] == "MNIInfant+2" and "cohort" not in run.entities


@pytest.mark.parametrize(
    ("runs", "joined", "count", "warns"),
    [
        *(("2", "", 2, False), ("1", "", 2, False), ("23", "", 3, False), ("12", "", 2, True)),
        *(("1", "1", 1, False), ("12", "12", 2, False), ("23", "123", 2, False)),
    ],
)
def test_a_series_without_a_run_number_is_used_unless_it_joins_others(
    study, capsys, caplog, runs, joined, count, warns
):
    """XCP-D z-scores and joins runs under a name without run (workflows/bold/concatenation.py)."""
    values = dict(zip("0123", np.random.default_rng(0).normal(9, 3, (4, 40, 12)), strict=True))
    for run in runs:
        study.add_series(f"sub-01_task-rest_run-{run}", values[run])
    study.add_series("sub-01_task-rest", np.vstack([zscore(values[run]) for run in joined or "0"]))
    assert study.run("--dry-run") == 0
    printed = capsys.readouterr().out
    assert printed.count(", TR") - printed.count("skipped") == count
    assert ("give it a run number" in caplog.text) == warns


@pytest.mark.parametrize("scan", [IMAGE, "seg-Toy_stat-mean_timeseries.tsv"])
def test_a_label_table_without_a_label_image_is_refused(study, capsys, scan):
    add_empty(study, f"sub-01_task-rest_{scan}")
    for atlas in (False, True):
        message = objection(study, capsys, "--atlas-table", study.folder / "x.tsv", atlas=atlas)
        assert "has no label image" in message


def test_a_radius_for_a_label_image_is_pointed_out(study, capsys, caplog):
    add_empty(study, f"sub-01_task-rest_{IMAGE}")
    (image := study.folder / "labels.nii").write_text("not opened")
    assert used(study, capsys, "--radius", "4") and "no effect" not in caplog.text
    assert used(study, capsys, "--radius", "4", "--atlas", image, atlas=False)
    assert "--radius has no effect" in caplog.text


def test_the_top_folder_is_listed_once_for_all_subjects_and_again_when_it_changes(
    study, capsys, monkeypatch
):
    for subject in range(1, 6):
        add_empty(study, f"sub-0{subject}_task-rest_{IMAGE}")
    os.utime(study.data, (1e9, 1e9))
    monkeypatch.setattr(stamps, "time", SimpleNamespace(time=lambda: time.time() + 60))
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda *given: listed.append(given) or glob(*given))
    assert len(used(study, capsys)) == 5
    assert listed.count((study.data, "*.json")) == 1
    (study.data / "task-rest_bold.json").write_text('{"RepetitionTime": 0.8}')
    os.utime(study.data, (1e9, 1e9))  # as rsync and tar leave it
    assert analyses(study)[0].runs[0].repetition_time == 0.8
