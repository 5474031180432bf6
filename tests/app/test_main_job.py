import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score
from studies import NAMES, NETWORKS, only, read_tsv, tables

import cord_fmri
from cord_fmri import simulation
from cord_fmri.cli.app import main

EVERYTHING = ("--outputs", "all")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    simulation.write_dataset(folder / "in", subjects=2, seed=11)
    for level in ("participant", "group"):
        assert main([str(folder / "in"), str(folder / "out"), level]) == 0
    return folder


def matrix(folder, pattern):
    return read_tsv(only(folder, pattern)).set_index("Node").to_numpy()


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["CORD", "stable", "pooled"])
def test_planted_networks_come_back_under_default_settings(demo, method):
    people = (cord_fmri.load_results(demo / "out", label) for label in ("01", "02"))
    for nodes in (session.nodes(method) for person in people for session in person.sessions):
        assert adjusted_rand_score(nodes["cluster"], simulation.planted_networks()) >= 0.95
        known = nodes[nodes["network"] != "Uncertain"]
        assert np.mean(known["cluster_name"] == known["network"]) >= 0.95


@pytest.mark.thorough
def test_the_planted_nuisance_hides_the_networks_unless_it_is_removed(demo, tmp_path):
    options = ["--denoise=none", "--high-pass=0", "--no-reports", "--participant-label=01"]
    assert main([str(demo / "in"), str(tmp_path), "participant", *options]) == 0
    labels = cord_fmri.load_results(tmp_path, "01").first.labels("CORD")
    assert adjusted_rand_score(labels, simulation.planted_networks()) < 0.3


@pytest.mark.thorough
@pytest.mark.parametrize("unusual", [False, True])
def test_the_validator_finds_no_error(demo, study, unusual):
    if unusual:
        study.add_subject(space="space-MNIInfant_cohort-2")
        study.add_run("sub-01_ses-1_task-other_hash-a1b2", space="space-MNIInfant_cohort-2")
        assert study.run("--space", "MNIInfant") == 0
    validator = Path(sys.executable).with_name("bids-validator-deno")
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run(
        [validator, "--json", study.out if unusual else demo / "out"],
        capture_output=True,
        env=environment,
    )
    report = json.loads(done.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert report["summary"]["totalFiles"] > 15


@pytest.mark.thorough
def test_the_record_says_how_to_repeat_the_analysis(demo):
    record = json.loads(only(demo / "out" / "sub-01", "*_reproducibility.json").read_text())
    assert (record["FormatVersion"], record["Settings"]["denoise"]) == (3, "simple")
    assert record["Sources"]
    for source in record["Sources"]:
        assert (demo / "in" / source.removeprefix("bids:source:")).exists()


@pytest.mark.thorough
def test_the_label_image_has_each_cluster_at_its_regions(demo):
    folder = demo / "out" / "sub-01" / "ses-1"
    image = nib.load(only(folder, "*_seg-CORD_dseg.nii.gz"))
    nodes = read_tsv(only(folder, "*_seg-CORD_nodes.tsv"))
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), nodes[["x", "y", "z"]])
    painted = image.get_fdata()[tuple(np.rint(voxels).astype(int).T)]
    assert np.array_equal(painted, nodes["cluster"])


def test_the_tables_follow_from_each_other(study):
    study.add_subject()
    assert study.run(*EVERYTHING) == 0
    first, second = (study.out / "sub-01" / f"ses-{label}" for label in "12")
    whitened = read_tsv(only(first, "*_desc-whitened_timeseries.tsv"))
    R1, R2 = (matrix(folder, "*_stat-kendall_relmat.tsv") for folder in (first, second))
    assert list(whitened) == NAMES
    tau = kendalltau(whitened["a0"], whitened["b5"]).statistic
    assert R1[0, 5] == pytest.approx(np.sin(np.pi * tau / 2), abs=1e-6)
    labels = read_tsv(only(first, "*_seg-CORD_nodes.tsv"))["cluster"]
    alpha = json.loads(only(first, "*_seg-CORD_nodes.json").read_text())["Alpha"]
    assert np.array_equal(cord_fmri.cord_partition(R1, alpha + 1e-6) + 1, labels)
    assert adjusted_rand_score(labels, NETWORKS) == 1
    assert matrix(first, "*_seg-CORD_relmat.tsv")[0, 5] == pytest.approx(
        R1[:4, 4:8].mean(), abs=1e-6
    )
    scores = study.scores().set_index("method")
    estimates = {"raw": R1}
    estimates["CORD"] = matrix(first, "*_seg-CORD_relmat.tsv")
    for method, estimate in estimates.items():
        loss = np.linalg.norm(estimate - R2)
        expected = [loss, loss**2 / np.linalg.norm(R1 - R2) ** 2]
        assert scores.loc[method, ["loss", "error_ratio"]].tolist() == pytest.approx(
            expected, rel=1e-5
        )
    assert {"kmeans", "average", "ward", "atlas", "pearson"} < set(scores.index)
    assert scores.loc[["kmeans", "average", "ward"], "n_clusters"].tolist() == [3, 3, 3]
    curve = read_tsv(only(study.out, "*_loss.tsv"))
    marked = curve.dropna(subset="threshold").set_index("threshold")
    assert marked.loc["cv", "loss"] == scores.loc["CORD", "loss"]
    size = scores.loc["CORD", "n_effective"]
    assert marked.loc["theory", "alpha"] == pytest.approx(2 * np.sqrt(np.log(12) / size))
    assert {"CORD", "kmeans", "ward"} <= set(curve["method"])


