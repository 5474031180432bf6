import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.signal import create_cosine_drift
from studies import AFFINE, MOTION, NAMES, only, read_tsv, tables, write_tsv

from cord_fmri import extract_timeseries
from cord_fmri.inputs.settings import STRATEGIES

STEM = "sub-01_task-rest"


def expand(table):
    change = table.diff().fillna(0)
    return pd.concat([table, change, table**2, change**2], axis=1)


def design(table, strategy):
    tissue = table[["white_matter", "csf", "global_signal"]]
    return {
        "simple": pd.concat([expand(table[MOTION]), tissue.iloc[:, :2]], axis=1),
        "simple+gsr": pd.concat([expand(table[MOTION]), tissue], axis=1),
        "36P": pd.concat([expand(table[MOTION]), expand(tissue)], axis=1),
        "motion": table[MOTION],
        "none": table[[]],
    }[strategy].to_numpy()


def least_squares(raw, confounds, kept, high_pass=1 / 128, first_drift=0):
    drifts = create_cosine_drift(high_pass, 2.0 * np.arange(len(raw)))
    drifts = np.c_[drifts[:, first_drift:-1], drifts[:, -1]]
    scaled = (confounds - confounds.mean(axis=0)) / confounds.std(axis=0)
    X, expected = np.column_stack([scaled, drifts])[kept], np.full(raw.shape, np.nan)
    expected[kept] = raw[kept] - X @ np.linalg.lstsq(X, raw[kept])[0]
    return expected


def denoised(study):
    return read_tsv(only(study.out, "*_stat-mean_timeseries.tsv")).to_numpy()


def edit_confounds(study, change):
    path = only(study.data, "*confounds*.tsv")
    write_tsv(path, table := change(read_tsv(path)))
    return table


@pytest.mark.parametrize("strategy", ["simple", "simple+gsr", "36P", "motion", "none"])
def test_cleaned_series_equal_least_squares_with_censoring_at_both_ends(study, strategy):
    bold = study.add_run(STEM)
    moved, unsteady = np.isin(np.arange(150), [2, 40, 41, 90, 148, 149]), np.arange(150) < 2
    columns = {"framewise_displacement": np.r_[np.nan, 0.1 + moved[1:]]}
    for volume, name in enumerate(["non_steady_state_outlier00", "NonSteadyStateOutlier01"]):
        columns[name] = 1 * (np.arange(150) == volume)
    table = edit_confounds(study, lambda table: table.assign(**columns))
    assert study.run("--denoise", strategy) == 0
    raw = extract_timeseries(bold, study.atlas).to_numpy()
    expected = least_squares(raw, design(table, strategy), ~moved & ~unsteady)
    np.testing.assert_allclose(denoised(study), expected, atol=1e-4)
    figures = study.record()["Samples"][0]["Quality"]
    assert (figures["dropped_dummy"], figures["dropped_motion"]) == (2, 6)
    assert figures["minutes_kept"] == pytest.approx(142 * 2 / 60)
    assert figures["mean_fd"] == pytest.approx(0.1 + 6 / 148)
    assert figures["n_regressors"] == design(table, strategy).shape[1] + 4 + 1
    assert figures["n_effective"] <= 142 - figures["n_regressors"]


@pytest.mark.thorough
def test_options_set_the_dummy_scans_the_censoring_and_the_drifts(study):
    bold = study.add_run(STEM)
    # A turn of 0.007 radians moves the edge of a 50 mm head by 0.35 mm.
    table = edit_confounds(study, lambda t: t.assign(rot_x=t.rot_x + 0.007 * (t.index >= 60)))
    assert study.run("--dummy-scans", "5", "--fd-thresh", "0.3", "--high-pass", "0.02") == 0
    kept = (np.arange(150) >= 5) & (np.arange(150) != 60)
    raw = extract_timeseries(bold, study.atlas).to_numpy()
    expected = least_squares(raw, design(table, "simple"), kept, 0.02)
    np.testing.assert_allclose(denoised(study), expected, atol=1e-4)


