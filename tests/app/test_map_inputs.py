"""`--map` through the command, on every kind of input, with planted borders."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import only, tables
from surface_runs import COARSE, built_in_table, planted, volume, write_bids, write_cifti

from cord_fmri import InputError, load_results, load_table
from cord_fmri.cli.app import main
from cord_fmri.inputs import gifti
from cord_fmri.inputs.geometry import Surface, built_in_labels
from cord_fmri.inputs.gifti import read_pair

GIFTI = "hemi-L_space-fsaverage4_bold.func.gii"
CIFTI = "space-fsLR_den-91k_bold.dtseries.nii"
NIFTI = "space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"
FIRST, SECOND = "ses-1_task-rest", "ses-2_task-rest"


def run(data, out, *options, template="Yeo17"):
    words = [data, out, "participant", "--map", template, "--no-reports", "--nprocs", 1, *options]
    return main(list(map(str, words)))


def mapped(data, out, *options, **keywords):
    assert run(data, out, *options, **keywords) == 0
    return load_results(out, "01")


def assert_recovered(session, truth):
    """The map must put right at least half of what the template has wrong."""
    cortex = truth >= 0
    wrong = [
        np.mean(found[cortex] != truth[cortex])
        for found in (session.labels(), session.template.labels)
    ]
    assert wrong[0] < wrong[1] / 2
    assert (session.labels()[~cortex] == -1).all()


def both_sides(out, pattern):
    sides = [only(out, pattern.format(side)) for side in "LR"]
    return np.concatenate([nib.load(path).darrays[0].data for path in sides])


@pytest.fixture(scope="module")
def scans():
    return [planted(seed=seed) for seed in range(2)]


@pytest.fixture(scope="module")
def study(scans, tmp_path_factory):
    root = tmp_path_factory.mktemp("gifti")
    for name, (_, values, confounds) in zip((FIRST, SECOND), scans, strict=True):
        write_bids(root / "data", name, GIFTI, values, confounds)
    return root / "data", mapped(root / "data", root / "out")


def test_planted_borders_are_found_and_fit_the_retest_better_than_the_template(study, scans):
    results = study[1]
    for session in results.sessions:
        assert_recovered(session, scans[0][0])
    (score,) = results.scores.itertuples()
    assert (score.scope, score.retest) == ("between-session", "ses-2")
    cortex = scans[0][0] >= 0
    same = results.first.labels() == results.retests[0].labels()
    assert score.agreement == pytest.approx(same[cortex].mean())
    assert score.homogeneity > 1.2 * score.homogeneity_fixed
    assert not results.record["Notes"]
    assert len(load_table(results.out_dir, "scores", "template")) == 1


def test_the_files_hold_what_python_gives(study):
    first = study[1].first
    out, name = (
        first.out_dir,
        "sub-01_ses-1_task-rest_hemi-{}_space-fsaverage4_atlas-Yeo17_seg-template",
    )
    np.testing.assert_array_equal(both_sides(out, f"{name}_dseg.label.gii"), first.labels() + 1)
    confidence = both_sides(out, f"{name}_desc-confidence_probseg.shape.gii")
    np.testing.assert_array_equal(confidence, first.confidence)
    assert nib.load(first.image()).labeltable.get_labels_as_dict()[17] == "DefaultB"
    networks = first.networks()
    assert networks[["area", "template_area"]].sum().tolist() == pytest.approx([1, 1], abs=1e-4)
    np.testing.assert_allclose(networks["within"], np.diag(first.connectivity()), atol=1e-6)
    areas = COARSE.areas @ np.nan_to_num(first.membership)
    np.testing.assert_allclose(areas / areas.sum(), networks["area"], atol=1e-4)
    # The planted networks are independent, and explain a fifth of their vertices' variance.
    assert networks["within"].mean() == pytest.approx(0.2, abs=0.07)


def test_one_scan_as_cifti_and_as_gifti_gives_one_map_whatever_its_retest(study, scans, tmp_path):
    write_bids(tmp_path / "data", FIRST, CIFTI, *scans[0][1:])
    results, expected = mapped(tmp_path / "data", tmp_path / "out"), study[1].first
    np.testing.assert_array_equal(results.first.labels(), expected.labels())
    np.testing.assert_array_equal(results.first.confidence, expected.confidence)
    image, source = nib.load(results.first.image()), nib.load(only(tmp_path, f"*{CIFTI}"))
    assert image.header.get_axis(1) == source.header.get_axis(1)
    labels = expected.labels()
    np.testing.assert_array_equal(image.get_fdata()[0], np.r_[labels[labels >= 0] + 1, [0] * 8])
    (score,) = results.scores.itertuples()
    assert (score.scope, score.clustered, score.retest) == (
        "within-session",
        "first half",
        "second half",
    )
    assert score.homogeneity > score.homogeneity_fixed
    assert results.clustered.image() is None


def test_a_volume_is_mapped_within_its_mask(tmp_path):
    cortex = volume()
    truth, values, confounds = planted(cortex)
    path = write_bids(tmp_path / "data", FIRST, NIFTI, values, confounds, cortex)
    mask = np.ones(cortex.grid.shape, np.uint8)
    mask[:, :, 23:] = 0
    name = path.with_name(path.name.replace("preproc_bold", "brain_mask"))
    nib.Nifti1Image(mask, cortex.grid.affine).to_filename(name)
    first = mapped(tmp_path / "data", tmp_path / "out").first
    seen = cortex.points[:, 2] < 66
    assert_recovered(first, np.where(seen, truth, -1))
    assert first.quality["mean_coverage"] == pytest.approx(seen.mean())
    image = nib.load(first.image())
    np.testing.assert_array_equal(image.affine, cortex.grid.affine)
    np.testing.assert_array_equal(image.get_fdata().ravel("F")[cortex.places], first.labels() + 1)


def test_a_noisy_retest_gets_no_map_and_the_record_says_why(study, scans, tmp_path):
    _, values, confounds = scans[0]
    write_bids(tmp_path / "data", FIRST, GIFTI, values, confounds)
    noise = np.random.default_rng(0).standard_normal(values.shape, np.float32)
    write_bids(tmp_path / "data", SECOND, GIFTI, noise, scans[1][2])
    results = mapped(tmp_path / "data", tmp_path / "out")
    np.testing.assert_array_equal(results.first.labels(), study[1].first.labels())
    (retest,) = results.retests
    assert results.record["Notes"] == [f"ses-2 has no map. {retest.problem}"]
    assert results.scores["agreement"].isna().all()
    assert not list((tmp_path / "out").rglob("*ses-2*.gii"))
    with pytest.raises(InputError, match="ses-2 has no map"):
        retest.labels()


def test_a_map_and_an_atlas_share_one_reading(study, tmp_path, monkeypatch):
    def logged(path):
        with (tmp_path / "read").open("a") as log:  # the work is done in another process
            log.write(f"{path.name}\n")
        return read_pair(path)

    monkeypatch.setattr(gifti, "read_pair", logged)
    options = ["--atlas", "Schaefer100x7", "--methods", "none", "--session-label", "1"]
    assert run(study[0], tmp_path / "out", *options) == 0
    assert (tmp_path / "read").read_text().split() == [f"sub-01_{FIRST}_{GIFTI}"]
    assert (
        load_results(tmp_path / "out", "01", atlas="Schaefer100x7").first.correlation().size == 1e4
    )


@pytest.mark.thorough
def test_neither_analysis_is_changed_by_the_other(study, tmp_path):
    atlas = ["--atlas", "Schaefer100x7", "--methods", "template"]
    assert run(study[0], tmp_path / "both", *atlas) == 0
    assert (
        main([str(study[0]), str(tmp_path / "alone"), "participant", "--no-reports", *atlas]) == 0
    )
    assert tables(tmp_path / "both") == tables(tmp_path / "alone") | tables(study[1].out_dir)


def test_a_users_template_keeps_its_numbers_names_and_colours(study, tmp_path):
    table = built_in_table("Yeo17")
    table = table.assign(index=3 * table["index"], name=table["name"] + " <&>")
    for entities, extension, content in COARSE.encoded(built_in_labels("Yeo17", COARSE), table):
        (tmp_path / f"atlas-Mine_hemi-{entities['hemi']}_dseg{extension}").write_bytes(content)
    template = tmp_path / "atlas-Mine_hemi-L_dseg.label.gii"
    first = mapped(study[0], tmp_path / "out", template=template).first
    written = both_sides(tmp_path / "out", "*ses-1*hemi-{}*atlas-Mine_seg-template_dseg.label.gii")
    np.testing.assert_array_equal(written, 3 * (study[1].first.labels() + 1))
    pd.testing.assert_frame_equal(
        first.clusters(), table[["index", "name", "color"]], check_dtype=False
    )


@pytest.mark.thorough
@pytest.mark.parametrize("is_member", [False, True])
def test_a_cohorts_template_does_not_score_its_own_members(study, scans, tmp_path, is_member):
    table, truth = built_in_table("Yeo17"), scans[0][0]
    shares = (truth[:, None] == np.arange(17)).astype(float)
    for entities, extension, content in COARSE.encoded(shares, names=list(table["name"])):
        (tmp_path / f"hemi-{entities['hemi']}_atlas-Ours_probseg{extension}").write_bytes(content)
    about = {"Networks": table.to_dict("records"), "Subjects": ["01"]}
    about["Scans"] = study[1].record["Scans"][:1] if is_member else ["another"]
    (tmp_path / "hemi-L_atlas-Ours_probseg.json").write_text(json.dumps(about))
    template = tmp_path / "hemi-L_atlas-Ours_probseg.shape.gii"
    results = mapped(study[0], tmp_path / "out", template=template)
    assert np.mean(results.first.labels() == truth) > 0.9
    assert results.scores["agreement"].isna().all() == is_member


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("mesh", "ending"),
    [
        ("fsaverage5", "hemi-L_space-fsaverage5_bold.func.gii"),
        ("fsaverage6", "hemi-L_space-fsaverage_den-41k_bold.func.gii"),
        ("fsLR", "hemi-L_space-fsLR_den-32k_bold.func.gii"),
        ("fsLR", CIFTI),
    ],
)
def test_borders_are_found_on_every_mesh(mesh, ending, tmp_path):
    truth, values, confounds = planted(Surface(mesh))
    write_bids(tmp_path / "data", "task-rest", ending, values, confounds, tr=3.0)
    # Other resamplings of the run, which are never opened.
    for other in (NIFTI, "hemi-L_space-fsnative_bold.func.gii", CIFTI.replace("91k", "170k")):
        (tmp_path / f"data/sub-01/func/sub-01_task-rest_{other}").write_text("unused")
    first = mapped(tmp_path / "data", tmp_path / "out").first
    assert_recovered(first, truth)
    assert first.entities["space"] == mesh


@pytest.mark.thorough
def test_the_hcps_runs_are_joined_and_scored_against_each_other(tmp_path):
    rows = ["subject,run,tr,path"]
    for seed, name in enumerate(("LR", "RL")):
        truth, values, _ = planted(seed=seed, volumes=400, nuisance=False)
        if seed:
            values[:, np.flatnonzero(truth >= 0)[:50]] = 7
        write_cifti(
            path := tmp_path / f"rfMRI_REST1_{name}_Atlas_MSMAll_hp2000_clean.dtseries.nii", values
        )
        rows.append(f"01,{name},0.72,{path.name}")
    (tmp_path / "scans.csv").write_text("\n".join(rows))
    results = mapped(tmp_path / "scans.csv", tmp_path / "out", "--denoise", "none")
    truth[np.flatnonzero(truth >= 0)[:50]] = -1
    assert_recovered(results.first, truth)
    assert results.scores[["clustered", "retest"]].to_numpy().tolist() == [["dir-LR", "dir-RL"]]
    assert results.first.quality["minutes_kept"] == pytest.approx(9.6)


@pytest.mark.thorough
def test_xcpds_denoised_runs_are_used_without_their_concatenation(tmp_path):
    ending, runs = "space-fsLR_den-91k_desc-denoised_bold.dtseries.nii", []
    for number in (1, 2):
        truth, values, _ = planted(seed=number, nuisance=False)
        runs.append(values[3:])
        path = write_bids(tmp_path / "data", f"task-rest_run-{number}", ending, values[3:])
        smoothed = ending.replace("denoised", "denoisedSmoothed")
        write_bids(tmp_path / "data", f"task-rest_run-{number}", smoothed, values[3:])
        flags = "\n".join(["framewise_displacement", *"111", *"0" * len(runs[-1])])
        path.with_name(f"sub-01_task-rest_run-{number}_outliers.tsv").write_text(flags)
    write_bids(tmp_path / "data", "task-rest", ending, np.vstack(runs))
    first = mapped(tmp_path / "data", tmp_path / "out").first
    assert_recovered(first, truth)
    assert (first.quality["volumes_kept"], first.quality["dropped_motion"]) == (234, 6)


@pytest.mark.thorough
def test_training_sessions_make_one_map(study, tmp_path):
    shutil.copytree(study[0], tmp_path / "data")
    truth, values, confounds = planted(seed=3)
    write_bids(tmp_path / "data", "ses-3_task-rest", GIFTI, values, confounds)
    results = mapped(tmp_path / "data", tmp_path / "out", "--train-sessions", 1, 2)
    assert results.scores[["clustered", "retest"]].to_numpy().tolist() == [["ses-1+2", "ses-3"]]
    np.testing.assert_array_equal(results.session(1).labels(), study[1].first.labels())
    assert np.mean(results.first.labels() == truth) > np.mean(results.session(1).labels() == truth)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("ending", "options", "message"),
    [
        ("hemi-L_space-fsnative_bold.func.gii", [], "needs fsLR, fsaverage4, 5 or 6, or an adult"),
        (GIFTI, ["--mem-mb", "260"], "MB"),
        (GIFTI, ["--atlas", "Power264"], "no NIfTI run for atlas Power264"),
    ],
)
def test_what_cannot_be_mapped_is_refused(scans, tmp_path, capfd, ending, options, message):
    write_bids(tmp_path / "data", FIRST, ending, *scans[0][1:])
    assert run(tmp_path / "data", tmp_path / "out", *options) != 0
    assert message in capfd.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize("ending", [GIFTI, CIFTI, NIFTI])
def test_the_validator_finds_no_error(ending, tmp_path):
    geometry = volume() if ending == NIFTI else COARSE
    write_bids(tmp_path / "data", FIRST, ending, *planted(geometry)[1:], geometry)
    assert run(tmp_path / "data", tmp_path / "out") == 0
    command = [Path(sys.executable).with_name("bids-validator-deno"), "--json", tmp_path / "out"]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    report = json.loads(subprocess.run(command, capture_output=True, env=environment).stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []


@pytest.mark.thorough
def test_nilearn_opens_the_map(study):
    from nilearn.surface import load_surf_data

    first = study[1].first
    np.testing.assert_array_equal(load_surf_data(first.image()), first.labels()[:2562] + 1)


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("wb_command"), reason="needs Workbench")
def test_workbench_averages_the_run_within_its_map(scans, tmp_path):
    bold = write_bids(tmp_path / "data", FIRST, CIFTI, *scans[0][1:])
    first, result = mapped(tmp_path / "data", tmp_path / "out").first, tmp_path / "a.ptseries.nii"
    subprocess.check_call(
        ["wb_command", "-cifti-parcellate", bold, first.image(), "COLUMN", result]
    )
    means = nib.load(result)
    assert list(means.header.get_axis(1).name) == first.named_labels().names
    expected = scans[0][1][:, first.labels() == 0].mean(axis=1)
    np.testing.assert_allclose(means.get_fdata()[:, 0], expected, rtol=1e-5)
