"""Running jobs side by side in worker processes, within the CPUs and memory.

The standard library's pools would not do: a killed worker fails all their jobs, and they cannot
hold a job back until its memory is free.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from cord_fmri.runner.events import Listener, Note, Outcome, send_to
from cord_fmri.runner.failures import KILLED

# A fork inherits the loaded libraries, which take longer to import than a subject to analyse.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


@dataclass(frozen=True)
class Job:
    subject: str
    work: Callable[[], Outcome]
    cpus: int = 1
    megabytes: int = 0
    after_death: Callable[[Outcome], None] | None = None


class _Worker:
    """A process that does one job after another, so that it loads its libraries once."""

    def __init__(self) -> None:
        self.pipe, far_end = CONTEXT.Pipe()
        self.process = CONTEXT.Process(target=_serve, args=(far_end,))
        self.process.start()
        far_end.close()

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_jobs(jobs: Iterable[Job], cpus: int, megabytes: int, listen: Listener) -> None:
    busy: dict[_Worker, Job] = {}
    idle: list[_Worker] = []

    def has_room(job: Job) -> bool:
        together = [job, *busy.values()]
        return (
            sum(member.cpus for member in together) <= cpus
            and sum(member.megabytes for member in together) <= megabytes
        )

    def collect() -> None:
        """Wait for a message and pass it on. No idle worker holds memory meanwhile."""
        while idle:
            idle.pop().end()
        ready = wait([worker.pipe for worker in busy])
        for worker, job in [pair for pair in busy.items() if pair[0].pipe in ready]:
            try:
                message = worker.pipe.recv()
            except (EOFError, OSError):
                worker.end()
                del busy[worker]
                message = Outcome(job.subject, errors=[KILLED])
                if job.after_death:
                    job.after_death(message)
            else:
                if isinstance(message, Outcome):
                    del busy[worker]
                    idle.append(worker)
            listen(job.subject, message)

    try:
        for job in jobs:
            while busy and not has_room(job):
                collect()
            busy[worker := idle.pop() if idle else _Worker()] = job
            with suppress(BrokenPipeError):  # `collect` reports a worker that has died
                worker.pipe.send(job.work)
        while busy:
            collect()
    finally:
        for worker in (*busy, *idle):
            worker.end()


def _serve(pipe: Connection) -> None:
    become_worker(pipe.send)
    with suppress(EOFError):
        while True:
            pipe.send(pipe.recv()())


def become_worker(send: Callable[[Note], None] | None) -> None:
    send_to(send)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process handles Ctrl-C
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """Exit when the parent process ends, since an orphan would hold its subject's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
