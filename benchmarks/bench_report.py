"""A subject's page beside an earlier release's, and a surface beside nilearn's own."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import APP, RELEASE, Result, command, seconds

from cord_fmri.simulation import write_dataset

SUBJECTS = 4
REDRAW = ["participant", "--reports-only", "--nprocs", "1"]


def measure(scratch: Path) -> Iterator[Result]:
    write_dataset(data := scratch / "report-data", SUBJECTS)
    ours, peak = _further_page(APP, data, scratch / "report-out")
    work = "Each further page of a Power-264 subject with two sessions"
    if RELEASE:
        earlier = _further_page(RELEASE, data, scratch / "report-earlier")[0]
        yield Result(work, ours, "the earlier release", earlier, peak)
    yield _surface(scratch / "report-out", scratch / "surface.png")


def _further_page(app: Path, data: Path, out: Path) -> tuple[float, float]:
    """The seconds that a page adds to `--reports-only`, and the command's peak MB."""
    command([app, data, out, "participant", "--nprocs", "1"])
    one = [app, data, out, *REDRAW, "--participant-label", "01"]
    rounds = [(command(one), command([app, data, out, *REDRAW])) for _ in range(5)]
    extra = statistics.median(every[0] - first[0] for first, every in rounds)
    return extra / (SUBJECTS - 1), max(every[1] for _, every in rounds)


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
