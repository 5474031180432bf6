"""What the group's page says, and what it adds to the subjects' pages."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pages import figures, opening, redraw, table_rows, words
from studies import only, read_tsv, write_tsv

from cord_fmri import load_group_results, load_results
from cord_fmri.analysis.group.cohort_tables import comparisons
from cord_fmri.analysis.group.mean_scores import every_method_means, subject_means
from cord_fmri.report.plots.cohort_charts import draw_quality
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.terms import POOR_ICC
from cord_fmri.report.text.verdicts import against_baselines


def subjects(page):
    return {row["Subject"]: row for row in table_rows(page, "Concerns")}


def test_the_worst_subject_comes_first_with_the_reason(troubled):
    page = troubled.out / "group.html"
    rows = subjects(page)
    assert next(iter(rows)) == "sub-noise"
    assert "Look first at sub-noise: ses-1 is like pure noise" in opening(page)
    assert (
        "more like sub-swapB than like its owner, and the other way"
        in rows["sub-swapA"]["Concerns"]
    )
    assert not any(row["Concerns"] for name, row in rows.items() if "fine" in name)
    assert "Head motion is not known for 12 subjects" in opening(page)
    (left_out,) = table_rows(page, "Why")
    assert left_out["Subjects"] == "sub-failed"
    assert left_out["Why"] == " ".join(load_group_results(troubled.out).left_out["failed"].split())


@pytest.mark.parametrize(
    ("subject", "concern", "minutes"),
    [("lost", "ses-2 was skipped", "13.3"), ("three", "ses-3 has only 3.3 minutes", "3.3")],
)
def test_both_pages_raise_the_same_concerns(troubled, subject, concern, minutes):
    row, page = (
        subjects(troubled.out / "group.html")[f"sub-{subject}"],
        redraw(troubled.out, subject),
    )
    assert concern in row["Concerns"] and f"Take care: {concern}" in opening(page)
    assert row["Minutes kept"] == table_rows(page, "Minutes kept")[-1]["Minutes kept"] == minutes
    assert f" is {row['Retest r']}, which ranks" in opening(page)
    assert "There is one session" not in opening(page) and "Nothing stands out" not in opening(page)


def test_motion_is_shown_for_the_session_that_raised_the_concern(cohort):
    name, row = next(iter(subjects(cohort.out / "group.html").items()))
    assert (name, row["Mean FD (mm)"]) == ("sub-03", "0.40")
    assert row["Concerns"].startswith("ses-2 has much motion (0.40 mm")


def test_a_part_of_the_atlas_that_everybody_lacks_is_told(study):
    for label in ("01", "02"):
        path = study.add_series(f"sub-{label}_task-rest")
        write_tsv(path, read_tsv(path).assign(a0=None, b4=None, c8=None, c9=None))
    assert study.run("--nprocs", "1") == study.run(level="group", reports=True) == 0
    assert "of 2 subjects, 2 have poor coverage" in opening(study.out / "group.html")
    assert "two parts of one person's only session" in words(study.out / "group.html")


def test_means_are_over_the_subjects_who_have_the_recommended_method(troubled):
    scores = load_group_results(troubled.out).scores
    scores = scores[
        (scores["scope"] == "between-session") & (scores["participant_id"] != "sub-noise")
    ]
    means = scores.groupby(["method", "participant_id"])["retest_r"].mean().groupby("method").mean()
    page = troubled.out / "group.html"
    shown = [list(row.values()) for row in table_rows(page, "Matrix as measured")]
    assert shown == [
        ["Template", f"{means['template']:.2f}", f"{means['pearson']:.2f}", "9"],
        ["CORD", f"{means['CORD']:.2f}", f"{means['raw']:.2f}", "9"],
    ]
    assert table_rows(page, "Error ratio")[0]["Retest r"] == shown[0][1]
    assert table_rows(page, "Error ratio")[0]["Subjects"] == "9"
    assert "over 9 of 10 subjects; 1 has no template networks" in opening(page)


def test_the_console_has_the_pages_means(troubled, tmp_path, capsys):
    out = shutil.copytree(troubled.out, tmp_path / "out")
    assert troubled.run("--nprocs", "1", level="group", out=out) == 0
    printed = capsys.readouterr().out.partition("within-session: means")[0]
    assert "means over 9 of 10 subjects; 1 has no template networks" in printed
    rows = {cells[0]: cells[1:] for cells in map(str.split, printed.splitlines()) if cells}
    assert set(load_group_results(out).scores["method"]) <= rows.keys()
    shown = {row["Method"]: row for row in table_rows(troubled.out / "group.html", "Error ratio")}
    for method, title in (("stable", "Stable"), ("CORD", "CORD"), ("atlas", "Fixed atlas")):
        assert (rows[method][1], rows[method][-1]) == (shown[title]["Retest r"], "9")


@pytest.fixture
def few_templates(troubled):
    """The scores of nine subjects, of whom only the last three have template networks."""
    scores = load_group_results(troubled.out).scores
    scores = scores.query("scope == 'between-session' and participant_id != 'sub-noise'").copy()
    lacking = scores["participant_id"].isin(scores["participant_id"].unique()[:6])
    scores.loc[lacking & (scores["method"] == "atlas"), "baseline_of"] = np.nan
    return scores[~(lacking & scores["method"].str.endswith("template"))]


def test_the_atlas_is_averaged_over_everybody_where_few_have_template_networks(few_templates):
    means = every_method_means(subject_means(few_templates, "between-session")).set_index("method")
    assert means.loc[["stable", "atlas", "template"], "subjects"].tolist() == [9, 9, 3]
    atlas = few_templates.query("method == 'atlas'").groupby("participant_id")["explained"].mean()
    assert means.loc["atlas", "explained"] == pytest.approx(atlas.mean())


def test_the_atlas_is_paired_with_the_template_whoever_comes_first(few_templates):
    few_templates = few_templates.copy()
    few_templates.loc[few_templates["method"] == "atlas", "n_clusters"] = 4
    row = comparisons(few_templates).query("measure == 'explained' and against == 'atlas'")
    columns = ["method", "n_subjects", "n_clusters", "against_n_clusters"]
    assert row[columns].to_numpy().tolist() == [["template", 3, 3, 4]]


def test_the_quality_plot_has_those_without_template_networks(few_templates):
    ax = draw_quality(Figure().add_subplot(), subject_means(few_templates, "between-session"))
    drawn = {line.get_label(): len(line.get_ydata()) for line in ax.lines}
    assert drawn == {"Template": 3, "Stable": 6}


def test_the_methods_say_whose_volumes_were_counted(cohort):
    group, present = load_group_results(cohort.out), [load_results(cohort.out, "01")]
    text = methods_section(group.record, group.scores, present).blocks[1].text
    assert "cover only 1 of 3 subjects" in text and "All 400 volumes" in text
    assert "cover only" not in words(cohort.out / "group.html")


def test_the_glossary_and_the_pages_call_the_same_icc_poor():
    glossary = (Path(__file__).parents[2] / "docs/glossary.md").read_text(encoding="utf-8")
    assert f"Under {POOR_ICC} is poor" in glossary


def test_the_cohorts_maps_and_each_contrast_are_shown(troubled):
    kinds = {"probability", "gallery", "variability", "effects", "balance", "individuality"}
    assert kinds < figures(troubled.out / "group")
    page, group = troubled.out / "group.html", load_group_results(troubled.out)
    found = (group.contrast().tests["p_fwe"] <= 0.05).sum()
    assert f"For age, in 11 subjects: {found} of 27" in opening(page) and "unreliable" in opening(
        page
    )
    assert "1 subject left out of this model" in words(page) and "sub-fine10" in words(page)
    written = group.networks.query("method == 'template'").drop_duplicates("cluster")
    shown = [row["Within"].split()[0] for row in table_rows(page, "Segregation")]
    assert shown == [f"{value:z.2f}" for value in written["within_icc"]]


def test_findings_are_listed_and_their_edges_drawn(troubled, tmp_path):
    out = shutil.copytree(troubled.out, tmp_path / "out")
    for name in ("tests", "edges"):
        table = read_tsv(path := only(out / "group", f"*_{name}.tsv"))
        table["p_fwe"] = 0.5
        table.loc[1, ["p_fwe", "t"]] = 0.0004, 7.3
        write_tsv(path, table)
    page = redraw(out)
    (row,) = table_rows(page, "Corrected p")
    assert (row["t"], row["Corrected p"]) == ("7.3", "<0.001") and "edges" in figures(out / "group")
    assert "subjects: 1 of" in opening(page) and "1 of 66 connections" in opening(page)


def test_the_cohorts_part_of_a_page_comes_and_goes_with_the_group(cohort, copied):
    page = copied / "sub-01.html"
    before, _, rest = page.read_text("utf-8").partition("<!--cohort ")
    part, _, after = rest.partition("<!--end of cohort-->")
    assert "a group of 3 subjects" in part and "of 3 between-session scores" in part
    assert "pooled" in part and "pooled" not in (before + after).lower()
    assert "with other people&#39;s" in part
    options = ("--participant-label", "02", "--alpha", "0.4", "--nprocs", "1")
    assert cohort.run(*options, out=copied) == 0
    emptied = f"{before}<!--cohort task-rest_atlas-Toy--><!--end of cohort-->{after}"
    assert page.read_text("utf-8") == emptied and not (copied / "group.html").exists()


def test_a_page_is_drawn_although_the_group_goes_while_it_is_read(copied):
    only(copied / "group", "*_scores.tsv").unlink()
    text = words(redraw(copied, "01"))
    assert "finds 3 networks" in text and "In the cohort" not in text


@pytest.mark.parametrize(("high", "said"), [(-0.01, "worse than"), (0.01, "not clearly different")])
def test_a_verdict_on_the_group_follows_its_interval(high, said):
    means = pd.DataFrame({"method": ["stable", "ward-stable"], "explained": [0.3, 0.34]})
    means = means.assign(error_ratio=float("nan"), n_clusters=9, matrix="denoised")
    row = {"measure": "explained", "method": "stable", "against": "ward-stable"}
    comparisons = pd.DataFrame([row | {"ci_low": -0.09, "ci_high": high}])
    (verdict,) = against_baselines(
        means.assign(baseline_of=[None, "stable"]), "stable", comparisons
    )
    assert f"it is 0.30, {said}" in verdict
