"""How often the group model finds what is not there, and whether it finds what is.

    python benchmarks/null_studies.py [--studies 200] [--shuffle OUT_DIR PARTICIPANTS]

Simulated people have networks of their own, autocorrelated series, scans of unequal length, and
motion that both censors volumes and leaves an artefact. Each study draws its people from one pool,
patients more often from those with short scans and much motion. With --shuffle, real people's
diagnoses are shuffled within site instead.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from threadpoolctl import threadpool_limits

from cord_fmri import load_group_results
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.inference import edge_tests, measure_tests
from cord_fmri.analysis.model.outcomes import Outcomes
from cord_fmri.analysis.model.permutation import Shuffling
from cord_fmri.analysis.subject.measures import fisher_z, network_measures
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.template import Template, template_labels
from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import read_participants

NETWORKS, TR, PERMUTATIONS, POOL = 7, 2.0, 499, 2000
ATLAS = np.repeat(np.arange(NETWORKS), [22, 18, 16, 14, 12, 10, 8])
REGIONS = [f"r{region}" for region in range(len(ATLAS))]
TEMPLATE = Template(ATLAS)
PLANTED = 1  # the network that is weaker or smaller in patients


@dataclass(frozen=True)
class People:
    measures: pd.DataFrame
    edges: pd.DataFrame
    quality: pd.DataFrame


def simulate_person(rng: np.random.Generator, effect: str) -> tuple[dict, np.ndarray, dict]:
    labels = np.where(rng.random(len(ATLAS)) < 0.1, rng.integers(NETWORKS, size=len(ATLAS)), ATLAS)
    strength = rng.normal(0.75, 0.08, NETWORKS)
    if effect == "weaker":
        strength[PLANTED] *= 0.8
    if effect == "smaller":
        lost = rng.choice(np.flatnonzero(labels == PLANTED), 4, replace=False)
        labels[lost] = rng.choice(np.delete(np.arange(NETWORKS), PLANTED), 4)
    volumes, motion = rng.choice([120, 180, 300, 450]), rng.lognormal(np.log(0.15), 0.5)
    displacement = motion * rng.lognormal(-0.32, 0.8, volumes)
    mixing = np.eye(NETWORKS) + rng.normal(0.04, 0.06, (NETWORKS, NETWORKS))
    sources = rng.normal(size=(volumes, NETWORKS)) @ mixing * strength
    series = sources[:, labels] + rng.normal(size=(volumes, len(ATLAS)))
    series = lfilter([0.87], [1, -0.5], series, axis=0)
    series += np.outer(
        1.5 * displacement * rng.normal(size=volumes), rng.normal(1, 0.5, len(ATLAS))
    )
    series = series[displacement < max(0.5, np.median(displacement))]

    whole, halves = np.corrcoef(series.T), [np.corrcoef(h.T) for h in np.array_split(series, 2)]
    fitted = [template_labels(half, TEMPLATE) for half in halves]
    own = template_labels(whole, TEMPLATE)
    sizes = [np.sum(own == k) if own.max() >= 0 else np.nan for k in range(NETWORKS)]
    measures = {("template", "size", str(k), None): size for k, size in enumerate(sizes)}
    held_out = list(zip(fitted, halves[::-1], strict=True))
    for method, splits in (("atlas", [(ATLAS, whole)]), ("template", held_out)):
        found = network_measures(splits, NETWORKS)
        for k in range(NETWORKS):
            for name in ("within", "between", "segregation"):
                measures[method, name, str(k), None] = getattr(found, name)[k]
            for other in range(k + 1, NETWORKS):
                measures[method, "pair", str(k), str(other)] = found.matrix[k, other]
    quality = {"mean_fd": displacement.mean(), "minutes_kept": len(series) * TR / 60}
    return measures, fisher_z(edges(whole)).astype(np.float32), quality


def simulate_people(count: int, effect: str = "none") -> People:
    rng = np.random.default_rng(list(effect.encode()))
    measures, values, quality = zip(
        *(simulate_person(rng, effect) for _ in range(count)), strict=True
    )
    names = [f"sub-{effect}{person}" for person in range(count)]
    table = pd.DataFrame(measures, names)
    table.columns = pd.MultiIndex.from_tuples(table.columns)
    return People(table, pd.DataFrame(np.array(values), names), pd.DataFrame(quality, names))


def draw(rng: np.random.Generator, people: People, count: int, lean: float) -> pd.Index:
    """A positive `lean` favours short scans and much motion."""
    logs = np.log(people.quality)
    standard = (logs - logs.mean()) / logs.std()
    weights = expit(lean * (1.5 * -standard["minutes_kept"] + 0.7 * standard["mean_fd"]))
    return people.quality.sample(count, weights=weights, random_state=rng).index


def studies(
    controls: People, patients: People, sizes: tuple[int, int], count: int
) -> Iterator[tuple[Design, People]]:
    tables = zip(vars(controls).values(), vars(patients).values(), strict=True)
    pool = controls if patients is controls else People(*map(pd.concat, tables))
    rng = np.random.default_rng(sizes)
    for _ in range(count):
        groups = dict.fromkeys(draw(rng, controls, sizes[0], -1), "control")
        groups |= dict.fromkeys(draw(rng, patients, sizes[1], 1), "patient")
        covariates = pd.DataFrame({"diagnosis": groups}).assign(
            age=rng.uniform(20, 60, len(groups))
        )
        try:
            yield build_design("diagnosis + age", "diagnosis", covariates, [pool.quality]), pool
        except InputError as refusal:
            print(f"Refused: {refusal}")


def findings(design: Design, people: People, regions: list[str], seed: int) -> dict[str, bool]:
    """Whether each family has a finding at 0.05; each method also as a family of its own."""
    shuffling = Shuffling(PERMUTATIONS, seed)
    families = {"networks": people.measures}
    families |= {name: people.measures[[name]] for name in people.measures.columns.unique(0)}
    found = {
        name: measure_tests(design, table, shuffling)["p_fwe"] for name, table in families.items()
    }
    table = edge_tests(design, people.edges.loc[design.matrix.index].to_numpy(), regions, shuffling)
    found |= {f"edges, {name}": table[name] for name in ("p_fwe", "q", "p_nbs")}
    return {name: bool(values.min() <= 0.05) for name, values in found.items()}


def unguarded(design: Design) -> Design:
    """The same model without motion, the amount of data or blocks."""
    added = [name for names in design.adjusted_for.values() for name in names]
    matrix = design.matrix.drop(columns=added, errors="ignore")
    return replace(design, matrix=matrix, blocks=np.zeros_like(design.blocks))


def simulated(count: int) -> None:
    pool, rates = simulate_people(POOL), {}
    for sizes in ((30, 30), (60, 20)):
        drawn = [design for design, _ in studies(pool, pool, sizes, count)]
        for name, designs in (("", drawn), (", unguarded", map(unguarded, drawn))):
            found = [findings(design, pool, REGIONS, seed) for seed, design in enumerate(designs)]
            rates[f"{sizes[0]} and {sizes[1]}{name}"] = pd.DataFrame(found).mean()
    print(f"Share of {count} null studies with a finding\n{pd.DataFrame(rates).round(3)}\n")
    for effect, measure in (("weaker", "within"), ("smaller", "size")):
        hits = []
        for design, people in studies(pool, simulate_people(POOL // 5, effect), (40, 40), 50):
            table = measure_tests(design, people.measures, Shuffling(PERMUTATIONS))
            found = table[table["p_fwe"] <= 0.05]
            there = found[["cluster_name", "other_name"]].eq(str(PLANTED)).any(axis=1)
            right = there & (found["measure"] == measure) & (found["estimate"] < 0)
            # The regions that one network loses make others larger.
            gained = (effect == "smaller") & (found["measure"] == "size") & (found["estimate"] > 0)
            hits.append({"found": right.any(), "a wrong finding too": (~there & ~gained).any()})
        print(
            f"A {effect} network, in 50 studies of 40 and 40: {pd.DataFrame(hits).mean().to_dict()}"
        )


def shuffled(out_dir: Path, participants: Path, count: int) -> None:
    """Real people, with diagnosis shuffled within site."""
    group = load_group_results(out_dir)
    outcomes, regions = Outcomes.of(group, ()), group.session().regions["name"].tolist()
    values = pd.DataFrame(outcomes.edges(len(regions)), outcomes.people)
    people = People(outcomes.measures()[0], values, outcomes.quality[0])
    covariates, rng = read_participants(participants, group.subjects), np.random.default_rng(0)
    found = []
    for seed in range(count):
        diagnosis = covariates.groupby("site")["diagnosis"].transform(rng.permutation)
        table = covariates.assign(diagnosis=diagnosis)
        design = build_design("diagnosis + age + site", "diagnosis", table, outcomes.quality)
        found.append(findings(design, people, regions, seed))
    print(f"Share of {count} shuffles with a finding\n{pd.DataFrame(found).mean().to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--shuffle", nargs=2, type=Path, metavar=("OUT_DIR", "PARTICIPANTS"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with threadpool_limits(1):
        if arguments.shuffle:
            shuffled(*arguments.shuffle, arguments.studies)
        else:
            simulated(arguments.studies)


if __name__ == "__main__":
    main()
