"""Fit and print the weights of clustering/template/confidence.py and stable/confidence.py.

Run it after any change to how networks are found. It reads only the odd-numbered people, so that
cohorts.py can test on the others.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from cohort_data import (
    COHORTS,
    ODD,
    OTHER_SITE,
    POWER,
    Folders,
    People,
    Scan,
    calibration,
    drawn,
    power_networks,
    shen_networks,
)
from scipy.signal import butter, filtfilt
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from cord_fmri.clustering.agreement import match_clusters
from cord_fmri.clustering.gmodels import sample, talk_model
from cord_fmri.clustering.matrices.missing import submatrix
from cord_fmri.clustering.pooling import Cohort
from cord_fmri.clustering.stable import confidence as stable_confidence
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.template import Template, _match
from cord_fmri.clustering.template import confidence as template_confidence
from cord_fmri.clustering.template.networks import profiles

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from uneven_models import gradient, uneven

SIMULATED_WEIGHT = 0.25


def cut(people: People, share: float = 1, regions: slice = slice(None)) -> People:
    """The first `share` of each scan, in some of the regions."""
    return [
        [Scan(s.series[: int(share * len(s.series)), regions], share * s.n_effective) for s in pair]
        for pair in people
    ]


def cohort_of(people: People) -> Cohort:
    cohort = Cohort(len(people[0][0].pearson))
    for first, _ in people:
        cohort.add(first.pearson, None, first.n_effective)
    return cohort


def template_cases(folders: Folders) -> Iterator[tuple[str, People, dict[str, Template], float]]:
    """A name; people; the templates to fit besides their own cohort's; and the case's weight."""
    real = {name: folders.people(name, ODD) for name in COHORTS}
    shen, power, third = shen_networks(real["NYU"]), power_networks(), slice(None, None, 3)
    parcels = real["NYU"][0][0].results.regions[["x", "y", "z"]].to_numpy()
    spheres = pd.read_csv(POWER, sep="\t")[["x", "y", "z"]].to_numpy()
    nearest = power[np.linalg.norm(parcels[:, None] - spheres, axis=2).argmin(axis=1)]
    for name, other in OTHER_SITE.items():
        templates = {"Shen": Template(shen), other: cohort_of(real[other]).template()}
        yield name, real[name], templates | {"Power": Template(nearest)}, 1
        yield f"{name}, 89 regions", cut(real[name], 1, third), {"Shen": Template(shen[third])}, 1
    yield "SWU4, half", cut(real["SWU4"], 0.5), {"Shen": Template(shen)}, 1
    yield "Kirby", real["Kirby"], {}, 1
    desikan = {"Desikan": Template(folders.desikan_networks())}
    for share in (1, 0.5, 0.2):
        yield f"HCP, {share:.0%}", cut(real["HCP"], share), desikan, 1
    for n in (60, 150, 500):
        yield f"COBRE, {n}", folders.drawn_from_power(ODD, n), {"Power": Template(power)}, 0.5
    truths = [gradient(100, person) for person in range(16)]
    atlas = {"labels": Template(cohort_of(drawn(truths, 1_000)).networks())}
    for n in (80, 400):
        yield f"gradient, {n}", drawn(truths, n), atlas, SIMULATED_WEIGHT
    rng, labels = np.random.default_rng(0), np.arange(100) % 7
    for r in (0.15, 0.3):
        own = np.where(rng.random((12, 100)) < 0.12, rng.integers(7, size=(12, 100)), labels)
        truths = [r * (row == row[:, None]) + (1 - r) * np.eye(100) for row in own]
        yield f"blocks, {r}", drawn(truths, 130), {"labels": Template(labels)}, SIMULATED_WEIGHT


def template_rows(folders: Folders) -> Iterator[pd.DataFrame]:
    for name, people, templates, weight in template_cases(folders):
        cohort = cohort_of(people)
        for pair in people:
            rows = [profiles(submatrix(scan.pearson, scan.usable)) for scan in pair]
            halves = [np.array([profiles(R) for R in scan.halves]) for scan in pair]
            others = cohort.template((pair[0].pearson, None, pair[0].n_effective))
            for kind, template in (templates | {"pooled": others}).items():
                found = [
                    _match(submatrix(scan.pearson, scan.usable), scan.usable, template, own)[1]
                    for scan, own in zip(pair, rows, strict=True)
                ]
                if None in found:
                    continue
                tables = [
                    pd.DataFrame(
                        template_confidence.predictors(evidence, scan.n_effective, half_profiles),
                        np.flatnonzero(scan.usable),
                    ).assign(label=evidence.labels, model=template_confidence.situation(evidence))
                    for evidence, scan, half_profiles in zip(found, pair, halves, strict=True)
                ]
                for first, second in (tables, tables[::-1]):
                    both = first.index.intersection(second.index)
                    kept = first["label"][both] == second["label"][both]
                    yield first.loc[both].assign(kept=kept, case=f"{name}: {kind}", weight=weight)


def lessened(arguments: dict, cohort: str) -> dict:
    """A third of NYU's regions, or the first half of another cohort's scan."""
    share, step = (1, 3) if cohort == "NYU" else (0.5, 1)
    part = np.s_[: int(share * len(arguments["X"])), ::step]
    series = {name: arguments[name][part] for name in ("X", "unwhitened")}
    return series | {"n_effective": share * arguments["n_effective"]}


def stable_cases(folders: Folders) -> Iterator[tuple[str, list[dict], bool, float]]:
    """A name; `fit_stable`'s arguments for two scans; whether blocks are hard; the weight."""
    for name in COHORTS:
        for pair in folders.people(name, ODD):
            both = pair[0].usable & pair[1].usable
            arguments = [
                {
                    "X": scan.results.timeseries(whitened=True).to_numpy()[:, both],
                    "unwhitened": scan.series[:, both],
                    "n_effective": scan.results.quality["n_effective"],
                }
                for scan in pair
            ]
            yield name, arguments, False, 3 if name == "HCP" else 1  # it has few regions
            if name != "Kirby":
                yield f"{name}, less", [lessened(own, name) for own in arguments], False, 1
    for n in (60, 200, 1_000):
        for pair in drawn([gradient(100, person) for person in range(6)], n):
            yield f"gradient, {n}", [{"X": scan.series} for scan in pair], False, 1
    for seeds in np.arange(12).reshape(6, 2):
        for n in (30, 50, 250):
            scans = [uneven(n, seed, (20, 10, 5, 30, 14, 8, 25))[0] for seed in seeds]
            yield f"uneven, {n}", [{"X": X} for X in scans], True, 1
        for kind, n in (("negative", 60), ("negative", 175), ("block", 40), ("block", 175)):
            scans = [sample(talk_model(kind, 100, 5), n, seed) for seed in seeds]
            yield f"{kind}, {n}", [{"X": X} for X in scans], True, 1
    labels = np.arange(120) % 8
    for r in (0.07, 0.11, 0.2):
        for pair in drawn([r * (labels == labels[:, None]) + (1 - r) * np.eye(120)] * 6, 150):
            yield f"weak, {r}", [{"X": scan.series} for scan in pair], True, 1
    band = butter(2, (0.01, 0.08), "bandpass", fs=0.5)
    for pair in drawn([np.eye(100)] * 6, 200):
        scans = [filtfilt(*band, scan.series, axis=0) for scan in pair]
        yield "filtered noise", [{"X": X, "n_effective": 60} for X in scans], True, 1


