"""Handing work to Pydra."""

import os
import tempfile
import threading
from concurrent.futures import Executor
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pydra.engine.submitter import Submitter
from pydra.engine.workflow import Workflow

from cord_fmri.files.atomic import Files
from cord_fmri.pipeline.stored import releasing
from cord_fmri.pipeline.workers import InMemory, InMemoryPool, Pool

# Pydra changes the process's working directory, so a process runs one workflow at a time.
one_workflow = threading.RLock()


def submit(task: Any, work_dir: Path | None = None, pool: Executor | None = None) -> Any:
    """Run a Pydra task or workflow, with no telemetry and in a cache that is removed afterwards.

    Parameters
    ----------
    task : pydra.compose.base.Task
        With its inputs. Its outputs should be plain values, since `Stored` files are removed.
    work_dir : pathlib.Path, optional
        Where to make the cache. By default the system's temporary folder.
    pool : concurrent.futures.Executor, optional
        Processes to run tasks in, which are shut down afterwards: give each call its own. By
        default tasks run in this process, in turn.

    Returns
    -------
    object
        The task's outputs, as attributes.

    Examples
    --------
    >>> from pydra.compose import python
    >>> @python.define(outputs=["total"])
    ... def Add(a: int, b: int) -> int:
    ...     return a + b
    >>> submit(Add(a=1, b=2)).total
    3
    """
    return _outputs(task, _with_pool(Pool, pool) if pool else "debug", work_dir)


def run_in_memory(
    workflow: Any, work_dir: Path | None = None, pool: Executor | None = None
) -> Files:
    """Give the `files` of a workflow of our own tasks, which pass values with no file or copy."""
    with releasing():
        worker = _with_pool(InMemoryPool, pool) if pool else InMemory()
        files: Files = _outputs(workflow, worker, work_dir).files.load(dict)
        return files


def _with_pool(kind: type[Pool], pool: Executor) -> Pool:
    worker = kind(n_procs=1)
    worker.pool = pool
    return worker


def _outputs(task: Any, worker: Any, work_dir: Path | None) -> Any:
    # Pydra loads any pickle that it finds in its cache, so that is always a new folder.
    with (
        one_workflow,
        tempfile.TemporaryDirectory(dir=work_dir, ignore_cleanup_errors=True) as cache,
    ):
        # Pydra would report its use over the network, and write to a HOME that may be read-only.
        variables = {"NO_ET": "1", "PYDRA_HASH_CACHE": str(Path(cache, "hashes").absolute())}
        try:
            with (
                patch.dict(os.environ, variables),
                Submitter(cache_root=cache, worker=worker) as submitter,
                chdir(cache),  # a failed task leaves Pydra in the task's folder
            ):
                return submitter(task, raise_errors=True).outputs
        except Exception:
            if isinstance(worker, Pool) and worker.error:
                raise worker.error from None
            raise
        finally:
            Workflow.clear_cache()
