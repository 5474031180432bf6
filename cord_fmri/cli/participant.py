"""The participant level of the command."""

import sys
from dataclasses import replace

from cord_fmri.cli.progress import Progress
from cord_fmri.errors import counted, listing
from cord_fmri.inputs import dataset
from cord_fmri.inputs.atlas_files import is_path, resolve_atlas
from cord_fmri.inputs.settings import Regions, Settings
from cord_fmri.results import output_folder
from cord_fmri.results.provenance import template_stamp
from cord_fmri.runner.scheduler import redraw_reports, run_subjects


def participant_level(settings: Settings, dry_run: bool, reports_only: bool) -> int:
    out_dir, selection = settings.out_dir, settings.selection
    if reports_only:
        output_folder.check_has_results(out_dir)
        subjects = dataset.choose_subjects(out_dir, settings.subjects)
        redraw_reports(settings, subjects, progress := Progress(subjects, settings.running.verbose))
        return progress.summarise()
    root = dataset.locate(settings.bids_dir, settings.subjects)
    subjects = dataset.choose_subjects(root, settings.subjects)
    sessions = selection.sessions + settings.fitting.train_sessions
    dataset.check_labels(root, subjects, selection.tasks, sessions)
    output_folder.check_folders(settings, root)
    _check_named_files(settings)
    print(f"Reading {counted(len(subjects), 'subject')} from {root}", file=sys.stderr)
    if dry_run:
        from cord_fmri.cli.dry_run import show_plans  # late: it imports pandas

        return show_plans(settings, root, subjects)
    output_folder.describe_dataset(out_dir, root)
    if not settings.subjects and (absent := sorted({*dataset.subjects_in(out_dir)} - {*subjects})):
        print(
            f"{listing(f'sub-{label}' for label in absent)}: in the output folder but not in this "
            "input. The group level leaves them out when it is given this input.",
            file=sys.stderr,
        )
    run_subjects(settings, root, subjects, progress := Progress(subjects, settings.running.verbose))
    return progress.summarise()


def _check_named_files(settings: Settings) -> None:
    """Refuse a missing atlas or an unreadable template once, and not for each subject."""
    regions = settings.regions
    if regions.atlas and is_path(regions.atlas):  # a name may be that of the series' own atlas
        resolve_atlas(replace(regions, map=None))
    if regions.map:
        resolve_atlas(Regions(map=regions.map))
    if template := template_stamp(settings.fitting):
        from cord_fmri.results.template_file import check_template

        check_template(template)
