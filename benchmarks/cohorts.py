"""Print the figures of docs/results.md: `python benchmarks/cohorts.py DATA OUT`.

The command runs with default settings on every cohort. The figures are of the even-numbered
people, to whom no constant was fitted, unless a table says otherwise.
"""

from collections.abc import Callable

import cohort_stresses
import numpy as np
import pandas as pd
from cohort_data import (
    ALL,
    COHORTS,
    EVEN,
    OTHER_SITE,
    Folders,
    People,
    Scan,
    calibration,
    power_networks,
)
from louvain import louvain
from sklearn.metrics import roc_auc_score
from template_matching import match_by_dice
from threadpoolctl import threadpool_limits

from cord_fmri import load_group_results, load_results
from cord_fmri.analysis.group.reliability import intraclass_correlation, own_and_strangers
from cord_fmri.clustering.agreement import match_clusters
from cord_fmri.clustering.baselines import kmeans, ward
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.missing import spread_labels, submatrix
from cord_fmri.clustering.scoring import baseline_scores, score
from cord_fmri.clustering.stable import fit_stable
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.clustering.template.networks import profiles

Figures = dict[str, float | str]


def networks(people: People, find: Callable[[Scan], np.ndarray]) -> str:
    """ARI between sessions / own minus stranger's ARI / explained."""
    labels = np.array([[find(scan) for scan in pair] for pair in people])
    own, strangers = own_and_strangers(labels[:, 0], labels[:, 1])
    explained = [
        score(first.pearson, first.pearson, retest.pearson, found).explained
        for (first, retest), found in zip(people, labels[:, 0], strict=True)
    ]
    return f"{own.mean():.3f} / {np.mean(own - strangers):.3f} / {np.mean(explained):.3f}"


def labels_of(method: str) -> Callable[[Scan], np.ndarray]:
    return lambda scan: scan.results.labels(method)


def stable_labels(scan: Scan, n_clusters: int) -> np.ndarray:
    fit = fit_stable(
        scan.results.timeseries(whitened=True).to_numpy()[:, scan.usable],
        n_clusters=n_clusters,
        n_effective=scan.results.quality["n_effective"],
        unwhitened=scan.series[:, scan.usable],
    )
    return spread_labels(fit.labels, scan.usable)


def confidence(chances: list[np.ndarray], labels: list[list[np.ndarray]]) -> str:
    """The largest gap to the observed rate (AUC), from first sessions' chances and label pairs."""
    first, retest = np.hstack(labels)
    chance = np.concatenate(chances)
    known = np.isfinite(chance) & (retest >= 0)
    chance, kept = chance[known], (first == retest)[known]
    return f"{calibration(chance, kept):.2f} ({roc_auc_score(kept, chance):.2f})"


def written_confidence(people: People, method: str) -> str:
    chances = [pair[0].results.nodes(method)["confidence"].to_numpy(float) for pair in people]
    labels = [[scan.results.labels(method) for scan in pair] for pair in people]
    if method == "stable":  # its numbers mean nothing in another scan
        labels = [[match_clusters(first, retest)[0][first], retest] for first, retest in labels]
    return confidence(chances, labels)


def with_another_sites_template(folders: Folders, cohort: str) -> Figures:
    file = load_group_results(folders.out / OTHER_SITE[cohort]).template
    name, even = f"{cohort}-template", folders.subjects(cohort)[EVEN]
    options = *folders.atlas_options(cohort), "--template", file, "--participant-label", *even
    folders.run(folders.source(cohort), name, "participant", *options)
    with np.load(file) as stored:
        template = Template(stored["labels"], stored["matrix"])
    people, K = folders.people(name), template.n_networks
    methods = {
        "template": labels_of("template"),
        "fixed template": lambda scan: template.labels,
        "stable": lambda scan: stable_labels(scan, K),
        "Ward": lambda s: spread_labels(ward(submatrix(s.pearson, s.usable), K), s.usable),
        "Dice, top 5%": lambda s: match_by_dice(s.pearson, template.labels, template.matrix, 0.05),
        "Dice, top 10%": lambda s: match_by_dice(s.pearson, template.labels, template.matrix, 0.1),
    }
    found = {"K": K} | {method: networks(people, find) for method, find in methods.items()}
    found["confidence"] = written_confidence(people, "template")
    found["error ratio"] = scores(folders, name, ALL)["error_ratio"]["template"]
    found["displaced regions found"] = cohort_stresses.displaced_regions(people, template)
    for measure in ("size", "within", "between", "segregation"):
        values = np.array([[s.results.networks("template")[measure] for s in p] for p in people])
        found[f"median ICC: {measure}"] = np.nanmedian(
            intraclass_correlation(*values.astype(float).swapaxes(0, 1))
        )
    return found


