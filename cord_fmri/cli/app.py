"""The `cord_fmri` command. The work is imported late, so that --help is instant."""

import sys

from cord_fmri.cli.arguments import parse, to_settings
from cord_fmri.runner import events
from cord_fmri.runner.environment import prepare_environment
from cord_fmri.runner.failures import explanation


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    prepare_environment()
    from cord_fmri.cli.progress import print_note, stop_printing

    events.send_to(print_note)
    try:
        if arguments.analysis_level == "group":
            from cord_fmri.cli.group import group_level as level
        else:
            from cord_fmri.cli.participant import participant_level as level
        return level(to_settings(arguments), arguments.dry_run, arguments.reports_only)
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
