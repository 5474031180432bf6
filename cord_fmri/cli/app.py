"""The `cord_fmri` command. Imports come late, so that --help and usage errors are instant."""

import argparse
import sys
from dataclasses import replace

from cord_fmri.cli.arguments import parse, to_settings
from cord_fmri.errors import counted, listing
from cord_fmri.inputs.settings import Regions, Settings


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    from cord_fmri.cli.progress import print_note, stop_printing
    from cord_fmri.runner import events
    from cord_fmri.runner.environment import prepare_environment
    from cord_fmri.runner.failures import explanation

    prepare_environment()
    events.send_to(print_note)
    try:
        settings = to_settings(arguments)
        if arguments.analysis_level == "group":
            from cord_fmri.cli.group import group_level

            return group_level(settings, arguments.dry_run, arguments.reports_only)
        return _reports(settings) if arguments.reports_only else _participant(settings, arguments)
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to resume.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        stop_printing()
        return 1
    except Exception as error:
        print(f"error: {explanation(error)}", file=sys.stderr)
        return 1
    finally:
        events.send_to(None)


def _participant(settings: Settings, arguments: argparse.Namespace) -> int:
    from cord_fmri.cli.dry_run import show_plans
    from cord_fmri.cli.progress import Progress
    from cord_fmri.inputs import dataset
    from cord_fmri.results import output_folder
    from cord_fmri.runner.scheduler import run_subjects

    root = dataset.locate(settings.bids_dir, settings.subjects)
    out_dir = settings.out_dir
    subjects = dataset.choose_subjects(root, settings.subjects)
    dataset.check_tasks(root, subjects, settings.selection.tasks)
    dataset.check_sessions(root, settings.selection.sessions + settings.fitting.train_sessions)
    output_folder.check_folders(settings, root)
    _check_named_files(settings)
    print(f"Reading {counted(len(subjects), 'subject')} from {root}", file=sys.stderr)
    if arguments.dry_run:
        return show_plans(settings, root, subjects)
    output_folder.describe_dataset(out_dir, root)
    absent = [] if settings.subjects else sorted({*dataset.subjects_in(out_dir)} - {*subjects})
    if absent:
        print(
            f"{listing(f'sub-{label}' for label in absent)}: in the output folder but not in this "
            "input. The group level leaves them out when it is given this input.",
            file=sys.stderr,
        )
    progress = Progress(subjects, settings.running.verbose)
    run_subjects(settings, root, subjects, progress)
    return progress.summarise()


def _check_named_files(settings: Settings) -> None:
    """Refuse a missing atlas or an unreadable template once, and not for each subject."""
    from cord_fmri.inputs.atlas_files import is_path, resolve_atlas
    from cord_fmri.results.provenance import template_stamp

    regions = settings.regions
    if regions.atlas and is_path(regions.atlas):  # a name may be that of the series' own atlas
        resolve_atlas(replace(regions, map=None))
    if regions.map:
        resolve_atlas(Regions(map=regions.map))
    if template := template_stamp(settings.fitting):
        from cord_fmri.results.template_file import check_template

        check_template(template)


def _reports(settings: Settings) -> int:
    from cord_fmri.cli.progress import Progress
    from cord_fmri.inputs import dataset
    from cord_fmri.results import output_folder
    from cord_fmri.runner.scheduler import redraw_reports

    output_folder.check_has_results(settings.out_dir)
    subjects = dataset.choose_subjects(settings.out_dir, settings.subjects)
    progress = Progress(subjects, settings.running.verbose)
    redraw_reports(settings, subjects, progress)
    return progress.summarise()
