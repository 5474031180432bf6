import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from cord_fmri import block_average, cord_distance, correlation
from cord_fmri.analysis.methods import METHODS, Method
from cord_fmri.cli.cluster import main
from cord_fmri.clustering.gmodels import sample, talk_model
from cord_fmri.clustering.result import Clustering

REFERENCE = Path(__file__).parents[1] / "reference"
MODEL = talk_model("block", 12, 4)
NAMES = list("abcdefghijkl")
TRUTH = {frozenset(NAMES[start : start + 3]) for start in range(0, 12, 3)}
DATA, AGAIN = (pd.DataFrame(sample(MODEL, 900, seed), columns=NAMES) for seed in (1, 2))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return run


def clusters(printed):
    lines = [line for line in printed.out.splitlines() if line.startswith("Cluster ")]
    return {frozenset(line.split(": ", 1)[1].split(", ")) for line in lines}


@pytest.mark.parametrize(
    "options", ["", "--alpha theory", "--n_clusters=4", "--method stable", "--prewhiten"]
)
def test_planted_clusters_are_found(run, options):
    assert clusters(run("data.csv", *options.split())) == TRUTH


def test_labels_are_those_of_the_r_package(run):
    expected = pd.read_csv(REFERENCE / "expected.tsv", sep="\t")
    for case in expected.iloc[::10].itertuples():
        table = (REFERENCE / case.input).with_suffix(".tsv")
        run(table, "--correlation", case.correlation, "--alpha", case.alpha, "-o", "out")
        labels = pd.read_csv("out/labels.tsv", sep="\t")["cluster"]
        assert " ".join(map(str, labels)) == case.labels


def test_arrays_and_afni_tables_are_named_by_position(run):
    np.save("data.npy", DATA)
    np.savetxt("data.1D", DATA, header="made for a test")
    expected = {frozenset(str(NAMES.index(name) + 1) for name in cluster) for cluster in TRUTH}
    assert clusters(run("data.npy")) == clusters(run("data.1D")) == expected


def test_dates_labels_and_counters_are_set_aside_and_named(run):
    others = {
        "day": pd.date_range("2020-01-01", periods=900),
        "site": ["north", "south"] * 450,
        "subject_id": np.random.default_rng(0).permutation(900),
        "Time (s)": np.tile(np.arange(300) * 0.72, 3),
        "x": np.arange(900) * 2,
    }
    DATA.rename(columns={"a": "T", "b": "ID"}).assign(**others).to_csv("mixed.csv")
    printed = run("mixed.csv")
    assert clusters(printed) == TRUTH - {frozenset("abc")} | {frozenset({"T", "ID", "c"})}
    assert all(f"{name} (" in printed.err for name in others)
    found = set().union(*clusters(run("mixed.csv", "--keep", "x", "--ignore", "l")))
    assert "x" in found
    assert "l" not in found


def test_unusable_columns_and_censored_rows_are_left_out_and_named(run):
    table = DATA.assign(flat=0.0, gone=np.nan)
    table.iloc[5:8] = np.nan
    table.to_csv("gaps.tsv", sep="\t", na_rep="n/a", index=False)
    printed = run("gaps.tsv", "-o", "out")
    assert clusters(printed) == TRUTH
    assert all(text in printed.err for text in ("(constant): flat", "missing): gone", "3 of 900"))
    labels = pd.read_csv("out/labels.tsv", sep="\t", index_col="name")["cluster"]
    assert list(labels.index[labels.isna()]) == ["flat", "gone"]


def test_outputs_hold_the_fit_and_the_retest_is_matched_by_name(run):
    AGAIN[NAMES[:0:-1]].assign(extra=AGAIN["a"]).to_csv("again.csv", index=False)
    printed = run("data.csv", "--retest", "again.csv", "-o", "out")
    assert "lacks a" in printed.err
    estimate = block_average(correlation(DATA), MODEL.labels)
    matrix = pd.read_csv("out/block_matrix.tsv", sep="\t", index_col="Node")
    np.testing.assert_allclose(matrix.loc[NAMES, NAMES], estimate, rtol=1e-6)
    scores = pd.read_csv("out/scores.tsv", sep="\t", index_col="method")
    loss = np.linalg.norm((estimate - correlation(AGAIN))[1:, 1:])
    assert scores.loc["CORD", "loss"] == pytest.approx(loss)
    assert f"{loss:.3f}" in printed.out
    assert Path("out/heatmap.png").read_bytes().startswith(b"\x89PNG")
    alpha = json.loads(Path("out/cord_cluster.json").read_text())["alpha"]
    run("data.csv", "-o", "out")
    assert json.loads(Path("out/cord_cluster.json").read_text())["alpha"] == alpha
    assert not Path("out/scores.tsv").exists()


