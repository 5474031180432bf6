"""All the work for one subject: doing what is left, and saying how it went."""

import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cord_fmri.analysis.subject.request import Request
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import provenance, publishing, records
from cord_fmri.results.group_publishing import remove_withdrawn_additions
from cord_fmri.results.ledger import subject_ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.results.locks import locked, scratch_folder
from cord_fmri.results.output_folder import describe_atlas, work_folder
from cord_fmri.runner.assignment import Assignment, page_key
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained
from cord_fmri.runner.headlines import headlines
from cord_fmri.runner.preloading import load_report, preload

_log = logging.getLogger(__name__)


class Workers(NamedTuple):
    """How a subject's job uses its CPUs."""

    processes: int = 1  # for runs and sessions, side by side
    threads: int = 1  # of each process, for a fit to voxels
    spare: bool = False  # one more CPU loads the page's libraries meanwhile
    readers: int = 0  # processes that read the images first, while the libraries are loaded

    @property
    def cpus(self) -> int:
        return max(self.readers, self.processes * self.threads + self.spare)


ONE_CPU = Workers()


def process_subject(assignment: Assignment, workers: Workers = ONE_CPU) -> Outcome:
    out_dir, subject = assignment.out_dir, assignment.subject
    errors: list[str] = []
    work: list[Request] = []
    with explained(errors), locked(out_dir, subject) as staging:
        # Asked again under the lock, since another job may have just done this subject.
        work = assignment.retire_outdated()
        for request in work:
            with assignment.failing_alone(request):
                _analyse(request, staging / request.name, workers)
        errors += _conclude(assignment)
        if assignment.needs_report():
            draw_report(out_dir, subject, staging / PAGE)
    outcome = summary(assignment, [request.name for request in work])
    outcome.errors += errors
    return outcome


def tidy_after_death(assignment: Assignment, outcome: Outcome) -> None:
    """Do for a killed process what it would have done after any other failure."""
    cause = " ".join(outcome.errors)
    with explained(outcome.errors), locked(assignment.out_dir, assignment.subject):
        with scratch_folder(work_folder(assignment.settings), assignment.subject):
            pass  # which removes the pickles that it left
        assignment.failures |= {request.name: cause for request in assignment.retire_outdated()}
        outcome.errors += _conclude(assignment)


def summary(assignment: Assignment, redone: list[str]) -> Outcome:
    out_dir, subject = assignment.out_dir, assignment.subject
    errors = list(dict.fromkeys(assignment.failures.values()))
    outcome = Outcome(subject, errors=errors, left_out=assignment.left_out)
    asked = {request.name for request in assignment.requests}
    for name, record in records.subject_records(out_dir, subject).items():
        if name not in assignment.failures and name in asked:
            with explained(outcome.errors):
                outcome.results += headlines(record, name, name not in redone)
    if outcome.results:
        page = out_dir / f"sub-{subject}.html"
        outcome.location = page if page.exists() else page.with_suffix("")
    return outcome


def redraw(settings: Settings, subject: str) -> Outcome:
    outcome = Outcome(subject)
    with explained(outcome.errors), locked(settings.out_dir, subject) as staging:
        draw_report(settings.out_dir, subject, staging)
        outcome.location = settings.out_dir / f"sub-{subject}.html"
    return outcome


def draw_report(out_dir: Path, subject: str, staging: Path) -> None:
    load_report()
    from cord_fmri.report.pages.subject import stage_subject_page

    stage_subject_page(staging, out_dir, subject)
    ledger = subject_ledger(out_dir, subject)
    ledger.publish(PAGE, staging, page_key())
    remove_withdrawn_additions(ledger)
    _log.info("drew the report", extra={"step": "report"})


def _analyse(request: Request, staging: Path, workers: Workers) -> None:
    from cord_fmri.runner.pool import run_meanwhile
    from cord_fmri.signals.raw_cache import cached_path, read_ahead

    analysis, out_dir = request.analysis, request.settings.out_dir
    sessions = list(dict.fromkeys(run.entities.get("ses") for run in analysis.runs))
    if len(sessions) > 1:
        order = ", ".join(f"ses-{label}" for label in sessions)
        _log.warning(f"{analysis.name}: sessions ordered by {analysis.ordered_by}: {order}")
    cache = work_folder(request.settings) / f"{analysis.subject}.series" / analysis.name
    stage = partial(_stage, request, cache, staging, workers)
    if workers.readers:
        reads = [partial(read_ahead, scan.source, analysis.atlas, cache) for scan in analysis.runs]
        run_meanwhile(reads, workers.readers, partial(_load_libraries, request))
    if workers.spare:
        run_meanwhile([stage], 1, load_report)
    else:
        stage()
    describe_atlas(out_dir, analysis.atlas.name, provenance.atlas_description(analysis.atlas))
    publishing.publish(out_dir, analysis, staging, request.fingerprint)
    current = {cached_path(cache, scan.source, analysis.atlas) for scan in analysis.runs}
    for path in set(cache.glob("*")) - current:
        path.unlink(missing_ok=True)


def _load_libraries(request: Request) -> None:
    preload(request)
    if request.settings.running.reports:
        load_report()


def _stage(request: Request, cache: Path, staging: Path, workers: Workers) -> None:
    from cord_fmri.pipeline.participant import InTurn, SideBySide
    from cord_fmri.runner.workflows import run_workflow

    kind = SideBySide if workers.processes > 1 else InTurn
    task = partial(kind, cache=cache, staging=staging, threads=workers.threads)
    work_dir, subject = work_folder(request.settings), request.analysis.subject
    run_workflow(lambda given: task(request=given), request, work_dir, subject, workers.processes)


def _conclude(assignment: Assignment) -> list[str]:
    """Record the failures, and archive what they and removed scans leave out of date."""
    out_dir, subject, said = assignment.out_dir, assignment.subject, []
    assignment.note_unfinished({})
    others = records.unfinished(out_dir, subject).keys() - assignment.failures.keys()
    for name in sorted(records.subject_records(out_dir, subject, records.OUTDATED).keys() - others):
        path = publishing.archive(out_dir, subject, name)
        said.append(f"The earlier results for {name} are out of date, and were moved to {path}.")
    remove_withdrawn_additions(subject_ledger(out_dir, subject))
    if assignment.failures:
        return said
    for line in said:
        _log.warning(line)
    return []
