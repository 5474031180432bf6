"""Running a Pydra workflow in a subject's or the group's own part of the work folder."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.pipeline.submit import submit
from cord_fmri.results.locks import scratch_folder
from cord_fmri.runner import events
from cord_fmri.runner.processes import CONTEXT, become_worker


def run_workflow(
    define: Callable[[Stored], Any], given: object, work_dir: Path, label: str, nprocs: int
) -> Any:
    """Run `define(given)` in so many processes. No pickle is there before it, or left after it."""
    pool = None
    if nprocs > 1:
        pool = ProcessPoolExecutor(nprocs, CONTEXT, become_worker, (events.destination(),))
    with scratch_folder(work_dir, label) as folder:
        return submit(define(store(given, folder=folder)), folder, pool)
