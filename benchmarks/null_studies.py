"""How often the group model finds what is not there, and whether it finds what is.

    python benchmarks/null_studies.py [--studies 400] [--only WORD] [--abide FOLDER]

Each study has new people: Fisher's z of 48 regions in 6 networks. A person departs from the
population as a whole, in each pair of networks and in each edge; a scan adds noise that falls with
its length, and an artefact that grows with motion. With --abide, real people's diagnoses are also
shuffled within site.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cord_fmri.analysis.model.bootstrap import EdgeGraph, Resampling
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.effects import estimate_effects
from cord_fmri.analysis.subject.measures import Coverage, network_measures
from cord_fmri.clustering.matrices.edges import edges, fisher_z, from_edges
from cord_fmri.errors import InputError
from cord_fmri.inputs.settings import Hypothesis

RESAMPLES, STUDIES_A_DESIGN, NETWORKS = 99, 25, 6
LABELS = np.arange(48) % NETWORKS
A, B = np.triu_indices(len(LABELS), 1)
PAIR = np.minimum(LABELS[A], LABELS[B]) * NETWORKS + np.maximum(LABELS[A], LABELS[B])
WEAK = np.arange(len(LABELS)) < 8  # regions at the edge of the field of view
POPULATION = np.where(LABELS[A] == LABELS[B], 0.45, 0.05) * np.where(WEAK[A] | WEAK[B], 0.3, 1)
INSIDE = PAIR[:, None] == np.arange(NETWORKS) * (NETWORKS + 1)  # edges x networks
OUTSIDE = (LABELS[A, None] == np.arange(NETWORKS)) ^ (LABELS[B, None] == np.arange(NETWORKS))
PAIRS = PAIR[:, None] == np.unique(PAIR[~INSIDE.any(axis=1)])


@dataclass(frozen=True)
class Scenario:
    sizes: tuple[int, ...] = (30, 30)  # controls, then patients
    spread: float = 1.0  # the last group's SD over the others'
    restless: bool = False  # patients move more and keep less data
    siblings: bool = False
    visits: int = 1  # with several, patients whose connectivity is high drop out
    gaps: bool = False  # patients lack some weak regions, and controls others
    skewed: bool = False
    effect: float = 0.0  # on the first network of patients; with visits, by the last


NULL = {
    "30 and 30": Scenario(),
    "15 with 1.5 times the SD, and 45": Scenario((45, 15), 1.5),
    "45 with 1.5 times the SD, and 15": Scenario((15, 45), 1.5),
    "6 with twice the SD, and 18": Scenario((18, 6), 2),
    "Groups that differ in motion and scan length": Scenario((45, 15), restless=True),
    "Pairs of siblings": Scenario(siblings=True),
    "Three visits, with dropouts whose connectivity is high": Scenario(visits=3),
    "Groups that lack different regions": Scenario(gaps=True),
    "Three groups of 20, 20 and 10, with F": Scenario((20, 20, 10), 1.5),
    "Smallest allowed: 4 and 4": Scenario((4, 4)),
    "Smallest allowed: 4 with twice the SD, and 30": Scenario((30, 4), 2),
    "Skewed, 30 and 30": Scenario(skewed=True),
    "Skewed, 15 with 1.5 times the SD, and 45": Scenario((45, 15), 1.5, skewed=True),
}


def departures(rng: np.random.Generator, count: int, skewed: bool = False) -> np.ndarray:
    def draw(width: int) -> np.ndarray:  # a gamma of shape 4 has a skewness of 1
        shape = count, width
        return (rng.gamma(4, size=shape) - 4) / 2 if skewed else rng.standard_normal(shape)

    return 0.03 * draw(1) + 0.04 * draw(NETWORKS**2)[:, PAIR] + 0.05 * draw(len(A))


def design_of(rng: np.random.Generator, scenario: Scenario) -> tuple[Design, pd.DataFrame]:
    group = np.repeat(np.arange(len(scenario.sizes)), scenario.sizes)
    people = pd.DataFrame({"group": group, "age": rng.uniform(20, 60, len(group))})
    people["high"] = (scenario.visits > 1) & (group == 1) & (rng.random(len(group)) < 0.4)
    scans = people.loc[people.index.repeat(scenario.visits)]
    scans = scans.assign(visit=scans.groupby(level=0).cumcount()).query("visit == 0 or not high")
    lean, noise = scenario.restless * scans["group"], rng.standard_normal((2, len(scans)))
    varies = min(scenario.sizes) > 4  # the smallest designs have no room for covariates
    scans["mean_fd"] = 0.15 * np.exp(0.4 * noise[0] * varies + 0.5 * lean)
    scans["minutes_kept"] = 8 * np.exp(0.3 * noise[1] * scenario.restless - 0.5 * lean)
    scans = scans.assign(session=scans["visit"].astype(str), person=scans.index)
    scans.index = pd.Index([f"sub-{person}" for person in scans.index], name="participant_id")
    families = scans["person"] // (1 + scenario.siblings)
    covariates = scans[["group", "age"]].assign(family_id=families).astype(str)
    tested = "group:session" if scenario.visits > 1 else "group"
    model = tested.replace(":", " * ") + " + age" * varies
    try:
        return build_design(Hypothesis(model), tested, covariates, scans), scans
    except InputError as refusal:
        print(f"Drawn again: {refusal}")
        return design_of(rng, scenario)


def edges_of(rng: np.random.Generator, scenario: Scenario, scans: pd.DataFrame) -> np.ndarray:
    column = {name: cells.to_numpy()[:, None] for name, cells in scans.items()}
    person, patient = column["person"][:, 0], column["group"] == len(scenario.sizes) - 1
    own = departures(rng, person.max() + 1, scenario.skewed)[person]
    if scenario.siblings:
        own = 0.4**0.5 * own + 0.6**0.5 * departures(rng, len(own))[person // 2]
    own += departures(rng, len(scans), scenario.skewed) * (5 / column["minutes_kept"]) ** 0.5
    values = POPULATION + own * np.where(patient, scenario.spread, 1) + 0.1 * column["high"]
    values += column["mean_fd"] * (0.3 + 0.1 * rng.standard_normal((len(scans), 1)))
    progress = column["visit"] / (scenario.visits - 1) if scenario.visits > 1 else 1
    values += scenario.effect * patient * progress * INSIDE[:, 0]
    if scenario.gaps:
        lacks = np.zeros((len(scans), len(LABELS)), bool)
        chance = rng.random((len(scans), 1))
        lacks[:, :3], lacks[:, 3:5] = patient & (chance < 0.7), ~patient & (chance < 0.3)
        lacks[rng.choice(np.flatnonzero(patient), 2), 7] = True
        values[lacks[:, A] | lacks[:, B]] = np.nan
    return values


def measures_of(values: np.ndarray, labels: np.ndarray = LABELS) -> np.ndarray:
    """Each network's within, between and segregation, and each pair's mean."""
    if labels is LABELS and np.isfinite(values).all():  # the same as below, but all at once
        within, between, pairs = (part / part.sum(axis=0) for part in (INSIDE, OUTSIDE, PAIRS))
        positive = np.maximum(values, 0)
        segregation = 1 - (positive @ between) / (positive @ within)
        return np.hstack([values @ within, values @ between, segregation, values @ pairs])
    matrices = np.array([from_edges(np.tanh(row), len(labels)) for row in values])
    lacks = np.isnan(matrices).sum(axis=1) >= len(labels) - 1
    matrices[lacks[:, None] | lacks[:, :, None]] = np.nan
    coverage = Coverage(lacks.mean(axis=0), np.nanmean(matrices, axis=0))
    found = [
        network_measures([(coverage.shared(labels), coverage.filled(R))], NETWORKS)
        for R in matrices
    ]
    return np.array([[*m.within, *m.between, *m.segregation, *edges(m.matrix)] for m in found])


def true_differences(scenario: Scenario) -> np.ndarray:
    """Segregation sets negative z to zero, so edges that vary more do lower its mean."""
    rng, many = np.random.default_rng(1), replace(scenario, sizes=(5, 5))
    scans = design_of(rng, many)[1].iloc[np.arange(2000) % 10].assign(person=range(2000))
    seeds = (np.random.default_rng(2) for _ in range(2))
    wide, narrow = (
        measures_of(edges_of(next(seeds), replace(many, spread=spread), scans.assign(group=1)))
        for spread in (scenario.spread, 1)
    )
    is_segregation = np.arange(wide.shape[1]) // NETWORKS == 2
    return np.mean(wide - narrow, axis=0) * is_segregation


def studies(scenario: Scenario, count: int) -> Iterator[tuple[Design, np.ndarray, int]]:
    rng = np.random.default_rng(0)
    for seed in range(count):
        if seed % STUDIES_A_DESIGN == 0:
            design, scans = design_of(rng, scenario)
        yield design, design.modelled(edges_of(rng, scenario, scans)), seed


def tests(design: Design, values: np.ndarray, seed: int, *nbs: Any) -> list[pd.DataFrame]:
    return estimate_effects(design.model, design.tests, values, Resampling(RESAMPLES, seed), *nbs)


def findings(design: Design, values: np.ndarray, measures: np.ndarray, seed: int) -> list[bool]:
    graph = EdgeGraph(int((2 * values.shape[1]) ** 0.5) + 1)
    of_edges = tests(design, values, seed, graph, Hypothesis.nbs_p)
    families = (tests(design, measures, seed), "p_fwe"), (of_edges, "p_fwe"), (of_edges, "p_nbs")
    return [any(table[name].min() <= 0.05 for table in tables) for tables, name in families]


def null_findings(scenario: Scenario, count: int) -> Iterator[list[bool]]:
    truth = true_differences(scenario) if scenario.spread != 1 else 0
    for design, values, seed in studies(scenario, count):
        last = design.values[design.tested[0]].cat.codes.to_numpy() == len(scenario.sizes) - 1
        yield findings(design, values, measures_of(values) - last[:, None] * truth, seed)


def show(name: str, found: list[list[bool]]) -> None:
    print(
        f"| {name} | {' | '.join(f'{rate:.1%}' for rate in np.mean(found, axis=0))} |", flush=True
    )


def power(count: int) -> None:
    """Beside permutation by Freedman and Lane's method, which release 0.2 used."""
    from nilearn.mass_univariate import permuted_ols

    found, scenario = [], Scenario(effect=-0.06)
    for design, values, seed in studies(scenario, count):
        measures, columns = measures_of(values), design.model.matrix
        theirs = permuted_ols(
            columns[:, [1]], measures, columns[:, 2:], n_perm=RESAMPLES, random_state=seed
        )
        ours = tests(design, measures, seed)[0]["p_fwe"][0]
        found.append([ours <= 0.05, 10 ** -theirs["logp_max_t"][0, 0] <= 0.05 + 1e-9])
    show("Power in 30 and 30: ours, and permutation", found)
    found, planted = [], [0, 2 * NETWORKS]  # the first network's within and segregation
    for design, values, seed in studies(replace(scenario, visits=3, effect=-0.12), count):
        table = pd.concat(tests(design, measures_of(values), seed))
        hits = table.index[table["p_fwe"] <= 0.05]
        found.append([hits.isin(planted).any(), not hits.isin(planted).all()])
    show("A group-by-visit effect: found in its network, and in another measure", found)


