"""All the work for one subject: doing what is left, and saying how it went."""

import logging
from concurrent.futures import ThreadPoolExecutor

from cord_fmri.errors import InputError
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import publishing, records
from cord_fmri.results.locks import locked, scratch_folder
from cord_fmri.results.output_folder import work_folder
from cord_fmri.runner.assignment import Assignment
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained
from cord_fmri.runner.headlines import headlines

_log = logging.getLogger(__name__)


def process_subject(assignment: Assignment, lanes: int = 1, threads: int = 1) -> Outcome:
    plan, settings = assignment.plan, assignment.plan.settings
    errors: list[str] = []
    work: list[Analysis] = []
    with explained(errors), locked(settings.out_dir, plan.subject):
        # Asked again under the lock, since another job may have just done this subject.
        work = [each for each in publishing.survey(plan) if each.name not in assignment.failures]
        for analysis in work:
            with assignment.failing_alone(analysis):
                _analyse(analysis, lanes, threads)
        publishing.record_failures(plan, assignment.failures)
        if publishing.needs_page(settings, plan.subject):
            _draw_page(settings, plan.subject)
    outcome = summary(assignment, [analysis.name for analysis in work])
    outcome.errors += errors
    return outcome


def tidy_after_death(assignment: Assignment, outcome: Outcome) -> None:
    """Do for a killed process what it would have done after any other failure."""
    plan, cause = assignment.plan, " ".join(outcome.errors)
    with explained(outcome.errors), locked(plan.settings.out_dir, plan.subject):
        with scratch_folder(work_folder(plan.settings), plan.subject):
            pass  # which removes the pickles that it left
        lost = {analysis.name: cause for analysis in publishing.survey(plan)}
        publishing.record_failures(plan, assignment.failures | lost)


def summary(assignment: Assignment, redone: list[str]) -> Outcome:
    out_dir, subject = assignment.plan.settings.out_dir, assignment.plan.subject
    errors = list(dict.fromkeys(assignment.failures.values()))
    outcome = Outcome(subject, errors=errors, left_out=assignment.left_out)
    asked = {analysis.name for analysis in assignment.plan.analyses}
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
    with explained(outcome.errors), locked(settings.out_dir, subject):
        _draw_page(settings, subject)
        outcome.location = settings.out_dir / f"sub-{subject}.html"
    return outcome


def _draw_page(settings: Settings, subject: str) -> None:
    from cord_fmri.report.pages.page import subject_page
    from cord_fmri.results.subject import all_results

    if not (found := all_results(settings.out_dir, subject, with_group=False)):
        raise InputError(f"sub-{subject} has no current results. Run the participant level.")
    publishing.publish_page(settings, subject, subject_page(found, settings.outputs == "all"))
    _log.info("drew the report", extra={"step": "report"})


def _analyse(analysis: Analysis, lanes: int, threads: int) -> None:
    from cord_fmri.pipeline.participant import Participant
    from cord_fmri.pipeline.stored import held_in_memory
    from cord_fmri.pipeline.submit import submit

    out_dir = analysis.settings.out_dir
    sessions = list(dict.fromkeys(run.entities.get("ses") for run in analysis.runs))
    if len(sessions) > 1:
        order = ", ".join(f"ses-{label}" for label in sessions)
        _log.warning(f"{analysis.name}: sessions ordered by {analysis.ordered_by}: {order}")
    work_dir = work_folder(analysis.settings)
    cache = work_dir / f"{analysis.subject}.series"
    workflow = Participant(analysis=analysis, out_dir=out_dir, cache=cache, threads=threads)
    with scratch_folder(work_dir, analysis.subject) as folder, held_in_memory():
        folder.mkdir()
        submit(workflow, folder, ThreadPoolExecutor(lanes) if lanes > 1 else None)
