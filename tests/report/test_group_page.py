"""What the group's page says of its people and their networks."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pages import figures, opening, redraw, table_rows, words

from cord_fmri import load_group_results, load_results, plotting
from cord_fmri.analysis.group.mean_scores import every_method_means, subject_means
from cord_fmri.analysis.group.standing import cohort_standing
from cord_fmri.analysis.subject.concerns import Concern, Kind
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.openings import cohort_warning
from cord_fmri.report.text.terms import POOR_ICC

WHY = "Stands out because"


def people(page):
    return {row["Person"]: row for row in table_rows(page, "Minutes kept")}


def test_the_gravest_concern_comes_first_with_its_reason(troubled):
    page, group = troubled.out / "group.html", load_group_results(troubled.out)
    rows = people(page)
    assert rows.keys() == {f"sub-{label}" for label in group.subjects}
    flagged = [name[4:] for name, row in rows.items() if row[WHY]]
    assert (
        flagged
        == ["noise", "half", "swapA", "swapB", "lost", "three"]
        == [name[4:] for name in list(rows)[:6]]
    )
    assert "Take care: sub-noise has a scan like pure noise. See People for 5 more" in opening(page)
    assert "more like sub-swapB than like its owner, and the other way" in rows["sub-swapA"][WHY]
    assert rows["sub-three"]["Minutes kept"] == "3.3" and group.record["Date"][:10] in words(page)
    (left_out,) = table_rows(page, "Who")
    assert left_out == {"Who": "sub-failed", "Why": " ".join(group.left_out["failed"].split())}


def test_both_pages_raise_the_same_concern(cohort, copied):
    name, row = next(iter(people(cohort.out / "group.html").items()))
    assert (name, row["Motion (mm)"]) == ("sub-03", "0.40")
    assert row[WHY] == "ses-2 has much head motion (0.40 mm a volume)."
    assert f"Take care: {row[WHY]}" in opening(redraw(copied, "03"))


def test_what_a_cohort_shares_is_told_once_and_flags_only_the_extreme():
    excess = np.random.default_rng(0).uniform(1.5, 2.5, 1000)
    excess[77] = 9
    concerns = {f"sub-{at}": [Concern(Kind.FEW, "Few.", value)] for at, value in enumerate(excess)}
    standing = cohort_standing(concerns | {"sub-fine": []})
    assert standing.common == {Kind.FEW: 1000}
    assert [name for name, own in standing.flags.items() if own] == ["sub-77"]
    assert cohort_warning(standing).startswith("sub-77 has a scan worth under 100")
    del concerns["sub-77"]
    assert cohort_warning(cohort_standing(concerns)).startswith("all 999 people have a scan worth")


def test_a_grave_concern_flags_everybody_who_has_it():
    standing = cohort_standing({name: [Concern(Kind.NOISE, "Noise.")] for name in "abcd"})
    assert not standing.common and standing.counts == {Kind.NOISE: 4}


def test_the_networks_figures_are_the_tables(troubled):
    page, group = troubled.out / "group.html", load_group_results(troubled.out)
    scores = group.scores.query("scope == 'between-session' and participant_id != 'sub-noise'")
    means = (
        scores.groupby(["method", "participant_id"])["explained"].mean().groupby("method").mean()
    )
    reached = group.individuality.query("method == 'template'")
    own, others = reached[["same_person", "different_person"]].mean()
    text = words(page)
    assert f"their own retest at {own:.2f}, and with strangers' at {others:.2f}" in text
    assert f"account for {means['template']:.0%}" in text
    assert f"(the atlas) accounts for {means['atlas']:.0%}" in text
    assert "over 9 of 10 subjects; 1 has no template networks" in text
    first = table_rows(page, "Error ratio")[0]
    assert (first["People"], first["Explained"]) == ("9", f"{means['template']:.0%}")
    written = group.networks.query("method == 'template'").drop_duplicates("cluster")
    shown = [row["Connectivity within"].split()[0] for row in table_rows(page, "Segregation")]
    assert shown == [f"{value:z.2f}" for value in written["within_icc"]]
    assert {"Where each network lies", "Own retest and strangers'"} < figures(page).keys()


def test_the_console_ends_with_the_pages_opening(troubled, tmp_path, capsys):
    out = shutil.copytree(troubled.out, tmp_path / "out")
    model = ("--contrast", "age", "--n-permutations", "100")
    assert troubled.run("--nprocs", "1", *model, level="group", out=out) == 0
    lines = capsys.readouterr().out.splitlines()
    assert opening(troubled.out / "group.html") in " ".join(" ".join(lines[-7:]).split())
    assert lines[-1].startswith("Results: ")


def test_the_atlas_is_averaged_over_everybody_where_few_have_template_networks(troubled):
    scores = load_group_results(troubled.out).scores
    scores = scores.query("scope == 'between-session' and participant_id != 'sub-noise'").copy()
    lacking = scores["participant_id"].isin(scores["participant_id"].unique()[:6])
    scores.loc[lacking & (scores["method"] == "atlas"), "baseline_of"] = np.nan
    scores = scores[~(lacking & scores["method"].str.endswith("template"))]
    means = every_method_means(subject_means(scores, "between-session")).set_index("method")
    assert means.loc[["stable", "atlas", "template"], "subjects"].tolist() == [9, 9, 3]
    atlas = scores.query("method == 'atlas'").groupby("participant_id")["explained"].mean()
    assert means.loc["atlas", "explained"] == pytest.approx(atlas.mean())


def test_the_quality_plot_has_those_without_template_networks(troubled):
    ax = plotting.plot_quality(load_group_results(troubled.out), ax=Figure().add_subplot())
    drawn = {line.get_label(): len(line.get_ydata()) for line in ax.lines}
    assert drawn == {"Template": 9, "Stable": 1}


def test_the_methods_say_whose_volumes_were_counted(cohort):
    group, present = load_group_results(cohort.out), [load_results(cohort.out, "01")]
    text = methods_section(group.record, group.scores, present).blocks[0].text
    assert "cover only 1 of 3 subjects" in text and "All 400 volumes" in text
    assert "cover only" not in words(cohort.out / "group.html")


def test_the_glossary_and_the_pages_call_the_same_icc_poor():
    glossary = (Path(__file__).parents[2] / "docs/glossary.md").read_text(encoding="utf-8")
    assert f"Under {POOR_ICC} is poor" in glossary
