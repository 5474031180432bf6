"""Print how often StableCORD, CORD and Ward recover simulated networks, as a Markdown table."""

import argparse
from collections.abc import Iterator

import numpy as np

from cord_fmri.clustering.agreement import adjusted_rand
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.baselines import ward
from cord_fmri.clustering.cord.partition import cord_partition, theory_alpha
from cord_fmri.clustering.gmodels import KINDS, sample, talk_model
from cord_fmri.clustering.matrices.correlation import correlation
from cord_fmri.clustering.stable import fit_stable

POWER_SIZES = (28, 30, 5, 14, 13, 58, 5, 9, 31, 25, 18, 13, 4, 11)
CASES = [(kind, n) for kind in KINDS for n in (100, 175, 350)] + [("uneven", 200), ("uneven", 400)]


def draw(kind: str, n: int, seed: int) -> tuple[Floats, Integers]:
    if kind in KINDS:
        model = talk_model(kind, seed=seed)
        return sample(model, n, seed), model.labels
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(POWER_SIZES)), POWER_SIZES)
    shared = rng.uniform(0.4, 0.6, len(labels))
    signals, noise = rng.normal(size=(n, len(POWER_SIZES))), rng.normal(size=(n, len(labels)))
    return signals[:, labels] * np.sqrt(shared) + noise * np.sqrt(1 - shared), labels


def agreements(kind: str, n: int, seed: int) -> Iterator[float]:
    X, truth = draw(kind, n, seed)
    R = correlation(X)
    yield adjusted_rand(fit_stable(X, R=R).labels, truth)
    yield adjusted_rand(cord_partition(R, theory_alpha(len(R), n)), truth)
    yield adjusted_rand(ward(R, truth.max() + 1), truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.repeats)
    print("| Model | n | StableCORD | CORD | Ward, told K |\n|---|--:|--:|--:|--:|")
    for kind, n in CASES:
        scores = np.array([list(agreements(kind, n, seed)) for seed in seeds])
        cells = [f"{np.mean(column == 1):.0%} ({column.mean():.2f})" for column in scores.T]
        print(f"| {kind} | {n} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