@pytest.mark.parametrize("size", ["--alpha 0.15", "--n-samples 900", "--n-clusters 4"])
@pytest.mark.parametrize("kind", ["correlation", "cord"])
def test_a_matrix_gives_the_clusters_of_its_samples(run, kind, size):
    R = correlation(DATA)
    pd.DataFrame(R if kind == "correlation" else cord_distance(R), NAMES, NAMES).to_csv("m.csv")
    assert clusters(run("m.csv", "--input", kind, *size.split())) == TRUTH


def test_a_matrix_is_refused_as_another_kind(run):
    DATA.corr().to_csv("m.csv")
    assert "--input correlation" in run("m.csv", status=1).err
    assert "m.csv" in run("m.csv", "--input", "cord", "--alpha", 0.1, status=1).err
    assert "no square" in run("data.csv", "--input", "correlation", "--alpha", 0.1, status=1).err
    DATA.cov().to_csv("m.csv")
    assert "m.csv" in run("m.csv", "--input", "correlation", "--alpha", 0.1, status=1).err


def with_cell(value):
    table = DATA.astype(object)
    table.loc[6, "c"] = value
    return table


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (with_cell(np.nan), "missing values in c, first in column 'c', data row 7"),
        (with_cell("oops"), "column 'c', data row 7, holds 'oops'"),
        (DATA.assign(c=DATA["c"].map("{:.1%}".format)), "column 'c', data row 1"),
        (DATA[:4], "too few rows"),
        (DATA[["a", "b"]], "2 columns of numbers"),
        (pd.DataFrame({"name": NAMES}), "0 columns of numbers"),
        (pd.concat([DATA, DATA.sum().to_frame().T]), "row of totals"),
    ],
)
def test_a_bad_table_is_named_with_its_cause_and_nothing_is_written(run, table, cause):
    table.to_csv("bad.csv", index=False)
    error = run("bad.csv", "-o", "out", status=1).err
    assert "bad.csv" in error
    assert cause in error
    assert not Path("out").exists()


def test_incomplete_rows_are_dropped_on_request(run):
    with_cell(np.nan).to_csv("gap.csv", index=False)
    assert "899 samples" in run("gap.csv", "--drop-incomplete-rows").out


def test_bad_arrays_are_refused(run):
    np.save("objects.npy", np.array([[{}, 1]], dtype=object))
    np.save("cube.npy", np.ones((3, 3, 3)))
    np.save("cut.npy", DATA)
    Path("cut.npy").write_bytes(Path("cut.npy").read_bytes()[:500])
    for name in ("objects.npy", "cube.npy", "cut.npy", "absent.npy"):
        assert name in run(name, status=1).err


def test_an_input_is_never_replaced(run):
    Path("data.csv").rename("labels.tsv")
    before = Path("labels.tsv").read_bytes()
    assert "would replace an input" in run("labels.tsv", "-o", ".", status=1).err
    assert Path("labels.tsv").read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        "--alpha nan",
        "--alpha 0,2",
        "--n-clusters 0",
        "--alpha 0.1 --n-clusters 3",
        "--method stable --alpha 0.1",
        "--input correlation",
    ],
)
def test_wrong_usage_exits_with_2(options):
    with pytest.raises(SystemExit, match="2"):
        main(["data.csv", *options.split()])


