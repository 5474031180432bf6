"""Running a Pydra workflow in a pool of processes, and in its own part of the work folder."""

import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock

from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.pipeline.submit import submit
from cord_fmri.runner import events
from cord_fmri.runner.jobs import CONTEXT, become_worker


def run_workflow(
    define: Callable[[Stored], Any], given: object, work_dir: Path, label: str, nprocs: int
) -> Any:
    """Run `define(given)` in so many processes. No pickle is there before it, or left after it."""
    pool = None
    if nprocs > 1:
        pool = ProcessPoolExecutor(nprocs, CONTEXT, become_worker, (events.destination(),))
    folder = work_dir / f"{label}.work"
    work_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(work_dir / f"{label}.work-lock"):  # output folders may share a work folder
        shutil.rmtree(folder, ignore_errors=True)
        try:
            return submit(define(store(given, folder=folder)), folder, pool)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
