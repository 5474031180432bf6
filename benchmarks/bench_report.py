"""Drawing a report, beside importing nilearn.plotting, and a surface beside nilearn's own."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command, seconds

from cord_fmri.simulation import write_dataset

PEER = "import nilearn.plotting"
APP = [sys.executable, "-m", "cord_fmri"]
DRAW = """
import pathlib, sys, tempfile, time
from cord_fmri.report.pages.subject import stage_subject_page
with tempfile.TemporaryDirectory() as staging:
    start = time.perf_counter()
    stage_subject_page(pathlib.Path(staging), pathlib.Path(sys.argv[1]), "01")
    print(time.perf_counter() - start)
"""


def measure(scratch: Path) -> Iterator[Result]:
    data, out = scratch / "report-data", scratch / "report-out"
    write_dataset(data)
    for level in ("participant", "group"):
        command([*APP, data, out, level, "--no-reports"])
    subject = [*APP, data, out, "participant", "--reports-only", "--participant-label", "01"]
    commands: dict[str, list[object]] = {
        PEER: [sys.executable, "-c", PEER],
        "A subject's report, once loaded": [sys.executable, "-c", DRAW, out],
        "A subject's report, by `--reports-only`": [*subject],
        "The report of three subjects' group": [*APP, data, out, "group", "--reports-only"],
    }
    # In turns, so that a busy spell slows all alike.
    rounds = [[command(words) for words in commands.values()] for _ in range(3)]
    runs = dict(zip(commands, zip(*rounds, strict=True), strict=True))
    peer = statistics.median(elapsed for elapsed, _, _ in runs.pop(PEER))
    for work, found in runs.items():
        times = [float(text) if DRAW in commands[work] else wall for wall, _, text in found]
        peak = max(megabytes for _, megabytes, _ in found)
        yield Result(work, statistics.median(times), f"`{PEER}`", peer, peak)
    yield _surface(out, scratch / "surface.png")


def _surface(out: Path, picture: Path) -> Result:
    from matplotlib import pyplot
    from nilearn.plotting import plot_img_on_surf

    from cord_fmri import load_results, plotting

    results = load_results(out, "01")

    def ours() -> None:
        plotting.plot_surface(results)
        pyplot.savefig(picture)

    def theirs() -> None:
        plot_img_on_surf(results.first.image(), inflate=True, colorbar=False)
        pyplot.savefig(picture)

    work = "Networks on four views of the cortex"
    return Result(work, seconds(ours), "nilearn's `plot_img_on_surf`", seconds(theirs))
