import json
import subprocess
import sys

import matplotlib
import nibabel as nib
import numpy as np
import pytest
from pages import figure_texts, figures, words
from studies import AFFINE, network_series, only, read_tsv, write_tsv

from cord_fmri import InputError
from cord_fmri.report.group import write_group_report
from cord_fmri.report.subject import write_subject_report

WITHOUT_PLACES = {"scores", "confidence", "matrices", "threshold", "signal", "carpet"}


def drawn(folder):
    paths = [*folder.glob("*.html"), *folder.rglob("*.svg")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_pages_are_redrawn_alike_whatever_the_users_style(cohort, copied):
    for path in drawn(copied):
        (copied / path).unlink()
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False}):
        write_subject_report(copied, "01")
        write_group_report(copied)
        assert matplotlib.rcParams["font.size"] == 30
    assert drawn(copied) == drawn(cohort.out)
    assert figures(copied / "sub-01") == WITHOUT_PLACES | {"networks", "panels", "overlap"}


def test_names_reach_the_figures_as_they_are(cohort, markup):
    texts = figure_texts(only(cohort.out / "sub-01", "*seg-stable_panels.svg"))
    assert {markup, "視覚", "C", "4 regions, Dice 1.00"} <= set(texts)


def test_the_opening_quotes_the_written_scores(copied):
    path = only(copied / "sub-01", "*_reproducibility.tsv")
    table = read_tsv(path).set_index("method").assign(error_ratio=1.0)
    table.loc[["stable", "CORD", "identity"], "error_ratio"] = [0.714, 0.9, 0.83]
    table.loc[["stable", "CORD"], "ari"] = [0.41, 0.01]
    write_tsv(path, table.reset_index())
    write_subject_report(copied, "01")
    text = words(copied / "sub-01.html")
    assert "The stable method finds 3 networks among the 12 usable regions of ses-1." in text
    assert "The stable networks came back partly (ARI 0.41)." in text
    assert "The CORD clusters did not come back (ARI 0.01)." in text
    assert "The stable estimate scores 0.71, better than every baseline." in text
    assert "CORD scores 0.90 and is beaten by the identity matrix (0.83)." in text
    assert "used CORD's number of clusters; the ARI is higher than CORD's for" in text


def test_the_group_names_trivial_partitions_and_draws_few_sessions(copied, monkeypatch):
    path = only(copied / "group", "*_scores.tsv")
    table = read_tsv(path).assign(ari=0.3, n_effective=50)
    trivial = table.eval("participant_id == 'sub-02' and method == 'CORD'")
    table.loc[trivial, ["n_clusters", "ari"]] = 1
    write_tsv(path, table)
    monkeypatch.setattr("cord_fmri.report.group._MOST_SESSIONS", 1)
    write_group_report(copied)
    text = words(copied / "group.html")
    assert "0.30 for the CORD clusters (without 1 trivial or unmatched)" in text
    assert "count the trivial partitions of 1 subject" in text
    assert "3 of the 3 subjects have few effective samples" in text
    assert "flags 1 subject" in text and text.count("trivial CORD clusters") == 1
    assert "Of 2 sessions, the 1 with most subjects" in text and "in ses-2" not in text


def test_missing_results_are_named(tmp_path):
    with pytest.raises(InputError, match="no results of sub-01"):
        write_subject_report(tmp_path, "01")
    with pytest.raises(InputError, match="Run the group level"):
        write_group_report(tmp_path)