def test_the_retest_changes_nothing_that_is_fitted_on_the_first_session(study):
    study.add_subject()
    assert study.run(*EVERYTHING) == 0
    before, scores = tables(study.out / "sub-01" / "ses-1"), study.scores()
    study.add_run("sub-01_ses-2_task-rest", volumes=110)
    mask = only(study.data / "sub-01" / "ses-2", "*mask.nii.gz")
    nib.Nifti1Image(np.uint8(np.indices((8, 8, 8))[0] < 6), nib.load(mask).affine).to_filename(mask)
    assert study.run(*EVERYTHING) == 0
    assert tables(study.out / "sub-01" / "ses-1") == before
    assert (scores["n_rois"][0], study.scores()["n_rois"][0]) == (12, 8)
    retest = read_tsv(only(study.out / "sub-01" / "ses-2", "*_stat-kendall_relmat.tsv"))
    assert retest["Node"].tolist() == NAMES and retest[NAMES[8:]].isna().all().all()


def test_the_second_half_of_a_run_changes_nothing_fitted_on_the_first(study):
    bold = study.add_run("sub-01_task-rest", volumes=200)
    assert study.run(*EVERYTHING) == 0
    before = {name: content for name, content in tables(study.out).items() if "part1" in name.name}
    image = nib.load(bold)
    data = image.get_fdata(dtype=np.float32)
    data[..., 100:] = 1000 + (data[::-1, ..., 100:] - 1000) * 1.5
    nib.Nifti1Image(data, image.affine).to_filename(bold)
    assert study.run(*EVERYTHING) == 0
    assert before and before.items() <= tables(study.out).items()
    row = study.scores().iloc[0]
    assert (row["scope"], row["retest"], row["volumes_kept"]) == (
        "within-session",
        "second half",
        100,
    )
    assert "within-session" in study.record()["Description"]


@pytest.mark.thorough
def test_a_lone_sessions_runs_are_compared(study):
    for run in (1, 2, 10):
        study.add_run(f"sub-01_task-rest_run-{run}")
    assert study.run() == 0
    rows = study.scores().query("method == 'CORD'")
    assert rows["retest"].tolist() == ["run-2", "run-10"] and set(rows["clustered"]) == {"run-1"}
    assert set(rows["scope"]) == {"within-session"}


def test_a_run_too_short_to_halve_gets_networks_and_no_score(study):
    study.add_run("sub-01_task-rest", volumes=70)
    assert study.run() == 0
    assert study.scores()["loss"].isna().all() and study.record()["Scope"] == "none"
    assert len(read_tsv(only(study.out, "*_seg-CORD_nodes.tsv"))) == 12


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "counts"),
    [
        (["--alpha", "theory"], (3, 3)),
        (["--alpha", "0.0001"], (12, 3)),
        (["--alpha", "2", "--prewhiten", "per-roi"], (1, 3)),
        (["--n_clusters", "1", "--prewhiten", "none"], (1, 1)),
        (["--correlation", "Pearson", "--random-seed", "7"], (3, 3)),
    ],
)
def test_clustering_options(study, options, counts):
    study.add_subject()
    assert study.run(*options) == 0
    assert tuple(study.scores()["n_clusters"][:2]) == counts
    assert study.record()["Settings"]["correlation"] == (
        "pearson" if "Pearson" in options else "kendall"
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--alpha", "nan"],
        ["--alpha", "0.3", "--n-clusters", "4"],
        ["--denoise", "all"],
        ["--radius", "-1"],
        ["--session-label", "1", "ses-1"],
    ],
)
def test_wrong_usage_exits_with_2(study, options):
    with pytest.raises(SystemExit) as stop:
        study.run(*options)
    assert stop.value.code == 2 and not study.out.exists()


@pytest.mark.thorough
def test_the_real_scan_runs(shared_data, tmp_path):
    source = shutil.copytree(shared_data / "auditory", tmp_path / "in")
    assert main([str(source), str(tmp_path / "out"), "participant", "--denoise", "motion"]) == 0
    series = cord_fmri.load_results(tmp_path / "out", "01").sessions[0].runs[0].timeseries()
    design = np.roll((np.arange(84) // 6) % 2, 1)
    following = series.dropna(axis=1).apply(lambda column: np.corrcoef(column, design)[0, 1])
    assert (len(following), following.idxmax()) == (258, "ROI065")


@pytest.mark.thorough
def test_the_custom_pipeline_example(study):
    study.add_subject()
    script = Path(__file__).parents[2] / "workflows" / "custom_pipeline.py"
    command = [sys.executable, script, study.data, "01", "--atlas", study.atlas]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines.pop().endswith("usable regions: [12, 12]")
    assert [line.split(": ")[1][:10] for line in lines] == ["3 networks"] * 4
    sizes = [int(line.split()[-3]) for line in lines]
    assert sizes == sorted(set(sizes), reverse=True)
