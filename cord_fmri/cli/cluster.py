"""The `cord_cluster` command. The numerical code is imported late, so that --help is instant."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cord_fmri import __version__
from cord_fmri.analysis.methods import METHODS
from cord_fmri.cli import values
from cord_fmri.cli.progress import print_note, stop_printing
from cord_fmri.errors import counted
from cord_fmri.inputs.settings import CORRELATIONS, ClusterOptions
from cord_fmri.runner import events
from cord_fmri.runner.environment import prepare_environment

if TYPE_CHECKING:
    from cord_fmri.analysis.table_clustering import TableClusters


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    prepare_environment()
    events.send_to(print_note)
    try:
        print(_summary(_run(options), options), flush=True)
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


def build_parser() -> values.Parser:
    parser = values.Parser(
        prog="cord_cluster",
        description="Cluster the columns of a table by how they correlate with all the others.",
        epilog="Exit status: 0 done, 1 the input cannot be analysed, 2 wrong usage.",
    )
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="text, .1D, .npy or .mat; a column a variable")
    add("--retest", type=Path, metavar="TABLE", help="new samples on which to score the clusters")
    add("-o", "--output", type=Path, metavar="DIR", help="write labels, block matrix and heat map")
    add("--version", action="version", version=f"%(prog)s {__version__}")

    add = parser.add_argument_group("reading").add_argument
    add(
        "--input",
        choices=["data", "correlation", "cord"],
        default="data",
        help="TABLE holds samples (default), a correlation matrix or CORD distances",
    )
    switch = partial(add, action=argparse.BooleanOptionalAction)
    switch("--header", help="whether the first row holds names (default: told from the row)")
    switch("--transpose", help="whether each variable is a row (default: no; stop if it looks so)")
    columns = partial(add, nargs="+", action="extend", default=[], metavar="NAME")
    columns("--keep", help="columns to use although they look like identifiers or counters")
    columns("--ignore", help="columns that are not variables")
    add("--drop-incomplete-rows", action="store_true", help="leave out rows with a missing value")
    add("--prewhiten", action="store_true", help="remove the dependence between successive rows")

    group = parser.add_argument_group("clustering")
    add = group.add_argument
    add("--method", type=str.lower, choices=list(_methods()), default="cord", help="default: cord")
    add("--correlation", choices=CORRELATIONS, default="kendall", help="default: kendall")
    size = group.add_mutually_exclusive_group().add_argument
    size("--alpha", type=values.alpha, help="CORD's threshold: cv (default), theory or a number")
    size("--n-clusters", type=values.positive_int, metavar="K", help="the nearest number to K")
    add(
        "--n-samples",
        type=values.positive_int,
        metavar="N",
        help="the sample size of a matrix, for --alpha theory",
    )
    add("--random-seed", type=values.non_negative_int, default=0, metavar="N", help="default: 0")
    add("--nprocs", type=values.positive_int, metavar="N", help="threads (default: all CPUs)")
    return parser


def parse(argv: Sequence[str] | None) -> ClusterOptions:
    parser = build_parser()
    given = parser.parse_args(argv)
    is_fixed = isinstance(given.alpha, float)
    if given.method != "cord" and given.alpha is not None:
        parser.error(f"--method {given.method} has no threshold; drop --alpha")
    if given.input == "data":
        if given.n_samples:
            parser.error("--n-samples goes with --input correlation or cord")
    elif given.method != "cord" or given.prewhiten or given.drop_incomplete_rows:
        parser.error(
            "methods other than cord, --prewhiten and --drop-incomplete-rows need --input data"
        )
    elif given.keep or given.ignore or given.transpose:
        parser.error("--keep, --ignore and --transpose need --input data")
    elif given.input == "cord" and given.retest:
        parser.error("--retest needs samples or correlations, not --input cord")
    elif given.alpha is None and given.n_samples:
        given.alpha = "theory"
    elif given.alpha == "cv" or not (given.n_clusters or given.n_samples or is_fixed):
        parser.error(
            "a matrix cannot be cross-validated: give --alpha NUMBER, --n-clusters, or "
            "--n-samples for the theoretical threshold"
        )
    given.alpha = given.alpha or "cv"
    given.method = _methods()[given.method]
    return ClusterOptions(**vars(given))


def _methods() -> dict[str, str]:
    """The methods that need nothing but one table, by their spelling on the command line."""
    return {
        name.lower(): name for name, method in METHODS.items() if method.fit and not method.common
    }


def _run(options: ClusterOptions) -> "TableClusters":
    from cord_fmri.analysis.table_clustering import cluster_table
    from cord_fmri.results.table_outputs import check_folder, write_outputs
    from cord_fmri.runner.resources import allowed_cpus

    if folder := options.output:
        check_folder(folder, options.paths)
    found = cluster_table(options, options.nprocs or allowed_cpus())
    if folder and found.matrix is not None:
        from cord_fmri.report.drawing.heatmap import heat_map_png

        quantity = "CORD distance" if options.input == "cord" else "Correlation"
        heat_map = heat_map_png(found.matrix, found.labels, found.table.names, quantity)
        write_outputs(folder, found.table.names, found.fits, heat_map, found.scores, options)
    return found


def _summary(found: "TableClusters", options: ClusterOptions) -> str:
    table, labels, alpha, scores = found.table, found.labels, found.alpha, found.scores
    members: list[list[str]] = [[] for _ in range(labels.max() + 1)]
    for name, label in zip(table.names, labels, strict=True):
        if label >= 0:
            members[label].append(name if name.isprintable() and "," not in name else repr(name))
    rule = "" if alpha is None else f" at alpha = {alpha:.4g}"
    if options.n_clusters and options.n_clusters != len(members):
        rule += f", the nearest to {options.n_clusters} that the method gives"
    elif rule and not options.n_clusters and isinstance(options.alpha, str):
        rule += f" ({options.alpha})"
    size = f", {found.n_samples} samples" if found.n_samples else ""
    if found.n_effective:
        size += f" ({found.n_effective:.0f} effective)"
    lines = [f"{table.kept.sum()} variables{size}: {counted(len(members), 'cluster')}{rule}"]
    lines += [f"Cluster {number}: {', '.join(names)}" for number, names in enumerate(members, 1)]
    if scores is not None:
        lines += ["", "Retest (an error_ratio under 1 beats the raw matrix):"]
        cells = scores.astype(object).where(scores.notna(), "n/a")
        lines.append(cells.to_string(index=False, float_format="{:.3f}".format))
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
