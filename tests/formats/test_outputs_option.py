"""A standard folder is small, and Python gives from it what `--outputs all` writes as files."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import NAMES, Study, read_tsv

from cord_fmri import InputError, load_group_results, load_results, load_table
from cord_fmri.inputs.names import parse
from cord_fmri.results.schema import OUTPUTS

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Subjects with three sessions, two, and one, in `out` and with all outputs in `all`."""
    study = Study(tmp_path_factory.mktemp("outputs"))
    for label, sessions in ("01", "123"), ("02", "12"), ("03", "1"):
        study.add_subject(label, sessions, volumes=100)
    for out, options in (study.out, []), (study.folder / "all", ["--outputs", "all"]):
        assert study.run(*options, out=out) == 0
        assert study.run(*options, out=out, level="group") == 0
    return study


def test_a_standard_session_has_these_files(study):
    found = [path.name.partition("Toy_")[2] for path in study.out.glob("sub-03/**/*.*")]
    each = [
        f"seg-{method}_{ending}"
        for method in ("CORD", "stable", "template")
        for ending in ("nodes.tsv", "dseg.tsv", "dseg.nii.gz")
    ]
    others = """arrays.npz reproducibility.json reproducibility.tsv volumes.tsv seg-CORD_relmat.tsv
    stat-mean_timeseries.tsv stat-mean_timeseries.json seg-atlas_networks.tsv
    seg-template_networks.tsv stat-pearsoncorrelation_desc-denoised_relmat.tsv"""
    assert sorted(found) == sorted([*each, *others.split()])
    assert [path.name for path in study.out.glob("sub-01/*/*/*seg-*_relmat.tsv")] == [
        load_results(study.out, "01").first.path("estimate", seg="CORD").name
    ]


@pytest.mark.parametrize("subject", ["01", "03"])
def test_python_gives_every_table_that_all_writes(study, subject):
    results, unread = load_results(study.out, subject), set()
    runs = [run for session in results.sessions for run in session.runs]
    for path in (study.folder / "all" / f"sub-{subject}").rglob("*.tsv"):
        further = {key: parse(path).entities.get(key) for key in ("seg", "stat")}
        further = {key: label for key, label in further.items() if label}
        unread.add(path.name)
        for files in (results, *results.samples, *runs):
            for output in (name for name in OUTPUTS if files.has(name, **further)):
                if files.path(output, **further).name == path.name:
                    table = files.table(output, **further)
                    table = table.reset_index() if OUTPUTS[output].layout == "matrix" else table
                    pd.testing.assert_frame_equal(
                        table, read_tsv(path), check_dtype=False, rtol=1e-6
                    )
                    unread.discard(path.name)
    assert not unread and len(list(path.parents[2].rglob("*.tsv"))) > 40


def test_details_and_images_are_the_same_either_way(study):
    lean, whole = (load_results(out, "03") for out in (study.out, study.folder / "all"))
    for session, other in zip(lean.samples, whole.samples, strict=True):
        for method in session.methods:
            assert session.details(method).items() <= other.details(method).items()
            image, written = (nib.load(each.image(method)) for each in (session, other))
            np.testing.assert_array_equal(image.dataobj, written.dataobj)
    sidecar = json.loads(whole.clustered.path("nodes", ".json", seg="CORD").read_text())
    assert sidecar["Alpha"] == lean.clustered.details("CORD")["Alpha"] and sidecar["Sources"]
    assert whole.first.path("fsleyes_colours", seg="stable").exists()


def test_pooled_results_equal_the_groups_tables(study):
    group, nodes = load_group_results(study.out), load_table(study.out, "nodes", "pooled")
    written = group.table("nodes", seg="pooled")
    pd.testing.assert_frame_equal(nodes[written.columns], written, check_dtype=False)
    sizes = load_table(study.out, "networks", "pooled")["size"]
    assert sizes.tolist() == group.networks.query("method == 'pooled'")["size"].tolist()


def test_edges_are_fishers_z_of_each_sessions_matrix(study):
    edges = load_group_results(study.out).edges()
    matrix = read_tsv(load_results(study.out, "02").session(2).path("correlation")).set_index(
        "Node"
    )
    assert edges.shape == (6, 66) and edges.index.names == ["participant_id", "session"]
    for first, second in edges.columns:
        expected = np.arctanh(matrix.loc[first, second])
        assert edges.loc[("sub-02", "2"), (first, second)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("methods", ["none", "template", "CORD", "stable CORD"])
def test_any_choice_of_methods_goes_through_both_levels(study, tmp_path, methods):
    assert study.run("--methods", *methods.split(), "-w", study.out / ".cache", out=tmp_path) == 0
    assert study.run(level="group", out=tmp_path) == 0
    chosen = set(methods.split()) - {"none"}
    first, usual = (load_results(out, "01").first for out in (tmp_path, study.out))
    assert set(first.methods) == (chosen and chosen | {"pooled"})
    assert all(first.nodes(name).equals(usual.nodes(name)) for name in chosen)
    assert first.networks("atlas").equals(usual.networks("atlas"))
    assert first.regions["name"].tolist() == NAMES and first.correlation().equals(
        usual.correlation()
    )
    np.testing.assert_allclose(first.correlation(True), usual.correlation(True), atol=1e-3)
    assert "atlas" in set(load_group_results(tmp_path).networks["method"])
    if not chosen:
        assert len(load_table(tmp_path, "networks")) == 18
        with pytest.raises(InputError, match="--methods"):
            first.nodes()
