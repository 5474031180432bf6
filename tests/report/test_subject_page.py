"""What a subject's page says and holds."""

import re
import shutil
from copy import deepcopy
from dataclasses import replace
from urllib.parse import unquote

import matplotlib
import nibabel as nib
import numpy as np
import pytest
from pages import figure_texts, figures, opening, redraw, table_rows, words
from studies import AFFINE, CENTRES, network_series

from cord_fmri import load_results
from cord_fmri.analysis.subject.verdict import STRANGERS, judge
from cord_fmri.report.blocks import Opening
from cord_fmri.report.pages.page import subject_page
from cord_fmri.report.text.methods_text import methods_section


@pytest.fixture(scope="module")
def page_of(troubled, tmp_path_factory):
    out = shutil.copytree(troubled.out, tmp_path_factory.mktemp("pages") / "out")
    return lambda subject: redraw(out, subject)


def test_the_opening_is_short_and_has_the_tables_numbers(troubled, page_of):
    page, scores = page_of("swapA"), load_results(troubled.out, "swapA").scores.set_index("method")
    own, fixed = scores.loc["template"], scores.loc["atlas"]
    text = opening(page)
    assert f"agreement with ses-2 is {own['ari']:.2f}" in text and 0 < own["ari"] < 0.9
    assert f"account for {own['explained']:.0%} of the variation" in text
    assert f"the fixed template (the atlas) accounts for {fixed['explained']:.0%}" in text
    assert "strangers typically reach 0.45 to 0.70" in text and len(text.split()) < 100
    shown = [(row["Method"], row["Explained"]) for row in table_rows(page, "Explained")]
    assert shown == [
        ("Template", f"{own['explained']:.0%}"),
        ("Fixed atlas", f"{fixed['explained']:.0%}"),
    ]


@pytest.mark.parametrize(
    ("agreements", "said"),
    [
        ([0.71, 0.9], "came back in every retest, better than strangers' typically"),
        ([0.9, 0.704], "came back in every retest, but a stranger's might match as well"),
        ([0.9, 0.44], "came back poorly in ses-3"),
    ],
)
def test_the_verdict_follows_the_worst_agreement(troubled, agreements, said):
    rows = [
        {"method": "template", "retest": f"ses-{number}", "ari": ari}
        for number, ari in enumerate(agreements, 2)
    ]
    verdict = judge(load_results(troubled.out, "three").record, rows)
    assert said in verdict.headline and verdict.strangers == STRANGERS["template"]


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        ("noise", ["No separate networks were found in ses-1", "Take care: ses-1 is like pure"]),
        ("half", ["did not show in the second half", "Take care: the second half alone"]),
        ("lost", ["Between parts of that session", "Take care: ses-2 was skipped"]),
        ("three", ["every retest", "Take care: ses-3 has only 3.3 minutes"]),
    ],
)
def test_the_opening_tells_what_went_wrong(page_of, subject, said):
    text = opening(page_of(subject))
    assert all(part in text for part in said) and len(text.split()) < 100
    assert subject != "noise" or not re.search("came back|1.00|account", text)


def test_a_long_warning_displaces_the_last_line_and_not_the_verdict():
    lines = ["word " * 40, "last " * 25]
    assert Opening("A verdict.", lines, "warning " * 30).shown == lines
    assert Opening("A verdict.", lines, "warning " * 31).shown == lines[:1]


def test_the_console_ends_with_each_verdict_once(troubled, tmp_path, capsys):
    out = shutil.copytree(troubled.out, tmp_path / "out")
    labels = ("--participant-label", "fine1", "fine2", "fine3", "fine6", "fine9", "noise")
    assert troubled.run("--nprocs", "1", *labels, out=out) == 0
    *_, many, one, where, count = lines = capsys.readouterr().out.splitlines()
    assert many.startswith("sub-fine1, sub-fine2, sub-fine3 and 2 more: task-rest_atlas-Toy: The")
    assert one.startswith("sub-noise: task-rest_atlas-Toy: No separate networks")
    assert where.startswith(f"Results: {out / 'sub-fine1'}") and count == "6 done, 0 failed"
    assert len(lines) <= 10


def test_a_page_is_the_same_whatever_the_users_style(cohort):
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False}):
        files = subject_page([load_results(cohort.out, "01")])
        assert matplotlib.rcParams["font.size"] == 30
    assert list(files) == ["sub-01.html"]
    page = cohort.out / "sub-01.html"
    assert figures(page).keys() == {"Template networks", "Volume by volume"}
    assert re.findall(rb"<img.*>", files["sub-01.html"]) == re.findall(
        rb"<img.*>", page.read_bytes()
    )