def from_the_atlas_alone(folders: Folders, cohort: str) -> Figures:
    if cohort in OTHER_SITE:
        people = folders.people(cohort, EVEN)
        atlas = pd.factorize(people[0][0].results.regions["network"])[0]
        find, calibrated = labels_of("template"), written_confidence(people, "template")
    else:
        people = folders.people("HCP", EVEN) if cohort == "HCP" else None
        atlas = folders.desikan_networks() if people else power_networks()
        people, fits = people or folders.drawn_from_power(EVEN, 150), {}
        for scan in (scan for pair in people for scan in pair):
            halves = np.array([profiles(R) for R in scan.halves])
            fits[scan] = fit_template(
                scan.pearson, Template(atlas), scan.n_effective, half_profiles=halves
            )
        find = {scan: fit.labels for scan, fit in fits.items()}.get
        chances = [fits[first].confidence for first, _ in people]
        calibrated = confidence(chances, [[find(scan) for scan in pair] for pair in people])
    # Power's uncertain regions count as one more network.
    fixed = networks(people, lambda scan: atlas + 1)
    return {"template": networks(people, find), "atlas": fixed, "confidence": calibrated}


def scores(folders: Folders, name: str, which: slice) -> pd.DataFrame:
    """The means of the command's own scores, a row a method."""
    tables = [load_results(folders.out / name, s).scores for s in folders.subjects(name)[which]]
    columns = ["n_clusters", "error_ratio", "retest_r", "ari", "explained"]
    return pd.concat(tables).groupby("method")[columns].mean().astype(float)


def blends(people: People, cohort: People) -> np.ndarray:
    """Error ratios as the others' mean replaces the raw matrix, in 50 steps."""
    everybody, ratios = np.array([edges(first.pearson) for first, _ in cohort]), []
    sums, counts = np.nansum(everybody, axis=0), np.isfinite(everybody).sum(axis=0)
    for pair in people:
        raw, retest = (edges(scan.pearson) for scan in pair)
        others = np.where(counts > 1, (sums - raw) / np.maximum(counts - 1, 1), raw)
        errors = [np.nansum((raw + w * (others - raw) - retest) ** 2) for w in np.arange(51) / 50]
        ratios.append(np.divide(errors, errors[0]))
    return np.mean(ratios, axis=0)


def estimates(folders: Folders, cohort: str) -> Figures:
    people, ratio = folders.people(cohort, EVEN), scores(folders, cohort, EVEN)["error_ratio"]
    blended = blends(people, folders.people(cohort))
    shrunk = [
        baseline_scores(first.pearson, retest.pearson, 1, first.series, method="pearson")
        for first, retest in people
    ]
    spreads = [
        np.nanstd(edges(first.results.correlation(whitened=True).to_numpy()))
        / np.nanstd(edges(first.pearson))
        for first, _ in people
    ]
    return {
        "people": str(len(people)),
        "best blend": blended.min(),
        "others' mean": blended[-1],
        **ratio[["pooled", "stable", "CORD", "ward"]],
        **{n: np.mean([own[n].error_ratio for own in shrunk]) for n in ("scaled", "ledoit-wolf")},
        "spread after whitening": np.mean(spreads),
    }


