"""Turning subjects into jobs, sized for this machine."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.inputs.plan import Analysis, NoMatchError, Plan, make_plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import publishing
from cord_fmri.results.records import ANY_ANALYSIS
from cord_fmri.runner.events import Listener, Outcome
from cord_fmri.runner.failures import explained, explanation
from cord_fmri.runner.jobs import Job, run_jobs
from cord_fmri.runner.resources import LIBRARIES_MB, allowed_cpus, allowed_megabytes
from cord_fmri.runner.subject import failing_alone, process_subject, record_death, redraw, summary

PAGE_MB = 70  # what drawing a page takes beyond LIBRARIES_MB


def budget(settings: Settings) -> tuple[int, int]:
    running = settings.running
    return running.nprocs or allowed_cpus(), running.mem_mb or allowed_megabytes()


def run_subjects(settings: Settings, root: Path, subjects: Sequence[str], listen: Listener) -> None:
    # Everybody is surveyed first, so that a kill leaves nobody's outdated results in service.
    work: list[tuple[Plan, list[Analysis]]] = []
    for subject in subjects:
        plan, left_out = _planned(settings, root, subject)
        outcome = Outcome(subject)
        with explained(outcome.errors):
            due = publishing.survey(plan)
            if due or (not left_out and publishing.needs_page(settings, subject)):
                work.append((plan, due))
                continue
            publishing.record_failures(plan, plan.refused)
            outcome = replace(summary(plan, []), left_out=left_out)
        listen(subject, outcome)
    cpus, megabytes = budget(settings)
    share = max(1, cpus // max(1, len(work)))
    run_jobs((_sized_job(*each, share, megabytes) for each in work), cpus, megabytes, listen)


def redraw_reports(settings: Settings, subjects: Sequence[str], listen: Listener) -> None:
    megabytes = LIBRARIES_MB + PAGE_MB
    jobs = (Job(label, partial(redraw, settings, label), 1, megabytes) for label in subjects)
    run_jobs(jobs, *budget(settings), listen)


def _planned(settings: Settings, root: Path, subject: str) -> tuple[Plan, str]:
    """Give a subject's plan, and the reason if the selection leaves the subject out."""
    try:
        return make_plan(settings, root, subject), ""
    except Exception as error:
        if isinstance(error, NoMatchError) and not settings.subjects:
            return Plan(settings, root, subject), str(error)
        return Plan(settings, root, subject, refused={ANY_ANALYSIS: explanation(error)}), ""


def _sized_job(plan: Plan, due: list[Analysis], cpus: int, allowed: int) -> Job:
    """Size a subject's job for its share of `cpus`, and the command's `allowed` megabytes."""
    data, tasks = 1, 1
    for analysis in due:
        from cord_fmri.analysis.subject.kinds import kind_of
        from cord_fmri.analysis.subject.memory import fitted_sessions

        with failing_alone(plan, analysis):
            data = max(data, _data_megabytes(analysis, allowed, cpus))
            pieces = max(len(analysis.runs), fitted_sessions(analysis))
            tasks = max(tasks, min(pieces, kind_of(analysis.atlas).most_at_once))
    fixed = LIBRARIES_MB + (PAGE_MB if plan.settings.running.reports else 0)
    lanes = max(1, min(cpus, tasks, (allowed - fixed) // data))
    work = partial(process_subject, plan, lanes, cpus // lanes)
    return Job(plan.subject, work, cpus, fixed + lanes * data, partial(record_death, plan))


def _data_megabytes(analysis: Analysis, allowed: int, threads: int) -> int:
    """Estimate the peak of an analysis's arrays, and refuse one that cannot fit."""
    from cord_fmri.analysis.subject.kinds import kind_of

    kind = kind_of(analysis.atlas)
    size, unit = kind.size(analysis), kind.unit

    def megabytes(width: int) -> int:
        peak = kind.peak_bytes(analysis, size._replace(width=width), threads)
        return LIBRARIES_MB + peak // 2**20

    if (needed := megabytes(size.width)) > allowed:
        most = bisect_right(range(1, size.width), allowed, key=megabytes)
        remedy = f"; {most:,} {unit} would fit" if most else ""
        raise InputError(
            f"{analysis.runs[0].source.data.path.parent}: {size.width:,} {unit} by "
            f"{size.volumes:,} volumes need about {needed:,} MB of memory, and this job may use "
            f"{allowed:,} MB{remedy}. Raise --mem-mb or the job's memory, or use fewer {unit}."
        )
    return needed - LIBRARIES_MB
