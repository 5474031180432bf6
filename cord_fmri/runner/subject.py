"""All the work for one subject: doing what is left, and saying how it went."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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

_log = logging.getLogger(__name__)


def process_subject(assignment: Assignment, lanes: int = 1, threads: int = 1) -> Outcome:
    out_dir, subject = assignment.out_dir, assignment.subject
    errors: list[str] = []
    work: list[Request] = []
    with explained(errors), locked(out_dir, subject) as staging:
        # Asked again under the lock, since another job may have just done this subject.
        work = assignment.retire_outdated()
        for request in work:
            with assignment.failing_alone(request):
                _analyse(request, staging / request.name, lanes, threads)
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
    from cord_fmri.report.pages.subject import stage_subject_page

    stage_subject_page(staging, out_dir, subject)
    ledger = subject_ledger(out_dir, subject)
    ledger.publish(PAGE, staging, page_key())
    remove_withdrawn_additions(ledger)
    _log.info("drew the report", extra={"step": "report"})


def _analyse(request: Request, staging: Path, lanes: int, threads: int) -> None:
    from cord_fmri.pipeline.participant import Participant
    from cord_fmri.pipeline.stored import held_in_memory
    from cord_fmri.pipeline.submit import submit

    analysis, out_dir = (
        request.analysis,
        request.settings.out_dir,
    )
    sessions = list(dict.fromkeys(run.entities.get("ses") for run in analysis.runs))
    if len(sessions) > 1:
        order = ", ".join(f"ses-{label}" for label in sessions)
        _log.warning(f"{analysis.name}: sessions ordered by {analysis.ordered_by}: {order}")
    work_dir = work_folder(request.settings)
    cache = work_dir / f"{analysis.subject}.series"
    workflow = Participant(analysis=analysis, out_dir=staging, cache=cache, threads=threads)
    with scratch_folder(work_dir, analysis.subject) as folder, held_in_memory():
        folder.mkdir()
        submit(workflow, folder, ThreadPoolExecutor(lanes) if lanes > 1 else None)
    describe_atlas(out_dir, analysis.atlas.name, provenance.atlas_description(analysis.atlas))
    publishing.publish(out_dir, analysis, staging, request.fingerprint)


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
