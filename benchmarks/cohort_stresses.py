"""For cohorts.py: what becomes of the results when scans are shortened, spiked or rearranged."""

import numpy as np
import pandas as pd
from cohort_data import EVEN, Folders, People
from scipy import stats
from scipy.signal import fftconvolve

from cord_fmri import analyse
from cord_fmri.clustering.agreement import adjusted_rand
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.template import Template, template_labels

SWU4_TR = 2.0


def displaced_regions(people: People, template: Template, n_regions: int = 12) -> float:
    """Give regions the series of others, in other networks: how many are found in those?"""
    rng, found = np.random.default_rng(0), []
    for scan in (scan for pair in people for scan in pair):
        places = rng.choice(np.flatnonzero(scan.usable & (template.labels >= 0)), n_regions, False)
        order = np.arange(len(template.labels))
        order[places] = np.roll(places, 1)
        before = template_labels(scan.pearson, template)[order]
        after = template_labels(scan.pearson[np.ix_(order, order)], template)
        found += [after[i] == before[i] for i in places if before[i] != template.labels[i]]
    return np.mean(found)


def shortened(folders: Folders, cohort: str) -> dict[str, int]:
    """The edges that differ, after FDR, between first sessions and their own middle 60%."""
    whole, source = [pair[0] for pair in folders.people(cohort)], folders.out / "middle-input"
    if not (source / "scans.tsv").exists():
        source.mkdir(exist_ok=True)
        subjects = folders.subjects(cohort)
        for subject in subjects:
            (file,) = folders.source(cohort).glob(f"sub-{subject}/ses-1/func/*_timeseries.tsv")
            series = pd.read_csv(file, sep="\t").to_numpy()
            np.save(source / f"{subject}.npy", series[len(series) // 5 : -len(series) // 5])
        rows = [{"subject": s, "path": f"{s}.npy", "tr": SWU4_TR} for s in subjects]
        pd.DataFrame(rows).to_csv(source / "scans.tsv", sep="\t", index=False)
    folders.run(source / "scans.tsv", "middle", "participant")
    groups, found = (whole, [scans[0] for scans in folders.people("middle")]), {}
    readers = {"denoised": lambda r: r.correlation(), "stable": lambda r: r.estimate("stable")}
    for name, read in readers.items():
        values = np.arctanh([[edges(read(s.results).to_numpy()) for s in g] for g in groups])
        p = stats.ttest_rel(*values[..., np.isfinite(values).all(axis=(0, 1))]).pvalue
        found[name] = f"{np.sum(stats.false_discovery_control(p) <= 0.05)} of {len(p)}"
    return found


def spiked(folders: Folders, cohort: str, n_people: int = 4) -> dict[str, float]:
    """Add noise of 10 standard deviations to four volumes, and compare with the clean scan."""
    rng, rows = np.random.default_rng(0), []
    for scan, _ in folders.people(cohort, EVEN)[:n_people]:
        series = scan.series.copy()
        series[rng.choice(len(series), 4, False)] += 10 * rng.normal(size=(4, series.shape[1]))
        session = analyse([series], SWU4_TR).first
        stable = [edges(s.estimate("stable").to_numpy()) for s in (session, scan.results)]
        rows.append([session.quality["dropped_outlier"], pd.DataFrame(stable).T.corr().iloc[0, 1]])
    return dict(zip(("censored", "stable's r with clean"), np.mean(rows, axis=0), strict=True))


def at_tr(tr: float, n_regions: int = 100, seconds: int = 600) -> dict[str, float]:
    """The ARI with seven planted networks, under haemodynamics and a fifth of thermal noise."""
    rng, labels, times = np.random.default_rng(0), np.arange(n_regions) % 7, np.arange(0, 30, tr)
    response = stats.gamma.pdf(times, 6) - stats.gamma.pdf(times, 16) / 6
    n = int(seconds / tr) + len(times)
    neural = rng.normal(size=(n, 7))[:, labels] + rng.normal(size=(n, n_regions))
    bold = fftconvolve(neural, response[:, None], "valid", axes=0)
    session = analyse([bold / bold.std() + 0.5 * rng.normal(size=bold.shape)], tr).first
    return {method: adjusted_rand(session.labels(method), labels) for method in ("stable", "CORD")}
