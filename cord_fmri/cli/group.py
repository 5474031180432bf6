"""The group level of the command."""

import sys

from cord_fmri.analysis.group.cohort import Study, find_studies
from cord_fmri.analysis.model.contrasts import check_hypothesis, run_hypothesis
from cord_fmri.analysis.model.covariates import apply_covariates, read_covariates
from cord_fmri.errors import counted, listing
from cord_fmri.inputs.settings import Settings
from cord_fmri.report.text.findings import adjustments
from cord_fmri.report.text.openings import console_lines
from cord_fmri.results import output_folder
from cord_fmri.results.contrast import meanings
from cord_fmri.results.group_publishing import publish_group
from cord_fmri.results.output_folder import GROUP, locked
from cord_fmri.runner.group import draw_group_page, run_group
from cord_fmri.runner.scheduler import budget

_MOST_SHOWN = 4  # subjects in a line, and reasons for leaving them out


def group_level(settings: Settings, dry_run: bool, reports_only: bool) -> int:
    out_dir = settings.out_dir
    output_folder.check_has_results(out_dir)
    output_folder.check_work_folder(settings, settings.bids_dir)
    check_hypothesis(settings.hypothesis)
    studies = [] if reports_only else find_studies(settings)
    for study in studies:
        _introduce(study, dry_run)
    if dry_run:
        return 0
    output_folder.describe_dataset(out_dir)
    with locked(out_dir, GROUP):
        for study in studies:
            _analyse(settings, study)
        if settings.running.reports:
            draw_group_page(settings, again=reports_only)
    print(f"Results: {out_dir / ('group.html' if settings.running.reports else 'group')}")
    return 0


def _introduce(study: Study, in_full: bool) -> None:
    used = [f"sub-{member.subject}" for member in study.members]
    most = sys.maxsize if in_full else _MOST_SHOWN
    print(f"{study.name}: {counted(len(used), 'subject')} used: {listing(used, most)}")
    names: dict[str, list[str]] = {}
    for subject, reason in study.left_out.items():
        names.setdefault(reason, []).append(f"sub-{subject}")
    for reason in list(names)[:most]:
        print(f"  left out: {listing(names.pop(reason), most)}. {reason}")
    if others := sum(map(len, names.values())):
        print(f"  left out: {others:,} more, for reasons that the group's record gives.")
    sys.stdout.flush()


def _analyse(settings: Settings, study: Study) -> None:
    covariates = read_covariates(settings, [member.subject for member in study.members])
    group = run_group(study, *budget(settings))
    if not group.snapshot.unpublished:
        print(f"{study.name}: already done")
    # The group is published with its first contrast, so a model that fails touches nothing.
    tested = []
    for contrast in run_hypothesis(group, settings.hypothesis, covariates, *budget(settings)):
        model = f"{meanings(contrast)}, in {counted(contrast.record['N'], 'subject')}."
        print(f"contrast-{contrast.label}: {model}", *adjustments(contrast))
        tested.append(contrast)
    publish_group(group)
    apply_covariates(group, covariates)
    print(*console_lines(group, tested), sep="\n")
