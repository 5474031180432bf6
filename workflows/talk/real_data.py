"""The talk's two analyses of real data: stock returns, and fMRI scanned twice."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydra.compose import python
from simulations import Rows

from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.baselines import average_linkage, kmeans
from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.matrices.correlation import correlation
from cord_fmri.clustering.matrices.missing import spread_matrix
from cord_fmri.clustering.scoring import loss_against_k
from cord_fmri.errors import InputError
from cord_fmri.inputs.sessions import in_time_order
from cord_fmri.signals.whitening import whiten
from cord_fmri.tabular.variables import read_variables

COUNTS = (2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100, 150, 200)


@dataclass(frozen=True)
class Returns:
    path: Path
    n_clusters: int = 30


@dataclass(frozen=True)
class Subject:
    cohort: str
    name: str
    first: Path
    second: Path


@python.define(outputs=["rows"])
def Stocks(case: Returns) -> Rows:
    """Each stock's cluster by CORD, and by k-means and average linkage at the same K."""
    table = read_variables(case.path)
    R = correlation(table.values)
    cord = fit_cord(table.values, n_clusters=case.n_clusters, R=R).labels
    k = int(cord.max()) + 1
    found = zip(table.names, cord + 1, kmeans(R, k) + 1, average_linkage(R, k) + 1, strict=True)
    return [dict(zip(("name", "CORD", "kmeans", "average"), row, strict=True)) for row in found]


@python.define(outputs=["rows"])
def Retest(case: Subject) -> Rows:
    """One subject's retest loss against K, after prewhitening."""
    tables = [read_variables(path) for path in (case.first, case.second)]
    if tables[0].names != tables[1].names:
        raise InputError(f"{case.first} and {case.second} must have the same columns.")
    first, second = (whiten(table.values) for table in tables)
    (X, R1), (_, R2) = _correlated(first.series), _correlated(second.series)
    fit = fit_cord(X, n_effective=first.n_effective, path=True)
    theory = fit_cord(X, n_effective=first.n_effective, alpha="theory")
    assert fit.path is not None
    about = {"cohort": case.cohort, "subject": case.name}
    chosen = {"theory_k": int(theory.labels.max()) + 1, "cv_k": int(fit.labels.max()) + 1}
    points = loss_against_k(fit.path, R1, R2, counts=[*COUNTS, *chosen.values()])
    return [about | chosen | point._asdict() for point in points]


def subjects(folder: Path) -> list[Subject]:
    """The subjects with two sessions or more of `sub-*/ses-*/func/*_timeseries.tsv`."""
    found = []
    for subject in sorted(folder.glob("sub-*/")):
        sessions: dict[str, Path] = {}
        for path in sorted(subject.glob("ses-*/func/sub-*_timeseries.tsv")):
            label = path.parents[1].name.removeprefix("ses-")
            if sessions.setdefault(label, path) != path:
                raise InputError(
                    f"{path.parent} holds several time series, and this experiment takes one a "
                    "session. The cord_fmri command pools runs and chooses among atlases."
                )
        if len(sessions) > 1:
            first, second, *_ = in_time_order(list(sessions), [subject])[0]
            found.append(Subject(folder.name, subject.name, sessions[first], sessions[second]))
    if not found:
        raise InputError(f"{folder} has no subject with two ses-*/func/*_timeseries.tsv.")
    return found


def _correlated(series: Floats) -> tuple[Floats, Floats]:
    present = np.isfinite(series)
    X = series[np.ix_(present.any(axis=1), present.any(axis=0))]
    return X, spread_matrix(correlation(X), present.any(axis=0))
