"""Our Pydra workers.

Pydra's own hash, lock and pickle every job into a cache, which we never read again. That costs more
than reading and cleaning a run of series. The two that keep results in memory instead suit only
tasks that write nothing in their working folder and alter no input. They use private names of the
Pydra that we pin.
"""

from typing import Any

from pydra.engine.result import Result
from pydra.workers import cf, debug

from cord_fmri.pipeline.stored import in_memory


class Pool(cf.Worker):
    """Run jobs as Pydra does, in `pool`, which may be of threads or of processes."""

    _plugin_name = "pool"
    error: Exception | None = None  # the first, which Pydra hands on only as a traceback's text

    async def run(self, job: Any, rerun: bool = False) -> Any:
        try:
            return await self._run_in_pool(job)
        except Exception as error:
            self.error = self.error or error
            raise

    async def _run_in_pool(self, job: Any) -> Any:
        return await super().run(job)


class InMemoryPool(Pool):
    """Run a workflow's jobs in `pool`, and keep their results in memory."""

    async def submit(self, job: Any, rerun: bool = False) -> Any:
        await job.task._run_async(job, rerun)
        return _result(job, job.return_values)

    async def _run_in_pool(self, job: Any) -> Any:
        return _result(job, await self.loop.run_in_executor(self.pool, _computed, job))


class InMemory(debug.Worker):
    """Run one job after another in this thread, and keep their results in memory."""

    _plugin_name = "in-memory"

    def run(self, job: Any, rerun: bool = False) -> Any:
        job._checksum = job.uid  # nothing is looked up by it
        return _result(job, _computed(job))


def _computed(job: Any) -> Any:
    before = in_memory.set(True)
    try:
        job.task._run(job, False)
    finally:
        in_memory.reset(before)
    return job.return_values


def _result(job: Any, returned: Any) -> Any:
    job.return_values = returned
    job._cached_result = Result(cache_dir=job.cache_dir, outputs=job.task.Outputs._from_job(job))
    return job._cached_result
