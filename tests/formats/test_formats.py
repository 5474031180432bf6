"""Output folders of every released format, written from tiny simulated studies, still open.

`format-N.zip` has three subjects' images, and `format-N-contrasts.tar.xz` more subjects' series.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import NAMES, Study, only, read_tsv

from cord_fmri import InputError, load_group_results, load_results, load_table
from cord_fmri.cli.app import main
from cord_fmri.results.schema import FORMAT_VERSION

FIXTURES = Path(__file__).parent


def unpacked(name, folder, hidden=True):
    shutil.unpack_archive(FIXTURES / name, folder, **({} if "zip" in name else {"filter": "data"}))
    for path in () if hidden else list(folder.rglob(".*")):
        path.unlink()
    return folder


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return unpacked(f"format-{request.param}.zip", tmp_path)


def test_every_result_can_be_read(folder):
    group = load_group_results(folder)
    assert group.subjects == ["01", "02", "03"] and len(group.session().nodes()) == 12
    assert load_table(folder, "nodes", "pooled")["participant_id"].nunique() == 3
    assert load_results(folder, "03").clustered.label == "first half"
    results = load_results(folder, "01")
    first, retest = results.sessions
    assert list(first.runs[0].timeseries(whitened=True)) == NAMES
    assert set(first.methods) - {"template"} == {"CORD", "stable", "pooled"}
    np.testing.assert_allclose(first.correlation(), first.timeseries().corr(), atol=1e-6)
    scores = results.scores.set_index("method")
    for method in first.methods:
        target = retest.correlation(whitened=scores["matrix"][method] == "whitened")
        loss = np.linalg.norm(first.estimate(method) - target)
        assert scores["loss"][method] == pytest.approx(loss, rel=1e-5)
        assert first.image(method).exists() and first.clusters(method)["size"].sum() == 12
        assert first.details(method) and first.region_image.rows.max() == 12


@pytest.mark.thorough
@pytest.mark.parametrize("hidden", [True, False])
@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_contrasts_open_and_outlast_new_results(version, hidden, tmp_path):
    folder = unpacked(f"format-{version}-contrasts.tar.xz", tmp_path / "out", hidden)
    group = load_group_results(folder)
    assert [contrast.label for contrast in group.contrasts] == ["age", "diagnosis"]
    contrast = group.contrast("diagnosis")
    assert contrast.meaning() == "patient minus control" and contrast.model == "diagnosis + age"
    tests, written = contrast.tests, read_tsv(contrast.path("tests"))
    pd.testing.assert_frame_equal(tests[["estimate", "p_fwe"]], written[["estimate", "p_fwe"]])
    assert len(contrast.edges) == 66 and len(contrast.design) == len(group.subjects)
    assert len(group.edges()) == len(group.quality) and "pooled" in set(group.networks["method"])
    assert "pooled" in set(load_results(folder, "01").dice["method"])

    study = Study(tmp_path / "study")
    study.add_series("sub-01_ses-1_task-rest")
    assert study.run(out=folder) == 0
    with pytest.raises(InputError, match="outdated"):
        load_group_results(folder)
    assert "pooled" not in load_results(folder, "02").first.methods
    assert load_group_results(folder, outdated=True).contrast("diagnosis").tests.equals(tests)
    assert study.run(level="group", out=folder) == 0
    assert load_group_results(folder).contrast("diagnosis", outdated=True).tests.equals(tests)


@pytest.mark.thorough
def test_the_group_level_and_the_reports_run_on_it(folder):
    before = load_results(folder, "01").first.labels("pooled")
    for arguments in (["participant", "--reports-only"], ["group", "--reports-only"], ["group"]):
        assert main(["absent", str(folder), *arguments, "--nprocs", "1"]) == 0
    assert len(list(folder.glob("*.html"))) == 4
    assert load_results(folder, "01").first.labels("pooled").tolist() == before.tolist()
    assert load_results(folder, "01").scores["method"].is_unique


@pytest.mark.thorough
def test_new_results_over_it_lose_nothing_of_the_users(folder, tmp_path_factory, capsys):
    study = Study(tmp_path_factory.mktemp("study"))
    study.add_subject("01")
    edited = only(folder, "sub-01_ses-1*_seg-stable_dseg.tsv")
    content = edited.read_bytes().replace(b"A", b"Z")  # the same size
    own = [
        folder / "group" / "task-rest_atlas-Toy_ttest.tsv",
        Path(str(edited).replace("stable", "mine")),
    ]
    for path in (edited, *own):
        path.write_bytes(content)
    assert study.run("--participant-label", "01", out=folder) == 0
    assert "logs/set_aside" in capsys.readouterr().err
    assert only(folder / "logs", "sub-01_ses-1*_seg-stable_dseg.1.tsv").read_bytes() == content
    assert not list(folder.glob("sub-01/**/*pooled*"))
    assert load_results(folder, "02").first.methods[:2] == ["CORD", "stable"]
    assert "file://" not in (folder / "dataset_description.json").read_text()
    assert study.run(level="group", out=folder) == 0
    assert all(path.read_bytes() == content for path in own)


def test_a_later_format_is_refused(folder):
    (path,) = folder.glob("sub-01/func/*_reproducibility.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"FormatVersion": 1000}))
    with pytest.raises(InputError, match="Upgrade cord_fmri"):
        load_results(folder, "01")


@pytest.mark.parametrize(
    ("entry", "change", "cause"),
    [
        ("Software", {"cord_fmri": "0.0.1"}, "versions of cord_fmri: 0.0.1 for sub-01, but"),
        ("Selection", {"filters": [["run", ["1"]]]}, "settings: bids-filter-file is"),
    ],
)
def test_neither_tables_nor_groups_join_unlike_results(folder, capsys, entry, change, cause):
    (path,) = folder.glob("sub-01/func/*_reproducibility.json")
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {entry: record[entry] | change}))
    with pytest.raises(InputError, match=cause):
        load_table(folder, "scores")
    assert main(["absent", str(folder), "group"]) != 0
    assert cause in " ".join(capsys.readouterr().err.split())
