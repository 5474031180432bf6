"""Timing and memory measurement shared by the benchmarks.

Each `bench_*.py` has `measure(scratch: Path) -> Iterator[Result]`; `run.py` prints them all.
"""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """Our time beside a peer's or a limit's, measured in the same run."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None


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
    # GNU time, since a child's own figure starts from the size of the process that forked it.
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return elapsed, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout
