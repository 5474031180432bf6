"""Handing work to Pydra."""

import os
import tempfile
from concurrent.futures import Executor, Future
from contextlib import chdir
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from pydra.engine.submitter import Submitter
from pydra.engine.workflow import Workflow
from pydra.utils import get_fields
from pydra.workers import cf

from cord_fmri.pipeline.stored import one_workflow

Task = TypeVar("Task")


def importable(task: Task) -> Task:
    """Give a task's classes and function the names by which pickle can refer to them.

    Pydra pickles each job several times, and otherwise copies them whole: two thirds of
    what a task costs.
    """
    made: Any = task
    made.body = function = get_fields(made)[made._executor_name].default
    function.__qualname__ = f"{made.__name__}.body"
    made.__module__ = made.Outputs.__module__ = function.__module__
    made.Outputs.__qualname__ = f"{made.__name__}.Outputs"
    return task


def submit(task: Any, work_dir: Path | None = None, pool: Executor | None = None) -> Any:
    """Run a Pydra task or workflow, with no telemetry and in a cache that is removed afterwards.

    Parameters
    ----------
    task : pydra.compose.base.Task
        With its inputs. Its outputs should be plain values, since `Stored` files are removed.
    work_dir : pathlib.Path, optional
        Where to make the cache. By default the system's temporary folder.
    pool : concurrent.futures.Executor, optional
        Processes to run tasks in. By default they run in this one, in turn.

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
    watched = _Watched(pool) if pool else None
    worker: Any = "debug"
    if watched:
        worker = cf.Worker(n_procs=1)
        worker.pool = watched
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
            if watched and (error := watched.first_error()):
                raise error from None
            raise
        finally:
            Workflow.clear_cache()


class _Watched(Executor):
    """A pool that keeps its tasks' exceptions, which Pydra hands on only as a traceback's text."""

    def __init__(self, pool: Executor) -> None:
        self.pool = pool
        self.futures: list[Future[Any]] = []

    def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
        self.futures.append(self.pool.submit(*arguments, **keywords))
        return self.futures[-1]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.pool.shutdown(wait, cancel_futures=cancel_futures)

    def first_error(self) -> BaseException | None:
        ended = (future for future in self.futures if future.done() and not future.cancelled())
        return next(filter(None, (future.exception() for future in ended)), None)
