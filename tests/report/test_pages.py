"""What a subject's page says and holds."""

import json
import re
import subprocess
import sys
from urllib.parse import unquote

import matplotlib
import nibabel as nib
import numpy as np
import pytest
from pages import figure_texts, figures, opening, redraw, table_rows, words
from studies import AFFINE, CENTRES, network_series, only, read_tsv, write_tsv

from cord_fmri import load_results

WITHOUT_PLACES = {"matrices", "crossvalidation", "loss", "carpet"}


def drawn(folder):
    paths = [*folder.glob("*.html"), *folder.rglob("*.svg")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_pages_are_redrawn_alike_whatever_the_users_style(cohort, copied):
    for path in drawn(copied):
        (copied / path).unlink()
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False}):
        redraw(copied)
        redraw(copied, "01")
        assert matplotlib.rcParams["font.size"] == 30
    ours, theirs = drawn(copied), drawn(cohort.out)
    assert [str(path) for path in theirs if ours[path] != theirs[path]] == ["group.html"]  # a link
    assert figures(copied / "sub-01") == WITHOUT_PLACES | {"networks", "panels"}


def test_names_reach_the_figures_as_they_are(cohort):
    texts = figure_texts(only(cohort.out / "sub-01", "*seg-template_networks.svg"))
    assert {"<img src=x onerror=f()>$a_$", "視覚", "C"} <= set(texts)


def test_no_text_is_under_six_points(cohort, troubled):
    paths = [*cohort.out.rglob("*.svg"), *troubled.out.rglob("*.svg")]
    for path in paths:
        text = path.read_text(encoding="utf-8")
        sizes = [float(size) for size in re.findall(r"font(?:-size)?: [^;]*?([\d.]+)px", text)]
        assert min(sizes) >= 6, path.name
        assert float(re.search(r'width="([\d.]+)pt"', text)[1]) * 25.4 / 72 <= 183
    assert len(paths) > 25


def test_every_link_leads_to_a_file_and_a_place(cohort):
    found = set()
    for page in cohort.out.glob("*.html"):
        for address in re.findall(r'<a href="([^"]*)"', page.read_text(encoding="utf-8")):
            file, _, place = map(unquote, address.partition("#"))
            target = cohort.out / file if file else page
            assert target.is_file()
            assert not place or f'id="{place}"' in target.read_text(encoding="utf-8")
            found.add(address)
    assert {f"{page}.html#task-rest_atlas-Toy" for page in ("group", "sub-01")} < found
    for ending in ("nodes.tsv", "dseg.nii.gz", "dseg.lut", "dseg.txt"):
        assert any(address.endswith(f"seg-template_{ending}") for address in found)


def test_the_regions_are_listed_with_the_doubtful_first(copied):
    path = only(copied / "sub-01" / "ses-1", "*seg-template_nodes.tsv")
    nodes = read_tsv(path).assign(confidence=0.9)
    nodes.loc[10, "confidence"] = 0.31
    write_tsv(path, nodes)
    page = redraw(copied, "01")
    rows = [row for row in table_rows(page, "Confidence") if row["Network"] == "C"]
    assert [row["Region"] for row in rows] == ["c10", "c8", "c9", "c11"]
    assert (rows[0]["Confidence"], rows[0]["Atlas network"]) == ("0.31", "C")
    assert rows[0]["x, y, z"] == "12, 8, -8" and rows[0]["Place"].startswith("right ")
    assert [row["Doubtful"] for row in table_rows(page, "Doubtful")] == ["0", "0", "1"]


def test_a_network_without_a_match_has_no_dice(copied):
    path = only(copied / "sub-01", "*_dice.tsv")
    table = read_tsv(path)
    write_tsv(path, table.assign(dice=table["dice"].where(table["cluster"] != 3, 0)))
    page = redraw(copied, "01")
    assert [row["Dice with ses-2"] for row in table_rows(page, "Doubtful")][1:] == [
        "1.00",
        "no match",
    ]
    texts = figure_texts(only(copied / "sub-01", "*_panels.svg"))
    assert {"4 regions, no match", "4 regions, Dice 1.00"} < set(texts)


