import re
import shlex
from pathlib import Path

from matplotlib import pyplot

from cord_fmri import plotting
from cord_fmri.cli import app, demo

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, flags=re.DOTALL)


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Other tests draw the pages; without them this one takes half as long.
    monkeypatch.setattr(app, "main", lambda words, main=app.main: main([*words, "--no-reports"]))
    ((program, *arguments),) = map(shlex.split, blocks("tutorial.md", "sh"))
    assert program == "cord_demo" and demo.main([*arguments, "--subjects", "2"]) == 0
    names = {}
    for code in blocks("tutorial.md", "python") + blocks("reports.md", "python"):
        exec(code, names)
    pyplot.close("all")
    assert names["series"].shape == (400, 14)
    assert Path("retest.pdf").read_bytes().startswith(b"%PDF") and Path("networks.html").exists()


def test_the_manual_lists_every_plot():
    listed = re.findall(
        r"`((?:plot|view)_\w+)\(", (DOCS / "reports.md").read_text(encoding="utf-8")
    )
    assert sorted(listed) == plotting.__all__
