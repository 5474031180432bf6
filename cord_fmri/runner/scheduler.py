"""Turning subjects into jobs, sized for this machine or bound for a batch system."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from cord_fmri.inputs.settings import Settings
from cord_fmri.results import records
from cord_fmri.results.locks import locked
from cord_fmri.runner import events
from cord_fmri.runner.assignment import Assignment, assign
from cord_fmri.runner.events import Listener, Note, Outcome
from cord_fmri.runner.failures import explained
from cord_fmri.runner.jobs import Job, run_jobs
from cord_fmri.runner.preloading import load_report, preload
from cord_fmri.runner.processes import CONTEXT
from cord_fmri.runner.resources import LIBRARIES_MB, allowed_cpus, allowed_megabytes
from cord_fmri.runner.startup import loading_libraries
from cord_fmri.runner.subject import (
    Workers,
    process_subject,
    redraw,
    summary,
    tidy_after_death,
)

# Series that take less memory than this are analysed before several processes could be set to work.
WORTH_SHARING_MB = 100
PAGE_MB = 70  # what drawing a page takes beyond LIBRARIES_MB


def budget(settings: Settings) -> tuple[int, int]:
    running = settings.running
    return running.nprocs or allowed_cpus(), running.mem_mb or allowed_megabytes()


def is_local(settings: Settings) -> bool:
    return settings.running.worker == "cf"


def run_subjects(settings: Settings, root: Path, subjects: Sequence[str], listen: Listener) -> None:
    # Everybody is surveyed first, so that a kill leaves nobody's old results in service.
    surveyed = [_surveyed(settings, root, subject) for subject in subjects]
    make: Callable[[Assignment], Job] = _batch_job
    if is_local(settings):
        cpus, megabytes = budget(settings)
        busy = sum(isinstance(found, Assignment) for found in surveyed)
        make = partial(_sized_job, share=max(1, cpus // max(busy, 1)), allowed=megabytes)
    jobs = (make(found) if isinstance(found, Assignment) else found for found in surveyed)
    run_anywhere(settings, jobs, listen)


def redraw_reports(settings: Settings, subjects: Sequence[str], listen: Listener) -> None:
    if is_local(settings):
        load_report()
    megabytes = LIBRARIES_MB + PAGE_MB
    jobs = (Job(label, partial(redraw, settings, label), 1, megabytes) for label in subjects)
    run_anywhere(settings, jobs, listen)


def run_anywhere(settings: Settings, jobs: Iterable[Job | Outcome], listen: Listener) -> None:
    if is_local(settings):
        run_jobs(jobs, *budget(settings), listen)
    else:
        from cord_fmri.runner.remote import run_remotely

        run_remotely(settings, jobs, listen)


def _surveyed(settings: Settings, root: Path, subject: str) -> Assignment | Outcome:
    """The subject's outcome, if there is nothing to compute or to draw."""
    outcome, out_dir = Outcome(subject), settings.out_dir
    with explained(outcome.errors):
        assignment = assign(settings, root, subject)
        if isinstance(assignment, Outcome):
            return assignment
        pending = assignment.pending()
        unsettled = assignment.failures or assignment.vanished()
        untidy = records.subject_records(out_dir, subject, records.OUTDATED)
        if not (pending or unsettled or untidy or records.unfinished(out_dir, subject)):
            return assignment if assignment.needs_report() else summary(assignment, [])
        if not pending and not assignment.needs_report():
            return process_subject(assignment)
        # A job that holds the lock has done this itself.
        with suppress(TimeoutError), locked(out_dir, subject, wait=False):
            assignment.retire_outdated()
        return assignment
    return outcome


def _batch_job(assignment: Assignment) -> Job:
    work = partial(_run_on_node, assignment)
    return Job(assignment.subject, work, tidy=partial(tidy_after_death, assignment))


def _run_on_node(assignment: Assignment) -> Outcome:
    outcomes, send = [], events.destination()

    def relay(_: str, event: Note | Outcome) -> None:
        if isinstance(event, Outcome):
            outcomes.append(event)
        elif send:
            send(event)

    cpus, megabytes = budget(assignment.settings)
    run_jobs([_sized_job(assignment, cpus, megabytes)], cpus, megabytes, relay)
    return outcomes[0]


def _sized_job(assignment: Assignment, share: int, allowed: int) -> Job:
    """`share` is the CPUs that it may have, and `allowed` the megabytes of the whole command."""
    peak, tasks, images = _needs(assignment, share, allowed)
    page = PAGE_MB if assignment.settings.running.reports else 0
    # Several workers need one more process, which waits for them.
    room = min(share, (allowed - page) // peak - 1)
    processes = max(1, min(tasks, room))
    workers = Workers(processes, share // processes if assignment.settings.regions.voxelwise else 1)
    megabytes = peak * (processes + 1) if processes > 1 else peak + page
    if images and processes == 1 and room > 1:
        workers = workers._replace(readers=min(images, room))
        megabytes += peak * workers.readers
    else:
        _preload(assignment)
        can_spare = share > workers.cpus and megabytes + LIBRARIES_MB <= allowed
        if page and can_spare and CONTEXT.get_start_method() == "fork":
            workers, megabytes = workers._replace(spare=True), megabytes + LIBRARIES_MB
        elif page and share == 1:
            load_report()
    work = partial(process_subject, assignment, workers)
    tidy = partial(tidy_after_death, assignment)
    return Job(assignment.subject, work, workers.cpus, megabytes, tidy)


def _needs(assignment: Assignment, threads: int, allowed: int) -> tuple[int, int, int]:
    """The megabytes of one process, the tasks worth running at once, and the images to read."""
    peak, tasks, images = LIBRARIES_MB, 1, 0
    for request in assignment.pending():
        with loading_libraries():
            from cord_fmri.runner.memory import fitted_sessions, process_megabytes

        runs = request.analysis.runs
        with assignment.failing_alone(request):
            peak = max(peak, process_megabytes(request, allowed, threads))
            if peak > LIBRARIES_MB + WORTH_SHARING_MB:
                tasks = max(tasks, len(runs), fitted_sessions(request))
            images = max(images, sum(not run.extracted for run in runs))
    return peak, tasks, images


def _preload(assignment: Assignment) -> None:
    """Before the fork, so that later subjects share the work."""
    for request in assignment.pending():
        with assignment.failing_alone(request):
            preload(request)
