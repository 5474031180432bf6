"""The options of cord_cluster."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from cord_fmri import __version__
from cord_fmri.analysis.methods import METHODS
from cord_fmri.cli import values
from cord_fmri.inputs.cluster_settings import ClusterOptions
from cord_fmri.inputs.settings import CORRELATIONS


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
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds names (default: told from the row)",
    )
    add(
        "--transpose",
        action=argparse.BooleanOptionalAction,
        help="whether each variable is a row (default: no, and stop if it looks so)",
    )
    for option, text in (("--keep", "are variables"), ("--ignore", "are not variables")):
        add(
            option,
            nargs="+",
            action="extend",
            default=[],
            metavar="NAME",
            help=f"columns that {text}",
        )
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
    elif (
        not (given.n_clusters or isinstance(given.alpha, float) or given.n_samples)
        or given.alpha == "cv"
    ):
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
