import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, LabelAxis, SeriesAxis
from sklearn.metrics import adjusted_rand_score
from studies import AFFINE, NAMES, NETWORKS, network_series, only, read_tsv, tables, write_tsv

from cord_fmri import load_results
from cord_fmri.cli.app import main


def label_atlas(folder, name="atlas-Toy_dseg"):
    """Twelve blocks around the toy spheres."""
    x, y, z = np.indices((8, 8, 8))
    labels = np.int16(1 + 4 * np.digitize(x, [3, 6]) + 2 * (y > 4) + (z > 4))
    folder.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(labels, AFFINE).to_filename(path := folder / f"{name}.nii.gz")
    table = pd.DataFrame({"index": range(1, 13), "label": NAMES, "network_label": NETWORKS})
    write_tsv(folder / f"{name}.tsv", table)
    return path


def two_sessions(study, tail="", **options):
    return [
        study.add_series(f"sub-01_ses-{session}_task-rest{tail}", **options) for session in "12"
    ]


def test_a_label_image_gives_networks_coordinates_and_an_image(study):
    study.add_subject()
    assert study.run("--atlas", label_atlas(study.folder), atlas=False) == 0
    first = load_results(study.out, "sub-01").first
    assert adjusted_rand_score(first.labels(), NETWORKS) == 1
    assert first.nodes().loc[0, ["name", "x", "y", "z", "network"]].tolist() == [
        "a0",
        -12,
        -8,
        -8,
        "0",
    ]
    assert set(np.unique(nib.load(first.image()).dataobj)) == {1, 2, 3}


@pytest.mark.thorough
def test_cifti_runs_with_a_dlabel_atlas(study):
    models = BrainModelAxis.from_surface(np.arange(36), 36, "CortexLeft")
    for subject in ("01", "02"):
        for bold in study.add_subject(subject):
            values = np.repeat(network_series(study.rng(None), 150), 3, axis=1)
            name = bold.name.split("_space")[0] + "_space-fsLR_den-91k_bold"
            nib.Cifti2Image(values, (SeriesAxis(0, 1, 150), models)).to_filename(
                bold.parent / f"{name}.dtseries.nii"
            )
            (bold.parent / f"{name}.json").write_text('{"RepetitionTime": 2}')
    names = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", *NAMES])}
    labels = np.float32(np.repeat(np.arange(1, 13), 3)[None])
    atlas = study.folder / "Toy.dlabel.nii"
    nib.Cifti2Image(labels, (LabelAxis(["x"], [names]), models)).to_filename(atlas)
    for level in ("participant", "group"):
        options = "--atlas", atlas, "--outputs", "all"
        assert study.run(*options, atlas=False, level=level, reports=True) == 0
    first = load_results(study.out, "01").first
    assert adjusted_rand_score(first.labels(), NETWORKS) == 1 and first.entities["space"] == "fsLR"
    painted = nib.load(only(study.out / "sub-01" / "ses-1", "*CORD_dseg.dlabel.nii")).get_fdata()
    assert np.array_equal(painted[0, ::3], first.labels("CORD") + 1)


def test_extracted_series_need_no_flag_and_are_not_denoised_again(study):
    values = network_series(study.rng(0), 150) + np.linspace(50, 51, 150)[:, None]
    values[:, 0], values[:, 5], values[70] = 0, np.nan, np.nan
    study.add_series("sub-01_ses-1_task-rest", values)
    study.add_series("sub-01_ses-2_task-rest")
    assert study.run(atlas=False) == 0
    results = load_results(study.out, 1)
    values[:, 0] = np.nan
    np.testing.assert_allclose(results.first.runs[0].timeseries(), values, rtol=1e-6)
    assert results.scores.loc[0, ["n_rois", "dropped_missing"]].tolist() == [10, 1]
    assert results.settings["denoise"] is None
    assert results.first.image() is None and results.first.clusters()["size"].sum() == 10


@pytest.mark.thorough
@pytest.mark.parametrize("header", ["names", "shuffled", "positions", "other names"])
def test_an_image_gives_extracted_series_their_places(study, header):
    order = np.random.default_rng(0).permutation(12) if header == "shuffled" else np.arange(12)
    names = {"positions": list(range(12)), "other names": list("ABCDEFGHIJKL")}.get(header)
    for session in "12":
        values = network_series(study.rng(None), 150)[:, order]
        study.add_series(f"sub-01_ses-{session}_task-rest", values, names or np.array(NAMES)[order])
    assert study.run("--atlas", label_atlas(study.folder, "mine"), atlas=False) == 0
    first = load_results(study.out, "01", atlas="Toy").first
    assert adjusted_rand_score(first.labels(), first.nodes()["x"]) == 1 and first.image().exists()


def test_series_that_do_not_fit_their_atlas_or_each_other_are_refused(study, capsys):
    study.add_series("sub-01_ses-1_task-rest")
    study.add_series("sub-01_ses-2_task-rest", network_series(study.rng(0), 150)[:, 1:], range(11))
    assert study.run(atlas=False) == 1
    assert "do not have the same regions" in capsys.readouterr().err
    assert study.run("--atlas", label_atlas(study.folder), atlas=False) == 1
    assert "do not match the 12 regions" in capsys.readouterr().err


@pytest.mark.thorough
def test_several_atlases_or_cleanings_need_a_choice(study, capsys):
    two_sessions(study, "_seg-Gordon")
    two_sessions(study, "_seg-Glasser")
    label_atlas(study.data / "atlases" / "atlas-Gordon", "atlas-Gordon_space-MNI152NLin6Asym_dseg")
    assert study.run(atlas=False) == 1
    assert "Glasser, Gordon" in capsys.readouterr().err
    assert study.run("--atlas", "gordon", atlas=False) == 0
    assert load_results(study.out, "01", atlas="Gordon").first.image().exists()
    two_sessions(study, "_seg-Gordon_desc-denoiseSimple")
    assert study.run("--atlas", "Gordon", atlas=False) == 1
    assert "cleaned in several ways" in capsys.readouterr().err


