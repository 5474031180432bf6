"""What the group's page says of a contrast, against what was planted and what the tables hold."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from pages import figure_texts, figures, opening, redraw, table_rows, words

from cord_fmri import load_group_results, plotting
from cord_fmri.report.text.findings import finding, headline
from cord_fmri.report.text.words import places_for

pytestmark = pytest.mark.thorough
MODELS = {
    "arm": ("--model", "arm + age", "--contrast", "arm"),
    "visits": ("--model", "arm * session", "--contrast", "arm:session"),
    "change": ("--contrast", "arm", "--change", "pre", "post"),
    "dose": ("--contrast", "dose"),
    "age": ("--contrast", "age"),
    "session": ("--contrast", "session", "--where", "arm == 'drug'"),
}


@pytest.fixture(scope="module")
def tested(trial, tmp_path_factory):
    """A contrast of the trial, each in a folder of its own."""
    found = {}

    def test(name):
        if name not in found:
            out = shutil.copytree(trial.out, tmp_path_factory.mktemp(name) / "out")
            options = (*MODELS[name], "--n-permutations", "500", "--nprocs", "1")
            assert trial.run(*options, level="group", out=out) == 0
            found[name] = load_group_results(out).contrast()
        return found[name]

    return test


CHANGE = (
    "The change in connectivity within the B network from visit pre to post was higher in the drug"
)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (
            "arm",
            "Connectivity within the A network was lower in the drug group than in the placebo",
        ),
        ("visits", CHANGE),
        ("change", CHANGE),
        ("dose", "Connectivity within the A network fell with dose"),
        ("session", "Connectivity within the B network rose from visit pre to post"),
        ("age", "No effect of age survives correction"),
    ],
)
def test_the_headline_tells_what_was_planted(tested, name, said):
    assert headline(tested(name))[0].startswith(said)


def test_the_page_opens_with_the_tables_numbers_and_counts_each_finding_once(tested):
    contrast = tested("arm")
    page, tests, edges = redraw(contrast.out_dir), contrast.tests, contrast.edges
    best = tests.dropna(subset="estimate").sort_values(["p_fwe", "p"]).iloc[0]
    found = tests.query("p_fwe <= 0.05").fillna({"other_name": ""})
    measures = set(zip(found["measure"], found["cluster_name"], found["other_name"], strict=True))
    single = edges.query("p_fwe <= 0.05")
    pairs = set(zip(single["node_a"], single["node_b"], strict=True))
    assert len(found) > len(measures) and len(single) > len(pairs) == 6
    text = opening(page)
    assert f"d = {best['d']:.2f}, corrected p = {best['p_fwe']:.3f}, in 24 people" in text
    assert "6 single connections" in text and "a linked set of 6 connections" in text
    assert (f"{len(measures) - 1} other measure" in text) == (len(measures) > 1)
    assert len(text.split()) < 100 and finding(contrast) in words(page)
    means = contrast.means.query("measure == 'within' and cluster_name == 'A'")
    means = means[means["method"] == best["method"]].set_index("level")["mean"]
    told = re.search(
        r"mean (\S+) for placebo, (\S+) for drug .*?minus placebo: (\S+),", finding(contrast)
    )
    expected = [means["placebo"], means["drug"], best["estimate"]]
    assert np.allclose([float(value) for value in told.groups()], expected, atol=0.006)
    rows = [row for row in table_rows(page, "With") if float(row["Corrected p"]) <= 0.05]
    assert {(row["Region"], row["With"]) for row in rows} == {
        (f"{a} (A)", f"{b} (A)") for a, b in pairs
    }
    assert finding(contrast).startswith("In 24 people (8 placebo, 8 drug, 8 therapy), conn")
    assert "intraclass correlation) was" in finding(contrast)
    drawn = figures(page)
    assert {"placebo", "drug", "therapy"} < set(
        figure_texts(drawn["Connectivity within the A network"])
    )
    assert {"Atlas's networks, pair by pair", "Own networks, pair by pair"} < drawn.keys()


def test_what_is_said_of_motion_and_sites_agrees_with_the_design(tested):
    contrast = tested("age")
    text = words(redraw(contrast.out_dir))
    assert set(contrast.design) == {"intercept", "age"}
    assert not re.search("was adjusted for[^.]*motion", text) and "motion was not known" in text
    assert re.search(r"[^.]*\bsite\b[^.]*\b(not|lacks)\b|\b(not|lacks)\b[^.]*\bsite\b", text)
    assert "wild bootstrap" in text and "came nearest to an effect" in text


def test_a_linked_set_alone_is_a_finding(tested):
    real = tested("age")
    edges = real.edges
    edges.loc[:4, ["component", "p_nbs"]] = 1, 0.01
    known = {name: getattr(real, name) for name in ("tests", "record", "term", "change", "has")}
    lead, detail = headline(SimpleNamespace(edges=edges, **known))
    assert lead == "An effect of age was found in a linked set of 5 connections."
    assert "no measure of a whole network" in detail


def test_a_subset_is_named(tested):
    contrast = tested("session")
    assert "in 8 people with arm == 'drug'" in headline(contrast)[1]
    assert "for visit pre and" in finding(contrast)


def test_a_small_effect_keeps_its_digits():
    assert places_for(0.0001, 0.0007) == 5 and places_for(-20, 30) == places_for(1, np.nan) == 2


def test_each_persons_visits_are_joined_and_the_dropout_has_one(tested):
    contrast = tested("visits")
    test = contrast.tests.query("measure == 'within' and cluster_name == 'B'").iloc[0]
    ax = plotting.plot_values(contrast, test, ax=Figure().subplots())
    drawn = sorted(tuple(line.get_ydata()) for line in ax.lines if line.get_marker() == "o")
    table = load_group_results(contrast.out_dir).networks
    table = table.query("cluster_name == 'B' and method == @test.method")
    written = table.pivot(index="participant_id", columns="session", values="within")
    np.testing.assert_allclose(drawn, sorted(map(tuple, written[["pre", "post"]].to_numpy())), 1e-5)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["pre", "post"]
    ax = plotting.plot_balance(contrast, "minutes", ax=Figure().subplots())
    assert "placebo (15 scans)" in [label.get_text() for label in ax.get_yticklabels()]


def test_edges_are_drawn_between_their_regions_in_the_colour_of_their_sign(tested):
    contrast = tested("arm")
    ax = plotting.plot_edges(contrast, level="drug", ax=Figure().subplots())
    from_above = ax.collections[-1]
    found = contrast.edges.query("level == 'drug' and p_fwe <= 0.05")
    places = contrast.group.session().regions.set_index("name")[["x", "y"]]
    steps = places.loc[found["node_b"]].to_numpy() - places.loc[found["node_a"]].to_numpy()
    drawn = [np.diff(segment, axis=0)[0] for segment in from_above.get_segments()]
    assert sorted(map(tuple, drawn)) == sorted(map(tuple, steps)) and len(steps) == 6
    assert all(blue > red for red, _, blue, _ in from_above.get_colors())


@pytest.mark.parametrize("name", ["visits", "change", "dose", "session"])
def test_every_design_gets_a_page_with_a_short_opening(tested, name):
    page = redraw(tested(name).out_dir)
    assert headline(tested(name))[0] in opening(page) and len(opening(page).split()) < 100
    assert not re.search(r"\b(nan|None)\b", words(page))


def test_many_contrasts_share_one_short_opening(trial, tmp_path):
    out = shutil.copytree(trial.out, tmp_path / "out")
    for options in MODELS.values():
        assert trial.run(*options, "--n-permutations", "500", level="group", out=out) == 0
    text = opening(page := redraw(out))
    assert text.startswith("5 of 6 contrasts found an effect") and len(text.split()) < 100
    assert len(set(re.findall(r"<h3>(Effect of .*)</h3>", page.read_text("utf-8")))) == 6