def test_figure_files_have_legible_text_and_the_users_names(cohort, markup):
    files = subject_page([load_results(cohort.out, "01")], figures=True)
    start = "sub-01/figures/sub-01_task-rest_space-MNI152NLin2009cAsym_atlas-Toy"
    networks, carpet = files[f"{start}_seg-template_networks.svg"], files[f"{start}_carpet.svg"]
    assert {markup, "視覚", "C"} <= set(figure_texts(networks))
    for svg in (networks.decode(), carpet.decode()):
        assert min(map(float, re.findall(r"font(?:-size)?: [^;]*?([\d.]+)px", svg))) >= 6
        assert float(re.search(r'width="([\d.]+)pt"', svg)[1]) * 25.4 / 72 <= 183


def test_every_link_leads_somewhere_and_the_first_is_to_the_networks_shown(cohort):
    for page in cohort.out.glob("*.html"):
        addresses = re.findall(r'<a href="([^"]*)"', page.read_text(encoding="utf-8"))
        for address in addresses:
            file, _, place = map(unquote, address.partition("#"))
            target = cohort.out / file if file else page
            assert target.is_file()
            assert not place or f'id="{place}"' in target.read_text(encoding="utf-8")
        first = next(address for address in addresses if not address.startswith("#"))
        assert page.stem == "group" or re.search("ses-1_.*seg-template_nodes.tsv", first)


def test_the_tables_of_networks_and_regions_are_the_written_ones(troubled, page_of):
    page, results = page_of("swapA"), load_results(troubled.out, "swapA")
    nodes, later = (session.nodes().set_index("name") for session in results.sessions)
    rows = table_rows(page, "Confidence")
    assert len(rows) == 12
    for row in rows:
        assert row["Network"] == nodes["cluster_name"][row["Region"]]
        assert row["Confidence"] == f"{nodes['confidence'][row['Region']]:.2f}"
        assert row["In ses-2"] == later["cluster_name"][row["Region"]]
    for row in table_rows(page, "Overlap with ses-2"):
        own, again = (table["cluster_name"] == row["Network"] for table in (nodes, later))
        dice = 2 * (own & again).sum() / (own.sum() + again.sum())
        assert (row["Regions"], row["Overlap with ses-2"]) == (str(own.sum()), f"{dice:.2f}")


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_no_term_of_ours_comes_before_its_meaning(cohort, troubled, name):
    meanings = {
        "ARI": "(ARI)",
        "Explained": "Explained” is the share",
        "rror ratio": "rror ratio is an",
        "Retest r": "Retest r correlates",
        "ooled": "ooled networks and estimates borrow",
        "ICC": "ICC) says",
        "Effective samples": "Effective samples are",
        "onfidence": "onfidence is its",
        "Dice": "Dice's coefficient of",
        "whitened": "whitened, which is",
    }
    out = troubled.out if name == "group" else cohort.out
    text = words(out / f"{name}.html").partition("The data were analysed")[0]
    used = [term for term in meanings if term in text]
    for term in used:
        assert text.index(term) >= text.index(meanings[term]), term
    assert len(used) >= 7 and not re.search(r"\b(K|gap)\b", text)


@pytest.mark.thorough
def test_one_session_of_bare_series_in_one_cluster(study):
    values = network_series(study.rng(0), 160)
    values[:, 0] = np.nan
    study.add_series("sub-01_task-rest", values)
    assert study.run("--n-clusters", "1", atlas=False, reports=True) == 0
    text = words(page := study.out / "sub-01.html")
    assert "No separate networks" in text and "pure noise" not in text
    assert "Head motion was not known" in text and "or no signal: a0." in text
    assert figures(page).keys() == {"Connections", "Volume by volume"}
    assert study.run(level="group", atlas=False, reports=True) == 0
    assert "The group has 1 person." in opening(study.out / "group.html")


@pytest.mark.thorough
def test_no_retest_and_what_was_skipped(study):
    study.add_run("sub-01_ses-1_task-rest", volumes=62)
    study.add_run("sub-01_ses-2_task-rest", volumes=50)
    assert study.run(reports=True) == 0
    page = study.out / "sub-01.html"
    assert "could not be checked" in opening(page) and "ses-2 was skipped" in opening(page)
    assert "ses-1 has only 2.1 minutes kept" in words(page) and "Skipped were ses-2" in words(page)
    assert study.run(level="group", reports=True) == 0
    assert "Nobody has a retest" in opening(study.out / "group.html")


@pytest.mark.thorough
@pytest.mark.parametrize("methods", ["none", "CORD", "stable", "template"])
def test_the_pages_speak_only_of_the_methods_that_were_run(study, methods):
    for stem in ("01_ses-1", "01_ses-2", "02_ses-1", "02_ses-2"):
        study.add_series(f"sub-{stem}_task-rest")
    assert study.run("--methods", methods, "--nprocs", "1", reports=True) == 0
    assert study.run(level="group", reports=True) == 0
    phrases = {"CORD": "with CORD", "stable": "StableCORD", "template": "Template networks start"}
    for page in (study.out / "sub-01.html", study.out / "group.html"):
        assert {name for name in phrases if phrases[name] in words(page)} == {methods} - {"none"}
        assert ("no networks were looked for" in opening(page)) == (methods == "none")
        assert "Take care" not in opening(page)


