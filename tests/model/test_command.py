"""From series and a participants file to tested contrasts, through the command."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from studies import NETWORKS, Study, only, read_tsv, tables, write_tsv

from cord_fmri import InputError, load_group_results, load_results
from cord_fmri.analysis.group.reliability import intraclass_correlation
from cord_fmri.report.members import members, network_iccs
from cord_fmri.report.plots import effects
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.model_methods import describe_contrast

PEOPLE = [f"sub-{number:02}" for number in range(1, 15)]
MODEL = ("--model", "diagnosis + age", "--contrast", "diagnosis")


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
    people = group.networks.groupby("participant_id")[["diagnosis", "age"]].first()
    quality = group.quality.set_index("participant_id")
    return people.assign(mean_fd=quality["mean_fd"][quality["session"] == session])


def test_the_weaker_network_is_found_and_nothing_else(tested):
    tests = read_tsv(only(tested.out, "task-rest_atlas-Toy_contrast-diagnosis_tests.tsv"))
    assert (
        " ".join(tests.columns[:8]) == "method measure cluster_name other_name estimate t p p_fwe"
    )
    found = tests[tests["p_fwe"] <= 0.05]
    assert found[["method", "measure", "cluster_name"]].to_numpy().tolist() == [
        ["atlas", "within", "B"],
        ["template", "within", "B"],
    ]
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
    assert segregation["icc"] == pytest.approx(rows["segregation_icc"].iloc[0], abs=1e-6)
    pairs = [first.table("network_matrix", seg="atlas").loc["A", "C"] for first in firsts]
    gappy = np.arctanh([first.correlation().loc["a0", "b5"] for first in firsts])
    for row, values in (
        (segregation, rows["segregation"].to_numpy()),
        (tests.loc["atlas", "pair", "A", "C"], pairs),
        (contrast.edges.set_index(["node_a", "node_b"]).loc["a0", "b5"], gappy),
    ):
        fit = smf.ols("y ~ diagnosis + age + mean_fd", people.assign(y=values)).fit()
        expected = [fit.params.iloc[1], fit.tvalues.iloc[1], fit.nobs]
        assert [row["estimate"], row["t"], row["n"]] == pytest.approx(expected, rel=1e-4)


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
    fit = smf.ols("y ~ diagnosis + age + mean_fd", people).fit()
    row = contrast.tests.query("measure == 'within' and cluster_name == 'B'").iloc[0]
    assert row["t"] == pytest.approx(fit.tvalues.iloc[1], rel=1e-5)
    assert row["estimate"] > 0
    edge = contrast.edges.set_index(["node_a", "node_b"]).loc["b4", "b5"]
    assert edge["estimate"] == pytest.approx(row["estimate"], abs=0.15)
    assert "sign flips" in describe_contrast(group.contrast("intercept"))[0]


def test_sessions_that_were_joined_are_not_their_own_retest(study):
    """The sixth person has no retest at all."""
    for person in PEOPLE[:6]:
        for session in "12" if person == "sub-06" else "123":
            study.add_series(f"{person}_ses-{session}_task-rest")
    ages = pd.DataFrame({"participant_id": PEOPLE[:6], "age": [21, 34, 28, 55, 47, 39]})
    write_tsv(study.data / "participants.tsv", ages)
    assert study.run("--train-sessions", 1, 2, "--random-seed", 3, "--nprocs", 1) == 0
    model = ("--contrast", "age", "--n-permutations", 19, "--nprocs", 1)
    assert run(study, *model, "--random-seed", 0) == 0
    group = load_group_results(study.out)
    rows = group.networks.query("method == 'atlas' and cluster_name == 'A'")
    within = rows.pivot(index="participant_id", columns="session", values="within")
    expected = intraclass_correlation(within[["1+2"]].to_numpy(), within[["3"]].to_numpy())
    tests = group.contrast().tests.query("measure == 'within' and cluster_name == 'A'")
    assert tests["icc"].iloc[0] == pytest.approx(expected[0], abs=1e-5)
    assert tests["icc"].iloc[0] == pytest.approx(rows["within_icc"].iloc[0], abs=1e-5)
    assert group.contrast().record["RandomSeed"] == 0
    paragraph = methods_section(group.record, group.scores, list(members(group))).blocks[1]
    assert f"All {17 * 150:,} volumes were kept" in paragraph.text

    assert run(study, *model, "--participant-label", *PEOPLE[1:6]) == 0
    group = load_group_results(study.out)
    assert group.contrast().tests["icc"].isna().all() and network_iccs(group) is None
    assert group.contrast().record["RandomSeed"] == 3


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
    assert "iq" in load_group_results(copy.out).networks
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
