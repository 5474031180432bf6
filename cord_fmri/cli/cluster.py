"""The cord_cluster command: cluster the columns of any table."""

import sys
from collections.abc import Sequence

from cord_fmri.cli.cluster_options import parse
from cord_fmri.cli.progress import print_note, stop_printing
from cord_fmri.runner import events
from cord_fmri.runner.environment import prepare_environment


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    prepare_environment()
    # Imported late, so that help and usage errors come at once.
    from cord_fmri.cli.cluster_results import run

    events.send_to(print_note)
    try:
        print(run(options), flush=True)
    except BrokenPipeError:
        stop_printing()
    except (ValueError, OSError, MemoryError) as error:
        print(f"cord_cluster: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        events.send_to(None)
    return 0


if __name__ == "__main__":
    sys.exit(main())
