"""What is assumed of a run's numbers is tested on them, and real scans pass untouched."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, filtfilt, lfilter
from studies import MOTION, network_series, write_tsv
from synthetic_runs import clean, edges, haemodynamic

from cord_fmri import InputError, analyse, extract_timeseries
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles, resolve_atlas
from cord_fmri.inputs.settings import Cleaning, Regions
from cord_fmri.signals import checks
from cord_fmri.signals.extracted import read_series, series_from_array

CLEANED = {"cleaned": True}


def series(seed, volumes=150):
    return lfilter([1], [1, -0.4], network_series(np.random.default_rng(seed), volumes), axis=0)


@pytest.mark.parametrize("cleaned", [True, False])
@pytest.mark.parametrize("lengths", [(150, 150), (40, 200, 90)])
def test_joined_runs_each_get_their_own_mean(lengths, cleaned):
    runs = [series(seed, length) for seed, length in enumerate(lengths)]
    rng = np.random.default_rng(0)
    joined = np.vstack([run + rng.normal(900, 8, 12) for run in runs])
    run = clean(joined, scan={"cleaned": cleaned}, high_pass=0)
    starts = np.cumsum(lengths)[:-1]
    assert np.flatnonzero(~run.kept).tolist() == starts.tolist()
    assert f"volume {starts[0] + 1}" in run.remarks[0]
    expected = np.vstack([part - part.mean(axis=0) for part in runs])
    np.testing.assert_allclose(edges(run.series(False)), edges(expected), atol=0.02)
    for half in run.halves(Cleaning(high_pass=0)):
        assert np.nanstd(half.series(False), axis=0).max() < 3


@pytest.mark.thorough
@pytest.mark.parametrize("regions", [3, 12, 100])
@pytest.mark.parametrize("memory", [0, 0.5, 0.9, 0.98])
def test_noise_spikes_and_drift_are_no_steps(regions, memory):
    rng, found = np.random.default_rng(regions), 0
    for _ in range(50):
        noise = rng.standard_normal((300, regions)) + 1.5 * rng.standard_normal((300, 1))
        values = lfilter([1], [1, -memory], noise, axis=0)
        values += np.outer(np.linspace(0, rng.uniform(0, 30), 300), rng.normal(size=regions))
        values[rng.integers(300)] += 50
        found += len(checks.steps_between_runs(values))
    assert found <= 2


def band_passed(seed, tr, seconds, global_signal=0):
    rng = np.random.default_rng(seed)
    values = haemodynamic(rng, tr, seconds) + global_signal * haemodynamic(rng, tr, seconds)[:, :1]
    return filtfilt(*butter(2, [0.005, 0.08], "bandpass", fs=1 / tr), values, axis=0)


@pytest.mark.parametrize("tr", [0.4, 0.8])
def test_a_censored_stretch_is_no_step_but_hides_none(tr):
    values = band_passed(0, tr, 400)
    for start in range(60, len(values) - 60, 90):
        values[start : start + 15] = np.nan
    assert not len(checks.steps_between_runs(values))
    values[160:] += np.linspace(-10, 10, 42)
    assert checks.steps_between_runs(values).tolist() == [165]


def test_a_tasks_long_blocks_are_no_steps():
    response = np.convolve(np.arange(300) // 60 % 2, [0.1, 0.4, 0.35, 0.15])[:300, None]
    for seed in range(5):
        values = haemodynamic(np.random.default_rng(seed), 2.0) + 6 * response
        assert not len(checks.steps_between_runs(values))


def test_the_slow_signal_of_a_short_run_is_neither_drift_nor_a_copy():
    for seed in range(5):
        assert checks.drift_share(900 + band_passed(seed, 0.8, 180)) < checks.DRIFT
        drowsy = band_passed(seed, 0.8, 120, 2), band_passed(seed + 5, 0.8, 600, 2)
        assert checks.agreement(*drowsy) < 0.4


@pytest.mark.parametrize("share", [0.05, 0.1, 0.4, 2])
@pytest.mark.parametrize("stated", [[(False, False), (False, True)], [(True, True)]])
def test_degrees_are_read_as_degrees_however_little_the_head_turns(share, stated):
    steps = np.random.default_rng(0).normal(0, 0.04, (300, 6))
    steps[:, 3:] *= share * 180 / np.pi / 50
    motion = steps + np.outer(np.linspace(0, 0.5, 300), np.ones(6))
    stated = [checks.Units(*units) for units in stated]
    assert checks.motion_units(np.roll(motion, 3 * stated[-1][0], axis=1), stated) == stated[-1]


@pytest.mark.parametrize(("baseline", "slope"), [(900, 6), (0, 6), (0, 30)])
def test_drift_is_removed_from_series_that_were_given_as_cleaned(baseline, slope):
    values = series(0, 300)
    raw = values + baseline + np.outer(np.linspace(0, slope, 300), np.linspace(0.5, 1.5, 12))
    run = clean(raw, scan=CLEANED)
    assert "still drifts" in run.remarks[0] and "cosines below" in run.nuisance.corrections[0]
    np.testing.assert_allclose(
        edges(run.series(False)), edges(clean(values).series(False)), atol=0.04
    )
    np.testing.assert_array_equal(clean(raw, scan=CLEANED, high_pass=0).series(False), raw)
    assert not clean(values + baseline, scan=CLEANED).remarks


def test_confounds_put_no_noise_back_into_filtered_series():
    rng = np.random.default_rng(1)
    values = filtfilt(*butter(4, 0.08, fs=0.5), series(1, 300), axis=0)
    table = pd.DataFrame(rng.normal(0, np.repeat([1e-2, 2e-4], 3), (300, 6)), columns=MOTION)
    run = clean(values, table=table, denoise="motion")
    power = np.abs(np.fft.rfft(run.series(False) * np.hanning(300)[:, None], axis=0)) ** 2
    assert power[90:].sum() < 1e-5 * power.sum() and "already filtered" in run.remarks[0]
    assert not clean(series(1, 300), table=table, denoise="motion").remarks
    moved = table.assign(framewise_displacement=1.0 * (np.arange(300) % 10 == 5))
    assert clean(values, table=moved, denoise="motion").nuisance.low_pass == run.nuisance.low_pass


@pytest.mark.parametrize(("tr", "thermal"), [(0.72, 0.05), (2.0, 0.1), (3.0, 0.1)])
def test_slice_timing_is_no_filter(tr, thermal):
    values = haemodynamic(np.random.default_rng(0), tr, thermal=thermal)
    shifted = (values[1:] + values[:-1]) / 2
    table = pd.DataFrame({"csf": np.sin(np.arange(len(shifted)))})
    assert not clean(shifted, tr, table, confounds=("csf",)).remarks


@pytest.mark.parametrize(("own", "other"), [("7", "17"), ("17", "7")])
def test_schaefers_two_orders_are_told_apart(own, other):
    right, wrong = (resolve_atlas(Regions(f"Schaefer100x{count}")) for count in (own, other))
    rois = load_atlas(right).rois
    values = network_series(np.random.default_rng(0), 150, pd.factorize(rois["network"])[0])
    short = rois["name"].str.partition("_")[2]
    for given in (values, *(pd.DataFrame(values, columns=n) for n in (rois["name"], short))):
        np.testing.assert_array_equal(series_from_array(given, right).values, values)
        with pytest.raises(InputError, match="--atlas"):
            series_from_array(given, wrong)


@pytest.mark.parametrize("kind", ["rescaled", "cleaned otherwise", "cut", "joined"])
def test_a_copy_is_no_retest(kind):
    first, rng = series(0), np.random.default_rng(5)
    copy = {
        "rescaled": first * rng.uniform(1, 9, 12) + 100,
        "cleaned otherwise": first + 0.4 * rng.standard_normal(first.shape),
        "cut": first[7:-20],
        "joined": np.vstack([series(1), series(2), first + rng.standard_normal(first.shape)]),
    }[kind]
    with pytest.raises(InputError, match="hold the same scan"):
        analyse([first, copy], tr=2.0)


def test_conclusions_are_shown_by_a_dry_run_and_recorded(study, capsys):
    values = np.vstack([series(0), series(1) + np.linspace(-20, 20, 12)])
    np.save(study.folder / "rest.npy", values.T)
    np.savetxt(study.folder / "dfile.1D", np.random.default_rng(0).normal(0, 0.01, (300, 6)))
    study.data = study.folder / "scans.tsv"
    row = {"subject": "01", "tr": 2, "path": "rest.npy", "confounds": "dfile.1D"}
    write_tsv(study.data, pd.DataFrame([row]))
    assert study.run("--dry-run") == 0
    printed = capsys.readouterr().out
    assert study.run("--denoise", "motion", "--nprocs", 1, reports=True) == 0
    for text in (printed, " ".join(study.record()["Notes"])):
        assert all(words in text for words in ("row for each region", "degrees", "volume 151"))
    (page,) = study.out.glob("sub-01*.html")
    assert "In 1 run, the series jumped to another level" in page.read_text()


@pytest.mark.thorough
def test_no_real_scan_is_altered(shared_data):
    patterns = ["hcp/*.npy", "abide/*.npy", "retest/*/sub-*/*/func/*timeseries.tsv"]
    paths = [path for pattern in patterns for path in shared_data.glob(pattern)]
    paths += [*shared_data.glob("other*/**/*timeseries.tsv"), *shared_data.glob("other*/*/*.1D")]
    assert len(paths) > 300
    for path in paths:
        raw = read_series(path, AtlasFiles("custom", "names"))
        assert not (raw.remarks or checks.drift_share(raw.values) > checks.DRIFT), path
        assert not len(checks.steps_between_runs(raw.values)), path
    for path in [*shared_data.glob("confounds/*/*.tsv"), *shared_data.glob("aud*/*/*/*.tsv")]:
        table = pd.read_csv(path, sep="\t")[MOTION]
        assert not clean(series(0, len(table)), table=table, fd_thresh=0).remarks, path


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["Dosenbach160", "Seitzman300"])
def test_a_real_raw_run_shows_its_drift_and_its_order(shared_data, name):
    from nilearn import datasets

    bold, mask = (next(shared_data.glob(f"aud*/*/*/*{end}.nii.gz")) for end in ("bold", "mask"))
    table, atlas = extract_timeseries(bold, name, mask), resolve_atlas(Regions(name))
    assert checks.drift_share(table.to_numpy()) > checks.DRIFT
    assert checks.top_frequency(table.to_numpy()) > 0.45
    fetch = "dosenbach_2010" if name == "Dosenbach160" else "seitzman_2018"
    order = getattr(datasets, f"fetch_coords_{fetch}")().rois.index
    for columns in (table, table.iloc[:, order]):
        np.testing.assert_array_equal(series_from_array(columns.to_numpy(), atlas).values, table)