@pytest.mark.thorough
def test_dropped_volumes_influence_nothing(study):
    bold = study.add_run(STEM)
    edit_confounds(study, lambda t: t.assign(framewise_displacement=1.0 * (t.index % 31 == 30)))
    assert study.run("--dummy-scans", "3") == 0
    before, data = tables(study.out), nib.load(bold).get_fdata(dtype=np.float32)
    data[..., 30::31] *= 50
    data[..., :3] += 1e4
    nib.Nifti1Image(data, AFFINE).to_filename(bold)
    assert study.run("--dummy-scans", "3") == 0
    assert tables(study.out) == before


@pytest.mark.thorough
@pytest.mark.parametrize("version", ["fmriprep-20.1.0", "fmriprep-21.0.2", "older"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_on_real_confounds(study, shared_data, version, strategy):
    folder = shared_data / "confounds" / version
    table = read_tsv(only(folder, "*.tsv"))
    bold = study.add_run(STEM, volumes=len(table))
    only(study.data, "*confounds*").unlink()
    for path in folder.iterdir():
        (bold.parent / f"{STEM}_desc{path.name.split('_desc')[1]}").write_bytes(path.read_bytes())
    assert study.run("--denoise", strategy) == 0
    if strategy == "acompcor":
        used = json.loads(only(study.out, "*mean_timeseries.json").read_text())["Regressors"]
        components = [name for name in used if "comp_cor" in name]
        if version != "older":
            about = json.loads(only(folder, "*.json").read_text())
            assert [about[name]["Mask"] for name in components] == ["WM"] * 5 + ["CSF"] * 5
        confounds = np.c_[expand(table[MOTION]).iloc[:, :12], table[components]]
        confounds = np.c_[confounds, table.filter(regex=r"^cosine")]
    else:
        confounds = design(table, strategy)
    kept = ~(table["framewise_displacement"] > 0.5).to_numpy()
    # fMRIPrep's cosines take the place of as many of ours.
    given = table.filter(regex=r"^cosine").shape[1] if strategy == "acompcor" else 0
    raw = extract_timeseries(bold, study.atlas).to_numpy()
    expected = least_squares(raw, confounds, kept, first_drift=given)
    np.testing.assert_allclose(denoised(study), expected, atol=1e-3)


@pytest.mark.thorough
def test_tables_and_sidecars_saved_on_windows_read_alike(study):
    study.add_run(STEM)
    assert study.run() == 0
    before, path = tables(study.out), only(study.data, "*confounds*.tsv")
    text = path.read_text().upper().replace("\t", ";").replace(".", ",").replace("\n", "\r\n")
    path.write_bytes(f"\ufeff{text};;;;;;;;\r\n\r\n".encode())
    only(study.data, "*bold.json").write_bytes('{"RepetitionTime": "2"}\r\n'.encode("utf-16"))
    assert study.run() == 0
    assert tables(study.out) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.drop(columns="csf"), ["no column csf", "would work: motion, none"]),
        (lambda t: t.assign(csf=np.nan), ["n/a in 150 of 150 rows", "csf", "motion, none"]),
        (lambda t: t.assign(rot_x=t.rot_x.where(t.index != 0)), ["data row 1", "rot_x"]),
        (lambda t: t.assign(rot_x_derivative1=t.rot_x.where(t.index != 9)), ["data row 10"]),
        (lambda t: t.assign(csf=t.csf.astype(object).where(t.index != 3, "oops")), ["oops"]),
        (lambda t: t[:-1], ["149 rows", "150 volumes"]),
    ],
)
def test_unusable_confounds_are_refused(study, capsys, change, words):
    study.add_run(STEM)
    edit_confounds(study, change)
    assert study.run() == 1
    message = capsys.readouterr().err
    assert all(word in message for word in [*words, f"{STEM}_desc-confounds_timeseries.tsv"])
    assert not list(study.out.glob("sub-*"))


@pytest.mark.thorough
def test_another_runs_confounds_are_never_used(study, capsys):
    study.add_run(STEM)
    study.add_run(f"{STEM}_run-2")
    only(study.data, "*run-2_desc-confounds*").unlink()
    assert study.run() == 1
    assert "has no confounds table of its own" in capsys.readouterr().err
    assert study.run("--denoise", "none") == 0
    assert "nothing was censored" in study.record()["Notes"][0]


