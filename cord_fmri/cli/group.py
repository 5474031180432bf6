"""The group level of the command: here, or as one job of a batch system."""

import io
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cord_fmri.cli.progress import Progress
from cord_fmri.errors import InputError, counted, listing
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import output_folder
from cord_fmri.results.group_publishing import CHANGED
from cord_fmri.results.locks import GROUP
from cord_fmri.results.records import group_record
from cord_fmri.runner.events import Note, Outcome
from cord_fmri.runner.failures import explained
from cord_fmri.runner.jobs import Job
from cord_fmri.runner.scheduler import budget, is_local, run_anywhere
from cord_fmri.runner.startup import loading_libraries

if TYPE_CHECKING:
    from cord_fmri.analysis.group.cohort import Study
    from cord_fmri.results.group import GroupResults


def group_level(settings: Settings, dry_run: bool, reports_only: bool) -> int:
    output_folder.check_has_results(settings.out_dir)
    output_folder.check_work_folder(settings, settings.bids_dir)
    if is_local(settings) or dry_run:
        return _run_here(settings, dry_run, reports_only)
    errors = []

    def listen(_: str, event: Note | Outcome) -> None:
        if isinstance(event, Outcome):
            print(*event.results, end="", flush=True)
            errors.extend(event.errors)
        elif event.step is None:
            print(f"group level: {event.text}", file=sys.stderr)

    local = replace(settings, running=replace(settings.running, worker="cf"))
    run_anywhere(settings, [Job(GROUP, partial(_run_on_node, local, reports_only))], listen)
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    return 1 if errors else 0


def _run_on_node(settings: Settings, reports_only: bool) -> Outcome:
    outcome, printed = Outcome(GROUP), io.StringIO()
    with explained(outcome.errors), redirect_stdout(printed):
        if _run_here(settings, False, reports_only):
            outcome.errors.append("Some pages could not be drawn. The job's log gives the causes.")
    outcome.results.append(printed.getvalue())
    return outcome


def _run_here(settings: Settings, dry_run: bool, reports_only: bool) -> int:
    with loading_libraries():
        from cord_fmri.analysis.group.cohort import find_studies
        from cord_fmri.cli.hypothesis import check_hypothesis

    check_hypothesis(settings)
    out_dir, pages = settings.out_dir, sorted(settings.out_dir.glob("sub-*.html"))
    studies = [] if reports_only else find_studies(settings)
    for study in studies:
        _introduce(study, dry_run)
    if dry_run:
        return 0
    output_folder.describe_dataset(out_dir)
    for study in studies:
        _analyse(settings, study)
    status = 0
    if settings.running.reports:
        from cord_fmri.runner.group_pages import draw_group_pages, pages_to_redraw

        if outdated := pages_to_redraw(out_dir, [page.stem.removeprefix("sub-") for page in pages]):
            from cord_fmri.runner.scheduler import redraw_reports

            progress = Progress(outdated, settings.running.verbose)
            redraw_reports(settings, outdated, progress)
            status = progress.summarise()
        draw_group_pages(out_dir)
    if not all(group_record(out_dir, study.name).exists() for study in studies):
        raise InputError(CHANGED)
    print(f"Results: {out_dir / ('group.html' if settings.running.reports else 'group')}")
    return status


def _introduce(study: "Study", dry_run: bool) -> None:
    from cord_fmri.results.group import left_out_by_reason

    used = [f"sub-{member.subject}" for member in study.members]
    shown = listing(used, len(used) if dry_run else 4)
    print(f"{study.name}: {counted(len(used), 'subject')} used: {shown}")
    for reason, names in left_out_by_reason(study.left_out).items():
        print(f"  left out: {names}. {reason}")
    sys.stdout.flush()


def _analyse(settings: Settings, study: "Study") -> None:
    from cord_fmri.analysis.model.covariates import apply_covariates
    from cord_fmri.cli.hypothesis import read_covariates, run_contrasts
    from cord_fmri.results.loading import load_group_results
    from cord_fmri.runner.group import run_group

    covariates = read_covariates(settings, [member.subject for member in study.members])
    if not run_group(study, *budget(settings)):
        print(f"{study.name}: already done")
    apply_covariates(load_group_results(settings.out_dir, **study.entities), covariates)
    group = load_group_results(settings.out_dir, **study.entities)
    _summarise(group)
    run_contrasts(settings, group, covariates)


def _summarise(group: "GroupResults") -> None:
    from cord_fmri.analysis.group.mean_scores import every_method_means, scopes, subject_means
    from cord_fmri.report.text.scores import averaged_over

    scores = group.scores
    columns = ["n_clusters", "retest_r", "explained", "ari", "error_ratio", "subjects"]
    for scope in scopes(scores):
        by_subject = subject_means(scores, scope)
        print(f"{group.name}, {scope}: means over {averaged_over(by_subject)}")
        means = every_method_means(by_subject).set_index("method")[columns]
        print(means.to_string(float_format="{:z.2f}".format, na_rep="n/a", index_names=False))
        print("Compare explained and ari only between methods with as many clusters.")
    for note in group.record["Notes"]:
        print(note)
