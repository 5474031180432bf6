"""Running a Pydra workflow in a subject's or the group's own part of the work folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.pipeline.submit import submit
from cord_fmri.results.locks import scratch_folder
from cord_fmri.runner.pool import Pool


def run_workflow(
    define: Callable[[Stored], Any], given: object, work_dir: Path, label: str, nprocs: int
) -> None:
    """Run `define(given)`. No pickle is there before it, or left after it."""
    pool = Pool(nprocs) if nprocs > 1 else None
    with scratch_folder(work_dir, label) as folder:
        try:
            submit(define(store(given, folder=folder)), folder, pool)
        except Exception as error:
            raise (pool and pool.first_error()) or error from None
