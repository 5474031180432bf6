"""What maps recover of simulated people: `python benchmarks/map_studies.py [STUDY ...]`.

The seeds here start at 100. Lower ones served to set the constants.
"""

import itertools
import sys

import numpy as np
import pandas as pd
from map_people import Population

from cord_fmri import simulation
from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.effects import estimate_effects
from cord_fmri.analysis.model.sandwich import Model
from cord_fmri.clustering.maps import fit_map
from cord_fmri.clustering.maps.measures import contested, measure_map


def recovery(world):
    """The share of vertices in their planted network, their confidence, and the share kept."""
    for tr, minutes, smoothed in itertools.product((0.7, 3), (5, 60), (False, True)):
        rows = []
        for seed in (100, 101):
            truth = world.networks(seed)
            loadings = world.loadings(seed, truth)
            scans = (
                world.scan(loadings, 2 * seed + k, minutes, tr, smoothed, False) for k in (0, 1)
            )
            first, second = (world.fit(series) for series, _ in scans)
            columns = {
                "template": world.template == truth,
                "map": first.labels == truth,
                "confidence": first.confidence,
                "kept": first.labels == second.labels,
            }
            rows.append(pd.DataFrame(columns)[world.inside])
        table = pd.concat(rows)
        bins = table.groupby(np.digitize(table.confidence, [0.5, 0.7, 0.9])).transform("mean")
        error = (bins.confidence - bins.kept).abs().mean()
        yield {"tr": tr, "minutes": minutes, "smoothed": smoothed, **table.mean(), "error": error}


def refusals(world):
    """The share of ten scans that get no map."""
    rng, geometry = np.random.default_rng(100), world.geometry
    people = [world.loadings(seed, world.networks(seed)) for seed in range(100, 110)]
    scans = [world.scan(person, seed)[0] for seed, person in enumerate(people, 100)]

    def shifted(mm):
        directions = rng.normal(size=(len(scans), 3))
        directions *= mm / np.linalg.norm(directions, axis=1, keepdims=True)
        return [x[:, world.displaced(d)] for x, d in zip(scans, directions, strict=True)]

    cases = {
        "sound": scans,
        "twice the noise": [world.scan(p, k, noise=2)[0] for k, p in enumerate(people, 100)],
        "smooth noise": [world.scan(0 * people[0], seed)[0] for seed in range(100, 110)],
        "swapped": [x[:, geometry.swapped] for x in scans],
        "in another order": [x[:, rng.permutation(geometry.size)] for x in scans],
        **{f"shifted {mm} mm": shifted(mm) for mm in (5, 10, 15, 20)},
    }
    for name, group in cases.items():
        yield {"scan": name, "refused": np.mean([bool(world.fit(x).problem) for x in group])}


def _measured(world, seed, truth, minutes):
    series, interval = world.scan(world.loadings(seed, truth), seed, minutes)
    found = measure_map(series, world.prior, world.geometry.areas, interval)
    labels = fit_map(series, world.prior).labels
    counted = np.bincount(labels + 1, world.geometry.areas, 18)[1:]
    return {
        "area": found.areas,
        "area of the whole scan's map": counted / counted.sum(),
        "connectivity": found.connectivity[np.triu_indices(17)],
        "membership": found.membership,
    }


def _tested(values, patients):
    people = np.arange(len(patients))
    model = Model(np.column_stack([np.ones(len(people)), patients]), people, people)
    return estimate_effects(model, [[1]], values, Resampling(500))[0]


def scan_length(world, people=200, studies=400):
    """The share of null studies with a finding: 20 people of 5 minutes and 20 others of 20."""
    seeds, rng = range(500, 500 + people), np.random.default_rng(500)
    # Like a real population, this one differs from the template on average.
    shared = world.displaced(4.5 * world.field(rng, 3).T)
    pool = [[_measured(world, s, world.networks(s)[shared], m) for s in seeds] for m in (5, 20)]
    long = np.arange(40) // 20
    for measure in pool[0][0]:
        values = np.array([[person[measure] for person in group] for group in pool])
        count = studies
        if measure == "membership":
            values, count = values[:, :, contested(values.mean(axis=(0, 1)))], studies // 2
        draws = (values[long, rng.permutation(people)[:40]] for _ in range(count))
        found = [_tested(drawn, long).p_fwe.min() < 0.05 for drawn in draws]
        yield {"measure": measure, "studies": count, "with a finding": np.mean(found)}


def enlargement(world, studies=3):
    """30 patients with one network a fifth larger, against 30 controls, in 6 minutes each."""
    network, patients = simulation.ENLARGED_NETWORK, np.arange(60) % 2 == 1
    for study in range(1, studies + 1):
        seeds = 1000 * study + np.arange(60)
        truths = np.array([simulation.planted_map(s, enlarged=s % 2, gain=0.2) for s in seeds])
        usual = np.array([simulation.planted_map(s) for s in seeds[patients]])
        gained = (truths[patients] != usual).any(axis=0)
        rows = [_measured(world, *person, 6) for person in zip(seeds, truths, strict=True)]
        areas, shares = (np.array([row[key] for row in rows]) for key in ("area", "membership"))
        tested = contested(shares.mean(axis=0))
        found = np.argwhere(tested)[_tested(shares[:, tested], patients).p_fwe < 0.05]
        yield {
            "measured gain": areas[patients, network].mean() / areas[~patients, network].mean() - 1,
            "its p_fwe": _tested(areas, patients).p_fwe[network],
            "vertices found in it": np.sum(found[:, 1] == network),
            "findings": len(found),
            "share where planted": gained[found[:, 0]].mean(),
        }


if __name__ == "__main__":
    known = {study.__name__: study for study in (recovery, refusals, scan_length, enlargement)}
    for name in sys.argv[1:] or known:
        print(f"\n{name}: {known[name].__doc__}")
        print(pd.DataFrame(known[name](Population())).round(3).to_string(index=False))
