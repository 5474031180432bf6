"""Redraw the experiments of the CORD talk. Each writes a table, a figure and a summary."""

import sys
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import figures
import pandas as pd
import real_data
import simulations
from matplotlib.figure import Figure
from pydra.compose import python, workflow

from cord_fmri.cli import values
from cord_fmri.clustering.gmodels import KINDS
from cord_fmri.errors import InputError
from cord_fmri.files.atomic import atomic_path, write_text
from cord_fmri.files.writing import write_table
from cord_fmri.pipeline.submit import submit
from cord_fmri.runner.environment import use_one_thread
from cord_fmri.tabular.variables import read_variables

EXPERIMENTS = {
    "recovery": (simulations.Recovery, figures.recovery),
    "cross-validation": (simulations.CrossValidation, figures.cross_validation),
    "discoveries": (simulations.Discoveries, figures.discoveries),
    "stocks": (real_data.Stocks, figures.stocks),
    "retest": (real_data.Retest, figures.retest),
}
SAMPLE_SIZES = {
    "recovery": (25, 50, 100, 175, 250, 400, 600, 1000, 2000),
    "cross-validation": (1000,),
    "discoveries": (250,),
}


@python.define(outputs=["summary"])
def Publish(name: str, parts: Any, cases: Any, folder: Path) -> str:
    table = pd.DataFrame([row for rows in parts for row in rows])
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    summary = EXPERIMENTS[name][1](figure, table, cases)
    write_table(folder / f"talk-{name}.tsv", table)
    write_text(folder / f"talk-{name}.txt", summary + "\n")
    with atomic_path(folder / f"talk-{name}.png") as draft:
        figure.savefig(draft, dpi=90)
    return summary


@workflow.define(outputs=["summary"])
def Experiment(name: str, cases: Any, folder: Path) -> str:
    """Run the experiment's task on every case, in parallel, and publish the rows together."""
    each = workflow.add(EXPERIMENTS[name][0]().split("case", case=cases).combine("case"))
    return workflow.add(Publish(name=name, parts=each.rows, cases=cases, folder=folder)).summary


def cases_of(name: str, given: Namespace) -> list[Any]:
    if name == "stocks":
        read_variables(given.stocks)  # A bad table is reported before anything runs.
        return [real_data.Returns(given.stocks.resolve())]
    if name == "retest":
        most = 2 if given.quick else None
        cohorts = [real_data.subjects(path.resolve())[:most] for path in given.retest]
        return [subject for cohort in cohorts for subject in cohort]
    p, k, repeats = (24, 4, 2) if given.quick else (200, 10, given.repeats)
    return [
        simulations.Simulation(kind, n, p, k, repeats, given.correlation)
        for kind in KINDS
        for n in SAMPLE_SIZES[name][:: 8 if given.quick else 1]
    ]


def main() -> int:
    parser = values.Parser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, metavar="DIR")
    add("--only", nargs="+", choices=EXPERIMENTS, help="default: all that have their data")
    add("--stocks", type=Path, metavar="TABLE", help="daily returns, a column a stock")
    add("--retest", type=Path, nargs="+", metavar="DIR", help="cohorts of *_timeseries.tsv")
    add("--repeats", type=values.positive_int, default=50, help="samples a point (default: 50)")
    add("--correlation", choices=["pearson", "kendall"], default="pearson", help="in simulations")
    add("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    add("--nprocs", type=values.positive_int, default=1)
    given = parser.parse_args()
    possible = [name for name in EXPERIMENTS if name in SAMPLE_SIZES or getattr(given, name)]
    for name in set(given.only or ()) - set(possible):
        parser.error(f"the {name} experiment needs its data: give --{name}")
    use_one_thread()
    try:
        for name, cases in {name: cases_of(name, given) for name in given.only or possible}.items():
            task = Experiment(name=name, cases=cases, folder=given.output.resolve())
            with ProcessPoolExecutor(given.nprocs) if given.nprocs > 1 else nullcontext() as pool:
                print(f"\n{name}\n{submit(task, pool=pool).summary}", flush=True)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
