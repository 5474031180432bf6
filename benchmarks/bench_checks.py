"""The checks of the input's numbers: their cost beside a whole subject, and their margins.

`python benchmarks/bench_checks.py SCANS.tsv|FOLDER ...` prints the margins on real series.
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import inputs
import numpy as np
from harness import Result, first_run, seconds

from cord_fmri.inputs.dataset import subjects_in
from cord_fmri.inputs.plan import make_plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.signals import checks
from cord_fmri.signals.extracted import read_series
from cord_fmri.tabular.orientation import looks_transposed


def every_check(runs: list[np.ndarray], networks: np.ndarray) -> None:
    """More than any one subject meets."""
    for values in runs:
        looks_transposed(values)
        checks.motion_units(values[:, :6], [])
        checks.steps_between_runs(values)
        checks.drift_share(values)
        checks.top_frequency(values)
        for order in (networks, networks[::-1]):
            checks.network_fit(values, order)
    for pair in combinations(runs, 2):
        checks.agreement(*pair)


def measure(scratch: Path) -> Iterator[Result]:
    for volumes, runs in ((200, 1), (1200, 2)):
        study, atlas = inputs.series_study(scratch, 1, 300, volumes, runs)
        subject = min(
            first_run(study, scratch / "out", "--atlas", atlas, "--no-reports") for _ in "12"
        )
        work = partial(every_check, inputs.person(1, 300, volumes, 2 * runs), np.arange(300) % 14)
        size = f"{2 * runs} runs of {volumes:,} x 300"
        yield Result(f"Every check, {size}", seconds(work), "the subject, no pages", subject[0])


def margins(root: Path) -> Iterator[tuple[float, float, float]]:
    """For each subject, the largest step over its threshold, drift, and agreement of two runs."""
    for subject in subjects_in(root):
        (analysis,) = make_plan(Settings(root, Path()), root, subject).analyses
        runs = [read_series(run.source.data.path, analysis.atlas).values for run in analysis.runs]
        steps = [checks.step_sizes(*checks.standardised_sample(values)) for values in runs]
        yield (
            max(sizes.max() / checks.least_step(sizes) for sizes in steps),
            max(map(checks.drift_share, runs)),
            max((checks.agreement(*pair) for pair in combinations(runs, 2)), default=np.nan),
        )


if __name__ == "__main__":
    print("| Data | Step / threshold | Drift | Agreement |\n|---|--:|--:|--:|")
    for name in sys.argv[1:]:
        largest = np.max(list(margins(Path(name))), axis=0)
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in largest)} |")