def test_help_and_a_fit_import_nothing_slow(run):
    for arguments, slow in (("--help", "numpy"), ("data.csv", "sklearn scipy.stats matplotlib")):
        command = [sys.executable, "-X", "importtime", "-m", "cord_fmri.cli.cluster", arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not {line.split("|")[-1].strip() for line in log.splitlines()} & set(slow.split())


def test_the_talks_stocks(run, shared_data):
    found = clusters(run(shared_data / "stocks" / "returns_2006_2008.csv", "--n-clusters", 30))
    assert {frozenset(pair.split()) for pair in ("T VZ", "NSC UNP", "HD LOW")} <= found


def test_a_table_with_a_row_a_variable_is_refused_until_its_direction_is_given(run):
    series = lfilter([1], [1, -0.9], DATA, axis=0)
    np.savetxt("scan.netts", series.T)
    assert "--transpose" in run("scan.netts", status=1).err
    assert "900 variables" in run("scan.netts", "--no-transpose", "--alpha", 1).out
    pd.DataFrame(series.T, NAMES).to_csv("named.csv")
    assert clusters(run("named.csv", "--transpose", "--prewhiten")) == TRUTH


def test_only_unchanged_files_of_an_earlier_run_are_replaced(run, tmp_path):
    (out := tmp_path / "out").mkdir()
    for name in ("labels.tsv", "scores.tsv"):
        (out / name).write_text(f"my {name}")
    assert "set_aside" in run(tmp_path / "data.csv", "-o", out).err
    assert (out / "scores.tsv").read_text() == "my scores.tsv"
    assert tmp_path.name not in (out / "cord_cluster.json").read_text()
    (out / "labels.tsv").write_text("edited")
    record = json.loads((out / "cord_cluster.json").read_text())
    (out / "cord_cluster.json").write_text(noted := json.dumps(record | {"note": "mine"}))
    run("data.csv", "-o", out, "--alpha", 0.2)
    assert run("data.csv", "-o", out).err == ""
    kept = {path.name: path.read_text() for path in (out / "set_aside").iterdir()}
    assert kept == {
        "labels.1.tsv": "my labels.tsv",
        "labels.2.tsv": "edited",
        "cord_cluster.1.json": noted,
    }


def test_a_method_is_scored_against_the_matrix_that_it_estimates(run):
    for name, table in (("data.csv", DATA), ("again.csv", AGAIN)):
        table[:300].ewm(alpha=0.5).mean().to_csv(name, index=False)
    run("data.csv", "--retest", "again.csv", "--method", "stable", "--prewhiten", "-o", "out")
    estimate = pd.read_csv("out/block_matrix.tsv", sep="\t", index_col="Node").to_numpy()
    first, retest = (pd.read_csv(name).corr().to_numpy() for name in ("data.csv", "again.csv"))
    scores = pd.read_csv("out/scores.tsv", sep="\t", index_col="method")
    losses = [np.linalg.norm(matrix - retest) for matrix in (estimate, first)]
    np.testing.assert_allclose(scores.loc[["stable", "raw"], "loss"], losses, rtol=1e-4)
    edges = np.triu_indices(12, 1)
    expected = np.corrcoef(estimate[edges], retest[edges])[0, 1]
    assert scores.loc["stable", "retest_r"] == pytest.approx(expected, abs=1e-5)


def test_one_cluster_has_no_ari(run):
    run("data.csv", "--retest", "data.csv", "--n-clusters", 1, "-o", "out")
    assert pd.read_csv("out/scores.tsv", sep="\t")["ari"].isna().all()


def test_a_new_method_is_a_choice_and_is_given_the_threads(run, monkeypatch):
    def by_threads(data):
        return Clustering(np.arange(12) % data.threads, np.eye(12))

    monkeypatch.setitem(METHODS, "Toy", Method("Toy", "a test", by_threads))
    assert ": 3 clusters" in run("data.csv", "--method", "toy", "--nprocs", 3).out


def test_empty_rows_are_gaps_only_in_a_time_series(run):
    gapped = DATA[:200].copy()
    gapped[40:50] = np.nan
    gapped.to_csv("empty.csv", index=False)
    gapped.to_csv("marked.csv", index=False, na_rep="n/a")
    gapped.dropna().to_csv("closed.csv", index=False)
    assert run("empty.csv") == run("closed.csv")
    whitened = run("empty.csv", "--prewhiten")
    assert whitened.out == run("marked.csv", "--prewhiten").out
    assert "10 rows of empty cells" in whitened.err