def test_the_opening_compares_only_like_with_like(copied):
    path = only(copied / "sub-01", "*_reproducibility.tsv")
    table = read_tsv(path).set_index("method").assign(error_ratio=1.0, explained=0.1)
    table.loc[["template", "pearson", "CORD", "raw"], "retest_r"] = [0.61, 0.52, 0.43, 0.44]
    # Of these, only the scaled matrix and ward-template are like the template method.
    table.loc[["template", "scaled", "identity", "ward-stable"], "error_ratio"] = 0.7, 0.6, 0.1, 0.1
    table.loc[["template", "ward-template", "ward"], "explained"] = [0.3, 0.304, 0.9]
    table.loc["atlas", "n_clusters"] = 4
    write_tsv(path, table.reset_index())
    record = json.loads(path.with_suffix(".json").read_text())
    record["Settings"]["n_clusters"] = 7
    path.with_suffix(".json").write_text(json.dumps(record))
    page = redraw(copied, "01")
    shown = [list(row.values()) for row in table_rows(page, "Matrix as measured")]
    assert shown == [["Template", "0.61", "0.52", "ses-2"], ["CORD", "0.43", "0.44", "ses-2"]]
    own = words(page, until="<!--cohort")
    assert "The template method finds 3 networks among the 12 usable regions of ses-1." in own
    assert "The template sets this number; --n-clusters 7 is for the other methods." in own
    assert "it is 0.70, worse than the scaled matrix (0.60)." in own
    assert "0.30 with 3 networks, level with Ward's linkage (0.30); better than the atlas's" in own
    assert "fixed networks (0.10 with 4 networks)" in own
    assert "ARI" not in own  # which is high for a stranger too


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_terms_are_explained_where_they_first_appear(cohort, name):
    text = words(cohort.out / f"{name}.html")
    meanings = {"ARI": "adjusted Rand index", "FD": "how far the head moved"}
    meanings |= {"Effective samples": "independent volumes", "error ratio": "squared error"}
    if name == "group":
        meanings |= {"ICC": "intraclass correlation"}
        assert "fewer than 5 subjects have two sessions" in text
    else:
        meanings |= {"Dice": "overlap of two networks", "confidence": "chance that it keeps"}
    for term, meaning in meanings.items():
        assert text.index(meaning) - text.index(term) < 400, term
    assert not re.search(r"\bK\b", text.partition("Click the text")[0])


def test_noise_is_told_so(troubled):
    text = opening(redraw(troubled.out, "noise"))
    assert "No separate networks" in text and "ses-2 is like pure noise" in text
    assert "recommended" not in text and "1.00" not in text and "better than" not in text


def test_three_sessions_give_a_score_for_each_retest_and_the_minutes_curve(troubled):
    page, scores = redraw(troubled.out, "three"), load_results(troubled.out, "three").scores
    own = scores[scores["method"] == "template"]
    rows = [row for row in table_rows(page, "Matrix as measured") if row["Method"] == "Template"]
    assert [row["Retest"] for row in rows] == ["ses-2", "ses-3"]
    assert [row["Retest r"] for row in rows] == [f"{value:.2f}" for value in own["retest_r"]]
    assert "duration" in figures(troubled.out / "sub-three")


