"""From series and a participants file to tested contrasts, through the command."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy.stats import false_discovery_control
from studies import NETWORKS, Study, only, read_tsv, tables, write_tsv

from cord_fmri import InputError, load_group_results, load_results
from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.report.plots import effects
from cord_fmri.report.text.model_methods import describe_contrast

PEOPLE = [f"sub-{number:02}" for number in range(1, 15)]
MODEL = ("--model", "diagnosis + age", "--contrast", "diagnosis")
pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    """In patients, network B is weaker before treatment. One person has no second session."""
    study, rng = Study(tmp_path_factory.mktemp("model")), np.random.default_rng(0)
    diagnosis = np.resize(["control", "patient"], len(PEOPLE))
    for person, group in zip(PEOPLE, diagnosis, strict=True):
        for session in ("pre", "post")[: 1 if person == "sub-14" else 2]:
            strength = np.array([1.5, 0.8 if (group, session) == ("patient", "pre") else 1.5, 1.5])
            series = (rng.normal(size=(150, 3)) * strength)[:, NETWORKS] + rng.normal(
                size=(150, 12)
            )
            series[:, 0] = np.nan if person == "sub-03" else series[:, 0]
            motion = {"MeanFramewiseDisplacement": rng.uniform(0.05, 0.3), "RepetitionTime": 2}
            study.add_series(f"{person}_ses-{session}_task-rest", series, **motion)
    covariates = {"participant_id": PEOPLE, "diagnosis": diagnosis, "age": rng.integers(20, 60, 14)}
    write_tsv(study.data / "participants.tsv", pd.DataFrame(covariates))
    assert study.run() == 0
    assert run(study, *MODEL, "--nprocs", 1) == 0
    return study


@pytest.fixture
def copy(tested, study):
    shutil.copytree(tested.folder, study.folder, dirs_exist_ok=True)
    return study


def run(study, *options):
    return study.run(*options, level="group", atlas=False)


def labels(study):
    return [contrast.label for contrast in load_group_results(study.out).contrasts]


def covariates_and_motion(group, session):
    people = read_tsv(group.out_dir.parent / "fmriprep/participants.tsv").set_index(
        "participant_id"
    )
    quality = group.quality.set_index("participant_id")
    return people.assign(mean_fd=quality["mean_fd"][quality["session"] == session])


def test_the_weaker_network_is_found_and_nothing_else(tested):
    tests = read_tsv(only(tested.out, "task-rest_atlas-Toy_contrast-diagnosis_tests.tsv"))
    assert (
        " ".join(tests.columns[:8]) == "method measure cluster_name other_name estimate t p p_fwe"
    )
    found = tests[tests["p_fwe"] <= 0.05]
    assert found.query("measure == 'within'")["method"].tolist() == ["atlas", "template"]
    assert set(found["cluster_name"]) == {"B"} and set(found["measure"]) == {
        "within",
        "segregation",
    }
    assert (found["estimate"] < 0).all()
    assert set(zip(tests["level"], tests["reference"], strict=True)) == {("patient", "control")}
    edges = read_tsv(only(tested.out, "*_contrast-diagnosis_edges.tsv"))
    assert " ".join(edges.columns[:9]) == "node_a node_b estimate t p q p_fwe component p_nbs"
    assert set(edges[edges["p_nbs"] <= 0.05][["node_a", "node_b"]].stack().str[0]) == {"b"}


def test_the_tables_equal_statsmodels_on_the_published_results(tested):
    group = load_group_results(tested.out)
    contrast, people = group.contrast(), covariates_and_motion(group, "pre")
    firsts = [load_results(tested.out, person).first for person in people.index]
    tests = contrast.tests.fillna({"other_name": ""}).set_index(list(contrast.tests.columns[:4]))
    rows = group.networks.query("method == 'template' and cluster_name == 'C' and session == 'pre'")
    segregation = tests.loc["template", "segregation", "C", ""]
    # One person lacks a0, so it is in nobody's measures.
    matrices = [first.correlation().loc["a1":"a3", "c8":] for first in firsts]
    pairs = [np.arctanh(matrix).to_numpy().mean() for matrix in matrices]
    gappy = np.arctanh([first.correlation().loc["a0", "b5"] for first in firsts])
    for row, values in (
        (segregation, rows["segregation"].to_numpy()),
        (tests.loc["atlas", "pair", "A", "C"], pairs),
        (contrast.edges.set_index(["node_a", "node_b"]).loc["a0", "b5"], gappy),
    ):
        fit = smf.ols("y ~ diagnosis + age + mean_fd", people.assign(y=values)).fit(cov_type="HC2")
        expected = [fit.params.iloc[1], fit.tvalues.iloc[1], fit.nobs]
        assert [row["estimate"], row["t"], row["n"]] == pytest.approx(expected, rel=1e-4)
    row = contrast.tests.query("measure == 'pair' and other_name == 'C'").iloc[0]
    assert contrast.values(row)["observed"].tolist() == pytest.approx(pairs, abs=1e-5)
    means = contrast.means.query("measure == 'pair' and other_name == 'C' and method == 'atlas'")
    fit = smf.ols("y ~ diagnosis + age + mean_fd", people.assign(y=pairs)).fit()
    adjusted = [fit.predict(people.assign(diagnosis=level)).mean() for level in contrast.groups]
    assert means.query("cluster_name == 'A'")["mean"].tolist() == pytest.approx(adjusted, abs=1e-5)
    ages = contrast.sample.query("variable == 'age'").set_index("level")[["n", "mean", "sd"]]
    expected = people.groupby("diagnosis")["age"].agg(["size", "mean", "std"])
    np.testing.assert_allclose(ages.loc[expected.index], expected, rtol=1e-5)
    edges = contrast.edges
    np.testing.assert_allclose(edges["q"], false_discovery_control(edges["p"]), rtol=1e-4)


def test_the_icc_is_net_of_the_models_terms(tested):
    group = load_group_results(tested.out)
    rows = group.networks.query("method == 'atlas' and cluster_name == 'B'")
    within = rows.pivot(index="participant_id", columns="session", values="within").dropna()
    people = within.join(covariates_and_motion(group, "pre"))
    fits = [smf.ols(f"{visit} ~ diagnosis + age", people).fit() for visit in ("pre", "post")]
    first, second = (fit.resid for fit in fits)
    between, error = (np.sum(values**2) / 2 / 10 for values in (first + second, first - second))
    visits = 13 * (within["post"] - within["pre"]).mean() ** 2 / 2
    expected = (between - error) / (between + error + 2 * (visits - error) / 13)
    row = group.contrast().tests.query("measure == 'within' and cluster_name == 'B'").iloc[0]
    assert row["icc"] == pytest.approx(expected, abs=1e-4)


def test_a_named_subset_of_all_visits_shows_the_difference_in_change(copy):
    model = ("--model", "diagnosis * session", "--contrast", "diagnosis:session")
    named = ("--where", "participant_id != 'sub-01'", "--contrast-name", "my trial")
    assert run(copy, *model, *named, "--reference", "diagnosis=patient") == 0
    contrast = load_group_results(copy.out).contrast("mytrial")
    assert contrast.left_out == {"sub-01": "fails participant_id != 'sub-01'"}
    assert (contrast.record["N"], len(contrast.design), contrast.groups[0]) == (13, 25, "patient")
    best = contrast.tests.sort_values("p").iloc[0]
    assert (best["cluster_name"], best["level"], best["n"]) == ("B", "control:post", 12)
    assert best["estimate"] < 0 and best["p_fwe"] <= 0.05
    means = contrast.means.merge(best[["method", "measure", "cluster_name"]].to_frame().T)
    assert means["mean"].to_numpy() @ [1, -1, -1, 1] == pytest.approx(best["estimate"], abs=1e-5)
    assert "25 scans of 13 participants" in describe_contrast(contrast)[0]


def test_a_change_is_the_second_session_minus_the_first(copy):
    assert run(copy, *MODEL, "intercept", "--change", "pre", "post") == 0
    assert labels(copy) == ["diagnosisFromPreToPost", "diagnosis", "interceptFromPreToPost"]
    group = load_group_results(copy.out)
    contrast = group.contrast("diagnosisFromPreToPost")
    assert contrast.left_out == {"sub-14": "no ses-post"}
    rows = group.networks.query("method == 'atlas' and cluster_name == 'B'")
    within = rows.pivot(index="participant_id", columns="session", values="within")
    people = covariates_and_motion(group, "post").assign(y=within["post"] - within["pre"])
    people["mean_fd"] -= covariates_and_motion(group, "pre")["mean_fd"]
    fit = smf.ols("y ~ diagnosis + age + mean_fd", people).fit(cov_type="HC2")
    row = contrast.tests.query("measure == 'within' and cluster_name == 'B'").iloc[0]
    assert row["t"] == pytest.approx(fit.tvalues.iloc[1], rel=1e-5)
    assert row["estimate"] > 0
    edge = contrast.edges.set_index(["node_a", "node_b"]).loc["b4", "b5"]
    assert edge["estimate"] == pytest.approx(row["estimate"], abs=0.15)
    assert contrast.values(row)["observed"].tolist() == pytest.approx(people["y"].dropna().tolist())
    assert "the change in head motion" in describe_contrast(group.contrast("intercept"))[0]


def test_sessions_that_were_joined_are_not_their_own_retest(study):
    for person in PEOPLE[:9]:
        for session in "123":
            study.add_series(f"{person}_ses-{session}_task-rest")
    assert study.run("--train-sessions", 1, 2, "--random-seed", 3, "--nprocs", 1) == 0
    assert run(study, "--contrast", "session", "--n-permutations", 19, "--nprocs", 1) == 0
    contrast = load_group_results(study.out).contrast()
    assert (contrast.visits, contrast.record["RandomSeed"]) == (["1", "2", "3"], 3)
    assert contrast.tests["level"].unique().tolist() == ["2", "3", "any"]
    ages = pd.DataFrame({"participant_id": PEOPLE[:9], "age": [20, 40, 60] * 3})
    write_tsv(study.data / "participants.tsv", ages)
    assert run(study, "--contrast", "age", "--n-permutations", 19, "--nprocs", 1) == 0
    group = load_group_results(study.out)
    rows = group.networks.query("method == 'atlas' and cluster_name == 'A'")
    within = rows.pivot(index="participant_id", columns="session", values="within")[["1+2", "3"]]
    slopes = np.polyfit(ages["age"], within, 1)[0]
    net = within.to_numpy() - np.outer(ages["age"] - 40, slopes)
    tests = group.contrast("age").tests.query("measure == 'within' and cluster_name == 'A'")
    assert tests["icc"].iloc[0] == pytest.approx(
        icc_interval(*net.T[:, :, None], 2)[0][0], abs=1e-4
    )


def test_regions_that_some_lack_make_no_difference_in_the_measures(study):
    """Everybody has the same series. Half lack a weak region, and one lacks another."""
    rng = np.random.default_rng(0)
    series = rng.normal(size=(200, 3))[:, NETWORKS] * [0.4, *[1.5] * 11] + rng.normal(
        size=(200, 12)
    )
    for person in range(22):
        own = series + rng.normal(0, 1e-3, series.shape)
        own[:, [0] * (person % 2) + [5] * (person == 4)] = np.nan
        study.add_series(f"sub-{person}_task-rest", own)
    assert study.run("--nprocs", 1) == run(study, "--nprocs", 1) == 0
    networks = load_group_results(study.out).networks.query("method != 'pooled'")
    measures = networks.groupby(["method", "cluster_name"])[["size", "within", "segregation"]]
    assert measures.ngroups == 6
    assert (measures.max() - measures.min()).to_numpy().max() < 0.01


def test_contrasts_stand_side_by_side_and_recompute_nobody(copy, capsys):
    before = tables(copy.out)
    times = {path: path.stat().st_mtime_ns for path in copy.out.glob("sub-*/**/*.tsv")}
    assert run(copy, "--model", "diagnosis + age", "--contrast", "age") == 0
    assert before.items() <= tables(copy.out).items()
    assert run(copy, "--contrast", "diagnosis") == 0
    assert "is kept as contrast-diagnosisModel" in capsys.readouterr().err
    models = [contrast.model for contrast in load_group_results(copy.out).contrasts]
    assert models == ["diagnosis + age", "diagnosis + age", "diagnosis"]
    assert run(copy, *MODEL, "--nprocs", 2) == 0
    assert before.items() <= tables(copy.out).items()
    assert len(labels(copy)) == 3
    assert times == {path: path.stat().st_mtime_ns for path in times}


def test_a_contrast_goes_with_its_covariates_or_its_subjects(copy):
    assert run(copy, "--contrast", "age") == 0
    table = read_tsv(path := copy.data / "participants.tsv").assign(iq=range(90, 104))
    table.loc[0, "diagnosis"] = "patient"
    write_tsv(path, table)
    assert run(copy) == 0
    assert labels(copy) == ["age"]
    assert "iq" not in load_group_results(copy.out).networks
    assert run(copy, "--participant-label", *PEOPLE[:6]) == 0
    assert not list(copy.out.glob("group/*contrast*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--model", "diagnosis + agee", "--contrast", "diagnosis"), "Did you mean age"),
        (("--contrast", "diagnosis", "--change", "pre", "later"), "nobody has ses-later"),
        ((*MODEL, "--n-permutations", 5), "must be from 19"),
        ((*MODEL, "--participants-file", "absent.tsv"), "absent.tsv"),
    ],
)
def test_a_refused_contrast_leaves_the_others(tested, capsys, options, message):
    assert run(tested, *options) != 0
    assert message in capsys.readouterr().err
    assert labels(tested) == ["diagnosis"]


def test_the_plots_and_the_paragraph_show_the_tables(tested):
    contrast = load_group_results(tested.out).contrast("diagnosis")
    rows = contrast.tests.query("method == 'template' and measure == 'within'")
    ax = effects.plot_effects(contrast, ax=Figure().add_subplot())
    assert list(ax.lines[1].get_xdata()) == [rows["estimate"].iloc[1]]
    assert "patient minus control" in ax.get_xlabel()
    assert any(text.get_text().startswith(f"{rows['icc'].iloc[0]:.2f} (") for text in ax.texts)
    ax = effects.plot_effect_matrix(contrast, ax=Figure().add_subplot())
    assert ax.images[0].get_array().diagonal().tolist() == rows["t"].tolist()
    ax = effects.plot_edges(contrast, "q", ax=Figure().add_subplot())
    assert ax.get_title("left").startswith(f"{(contrast.edges['q'] <= 0.05).sum()} edges")
    ax = effects.plot_balance(contrast, ax=Figure().add_subplot())
    assert list(ax.lines[1].get_xdata()) == contrast.balance["motion"][1::2].tolist()
    with pytest.raises(InputError, match="no measure 'size'"):
        effects.plot_effects(contrast, "size", "atlas")
    text, references = describe_contrast(contrast)
    assert "adjusted for head motion (mean_fd)" in text
    assert "in 14 participants (13 to 14 for each test)" in text
    assert len(references) == 5


def test_the_manuals_call_to_nilearn_works(tested):
    manual = (Path(__file__).parents[2] / "docs/statistics.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", manual, re.S)[-1]
    names = {"group": load_group_results(tested.out), "load_results": load_results}
    exec(example.replace('"out"', repr(str(tested.out))), names)
    assert names["matrices"].shape == (14, 11, 11)
