"""All the work for one subject: doing what is left, and saying how it went."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from cord_fmri.errors import InputError
from cord_fmri.inputs.plan import Analysis, Plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import publishing, records
from cord_fmri.results.output_folder import CACHE, locked, work_folder
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained, explanation
from cord_fmri.runner.headlines import headlines

_log = logging.getLogger(__name__)


def process_subject(plan: Plan, lanes: int = 1, threads: int = 1) -> Outcome:
    """Run a subject's due analyses and page: `lanes` runs or sessions at once, `threads` each."""
    settings = plan.settings
    errors: list[str] = []
    due: list[Analysis] = []
    with explained(errors), locked(settings.out_dir, plan.subject):
        # Survey again under the lock, since another job may have just done this subject.
        due = [
            analysis for analysis in publishing.survey(plan) if analysis.name not in plan.refused
        ]
        for analysis in due:
            with failing_alone(plan, analysis):
                _analyse(analysis, lanes, threads)
        publishing.record_failures(plan, plan.refused)
        if publishing.needs_page(settings, plan.subject):
            _draw_page(settings, plan.subject)
    outcome = summary(plan, [analysis.name for analysis in due])
    outcome.errors += errors
    return outcome


@contextmanager
def failing_alone(plan: Plan, analysis: Analysis) -> Iterator[None]:
    """Note a failure of one analysis in its plan, and go on to the others."""
    try:
        yield
    except Exception as error:
        plan.refused[analysis.name] = explanation(error)


def record_death(plan: Plan, outcome: Outcome) -> None:
    """Record for a killed process what it would have recorded of any other failure."""
    cause = " ".join(outcome.errors)
    with explained(outcome.errors), locked(plan.settings.out_dir, plan.subject):
        lost = {analysis.name: cause for analysis in publishing.survey(plan)}
        publishing.record_failures(plan, lost | plan.refused)


def summary(plan: Plan, redone: list[str]) -> Outcome:
    out_dir, subject = plan.settings.out_dir, plan.subject
    outcome = Outcome(subject, errors=list(dict.fromkeys(plan.refused.values())))
    finished = {analysis.name for analysis in plan.analyses} - plan.refused.keys()
    for name, record in records.subject_records(out_dir, subject).items():
        if name in finished:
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
    from cord_fmri.pipeline.submit import run_in_memory

    out_dir = analysis.settings.out_dir
    sessions = list(dict.fromkeys(run.entities.get("ses") for run in analysis.runs))
    numbers = [int(label) for label in sessions if label and label.isdecimal()]
    if len(sessions) > 1 and (len(numbers) < len(sessions) or numbers != sorted(numbers)):
        order = ", ".join(f"ses-{label}" for label in sessions)
        _log.warning(f"{analysis.name}: sessions ordered by {analysis.ordered_by}: {order}")
    cache = work_folder(analysis.settings) / f"{analysis.subject}.series"
    workflow = Participant(analysis=analysis, out_dir=out_dir, cache=cache, threads=threads)
    run_in_memory(workflow, out_dir / CACHE, ThreadPoolExecutor(lanes) if lanes > 1 else None)
