"""The manual's commands and code run, and so does the code of the earlier releases' manuals."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from cord_fmri import plotting
from cord_fmri.cli import app, arguments, cluster, demo

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
RELEASED = Path(__file__).parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("cord_")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The demo's and the tutorial's results, and the files that other pages take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        # Other tests draw the pages; without them this takes half as long.
        patch.setattr(app, "main", lambda words, main=app.main: main([*words, "--no-reports"]))
        for program, *words in [["cord_demo"], *commands(ROOT / "docs" / "tutorial.md")]:
            assert {"cord_demo": demo.main, "cord_fmri": app.main}[program](words) == 0
    shutil.copytree(folder / "demo" / "cord_fmri", folder / "out")
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(400, 3)), 12) + rng.normal(size=(400, 36))
    table = pd.DataFrame(values).add_prefix("stock")
    table.to_csv(folder / "returns.csv")
    table.corr().to_csv(folder / "R.csv")
    for name, half in zip(("scan1.1D", "scan2.1D"), np.split(values, 2), strict=True):
        np.savetxt(folder / name, half)
    return folder, {"X1": values[:200], "X2": values[200:]}


def run_python(page, folder):
    names = dict(folder[1])
    with chdir(folder[0]):
        for code in blocks(page, "python"):
            exec(code, names)
    pyplot.close("all")
    return names


@pytest.mark.thorough
class TestOnTheDemo:
    def test_the_tutorial_finds_what_was_planted(self, folder):
        names = run_python(ROOT / "docs" / "tutorial.md", folder)
        areas = names["areas"]
        assert areas["cluster_name"].tolist() == ["SalVentAttnB"] and areas["estimate"].min() > 0
        (first,) = names["found"].query("measure == 'within'").head(1).to_dict("records")
        assert first["cluster_name"] == "Default mode" and first["estimate"] < 0
        for name in ("change.pdf", "map.pdf"):
            assert (folder[0] / name).read_bytes().startswith(b"%PDF")

    def test_the_python_of_the_second_releases_manual(self, folder):
        names = run_python(RELEASED / "released-0.2.md", folder)
        within = names["found"].query("measure == 'within' and method == 'template'")
        assert (
            within["cluster_name"].tolist() == ["Default mode"] and (within["estimate"] < 0).all()
        )
        assert (
            names["scores"]["explained"]["template"] > 1.1 * names["scores"]["explained"]["atlas"]
        )
        assert (folder[0] / "diagnosis.pdf").read_bytes().startswith(b"%PDF")

    def test_every_other_pages_python(self, folder):
        pages = [page for page in PAGES if page.name != "tutorial.md" and blocks(page, "python")]
        assert len(pages) > 4
        for page in pages:
            assert len(run_python(page, folder)) > 3

    def test_the_python_of_the_first_releases_manual(self, folder):
        names = run_python(RELEASED / "released-0.1.md", folder)
        assert names["series"].shape == (demo.VOLUMES, 13) and 0 < names["error_ratio"] < 1

    def test_the_commands_on_tables(self, folder):
        lines = [
            words
            for page in PAGES
            for program, *words in commands(page)
            if program == "cord_cluster"
        ]
        assert len(lines) >= 3
        with chdir(folder[0]):
            assert [cluster.main(words) for words in lines] == [0] * len(lines)


def test_every_other_command_is_well_formed():
    lines = [
        words for page in PAGES for program, *words in commands(page) if program == "cord_fmri"
    ]
    assert len(lines) > 8
    for words in lines:
        assert arguments.parse([word for word in words if word != "[options]"]).out_dir


def test_the_manual_has_every_option_and_plot():
    usage, reports = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("usage.md", "reports.md")
    )
    listed = arguments.build_parser().format_help()
    options = set(re.findall(r"(?m)^  (?:-\w.*?, )?(--[a-z-]+)", listed))
    assert len(options) > 30
    assert options - set(re.findall(r"--[a-z-]+", usage)) <= {"--version", "--help"}
    assert set(re.findall(r"`((?:plot|view)_\w+)", reports)) == set(plotting.__all__)


def test_every_link_leads_somewhere():
    checked = 0
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), flags=re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ], page
            checked += 1
    assert checked > 30
