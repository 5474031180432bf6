"""Tests of 264 regions' edges, beside nilearn's permuted_ols."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Result, command, seconds
from threadpoolctl import threadpool_limits

from cord_fmri.analysis.model.bootstrap import EdgeGraph, Resampling
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.tables import outcome_tests
from cord_fmri.inputs.settings import Hypothesis

REGIONS, RESAMPLES, PEER_RESAMPLES = 264, 5000, 200


def study(people: int, sites: int) -> tuple[Design, np.ndarray]:
    """With motion and scan lengths to adjust for. Edges share a person's offset."""
    rng, index = np.random.default_rng(0), pd.RangeIndex(people, name="participant_id")
    covariates = {
        "diagnosis": np.resize(["control", "patient"], people),
        "age": rng.uniform(20, 60, people),
        "site": np.arange(people) * sites // people,
    }
    scans = {"mean_fd": rng.uniform(0.05, 0.4, people), "minutes_kept": rng.uniform(5, 10, people)}
    design = build_design(
        Hypothesis("diagnosis + age + site"),
        "diagnosis",
        pd.DataFrame(covariates, index).astype(str),
        pd.DataFrame(scans, index).assign(session=""),
    )
    values = rng.standard_normal((people, REGIONS * (REGIONS - 1) // 2), np.float32)
    values += 0.5 * rng.standard_normal((people, 1), np.float32)
    return design, values


def run(design: Design, values: np.ndarray) -> None:
    graph, keys = EdgeGraph(REGIONS), pd.DataFrame(index=range(values.shape[1]))
    outcome_tests(
        design, design.modelled(values), keys, Resampling(RESAMPLES), graph, Hypothesis.nbs_p
    )


def measure(scratch: Path) -> Iterator[Result]:
    from nilearn.mass_univariate import permuted_ols

    design, values = study(120, 3)
    tested, others = design.model.matrix[:, [1]], design.model.matrix[:, 2:]

    def nilearn(count: int) -> float:
        return seconds(lambda: permuted_ols(tested, values, others, n_perm=count), 1)

    with threadpool_limits(1):
        ours = seconds(lambda: run(design, values), 1)
        once, more = nilearn(2), nilearn(2 + PEER_RESAMPLES)
    whole = once + (more - once) * (RESAMPLES - 2) / PEER_RESAMPLES
    beside = f"permuted_ols, scaled from {PEER_RESAMPLES} permutations"
    yield Result("5,000 resamples, 120 people, one core", ours, beside, whole)
    elapsed, peak, _ = command([sys.executable, __file__])
    yield Result("5,000 resamples, 1,000 people of 20 sites, one core", elapsed, megabytes=peak)


if __name__ == "__main__":
    run(*study(1000, 20))
