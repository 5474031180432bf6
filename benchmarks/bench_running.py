"""Start-up beside NumPy's, reruns beside the first run, and one subject of a large dataset."""

import sys
from collections.abc import Iterator
from pathlib import Path

import inputs
from harness import APP, Result, command, first_run

MAIN = "import sys; from cord_fmri.cli.app import main; main(sys.argv[1:])"
USUAL_GC = "import cord_fmri.runner.environment as e; e._spare_the_collector = lambda: None; "


def quickest(*arguments: object, repeats: int = 5) -> float:
    return min(command(arguments)[0] for _ in range(repeats))


def measure(scratch: Path) -> Iterator[Result]:
    numpy = quickest(sys.executable, "-c", "import numpy")
    for work, arguments in (
        ("import cord_fmri", [sys.executable, "-c", "import cord_fmri"]),
        ("cord_fmri --help", [APP, "--help"]),
        ("cord_cluster --help", [APP.with_name("cord_cluster"), "--help"]),
    ):
        yield Result(work, quickest(*arguments), "import numpy", numpy)

    def cohort(count: int) -> Path:
        return inputs.series_study(scratch, count, regions=20, volumes=150)[0]

    out, chosen = scratch / "running-out", ("--participant-label", "0001", "--no-reports")
    alone, among = (
        min(first_run(cohort(count), out, *chosen) for _ in range(3)) for count in (1, 1000)
    )
    yield Result("One subject of 1,000", among[0], "a dataset of one", alone[0], among[1])

    lone = cohort(1), out, "participant", "--reports-only"
    ours, plain = (quickest(sys.executable, "-c", code + MAIN, *lone) for code in ("", USUAL_GC))
    yield Result("Redrawing a page", ours, "with the usual garbage collection", plain)

    study = inputs.full_size_study(scratch)
    first, peak = first_run(study, out, "--nprocs", 1)
    yield Result("First run, two full-size sessions, one CPU", first, megabytes=peak)
    for work, options in (("Unchanged rerun", []), ("Rerun with --alpha", ["--alpha", "theory"])):
        again, peak, _ = command([APP, study, out, "participant", "--nprocs", 1, *options])
        yield Result(work, again, "the first run", first, peak)