def abide(folder: Path, count: int) -> None:
    """Every other region keeps this quick. The networks are clusters of the mean matrix."""
    from scipy.cluster.hierarchy import fcluster, ward

    table = pd.read_csv(folder / "participants.tsv", sep="\t", dtype=str, index_col=0)
    series = [np.load(folder / f"{person[4:]}.npy")[:, ::2] for person in table.index]
    with np.errstate(invalid="ignore", divide="ignore"):
        matrices = np.array([np.corrcoef(own.T) for own in series])
    labels = fcluster(ward(np.nanmean(matrices, axis=0)), NETWORKS, "maxclust") - 1
    values = np.array([fisher_z(edges(R)) for R in matrices])
    figures = {"session": "", "mean_fd": np.nan, "minutes_kept": [len(own) / 30 for own in series]}
    scans, measures = pd.DataFrame(figures, table.index), measures_of(values, labels)
    design = build_design(Hypothesis("diagnosis + age + site"), "diagnosis", table, scans)
    rng, matrix, found = np.random.default_rng(0), design.model.matrix.copy(), []
    for seed in range(count):
        for site in table["site"].unique():
            there = (table["site"] == site).to_numpy()
            matrix[there, 1] = rng.permutation(matrix[there, 1])
        shuffled = replace(design, model=replace(design.model, matrix=matrix))
        found.append(findings(shuffled, values, measures, seed))
    show("ABIDE's 120 people, shuffled within site", found)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--only", default="", help="a word of a row's name, or power")
    parser.add_argument("--abide", type=Path)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| Studies with a finding at 0.05 | Measures | Edges | Components |\n|---|--:|--:|--:|")
    with threadpool_limits(1):
        for name in (name for name in NULL if arguments.only in name):
            show(name, list(null_findings(NULL[name], arguments.studies)))
        if arguments.abide:
            abide(arguments.abide, arguments.studies)
        if arguments.only in "power":
            power(arguments.studies)


if __name__ == "__main__":
    main()
