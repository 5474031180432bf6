"""Template networks, their measures and the scores, through the command and the Python API."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import NAMES, NETWORKS, Study, confounds_table, network_series, only, read_tsv

import cord_fmri
from cord_fmri import InputError, analyse, load_group_results, load_results, load_table
from cord_fmri.analysis.methods import METHODS, Method
from cord_fmri.clustering.result import Clustering

PEOPLE = 6
UPPER = np.triu_indices(12, 1)


def own_networks(person):
    networks = NETWORKS.copy()
    networks[2 * person - 1] = (networks[2 * person - 1] + 1) % 3
    return networks


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("cohort"))
    for person in range(1, PEOPLE + 1):
        for session in "12":
            values = network_series(study.rng(None), 240, own_networks(person))
            study.add_series(f"sub-0{person}_ses-{session}_task-rest", values)
    # Left to choose, the cohort gives the regions that move networks of their own.
    assert study.run("--n-clusters", "3") == 0 and study.run(level="group") == 0
    return study


@pytest.mark.parametrize("method", ["template", "pooled"])
def test_everybody_has_their_own_version_of_the_same_networks(cohort, method):
    nodes = load_table(cohort.out, "nodes", method)
    planted = np.concatenate([np.tile(own_networks(i), 2) for i in range(1, PEOPLE + 1)])
    assert nodes["cluster_name"].tolist() == ["ABC"[network] for network in planted]
    colours = load_table(cohort.out, "clusters", method).groupby("index")[["name", "color"]]
    assert (colours.nunique() == 1).all(axis=None)


def test_the_matrix_for_statistics_is_pearsons_of_the_series_as_given(cohort):
    given = read_tsv(only(cohort.data, "sub-01_ses-2*.tsv"))
    session = load_results(cohort.out, "01").session(2)
    np.testing.assert_allclose(session.correlation(), given.corr(), atol=1e-6)
    np.testing.assert_allclose(session.timeseries().corr(), given.corr(), atol=1e-6)


def test_each_estimate_is_scored_against_its_own_kind_of_matrix(cohort):
    results = load_results(cohort.out, "01")
    (first, retest), scores = results.sessions, results.scores.set_index("method")
    pearson = retest.correlation().to_numpy()[UPPER]
    for method in first.methods:
        whitened = scores.loc[method, "matrix"] == "whitened"
        R1, R2 = (session.correlation(whitened).to_numpy() for session in (first, retest))
        estimate, labels = first.estimate(method).to_numpy(), first.labels(method)
        blocks = np.sort([labels[UPPER[0]], labels[UPPER[1]]], axis=0)
        means = pd.Series(pearson).groupby(list(blocks)).transform("mean")
        expected = {
            "error_ratio": np.sum((estimate - R2) ** 2) / np.sum((R1 - R2) ** 2),
            "retest_r": np.corrcoef(estimate[UPPER], R2[UPPER])[0, 1],
            "explained": np.var(means) / np.var(pearson),
        }
        assert scores.loc[method, list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
        assert np.linalg.eigvalsh(estimate)[0] > -1e-6
        rivals = scores[scores["baseline_of"] == method]
        assert {"ward", "kmeans", "average"} <= {name.partition("-")[0] for name in rivals.index}
        assert set(rivals["matrix"]) == {scores.loc[method, "matrix"]}
    assert {"pearson", "raw", "fixed-pooled"} < set(scores.index)
    assert np.isnan(scores.loc["atlas", "ari"])


def test_methods_are_compared_only_with_their_like(cohort):
    table = load_group_results(cohort.out).comparisons.query("method == 'stable'")
    rivals = table.groupby("measure")["against"].agg(set)
    assert rivals["ari"] == {f"{name}-stable" for name in ("kmeans", "average", "ward")}
    assert {"pearson", "pooled"} < rivals["error_ratio"]
    assert rivals["error_ratio"].isdisjoint({"CORD", "raw", "ward"})


def test_the_cohorts_table_has_measures_and_reliabilities(cohort):
    table = load_group_results(cohort.out).networks
    assert len(table) == PEOPLE * 2 * 3 * 3 and "within_icc_low" in table
    row = table.query("participant_id == 'sub-02' and session == '2' and method == 'atlas'").iloc[1]
    z = np.arctanh(load_results(cohort.out, "02").session(2).correlation() - np.eye(12)).to_numpy()
    inside = NETWORKS == 1
    assert row["within"] == pytest.approx(z[np.ix_(inside, inside)].sum() / 12, abs=1e-5)
    assert row["between"] == pytest.approx(z[np.ix_(inside, ~inside)].mean(), abs=1e-5)
    assert table.query("method == 'template'")["size_icc"].tolist() == pytest.approx([1] * 36)
    assert table.query("method == 'atlas'")["size_icc"].isna().all()


def test_probability_and_variability_maps(cohort):
    group = load_group_results(cohort.out)
    labels = np.array([own_networks(person) for person in range(1, PEOPLE + 1)])
    shares = np.mean(labels[:, :, None] == np.arange(3), axis=0)
    np.testing.assert_allclose(group.probability(), shares, atol=1e-6)
    maps = nib.load(group.path("probability", ".nii.gz", seg="template"))
    place = group.session().regions[["x", "y", "z"]].to_numpy()[1]
    voxel = np.rint(nib.affines.apply_affine(np.linalg.inv(maps.affine), place)).astype(int)
    np.testing.assert_allclose(maps.dataobj[tuple(voxel)], shares[1], atol=1e-6)
    differ = (labels[:, None] != labels).sum(axis=(0, 1)) / (PEOPLE * (PEOPLE - 1))
    np.testing.assert_allclose(group.variability()["between"], differ)
    assert not group.variability()["within"].any()


def test_the_template_serves_a_lone_subject_and_no_other_atlas(cohort, study, capsys):
    template = load_group_results(cohort.out).template
    with np.load(template, allow_pickle=False) as stored:
        assert not any(PEOPLE in stored[name].shape for name in stored.files)
        assert "sub-" not in str(stored["about"])
    study.add_series("sub-01_task-rest", network_series(study.rng(0), 120, own_networks(1)))
    assert study.run("--template", template) == 0
    first = load_results(study.out, "01").first
    assert first.labels().tolist() == own_networks(1).tolist()
    assert first.details()["Shrinkage"] > 0
    study.atlas.write_text(study.atlas.read_text().replace("-12\t", "-30\t"))
    assert study.run("--template", template) == 1 and "other places" in capsys.readouterr().err
    assert study.run("--template", study.atlas) == 1
    assert "is not a cord_fmri template" in capsys.readouterr().err


@pytest.mark.thorough
def test_a_swapped_retest_is_flagged(cohort, tmp_path, capsys):
    assert not load_group_results(cohort.out).identity["flagged"].any()
    study = Study(tmp_path)
    shutil.copytree(cohort.data, study.data, dirs_exist_ok=True)
    paths = [only(study.data, f"sub-{label}_ses-2*.tsv") for label in ("02", "05")]
    for path, content in zip(paths, [path.read_bytes() for path in paths[::-1]], strict=True):
        path.write_bytes(content)
    assert study.run() == 0 and study.run(level="group") == 0
    flagged = load_group_results(study.out).identity.query("flagged > 0")
    assert flagged[["participant_id", "closest"]].to_numpy().tolist() == [
        ["sub-02", "sub-05"],
        ["sub-05", "sub-02"],
    ]
    assert flagged["mutual"].all()
    assert "sub-02, sub-05 have a retest that seems swapped" in capsys.readouterr().out
    own, stranger = (load_results(s.out, "02").scores["retest_r"][0] for s in (cohort, study))
    assert stranger < own - 0.1


@pytest.mark.thorough
def test_noise_gets_no_template_networks_and_lifts_no_mean(cohort, tmp_path, capsys):
    study = Study(tmp_path)
    shutil.copytree(cohort.data, study.data, dirs_exist_ok=True)
    for session in "12":
        study.add_series(f"sub-07_ses-{session}_task-rest", study.rng(None).normal(size=(240, 12)))
    assert study.run() == 0 and study.run(level="group") == 0
    assert "does not resemble the template" in capsys.readouterr().out
    noise = load_results(study.out, "07")
    assert noise.first.methods == ["CORD", "stable"] and not noise.scores["ari"].max() > 0.5
    assert noise.first.nodes()["confidence"].isna().all()
    assert "sub-07" not in load_group_results(study.out).individuality["participant_id"].tolist()


@pytest.mark.thorough
def test_training_sessions_are_clustered_together_and_scored_on_the_rest(study):
    paths = [study.add_series(f"sub-01_ses-{label}_task-rest") for label in "123"]
    assert study.run("--train-sessions", "1", "3") == 0
    results = load_results(study.out, "01")
    assert [session.label for session in results.sessions] == ["ses-1+3", "ses-1", "ses-3", "ses-2"]
    assert set(results.scores["retest"]) == {"ses-2"}
    mean = (read_tsv(paths[0]).corr() + read_tsv(paths[2]).corr()) / 2
    np.testing.assert_allclose(results.first.correlation(), mean, atol=1e-6)
    curve = results.duration.query("method == 'pearson'")
    assert curve["minutes"].tolist() == [1.25, 2.5, 5, 10]
    assert curve["retest_r"].iloc[0] < curve["retest_r"].iloc[-1]
    assert study.run("--train-sessions", "1", "3", level="group") == 0


def test_first_is_the_whole_session_also_where_its_halves_are_scored(study, capsys):
    study.add_series("sub-01_task-rest")
    assert study.run() == 0
    results = load_results(study.out, "01")
    assert (results.first.quality["volumes_kept"], results.clustered.label) == (150, "first half")
    assert len(repr(results)) < 100 and results.first.nodes().equals(
        results.first.nodes("template")
    )


def test_arrays_give_the_commands_results(study):
    runs = [network_series(study.rng(None), 150) for _ in range(3)]
    runs[0][:, 5], runs[1][[20, 21]] = 0, np.nan
    for stem, values in zip(
        ("1_task-rest_run-1", "1_task-rest_run-2", "2_task-rest"), runs, strict=True
    ):
        study.add_series(f"sub-01_ses-{stem}", values)
    assert study.run("--correlation", "pearson") == 0
    command = load_results(study.out, "01")
    direct = analyse([runs[:2], runs[2]], tr=2, atlas=study.atlas, correlation="pearson")
    pd.testing.assert_frame_equal(direct.scores, command.scores, rtol=1e-5)
    for method in command.first.methods:
        pd.testing.assert_frame_equal(direct.first.nodes(method), command.first.nodes(method))
    folder = direct.out_dir
    session = direct.first
    del direct
    assert session.image().exists()
    del session
    assert not folder.exists()


@pytest.mark.thorough
def test_one_scan_gives_the_same_networks_by_every_way_in(study):
    bold = study.add_run("sub-01_ses-1_task-rest")
    confounds = only(study.data, "*confounds*")
    raw = cord_fmri.extract_timeseries(bold, study.atlas)
    np.save(study.folder / "raw.npy", raw)
    assert study.run() == 0
    found = [analyse(raw, 2.0, study.atlas, confounds=read_tsv(confounds))]
    for name, path in (("image", bold), ("series", "raw.npy")):
        listed = study.folder / f"{name}.csv"
        listed.write_text(f"subject,path,tr,confounds\n01,{path},2,{confounds}\n")
        arguments = study.arguments(out=study.folder / name)
        assert cord_fmri.cli.app.main([str(listed), *arguments[1:]]) == 0
        found.append(load_results(study.folder / name, "01"))
    expected = load_results(study.out, "01").first
    for results in found:
        for method in expected.methods:
            assert results.first.labels(method).tolist() == expected.labels(method).tolist()
            np.testing.assert_allclose(
                results.first.estimate(method), expected.estimate(method), atol=1e-5
            )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"tr": 2000}, "expected seconds"),
        ({"tr": 2, "n_cluster": 3}, "Did you mean n_clusters"),
        ({"tr": 2, "prewhiten": "all"}, "prewhiten: invalid choice"),
        ({"tr": 2, "atlas": "Power264"}, "264"),
        ({"tr": 2, "high_pass": 0.01, "denoise": "36P"}, "denoise, high_pass would have no effect"),
        ({"tr": 2, "dummy_scans": 5.5}, "whole number"),
        ({"tr": 2, "low_pass": [0.01, 0.08]}, "takes one value"),
        ({"tr": 2, "low_pass": 0.001}, "low_pass 0.001 is not above high_pass"),
        ({"tr": 2, "alpha": 0.3, "n_clusters": 3}, "give only one"),
        ({"tr": 2, "n_clusters": 0}, "above 0"),
        ({"tr": 2, "min_coverage": 2}, "from 0 to 1"),
        ({"tr": 2, "methods": "template"}, "needs two networks"),
        ({"tr": 2, "n_clusters": 50}, r"sessions\[0\] cannot be clustered"),
        ({"tr": 2, "confounds": [np.ones((150, 6))]}, "DataFrame with named columns"),
        ({"tr": 2, "template": "atlas"}, "needs two networks"),
        ({"tr": 2, "confounds": [confounds_table(np.random.default_rng(0), 150)] * 2}, "each run"),
    ],
)
def test_analyse_names_what_is_wrong(arguments, words):
    with pytest.raises(InputError, match=words):
        analyse([network_series(np.random.default_rng(0), 150)], **arguments)


def test_analyse_takes_numpys_numbers_and_filters_without_confounds():
    values = network_series(np.random.default_rng(0), 150)
    options = {"dummy_scans": np.int64(5), "denoise": "none", "high_pass": 0.01, "low_pass": None}
    quality = analyse([values], 2, confounds=[None], **options).first.quality
    assert (quality["dropped_dummy"], quality["n_regressors"]) == (5, 7)


@pytest.mark.thorough
def test_a_method_registered_in_one_place_is_written_read_and_drawn(study, monkeypatch):
    def odd_and_even(data):
        count = data.whitened.shape[1]
        return Clustering(np.arange(count) % 2, np.eye(count), details={"Toy": True})

    monkeypatch.setitem(METHODS, "toy", Method("Odd and even", "showing the way", odd_and_even))
    for label in ("01", "02"):
        study.add_subject(label)
    assert study.run(reports=True) == 0
    assert (results := load_results(study.out, "01")).first.details("toy")["Toy"]
    assert results.first.labels("toy").tolist() == [0, 1] * 6
    assert list(results.first.estimate("toy")) == NAMES
    assert {"toy", "ward-toy"} < set(results.scores["method"])
    assert study.run(level="group", reports=True) == 0
    for page in ("sub-01.html", "group.html"):
        assert "Odd and even" in (study.out / page).read_text()
