"""Running subjects side by side, each in a process of its own, within the CPUs and memory.

A process a subject keeps memory flat over any number of them, and confines a crash to one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from cord_fmri.bids.filters import NoMatchError
from cord_fmri.bids.plan import Plan, Query, plan_subject
from cord_fmri.pipeline.allowance import allowed_cpus, allowed_megabytes
from cord_fmri.pipeline.events import Listener, Outcome
from cord_fmri.pipeline.processes import CONTEXT, become_worker
from cord_fmri.pipeline.subject import (
    KILLED,
    explained,
    needs_report,
    pending,
    process_subject,
    redraw,
)
from cord_fmri.settings import Settings


@dataclass(frozen=True)
class Job:
    subject: str
    work: Callable[[], Outcome]
    cpus: int = 1
    megabytes: int = 0


def budget(settings: Settings) -> tuple[int, int]:
    running = settings.running
    return running.nprocs or allowed_cpus(), running.mem_mb or allowed_megabytes()


def subject_query(settings: Settings, root: Path, subject: str) -> Query:
    return Query(settings.bids_dir, root, subject, settings.selection, settings.regions)


def planned(settings: Settings, query: Query) -> Plan | Outcome:
    """The subject's plan, or the outcome that says why there is none."""
    outcome = Outcome(query.subject)
    with explained(outcome):
        try:
            return plan_subject(query)
        except NoMatchError as reason:
            if settings.subjects:
                raise
            outcome.left_out = str(reason)
    return outcome


def run_subjects(settings: Settings, root: Path, subjects: Sequence[str], listen: Listener) -> None:
    cpus, megabytes = budget(settings)

    def jobs() -> Iterator[Job | Outcome]:
        for subject in subjects:
            query = subject_query(settings, root, subject)
            plan = planned(settings, query)
            if isinstance(plan, Plan):
                yield _sized_job(settings, query, plan, max(1, cpus // len(subjects)), megabytes)
            else:
                yield plan

    run_jobs(jobs(), cpus, megabytes, listen)


def redraw_reports(settings: Settings, subjects: Sequence[str], listen: Listener) -> None:
    from cord_fmri.pipeline.memory import LIBRARIES_MB

    preload_reports()
    jobs = (Job(one, partial(redraw, settings, one), 1, LIBRARIES_MB) for one in subjects)
    run_jobs(jobs, *budget(settings), listen)


def run_jobs(jobs: Iterable[Job | Outcome], cpus: int, megabytes: int, listen: Listener) -> None:
    running: dict[Connection, tuple[Job, Any]] = {}

    def has_room(job: Job) -> bool:
        together = [job, *(other for other, _ in running.values())]
        return (
            sum(one.cpus for one in together) <= cpus
            and sum(one.megabytes for one in together) <= megabytes
        )

    try:
        for job in jobs:
            if isinstance(job, Outcome):
                listen(job.subject, job)
                continue
            while running and not has_room(job):
                _collect(running, listen)
            receiver, sender = CONTEXT.Pipe(duplex=False)
            process = CONTEXT.Process(target=_work, args=(job, sender))
            process.start()
            sender.close()
            running[receiver] = job, process
        while running:
            _collect(running, listen)
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _sized_job(settings: Settings, query: Query, plan: Plan, share: int, allowed: int) -> Job:
    cpus, peak = 1, 0
    for analysis in pending(settings, plan):
        from cord_fmri.pipeline.memory import process_megabytes

        failure = Outcome(query.subject)
        with explained(failure):
            peak = max(peak, process_megabytes(analysis, allowed))
            cpus = max(cpus, len(analysis.runs))
        if failure.errors:
            others = [other for other in plan.analyses if other is not analysis]
            plan = replace(
                plan, analyses=others, refused=plan.refused | {analysis.name: failure.errors[0]}
            )
    if peak:
        _preload_analysis()
        cpus = max(1, min(cpus, share, allowed // peak - 1))
    if plan.analyses and (peak or needs_report(settings, query.subject)) and share == 1:
        preload_reports(settings.running.reports)
    processes = cpus + (cpus > 1)  # a pool's workers, and the process that waits for them
    work = partial(process_subject, settings, query, plan, cpus)
    return Job(query.subject, work, cpus, peak * processes)


@cache
def _preload_analysis() -> None:
    """Import, and compile or load the kernels, once for all the processes that are forked."""
    import numpy as np

    import cord_fmri.pipeline.participant
    import cord_fmri.pipeline.submit  # noqa: F401
    from cord_fmri.clustering.cord import fit_cord

    fit_cord(np.random.default_rng(0).standard_normal((40, 6)), path=True)


def preload_reports(wanted: bool = True) -> None:
    if wanted:
        import cord_fmri.report.subject  # noqa: F401


def _work(job: Job, sender: Connection) -> None:
    become_worker(sender.send)
    sender.send(job.work())


def _collect(running: dict[Connection, tuple[Job, Any]], listen: Listener) -> None:
    """Pass on what has arrived, waiting if nothing has."""
    ready = wait(list(running))
    for receiver in [receiver for receiver in running if receiver in ready]:
        job, process = running[receiver]
        try:
            message = receiver.recv()
        except (EOFError, OSError):
            message = Outcome(job.subject, errors=[KILLED])
        if isinstance(message, Outcome):
            del running[receiver]
            receiver.close()
            process.join()
        listen(job.subject, message)
