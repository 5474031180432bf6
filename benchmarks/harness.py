"""Timing and memory measurement shared by the benchmarks.

Each `bench_*.py` has `measure(scratch: Path) -> Iterator[Result]`; `run.py` prints them all.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

APP = Path(sys.executable).with_name("cord_fmri")
# The `cord_fmri` command of an earlier installation, to measure beside ours.
RELEASE = Path(name) if (name := os.environ.get("CORD_FMRI_RELEASE")) else None
LONG_VARIABLE = "CORD_FMRI_LONG_BENCHMARKS"


@dataclass(frozen=True)
class Result:
    """Our time beside a peer's or a limit's, measured in the same run."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None


def is_long() -> bool:
    """Whether to include the rows that take minutes each."""
    return bool(os.environ.get(LONG_VARIABLE))


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Median wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command(arguments: Sequence[object]) -> tuple[float, float, str]:
    """Run a command; return its wall time, its largest process's peak MB, and its output."""
    os.sync()  # or the command would wait for the writes of the one before
    # GNU time, since a child's own figure starts from the size of the process that forked it.
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return elapsed, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout


def first_run(data: Path, out: Path, *options: object, app: Path = APP) -> tuple[float, float]:
    """The seconds and peak MB of the participant level, into an empty folder."""
    shutil.rmtree(out, ignore_errors=True)
    return command([app, data, out, "participant", *options])[:2]


def beside_release(work: str, data: Path, out: Path, *options: object, repeats: int = 3) -> Result:
    """The quickest first runs, ours and the release's in turns, so that a busy spell slows both."""
    apps = [app for app in (RELEASE, APP) if app]
    rounds = [[first_run(data, out, *options, app=app) for app in apps] for _ in range(repeats)]
    *theirs, (ours, peak) = map(min, zip(*rounds, strict=True))
    if not theirs:
        return Result(work, ours, megabytes=peak)
    return Result(work, ours, f"the release ({theirs[0][1]:.0f} MB)", theirs[0][0], peak)
