"""Turning subjects into jobs, sized for this machine."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import publishing
from cord_fmri.runner.assignment import Assignment, assign
from cord_fmri.runner.events import Listener, Outcome
from cord_fmri.runner.failures import explained
from cord_fmri.runner.jobs import Job, run_jobs
from cord_fmri.runner.resources import LIBRARIES_MB, allowed_cpus, allowed_megabytes
from cord_fmri.runner.subject import (
    process_subject,
    redraw,
    summary,
    tidy_after_death,
)

PAGE_MB = 70  # what drawing a page takes beyond LIBRARIES_MB


def budget(settings: Settings) -> tuple[int, int]:
    running = settings.running
    return running.nprocs or allowed_cpus(), running.mem_mb or allowed_megabytes()


def run_subjects(settings: Settings, root: Path, subjects: Sequence[str], listen: Listener) -> None:
    # Everybody is surveyed first, so that a kill leaves nobody's old results in service.
    surveyed = [_surveyed(settings, root, subject) for subject in subjects]
    cpus, megabytes = budget(settings)
    share = max(1, cpus // max(1, sum(isinstance(found, Assignment) for found in surveyed)))
    jobs = (
        _sized_job(found, share, megabytes) if isinstance(found, Assignment) else found
        for found in surveyed
    )
    run_jobs(jobs, cpus, megabytes, listen)


def redraw_reports(settings: Settings, subjects: Sequence[str], listen: Listener) -> None:
    megabytes = LIBRARIES_MB + PAGE_MB
    jobs = (Job(label, partial(redraw, settings, label), 1, megabytes) for label in subjects)
    run_jobs(jobs, *budget(settings), listen)


def _surveyed(settings: Settings, root: Path, subject: str) -> Assignment | Outcome:
    """The subject's outcome, if there is nothing to compute or to draw."""
    outcome = Outcome(subject)
    with explained(outcome.errors):
        assignment = assign(settings, root, subject)
        if assignment.pending or publishing.needs_page(settings, subject):
            return assignment
        publishing.record_failures(assignment.plan, assignment.failures)
        return summary(assignment, [])
    return outcome


def _sized_job(assignment: Assignment, cpus: int, allowed: int) -> Job:
    """Size a subject's job, which may have so many CPUs, within the whole command's megabytes."""
    data, tasks = 1, 1
    for analysis in assignment.pending:
        from cord_fmri.analysis.subject.memory import fitted_sessions

        with assignment.failing_alone(analysis):
            data = max(data, _data_megabytes(analysis, allowed, cpus))
            tasks = max(tasks, len(analysis.runs), fitted_sessions(analysis))
    fixed = LIBRARIES_MB + (PAGE_MB if assignment.plan.settings.running.reports else 0)
    lanes = max(1, min(cpus, tasks, (allowed - fixed) // data))
    work = partial(process_subject, assignment, lanes, cpus // lanes)
    return Job(
        assignment.plan.subject,
        work,
        cpus,
        fixed + lanes * data,
        partial(tidy_after_death, assignment),
    )


def _data_megabytes(analysis: Analysis, allowed: int, threads: int) -> int:
    """Estimate the peak of an analysis's arrays, and refuse one that cannot fit."""
    from cord_fmri.analysis.subject.kinds import kind_of

    kind = kind_of(analysis.atlas)
    size, unit = kind.size(analysis), kind.unit

    def megabytes(width: int) -> int:
        return (
            LIBRARIES_MB + kind.peak_bytes(analysis, size._replace(width=width), threads) // 2**20
        )

    if (needed := megabytes(size.width)) > allowed:
        most = bisect_right(range(1, size.width), allowed, key=megabytes)
        remedy = f"; {most:,} {unit} would fit" if most else ""
        raise InputError(
            f"{analysis.runs[0].source.data.path.parent}: {size.width:,} {unit} by "
            f"{size.volumes:,} volumes need about {needed:,} MB of memory, and this job may use "
            f"{allowed:,} MB{remedy}. Raise --mem-mb or the job's memory, or use fewer {unit}."
        )
    return needed - LIBRARIES_MB
