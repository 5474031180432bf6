"""The `cord_demo` command: simulate a small study, and run both levels of the app on it."""

import shlex
import sys
from pathlib import Path

from cord_fmri.cli import app, values

VOLUMES = 240
FEWEST_TO_TEST, ON_SURFACES = 12, 20
HYPOTHESIS = ("--model", "diagnosis + age", "--contrast", "diagnosis")
CHANGE = ("--model", "diagnosis * session", "--contrast", "diagnosis:session")
MAP = ("--map", "Yeo17")


def main(argv: list[str] | None = None) -> int:
    parser = values.Parser(prog="cord_demo", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="demo", help="(default: demo)")
    parser.add_argument(
        "--subjects",
        type=values.positive_int,
        help=f"(default: {FEWEST_TO_TEST}, the fewest for a test; {ON_SURFACES} with --surface)",
    )
    parser.add_argument(
        "--surface",
        action="store_true",
        help="simulate surfaces on which each person has their own borders, and map them",
    )
    parser.add_argument(
        "--change",
        action="store_true",
        help="let the patients differ only at their second visit, and test for that change",
    )
    arguments = parser.parse_args(argv)
    subjects = arguments.subjects or (ON_SURFACES if arguments.surface else FEWEST_TO_TEST)
    from cord_fmri.runner.environment import prepare_environment
    from cord_fmri.runner.failures import explanation

    prepare_environment()
    from cord_fmri import simulation

    data, out = arguments.folder / "fmriprep", arguments.folder / "cord_fmri"
    try:
        simulation.write_dataset(
            data,
            subjects,
            volumes=VOLUMES,
            study=True,
            surface=arguments.surface,
            change=arguments.change,
        )
    except (OSError, ValueError) as error:
        print(f"error: {explanation(error)}", file=sys.stderr)
        return 1
    commands = [["participant", *(MAP if arguments.surface else ())]]
    if subjects > 1:
        hypothesis = CHANGE if arguments.change else HYPOTHESIS
        commands.append(["group", *(hypothesis if subjects >= FEWEST_TO_TEST else ())])
    for words in ([str(data), str(out), *command] for command in commands):
        print(f"$ cord_fmri {shlex.join(words)}", flush=True)
        if status := app.main(words):
            return status
    planted = _compare_map(out) if arguments.surface else _compare_networks(out)
    when = " at their second visit" if arguments.change else ""
    print(f"The patients were given {planted}{when}.")
    pages = [str(page) for page in (out / "sub-01.html", out / "group.html") if page.exists()]
    print(f"Open {' and '.join(pages)} in a browser.")
    return 0


def _compare_networks(out: Path) -> str:
    from cord_fmri import load_results, simulation
    from cord_fmri.clustering.agreement import adjusted_rand

    first = load_results(out, "01").first
    for method in first.methods:
        agreement = adjusted_rand(first.labels(method), simulation.planted_networks(1))
        print(f"sub-01, {method}: ARI {agreement:.2f} against the planted networks")
    return f"a weaker {simulation.WEAKENED_NETWORK} network"


def _compare_map(out: Path) -> str:
    from cord_fmri import load_results, simulation
    from cord_fmri.results.maps import map_session

    first, truth = map_session(load_results(out, "01").first), simulation.planted_map(1)
    for name, labels in (("its own map", first.labels()), ("the template", first.template.labels)):
        right = (labels == truth)[truth >= 0].mean()
        print(f"sub-01, {name}: {right:.0%} of vertices in their planted network")
    return f"a larger {first.template.names[simulation.ENLARGED_NETWORK]} network"