def stable_rows(folders: Folders) -> Iterator[pd.DataFrame]:
    for name, pair, hard, weight in stable_cases(folders):
        with patch("cord_fmri.clustering.stable.keeping_chances") as asked:
            fits = [fit_stable(**arguments) for arguments in pair]
        for call, fit, other in zip(asked.call_args_list, fits, fits[::-1], strict=True):
            if fit.labels.max() > 0 and fit.details["HardBlocks"] == hard:
                kept = match_clusters(fit.labels, other.labels)[0][fit.labels] == other.labels
                table = pd.DataFrame(stable_confidence.evidence(*call.args))
                yield table.assign(kept=kept, case=name, model=hard, weight=weight)


def fitted(rows: pd.DataFrame, names: list[str]) -> tuple[dict[str, float], np.ndarray]:
    """The weights, and each row's chance."""
    regression = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
    regression.fit(rows[names], rows["kept"], sample_weight=rows["weight"])
    weights = dict(zip(names, regression.coef_[0].round(2).tolist(), strict=True))
    return weights, regression.predict_proba(rows[names])[:, 1]


def print_worth(rows: pd.DataFrame, names: list[str]) -> None:
    """The log loss with every predictor, and then without each."""
    for left_out in ["nothing", *names[1:]]:
        chances = fitted(rows, [name for name in names if name != left_out])[1]
        loss = log_loss(rows["kept"], chances, sample_weight=rows["weight"])
        print(f"without {left_out}: {loss:.4f}")


def report(tables: Iterator[pd.DataFrame], names: dict[int, list[str]]) -> dict[int, dict]:
    """Fit each model on its predictors' `names`, and print how well each case is calibrated."""
    rows, weights = pd.concat(tables, ignore_index=True), {}
    for model, own in rows.groupby("model"):
        weights[model], rows.loc[own.index, "chance"] = fitted(own, names[model])
        print_worth(own, names[model])
    for case, own in rows.groupby("case", sort=False):
        print(f"{case:30} off by up to {calibration(own['chance'], own['kept']):.2f}")
    return weights


def main() -> None:
    folders = Folders.from_command_line(__doc__)
    folders.run_cohorts("participant")
    names = list(template_confidence.WEIGHTS)
    weights = report(template_rows(folders), dict.fromkeys(range(4), names))
    print("WEIGHTS =", {name: tuple(own[name] for own in weights.values()) for name in names})
    names = {
        True: list(stable_confidence.HARD_WEIGHTS),
        False: list(stable_confidence.SOFT_WEIGHTS),
    }
    weights = report(stable_rows(folders), names)
    print(f"HARD_WEIGHTS = {weights[True]}\nSOFT_WEIGHTS = {weights[False]}")


if __name__ == "__main__":
    main()