@pytest.mark.thorough
def test_xcp_d_series_get_their_true_times_whether_censored_or_interpolated(study):
    values, moved = network_series(study.rng(0), 160), np.arange(160) % 20 == 7
    found = []
    for rows in (values, values[~moved]):
        path = study.add_series("sub-01_task-rest_space-fsLR_seg-Toy", rows, Sources=[])
        write_tsv(
            path.with_name("sub-01_task-rest_outliers.tsv"),
            pd.DataFrame({"framewise_displacement": 1 * moved}),
        )
        write_tsv(
            path.with_name("sub-01_task-rest_motion.tsv"),
            pd.DataFrame({"framewise_displacement": 0.1 + moved}),
        )
        image = path.with_name("sub-01_task-rest_space-fsLR_den-91k_desc-denoised_bold.json")
        image.write_text('{"RepetitionTime": 2}')
        assert study.run(atlas=False) == 0
        found.append(tables(study.out))
    assert found[0] == found[1]
    written = read_tsv(only(study.out, "*mean_timeseries.tsv"))
    assert np.array_equal(written.isna().all(axis=1), moved)


@pytest.mark.thorough
def test_runs_that_xcp_d_also_joined_count_once(study):
    for tail in ("_run-1", "_run-2", ""):
        two_sessions(study, tail)
    assert study.run(atlas=False) == 0
    assert study.scores()["volumes_kept"][0] == 300


def test_names_that_a_spreadsheet_would_run_stay_text(study):
    names = ["=1+1", "@x", "<b>", "007", "NA", *NAMES[5:]]
    two_sessions(study, names=names)
    assert study.run(atlas=False) == 0
    assert "\t'=1+1\t" in only(study.out / "sub-01" / "ses-1", "*CORD_nodes.tsv").read_text()
    first = load_results(study.out, "01").first
    assert first.nodes()["name"].tolist() == first.correlation().columns.tolist() == names


@pytest.mark.thorough
def test_real_giga_connectome_output(shared_data, tmp_path):
    source = shared_data / "other-pipelines" / "giga_connectome"
    assert main([str(source), str(tmp_path), "participant", "--no-reports"]) == 0
    first = load_results(tmp_path, "1").first
    given = sorted(source.glob("sub-1/ses-timepoint1/func/*.tsv"))
    np.testing.assert_allclose(first.runs[0].timeseries(), read_tsv(given[0]), rtol=1e-6)
    stated = [
        json.loads(path.read_text()) for path in source.glob("sub-1/ses-timepoint1/func/*.json")
    ]
    assert first.quality["n_regressors"] == sum(len(run["ConfoundRegressors"]) for run in stated)
    assert first.quality["minutes_kept"] == pytest.approx(sum(len(read_tsv(p)) for p in given) / 30)


@pytest.mark.thorough
@pytest.mark.parametrize(("cohort", "least", "most"), [("nyu", 45, 75), ("kirby", 160, 210)])
def test_real_series_have_their_true_effective_size(shared_data, tmp_path, cohort, least, most):
    arguments = [shared_data / "retest" / cohort, tmp_path, "participant", "--participant-label=01"]
    assert main([*map(str, arguments), "--no-reports"]) == 0
    first = load_results(tmp_path, "01").first
    size, regions = first.quality["n_effective"], first.quality["usable_rois"]
    assert least < size < most
    assert first.details("CORD")["AlphaTheory"] == pytest.approx(
        2 * np.sqrt(np.log(regions) / size)
    )


@pytest.mark.thorough
@pytest.mark.parametrize(("spelling", "whole"), [("{}", False), ("{}.0", False), ("{}", True)])
def test_a_header_of_label_numbers_is_no_volume(study, spelling, whole):
    order = np.array([11, 0, 3, 2, 7, 6, 5, 9, 10, 1, 8])  # and one region is absent
    for session in "12":
        values = network_series(study.rng(None), 150)[:, order]
        values = np.rint(100 * values).astype(int) if whole else values
        study.add_series(
            f"sub-01_ses-{session}_task-rest", values, [spelling.format(i + 1) for i in order]
        )
    assert study.run("--atlas", label_atlas(study.folder), atlas=False) == 0
    first = load_results(study.out, "01").first
    labels = first.labels()
    assert first.quality["volumes_kept"] == 150 and np.flatnonzero(labels < 0).tolist() == [4]
    assert adjusted_rand_score(labels[order], NETWORKS[order]) == 1


@pytest.mark.thorough
def test_sessions_are_matched_by_the_names_of_their_columns(study):
    _, retest = two_sessions(study)
    table = read_tsv(retest)
    write_tsv(retest, table.assign(a2=np.nan))
    assert study.run(atlas=False) == 0
    before = tables(study.out)
    write_tsv(retest, table.drop(columns="a2").iloc[:, ::-1])
    assert study.run("--denoise", "36P", atlas=False) == 0
    assert study.record()["Notes"] == [
        "These series were already cleaned, so --denoise had no effect."
    ]
    assert tables(study.out).keys() == before.keys()
    for name, content in before.items():
        (study.folder / "before.tsv").write_bytes(content)
        pd.testing.assert_frame_equal(
            read_tsv(study.out / name), read_tsv(study.folder / "before.tsv"), atol=1e-6
        )