@pytest.mark.thorough
def test_a_short_run_is_skipped_and_the_others_are_cleaned_apart_and_pooled(study, capsys):
    for run, volumes in enumerate((100, 30, 80), 1):
        study.add_run(f"sub-01_ses-1_task-rest_run-{run}", volumes)
    study.add_run("sub-01_ses-2_task-rest")
    assert study.run("--correlation", "pearson", "--outputs", "all") == 0
    assert "30 of its 30 volumes are left, too few for 27 regressors" in capsys.readouterr().out
    assert len(study.record()["Skipped"]) == 1 and study.scores()["volumes_kept"][0] == 180
    first = study.out / "sub-01" / "ses-1"
    pooled = pd.concat(map(read_tsv, first.rglob("*whitened_timeseries.tsv")))
    found = read_tsv(only(first, "*pearsoncorrelation_relmat.tsv"))[NAMES]
    np.testing.assert_allclose(found, pooled.corr(), atol=1e-5)


@pytest.mark.thorough
def test_a_short_session_is_skipped_unless_it_was_named_first(study, capsys):
    study.add_run("sub-01_ses-1_task-rest")
    study.add_run("sub-01_ses-2_task-rest", volumes=55)
    assert study.run("--session-label", "2", "1") == 1
    assert "110 s are left, under --min-time 120" in capsys.readouterr().err
    assert study.run() == 0
    assert (study.record()["Scope"], list(study.record()["Skipped"])) == (
        "within-session",
        ["ses-2"],
    )
    assert study.run("--min-time", "100") == 0
    assert study.record()["Scope"] == "between-session" and not list(study.out.rglob("*part1*"))


@pytest.mark.thorough
def test_unusable_regions_are_kept_as_na(study):
    bold = study.add_run(STEM)
    data = nib.load(bold).get_fdata(dtype=np.float32)
    data[:3, :4, :4] = 700.1  # constant
    data[:3, :4, 4:] = np.nan
    data[:2, 4:, :4] = np.nan  # all but one of seven voxels
    nib.Nifti1Image(data, AFFINE).to_filename(bold)
    for options, lost in (([], 3), (["--min-coverage", "0.1"], 2)):
        assert study.run(*options) == 0
        nodes = read_tsv(only(study.out, "*_seg-stable_nodes.tsv"))
        assert nodes["cluster"].isna().tolist() == [True] * lost + [False] * (12 - lost)
        assert nodes["coverage"][:4].tolist() == pytest.approx([1, 0, 1 / 7, 1])
        assert np.isnan(denoised(study)).all(axis=0).sum() == lost


@pytest.mark.thorough
def test_spikes_in_an_image_are_censored_and_counted(study):
    bold = study.add_run(STEM)
    data = nib.load(bold).get_fdata(dtype=np.float32)
    data[..., [30, 100]] += 200
    nib.Nifti1Image(data, AFFINE).to_filename(bold)
    assert study.run("--low-pass", "0.2", "--confounds", "global_*") == 0
    assert np.flatnonzero(np.isnan(denoised(study)[:, 0])).tolist() == [30, 100]
    assert study.scores()["dropped_outlier"][0] == 1  # the score is of the first half
    sidecar = json.loads(only(study.out, "*mean_timeseries.json").read_text())
    assert "global_signal" in sidecar["Regressors"]


@pytest.mark.thorough
def test_an_empty_mask_skips_its_run_and_a_poor_one_is_reported(study, capsys):
    for run in (1, 2, 3):
        study.add_run(f"{STEM}_run-{run}")
    mask = np.zeros((8, 8, 8), np.uint8)
    nib.Nifti1Image(mask, AFFINE).to_filename(only(study.data, "*run-1*mask*"))
    mask[3:] = 1
    nib.Nifti1Image(mask, AFFINE).to_filename(only(study.data, "*run-2*mask*"))
    assert study.run() == 0
    record, printed = study.record(), "".join(capsys.readouterr())
    assert list(record["Skipped"].values()) == ["only 0 of its 12 regions have a usable signal"]
    (note,) = [note for note in record["Notes"] if "lacks 4 regions" in note]
    assert "run-2" in note and "lacks 4 regions" in " ".join(printed.split())
