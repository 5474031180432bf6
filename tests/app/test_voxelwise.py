import re

import nibabel as nib
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from studies import AFFINE, CENTRES, NETWORKS, network_series, only

from cord_fmri import block_average, correlation, load_group_results, load_results
from cord_fmri.clustering import streamed_scores


@pytest.fixture
def options(study):
    """A mask of 8 x 8 x 2 voxels, at twice the resolution of the runs."""
    mask = np.zeros((16, 16, 16), np.uint8)
    mask[:, :, 2:6] = 1
    affine = AFFINE @ np.diag([0.5, 0.5, 0.5, 1])
    nib.Nifti1Image(mask, affine).to_filename(path := study.folder / "slab.nii.gz")
    return ["--atlas", path, "--voxelwise"]


def noisy_subject(study, label):
    """Runs whose voxels have so much noise of their own that only the networks stand out."""
    slab = np.digitize(np.arange(8), [3, 6])
    for bold in study.add_subject(label):
        series = network_series(study.rng(None), 150, np.repeat(slab, 64))
        nib.Nifti1Image(1000 + series.T.reshape(8, 8, 8, -1), AFFINE).to_filename(bold)


@pytest.mark.thorough
def test_voxels_are_parcellated_and_scored(study, options):
    for label in ("01", "02"):
        noisy_subject(study, label)
    mask = only(study.data / "sub-01" / "ses-2", "*mask.nii.gz")
    nib.Nifti1Image(np.uint8(np.indices((8, 8, 8))[1] < 7), AFFINE).to_filename(mask)
    for level in ("participant", "group"):
        assert study.run(*options, atlas=False, level=level, reports=True) == 0
    results = load_results(study.out, "01")
    painted = np.asarray(nib.load(results.first.image()).dataobj)
    assert np.count_nonzero(painted) == np.count_nonzero(painted[:, :, 1:3]) == 128
    planted = NETWORKS[
        np.abs(results.first.nodes()["x"].to_numpy()[:, None] - CENTRES[:, 0]).argmin(1)
    ]
    assert adjusted_rand_score(results.first.labels(), planted) == 1
    assert np.diag(results.first.estimate()) == pytest.approx([2.25 / 3.25] * 3, abs=0.12)
    scores = results.scores.set_index("method")
    assert scores.loc["CORD", ["n_clusters", "ari", "n_rois"]].tolist() == [3, 1, 112]
    assert scores.loc["CORD", "error_ratio"] < 1 < scores.loc["identity", "error_ratio"]
    assert not [*study.out.rglob("*_timeseries.tsv"), *study.out.rglob("*_stat-*.tsv")]
    assert load_group_results(study.out).scores["participant_id"].nunique() == 2


def test_too_large_a_job_is_refused_with_what_would_fit(study, options, capsys):
    noisy_subject(study, "01")
    assert study.run(*options, "--mem-mb", "1", atlas=False) == 1
    needed = int(
        re.search(r"128 voxels by 300 volumes need about (\d+) MB", capsys.readouterr().err)[1]
    )
    assert study.run(*options, "--mem-mb", needed - 1, atlas=False) == 1
    assert 0 < int(re.search(r"(\d+) voxels would fit", capsys.readouterr().err)[1]) < 128


def test_runs_on_different_grids_are_refused(study, options, capsys):
    image = nib.load(bold := study.add_subject()[1])
    nib.Nifti1Image(image.get_fdata()[1:], image.affine).to_filename(bold)
    assert study.run(*options, atlas=False) == 1
    assert "needs all runs on one grid" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["kendall", "pearson"])
@pytest.mark.parametrize("seed", range(6))
def test_streamed_losses_equal_dense_ones(monkeypatch, method, seed):
    rng = np.random.default_rng(seed)
    labels = np.unique(rng.geometric(0.5 / (1 + seed**2), 40), return_inverse=True)[1]
    X1, X2 = network_series(rng, 30, labels), network_series(rng, 20, labels)
    both = rng.random(40) < 0.8
    X2[:, ~both] = np.nan
    monkeypatch.setattr(streamed_scores, "_STRIP_VALUES", 40 * (1, 3, 7, 100)[seed % 4])
    R1, R2 = correlation(X1, method), correlation(X2[:, both], method)
    estimates = {"CORD": block_average(R1, labels), "raw": R1, "identity": np.eye(40)}
    expected = {name: np.sum((R[both][:, both] - R2) ** 2) for name, R in estimates.items()}
    assert streamed_scores.squared_losses(X1, labels, X2, method) == pytest.approx(expected)
