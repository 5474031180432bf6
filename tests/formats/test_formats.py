"""Output folders of every released format, written from tiny simulated studies, still open."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from studies import NAMES, Study, only

from cord_fmri import InputError, load_group_results, load_results, load_table
from cord_fmri.cli.app import main
from cord_fmri.results.schema import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


def test_every_result_can_be_read(folder):
    assert load_group_results(folder).record["Subjects"] == ["01", "02", "03"]
    assert load_table(folder, "scores")["participant_id"].nunique() == 3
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


def test_the_group_level_and_the_reports_run_on_it(folder):
    for arguments in (["participant", "--reports-only"], ["group"]):
        assert main(["absent", str(folder), *arguments]) == 0
    assert len(list(folder.glob("*.html"))) == 4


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
    assert all(path.read_bytes() == content for path in own)
    assert list((folder / "group").glob("[!.]*")) == own[:1] and not list(
        folder.glob("sub-*/**/*pooled*")
    )
    assert load_results(folder, "02").first.methods[:2] == ["CORD", "stable"]
    assert "file://" not in (folder / "dataset_description.json").read_text()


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
