import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, filtfilt, lfilter
from studies import write_tsv
from synthetic_runs import clean, true_size

from cord_fmri import InputError
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.inputs.settings import Cleaning

FD = "framewise_displacement"


def as_xcpd_cleans(rng, folder, volumes, tr, censored):
    """Unrelated series after 36P and the default band-pass, and the files that XCP-D leaves.

    XCP-D, interfaces/censoring.py: ProcessMotion writes the outliers, GenerateConfounds the design.
    """
    base = lfilter([1], [1, -0.95], rng.standard_normal((volumes, 9)), axis=0)
    change = np.diff(base, axis=0, prepend=base[:1])
    design, times = np.c_[base, change, base**2, change**2], np.arange(volumes)
    kept = rng.random(volumes) >= censored

    def filtered(values):
        filled = [np.interp(times, times[kept], column[kept]) for column in values.T]
        band = butter(2, [0.01, 0.08], "bandpass", fs=1 / tr)
        return filtfilt(*band, filled, padtype="constant", padlen=volumes - 1).T[kept]

    X, C = filtered(rng.standard_normal((volumes, 150))), filtered(design)
    one_hot = np.eye(volumes)[:, ~kept]
    write_tsv(folder / "design.tsv", pd.DataFrame(np.c_[design, one_hot]).add_prefix("c"))
    write_tsv(folder / "outliers.tsv", pd.DataFrame({FD: 1 - kept}))
    files = {name: folder / f"{name}.tsv" for name in ("design", "outliers")}
    return X - C @ np.linalg.lstsq(C, X)[0], {"cleaned": True, **files}


@pytest.mark.thorough
@pytest.mark.parametrize("censored", [0, 0.2])
@pytest.mark.parametrize(("volumes", "tr"), [(200, 2.0), (500, 0.8)])
def test_the_effective_size_allows_for_the_design_and_the_filter(tmp_path, volumes, tr, censored):
    X, scan = as_xcpd_cleans(np.random.default_rng(0), tmp_path, volumes, tr, censored)
    whole = clean(X, tr, scan=scan)
    assert whole.nuisance.prior_regressors == 36
    np.testing.assert_array_equal(whole.series(False)[whole.kept], X)
    for run in (whole, *whole.halves(Cleaning())):
        assert run.whitening.smoothing == 0
        assert run.whitening.n_effective == pytest.approx(true_size(run.series(True)), rel=0.25)


@pytest.mark.parametrize("censored", [0, 0.2])
@pytest.mark.parametrize("cutoff", [0.05, 0.08])
def test_a_second_low_pass_does_not_hide_what_the_first_cost(tmp_path, cutoff, censored):
    X, scan = as_xcpd_cleans(np.random.default_rng(0), tmp_path, 250, 2.0, censored)
    run = clean(X, scan=scan, low_pass=cutoff)
    sizes = run.whitening.n_effective, run.whitening.n_effective_before
    assert sizes == pytest.approx([true_size(run.series(w)) for w in (True, False)], rel=0.25)


@pytest.mark.parametrize("order", [2, 8])
def test_the_effective_size_is_true_of_low_passed_and_censored_series(order):
    rng = np.random.default_rng(1)
    X = filtfilt(*butter(order, 0.08, fs=0.5), rng.standard_normal((400, 120)), axis=0)[50:-50]
    X[rng.random(300) < 0.3] = np.nan
    run = clean(X, scan={"cleaned": True})
    assert run.whitening.n_effective == pytest.approx(true_size(run.series(True)), rel=0.15)


def test_regressors_known_by_their_number_alone_are_charged_for():
    rng = np.random.default_rng(2)
    X, C = rng.standard_normal((150, 120)), rng.standard_normal((150, 50))
    run = clean(X - C @ np.linalg.lstsq(C, X)[0], scan={"cleaned": True, "stated_regressors": 50})
    assert run.whitening.n_effective == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("header", ["", f"{FD}\n", f"{FD}_hash-1a2b+3c\n"])
def test_outliers_and_motion_are_read_in_every_versions_form(tmp_path, header):
    (tmp_path / "outliers.tsv").write_text(header + "0\n0\n1\n" * 20)
    (tmp_path / "motion.tsv").write_text(f"rmsd_hash-1a\t{FD}_hash-1a\n" + "9\t0.25\n" * 60)
    files = {"outliers": tmp_path / "outliers.tsv", "confounds": tmp_path / "motion.tsv"}
    X = np.random.default_rng(3).standard_normal((40, 12))
    volumes = clean(X, scan={"cleaned": True, **files}, dummy_scans=1).volumes
    assert volumes["status"].tolist() == ["dummy", *(["kept", "kept", "motion"] * 20)[1:]]
    assert (volumes[FD] == 0.25).all()


def test_volumes_censored_between_outliers_are_gaps_too(tmp_path):
    """XCP-D's outliers.tsv with --censor-between, as its tests of TSVConnect build it."""
    rows = "0\t0\t0\n" * 30 + "1\t0\t1\n0\t1\t1\n1\t0\t1\n" + "0\t0\t0\n" * 30
    (path := tmp_path / "outliers.tsv").write_text(f"{FD}\tcensor_between\tdenoising\n{rows}")
    for volumes in (60, 63):  # censored, or interpolated
        X = np.random.default_rng(3).standard_normal((volumes, 12))
        run = clean(X, scan={"cleaned": True, "outliers": path})
        assert np.flatnonzero(~run.kept).tolist() == [30, 31, 32]


def test_a_headerless_list_of_volume_numbers_is_refused(tmp_path):
    (tmp_path / "outliers.tsv").write_text("3\n17\n")
    with pytest.raises(InputError, match="not one column of 0 and 1"):
        clean(np.eye(40), scan={"cleaned": True, "outliers": tmp_path / "outliers.tsv"})


def test_regressed_noise_has_no_stable_networks(tmp_path):
    X, scan = as_xcpd_cleans(np.random.default_rng(4), tmp_path, 200, 2.0, 0)
    run = clean(X, scan=scan)
    fit = fit_stable(run.series(True), n_effective=run.whitening.n_effective, unwhitened=X)
    assert fit.labels.max() == 0