@pytest.mark.thorough
def test_one_page_holds_every_task_and_tells_of_joined_sessions(study):
    for session in "12345":
        study.add_series(f"sub-01_ses-{session}_task-rest")
    study.add_series("sub-01_ses-1_task-film")
    assert study.run(reports=True) == 0
    text = words(page := study.out / "sub-01.html")
    assert "Task film, atlas Toy" in text and "agreement with 4 retests" in text
    assert "Of 5 sessions, 4 are drawn." in text
    joined = ("-t", "rest", "--session-label", "1", "2", "--train-sessions", "1", "2")
    assert study.run(*joined, reports=True, out=study.folder / "joined") == 0
    text = words(study.folder / "joined" / page.name)
    assert "Sessions 1 and 2 were joined" in text and "No session was left as a retest" in text
    assert "All 300 volumes" in text and "too little" not in text


@pytest.mark.thorough
def test_a_template_of_ones_own_scans_is_not_scored(cohort, copied):
    template = shutil.copy(next(copied.glob("group/*_template.npz")), copied.parent)
    options = {"out": copied.parent / "again", "reports": True}
    assert cohort.run("--template", template, "--nprocs", "1", **options) == 0
    assert cohort.run(level="group", **options) == 0
    assert "cannot be scored, since this person's scans" in opening(options["out"] / "sub-01.html")
    text = opening(options["out"] / "group.html")
    assert "stable networks agree" in text and "n/a" not in text


@pytest.mark.thorough
def test_voxels_are_shown_as_slices_and_not_set_beside_strangers(study):
    study.add_subject()
    mask = np.zeros((8, 8, 8), np.uint8)
    mask[:, 2:6, 2:6] = 1
    nib.Nifti1Image(mask, AFFINE).to_filename(path := study.folder / "part.nii.gz")
    options = ("--atlas", path, "--voxelwise")
    assert study.run(*options, atlas=False, reports=True) == 0
    text = opening(page := study.out / "sub-01.html")
    assert "128 voxels" in text and "smoothness alone" in text and "strangers" not in text
    assert any(words.startswith("z = ") for words in figure_texts(figures(page)["CORD clusters"]))
    assert study.run(*options, level="group", atlas=False, reports=True) == 0
    assert "The group has 1 person" in opening(study.out / "group.html")


@pytest.mark.thorough
def test_a_label_atlas_is_shown_on_the_surface(study):
    labels = np.zeros((8, 8, 8), np.int16)
    labels[tuple(((CENTRES + 16) // 4).T)] = np.arange(12) + 1
    nib.Nifti1Image(labels, AFFINE).to_filename(path := study.folder / "parcels.nii.gz")
    study.add_subject()
    assert study.run("--atlas", path, atlas=False, reports=True) == 0
    assert "The cortex from outside" in words(study.out / "sub-01.html")


def test_the_methods_follow_the_record(cohort):
    def paragraph(results):
        prose = methods_section(results.record, results.scores, [results]).blocks[0]
        return " ".join([prose.text, *prose.references])

    results = load_results(cohort.out, "01")
    record = deepcopy(results.record)
    record["Settings"] |= {"radius": [4, 5], "denoise": "acompcor", "alpha": 0.3, "low_pass": 0.1}
    record["Settings"] |= {"atlas": "Seitzman300", "template": "cohort.npz"}
    record["Samples"][0]["Quality"] |= {"dropped_missing": 200}
    record["Samples"][1]["Quality"] |= {"dropped_outlier": 3, "dropped_motion": 7}
    before, after = paragraph(results), paragraph(replace(results, record=record))
    for old in ("radius 5 mm", "24 motion terms", "All 400 volumes were kept", "a threshold cross"):
        assert old in before and old not in after
    for new in (
        *("radius 4 to 5 mm", "anatomical CompCor", "Behzadi Y", "a threshold of 0.3"),
        *("(Seitzman et al., 2020)", "Seitzman BA", "at 0.1 Hz", "towards the cohort's mean"),
        *("Of 610 volumes", "7 that had a framewise", "3 that had an amplitude"),
    ):
        assert new in after and new not in before
    assert all(told in before for told in ("was shrunk", "confidence came from"))


def test_each_citation_has_its_reference(cohort, troubled):
    for page in (cohort.out / "sub-01.html", troubled.out / "group.html"):
        texts = re.findall(r'<div class="prose">(.*?)</div>', page.read_text("utf-8"), re.S)
        for text in texts:
            paragraphs, _, works = text.partition("<p class=")
            cited = re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)?, (\d{4})", paragraphs)
            assert set(cited) == set(re.findall(r'">(\w+) .*?\((\d{4})\)', works))
        assert len(cited) > 3