def rival_at_k_of(
    method: str, rival: Callable[[np.ndarray, int], np.ndarray], people: People
) -> str:
    """K / ARI / explained of a baseline that is given the method's matrix and count."""
    rows = []
    for pair in people:
        count, labels = len(set(pair[0].results.labels(method)) - {-1}), []
        for scan in pair:
            R = scan.results.correlation(whitened=method == "CORD").to_numpy()
            labels.append(spread_labels(rival(submatrix(R, scan.usable), count), scan.usable))
        rows.append(vars(score(pair[0].pearson, pair[0].pearson, pair[1].pearson, *labels)))
    return k_ari_explained(pd.DataFrame(rows).mean())


def k_ari_explained(row: pd.Series) -> str:
    return f"{row.n_clusters:.0f} / {row.ari:.2f} / {row.explained:.3f}"


def at_their_own_k(folders: Folders, cohort: str) -> Figures:
    table, people, found = scores(folders, cohort, EVEN), folders.people(cohort, EVEN), {}
    for method in ("pooled", "stable", "CORD"):
        found[method] = k_ari_explained(table.loc[method])
        for rival in (ward, kmeans, louvain):
            found[f"{method}: {rival.__name__}"] = rival_at_k_of(method, rival, people)
    return found | {f"confidence: {m}": written_confidence(people, m) for m in ("pooled", "stable")}


def against_strangers(folders: Folders, cohort: str) -> Figures:
    """For how many people their own retest scores better than the others' do on average."""
    people, wins = folders.people(cohort, EVEN), []
    for person, (first, _) in enumerate(people):
        fit = first.results.estimate("stable").to_numpy(), first.results.labels("stable")
        rows = [vars(score(fit[0], first.pearson, pair[1].pearson, fit[1])) for pair in people]
        table = pd.DataFrame(rows)[["retest_r", "explained", "error_ratio"]] * [1, 1, -1]
        wins.append(table.loc[person] > table.drop(person).mean())
    return {name: f"{count} of {len(people)}" for name, count in sum(wins).items()}


def everybody(folders: Folders, cohort: str) -> Figures:
    """Error ratios against Pearson's matrices, then the figures of `networks`."""
    people, found = folders.people(cohort), {}
    for method in ("pooled", "stable", "CORD"):
        ratios = [
            score(first.results.estimate(method).to_numpy(), first.pearson, retest.pearson)
            for first, retest in people
        ]
        found[f"error ratio: {method}"] = np.mean([ratio.error_ratio for ratio in ratios])
        found[method] = networks(people, labels_of(method))
    quality = pd.DataFrame([scan.results.quality for pair in people for scan in pair])
    volumes = sum(len(scan.series) for pair in people for scan in pair)
    return found | {"outlying volumes": f"{quality['dropped_outlier'].sum()} of {volumes}"}


def show(title: str, columns: dict[str, Figures]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in pd.DataFrame(columns, dtype=object).iterrows():
        texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
        print(f"| {name} | {' | '.join(texts)} |", flush=True)


def main() -> None:
    folders = Folders.from_command_line(__doc__)
    folders.run_cohorts("participant", "group")
    tables = [
        ("Another site's template: ARI / gap / explained", with_another_sites_template, OTHER_SITE),
        ("Atlas alone: ARI / gap / explained", from_the_atlas_alone, [*OTHER_SITE, "COBRE", "HCP"]),
        ("Error ratio", estimates, COHORTS),
        ("K / ARI / explained", at_their_own_k, COHORTS),
        ("Own retest wins", against_strangers, COHORTS),
        ("Odd and even people: ARI / gap / explained", everybody, COHORTS),
        ("Odd and even people: middle 60%", cohort_stresses.shortened, ["SWU4"]),
        ("Four spikes", cohort_stresses.spiked, ["SWU4"]),
    ]
    with threadpool_limits(1):
        for title, measure, cohorts in tables:
            show(title, {cohort: measure(folders, cohort) for cohort in cohorts})
        show("Simulated, at a TR of", {f"{tr} s": cohort_stresses.at_tr(tr) for tr in (0.4, 1, 3)})


if __name__ == "__main__":
    main()