def test_one_session_of_bare_series_in_one_cluster(study):
    values = network_series(study.rng(0), 160)
    values[:, 0] = np.nan
    study.add_series("sub-01_task-rest", values)
    assert study.run("--n-clusters", "1", atlas=False, reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "There is one session, so the first half was fitted alone" in text
    assert "--n-clusters asked for 1" in text and "pure noise" not in text
    assert "Head motion is not known" in text and "or no signal: a0." in text
    assert figures(study.out / "sub-01") <= WITHOUT_PLACES
    assert study.run(level="group", atlas=False, reports=True) == 0
    assert "The cohort has 1 subject." in words(study.out / "group.html")


def test_no_score_and_what_was_skipped(study):
    study.add_run("sub-01_ses-1_task-rest", volumes=62)
    study.add_run("sub-01_ses-2_task-rest", volumes=50)
    assert study.run("--alpha", "0.000001", reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "This is not known" in text and "12 clusters (12 singletons)" in text
    assert "Take care: ses-1 has only 2.1 minutes kept" in text and "ses-2 was skipped" in text
    assert study.run(level="group", reports=True) == 0
    assert "no subject has a retest" in words(study.out / "group.html")


def test_one_page_holds_every_task_and_session_and_follows_new_settings(study):
    for session in "12345":
        study.add_series(f"sub-01_ses-{session}_task-rest")
    study.add_series("sub-01_ses-1_task-film")
    assert study.run(reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "task-film_atlas-Toy" in text and "ses-1 against ses-5" in text
    assert "Of 5 sessions, 4 are drawn." in text and list(study.out.rglob("*ses-5*.svg"))
    assert study.run("-t", "rest", "--session-label", "1", "2", reports=True) == 0
    assert not list(study.out.rglob("*ses-5*.svg"))


def test_voxels_are_shown_as_slices(study):
    study.add_subject()
    mask = np.zeros((8, 8, 8), np.uint8)
    mask[:, 2:6, 2:6] = 1
    nib.Nifti1Image(mask, AFFINE).to_filename(path := study.folder / "part.nii.gz")
    options = ("--atlas", path, "--voxelwise")
    assert study.run(*options, atlas=False, reports=True) == 0
    assert figures(study.out / "sub-01") == WITHOUT_PLACES - {"loss"} | {"slices"}
    text = words(study.out / "sub-01.html")
    assert "among the 128 usable voxels" in text and "smoothness alone lifts the ARI" in text
    assert study.run(*options, level="group", atlas=False, reports=True) == 0
    assert "Voxelwise results are compared but not pooled." in words(study.out / "group.html")


def test_a_label_atlas_is_shown_on_the_surface(study):
    labels = np.zeros((8, 8, 8), np.int16)
    labels[tuple(((CENTRES + 16) // 4).T)] = np.arange(12) + 1
    nib.Nifti1Image(labels, AFFINE).to_filename(path := study.folder / "parcels.nii.gz")
    study.add_subject()
    assert study.run("--atlas", path, atlas=False, reports=True) == 0
    assert figures(study.out / "sub-01") == WITHOUT_PLACES | {"surface", "panels"}


def test_the_methods_say_what_was_done_to_these_data(copied):
    before = words(copied / "sub-01.html")
    for path in (copied / "sub-01").rglob("*.json"):
        sidecar = json.loads(path.read_text())
        if path.name.endswith("mean_timeseries.json"):
            sidecar["Regressors"] += [f"a_comp_cor_{number:02d}" for number in range(6)]
        elif path.name.endswith("stable_nodes.json"):
            sidecar["HardBlocks"] = False
        elif path.name.endswith("whitened_timeseries.json"):
            sidecar["SmoothingSeconds"] = 1.2
        elif path.name.endswith("reproducibility.json"):
            sidecar["Settings"] |= {"radius": [4, 5], "denoise": "acompcor", "alpha": 0.3}
            sidecar["Settings"] |= {"atlas": "Seitzman300", "low_pass": 0.1}
            sidecar["Samples"][0]["Quality"] |= {"dropped_missing": 200}
            sidecar["Samples"][1]["Quality"] |= {"dropped_outlier": 3, "dropped_motion": 7}
        path.write_text(json.dumps(sidecar))
    after = words(redraw(copied, "01"))
    for old in ("radius 5 mm", "24 motion terms", "All 400 volumes were kept", "a threshold cross"):
        assert old in before and old not in after
    for new in (
        *("radius 4 to 5 mm", "6 anatomical CompCor", "Behzadi Y", "a threshold of 0.3"),
        *("(Seitzman et al., 2020)", "Seitzman BA", "at 0.1 Hz", "Gaussian of SD 1.2 s"),
        *(
            "Of 610 volumes",
            "ses-1 has 50% of its volumes censored or blank",
            "the series and the confounds alike were low-pass",
            "7 that had a framewise",
            "3 that had an amplitude",
        ),
    ):
        assert new in after and new not in before
    assert "hard blocks" in before and "hard blocks" not in after and "soft blocks" in after
    assert "Friston" not in before and "10.1214/18-AOS1794" in before


def test_each_citation_has_its_reference(cohort, troubled):
    for page in (
        cohort.out / "sub-01.html",
        cohort.out / "group.html",
        troubled.out / "group.html",
    ):
        texts = re.findall(
            r'<div class="prose">(.*?)</p>(.*?)</div>', page.read_text("utf-8"), re.S
        )
        for paragraph, works in texts:
            cited = re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)?, (\d{4})", paragraph)
            assert set(cited) == set(re.findall(r'">(\w+) .*?\((\d{4})\)', works))
        assert texts


def test_drawing_is_silent_and_leaves_no_figure_open(copied, tmp_path):
    code = (
        "import sys, pathlib, cord_fmri.report.pages.subject as report;"
        "report.stage_subject_page(*map(pathlib.Path, sys.argv[1:]), '01');"
        "from matplotlib import pyplot; print(pyplot.get_fignums())"
    )
    arguments = [sys.executable, "-c", code, tmp_path / "staging", copied]
    done = subprocess.run(arguments, capture_output=True, check=True)
    assert (done.stdout.strip(), done.stderr) == (b"[]", b"")