def test_one_session_of_bare_series_in_one_cluster(study):
    values = network_series(study.rng(0), 160)
    values[:, 0] = np.nan
    study.add_series("sub-01_task-rest", values)
    assert study.run("--n-clusters", "1", atlas=False, reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "this is a within-session score, of the first half against the second half" in text
    assert "their agreement means nothing" in text and "came back" not in text
    assert "Head motion is not known" in text and "or no signal: a0." in text
    assert figures(study.out / "sub-01") == WITHOUT_PLACES
    assert study.run(level="group", atlas=False, reports=True) == 0
    assert "The cohort has 1 subject." in words(study.out / "group.html")


def test_no_score_and_what_was_skipped(study):
    study.add_run("sub-01_ses-1_task-rest", volumes=62)
    study.add_run("sub-01_ses-2_task-rest", volumes=50)
    assert study.run("--alpha", "0.000001", reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "This is not known" in text and "12 clusters (12 singletons)" in text
    assert "Take care: ses-1 has only 2.1 minutes kept" in text
    for what, why in study.record()["Skipped"].items():
        assert f"Skipped {what}: {why}." in text
    assert "scores" not in figures(study.out / "sub-01")
    assert study.run(level="group", reports=True) == 0
    assert "no subject has a retest" in words(study.out / "group.html")


def test_one_page_holds_every_task_and_session_and_follows_new_settings(study):
    for session in "12345":
        study.add_series(f"sub-01_ses-{session}_task-rest")
    study.add_series("sub-01_ses-1_task-film")
    assert study.run(reports=True) == 0
    text = words(study.out / "sub-01.html")
    assert "task-film_atlas-Toy" in text and "Against ses-3, ses-4, ses-5, the ARI is" in text
    assert "ses-5: 3 networks" in figure_texts(only(study.out, "*rest*stable_desc-page2_net*.svg"))
    assert study.run("-t", "rest", "--session-label", "1", "2", reports=True) == 0
    assert not list(study.out.rglob("*ses-5*.svg"))


def test_voxels_are_shown_as_slices(study):
    study.add_subject()
    mask = np.zeros((8, 8, 8), np.uint8)
    mask[:, 2:6, 2:6] = 1
    nib.Nifti1Image(mask, AFFINE).to_filename(path := study.folder / "part.nii.gz")
    options = ("--atlas", path, "--voxelwise")
    assert study.run(*options, atlas=False, reports=True) == 0
    assert figures(study.out / "sub-01") == WITHOUT_PLACES - {"confidence"} | {"slices"}
    text = words(study.out / "sub-01.html")
    assert "among the 128 usable voxels" in text and "table networks" not in text
    assert study.run(*options, level="group", atlas=False, reports=True) == 0
    assert "Voxelwise results are compared but not pooled." in words(study.out / "group.html")


def test_the_methods_follow_the_recorded_settings(copied):
    before = words(copied / "sub-01.html")
    path = only(copied / "sub-01", "*_reproducibility.json")
    record = json.loads(path.read_text())
    record["Settings"] |= {"radius": 7.5, "denoise": "acompcor", "fd_thresh": 0, "alpha": 0.3}
    record["Settings"] |= {"prewhiten": "none", "atlas": "Seitzman300", "dummy_scans": 4}
    path.write_text(json.dumps(record))
    write_subject_report(copied, "01")
    after = words(copied / "sub-01.html")
    for old in (
        "radius 5 mm",
        "Friston KJ",
        "over 0.5 mm",
        "Power JD",
        "Burg",
        "a threshold cross",
    ):
        assert old in before and old not in after
    for new in (
        *("radius 7.5 mm", "Behzadi Y", "No volume was censored", "a threshold of 0.3"),
        *("were not prewhitened", "(Seitzman et al., 2020)", "Seitzman BA", "first 4 volumes"),
    ):
        assert new in after and new not in before


def test_drawing_is_silent_and_leaves_no_figure_open(copied):
    code = (
        "import sys, pathlib, cord_fmri.report.subject as report;"
        "report.write_subject_report(pathlib.Path(sys.argv[1]), '01');"
        "from matplotlib import pyplot; print(pyplot.get_fignums())"
    )
    done = subprocess.run([sys.executable, "-c", code, copied], capture_output=True, check=True)
    assert (done.stdout.strip(), done.stderr) == (b"[]", b"")
