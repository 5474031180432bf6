"""Testing a model's columns on an array of rows x outcomes, whatever the outcomes are."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc, fdtri, stdtrit

from cord_fmri.analysis.model.bootstrap import (
    EdgeGraph,
    Resampling,
    corrected_p,
    large_statistics,
)
from cord_fmri.analysis.model.sandwich import (
    NEGLIGIBLE,
    Model,
    Sandwich,
    basis,
    tested_sandwich,
    wald,
    with_residuals,
    without,
)
from cord_fmri.clustering.arrays import Flags, Floats, Integers, Singles
from cord_fmri.clustering.matrices.tiling import blas_threads

Measurements = NDArray[np.floating]  # rows x outcomes, NaN where a row lacks one
LEAST_KNOWN = 0.5  # the share of rows that must have an outcome for it to be tested
LEAST_DF = 3  # below this the rate of false findings is not held: benchmarks/null_studies.py
# An outcome whose p is above both this number over that of the outcomes, and the least cutoff,
# has no hope of surviving correction. Its p_fwe is given as 1, which spares most of the work.
_HOPELESS, _LEAST_CUTOFF = 20, 0.001
_CELLS_AT_ONCE = 2**20
_NO_HITS = np.zeros((2, 0), np.int32)


def estimate_effects(
    model: Model,
    tests: Sequence[Sequence[int]],
    values: Measurements,
    resampling: Resampling,
    graph: EdgeGraph | None = None,
    edge_p: float = 0.0,
) -> list[pd.DataFrame]:
    """Give a table for each test, with a row an outcome; all of them are corrected as one family.

    A test is some of the model's columns: one gets `t` and several get `F`. Each outcome is fitted
    to the rows that have it, and is NaN if it cannot be tested. If the outcomes are the edges of a
    `graph`, those with p < `edge_p` are joined into components, which get `p_nbs`.
    """
    signs = resampling.signs(model.clusters.max() + 1)
    patterns = list(_patterns(values))
    testable = sum(len(outcomes) for _, outcomes in patterns)
    cutoff = min(max(edge_p, _LEAST_CUTOFF, _HOPELESS / max(testable, 1)), 1)
    size = max(1, _CELLS_AT_ONCE // max(resampling.count, 4 * len(values)))
    chunks = [
        (rows, outcomes[start : start + size])
        for rows, outcomes in patterns
        for start in range(0, len(outcomes), size)
    ]
    tables, null_evidence, null_sizes = [], np.zeros(resampling.count), np.zeros(resampling.count)
    for columns in tests:
        test = _Test(model, columns, values, signs, cutoff, edge_p)
        with blas_threads(1), ThreadPoolExecutor(resampling.threads) as pool:
            passed = [_NO_HITS]
            for largest, hits in pool.map(test.run, chunks):
                null_evidence = np.maximum(null_evidence, largest)
                passed.append(hits)
        tables.append(test.table())
        if graph:
            resamples, edges = np.hstack(passed)
            null_sizes = np.maximum(null_sizes, graph.largest(resamples, edges, resampling.count))
    for table in tables:
        p_fwe = corrected_p(table.pop("evidence").to_numpy(), null_evidence)
        table["p_fwe"] = np.maximum(p_fwe, table["p"])
        if graph:
            components = graph.components(table["p"].to_numpy() < edge_p)
            sizes = np.where(components > 0, np.bincount(components)[components], np.nan)
            # Sizes are whole numbers: half an edge less makes a tie count as reached.
            table["component"], table["p_nbs"] = components, corrected_p(sizes - 0.5, null_sizes)
    return tables


def estimate_means(model: Model, cells: Floats, values: Measurements) -> list[pd.DataFrame]:
    """Give a table for each of `cells`, which are rows of the design: the fit there, by outcome.

    Within people, changes are those of the test, and levels are the mean of people's own.
    """
    found = np.full((len(cells), values.shape[1], 3), np.nan)
    for rows, outcomes in _patterns(values):
        among = replace(model, within=False).among(rows)
        known = values[np.ix_(rows, outcomes)].astype(float)
        lengths = np.maximum(np.linalg.norm(among.matrix, axis=0), NEGLIGIBLE)
        weights = np.linalg.pinv(_weighted(among, among.matrix / lengths, model.within), NEGLIGIBLE)
        weights = _weighted(among, (cells / lengths @ weights).T, model.within)
        span = among.stacked(basis(among.matrix))
        residuals = without(span, among.stacked(known))
        for place, own in enumerate(weights.T):
            if np.allclose(own @ among.matrix / lengths, cells[place] / lengths, atol=1e-6):
                # Somebody who is fitted exactly, as a site's only person is, shows no variance.
                seen = with_residuals(span, among.stacked(own[:, None]))
                sandwich = Sandwich(span, seen / np.maximum(np.linalg.norm(seen), NEGLIGIBLE))
                se = np.linalg.norm(own) * np.sqrt(sandwich.covariance(residuals)[:, 0, 0])
                margin = stdtrit(sandwich.df or np.nan, 0.975) * se
                found[place, outcomes] = np.column_stack([own @ known, se, margin])
    return [
        pd.DataFrame({"mean": mean, "se": se, "ci_low": mean - margin, "ci_high": mean + margin})
        for mean, se, margin in found.mT
    ]


def _weighted(model: Model, values: Floats, within: bool) -> Floats:
    """Shrink people's means until they decide only what changes within people cannot."""
    if not within:
        return values
    visits = np.bincount(model.people)[model.people, None]
    return np.asarray(values - model.person_means(values) * (1 - 1e-4 / np.sqrt(visits)))


def _patterns(values: Measurements) -> Iterator[tuple[Flags, Integers]]:
    """Each set of rows that is enough to test, with the outcomes that just those rows have."""
    known = np.isfinite(values)
    outcomes = {b"": np.flatnonzero(known.all(axis=0)).tolist()}
    for gappy in np.flatnonzero(~known.all(axis=0)).tolist():
        outcomes.setdefault(np.packbits(known[:, gappy]).tobytes(), []).append(gappy)
    for alike in outcomes.values():
        if alike and known[:, alike[0]].mean() >= LEAST_KNOWN:
            yield known[:, alike[0]].copy(), np.array(alike)


@dataclass
class _Test:
    """One test of some columns, which `run` carries out for a few outcomes at a time."""

    model: Model
    columns: Sequence[int]
    values: Measurements
    signs: Singles
    cutoff: float  # the p below which a resample's statistic is needed
    edge_p: float

    def __post_init__(self) -> None:
        self._figures = np.full((5, self.values.shape[1]), np.nan)
        self._people = np.zeros(self.values.shape[1], int)

    def run(self, chunk: tuple[Flags, Integers]) -> tuple[Floats | float, NDArray[np.int32]]:
        """Test outcomes among the rows that have them.

        Returns each resample's greatest evidence, and the pairs of a resample and an outcome that
        have p < `edge_p`.
        """
        (rows, outcomes), count = chunk, len(self.columns)
        model = self.model.among(rows)
        self._people[outcomes] = np.sum(np.bincount(model.people) > model.within)
        sandwich = tested_sandwich(model, self.columns)
        if sandwich is None or (df := sandwich.df) < LEAST_DF:
            return 0, _NO_HITS
        raw = self.values[np.ix_(rows, outcomes)].astype(float)
        data = model.stacked(model.centred(raw))
        residuals = without(sandwich.span, data)
        covariance = sandwich.covariance(residuals)
        varies = np.linalg.eigvalsh(covariance)[:, 0] > 1e-14 * np.mean(raw**2, axis=0)
        if not varies.any():
            return 0, _NO_HITS
        outcomes, data, covariance = outcomes[varies], data[:, :, varies], covariance[varies]
        sums = np.tensordot(data, sandwich.weights, ((0, 1), (0, 1)))
        unit = np.sum(sandwich.weights * model.stacked(model.regressors[:, self.columns[:1]]))
        spare = len(raw) - sandwich.span.shape[2] - model.within * len(np.unique(model.people))
        # Within people this is the SD of a change between two visits.
        sd = np.sqrt(np.sum(residuals**2, axis=(0, 1))[varies] / spare * (1 + model.within))
        estimate, se = sums[:, 0] / unit, np.sqrt(covariance[:, 0, 0]) / abs(unit)
        self._figures[:, outcomes] = estimate, se, sd, wald(sums, covariance), np.full(len(sd), df)

        critical = fdtri(count, df, [1 - self.cutoff, 1 - self.edge_p])
        least, joining = critical / _f_per_wald(df, count)
        clusters, signs = np.unique(model.clusters), self.signs
        if len(clusters) < signs.shape[1]:
            signs = signs.take(clusters, axis=1)
        outcome, resample, null = large_statistics(sandwich, data, signs, least)
        largest = np.full(len(signs), least)
        np.maximum.at(largest, resample, null)
        hits = np.array([resample, outcomes[outcome]], np.int32)[:, null > joining]
        return _evidence(largest, df, count), hits

    def table(self) -> pd.DataFrame:
        (estimate, se, sd, statistic, df), count = self._figures, len(self.columns)
        if count > 1:
            estimate = se = np.full(len(df), np.nan)
        margin, ratio = stdtrit(df, 0.975) * se, statistic * _f_per_wald(df, count)
        columns = {"estimate": estimate, "se": se, "t": estimate / se, "df": df, "d": estimate / sd}
        columns |= {"F": ratio if count > 1 else np.nan, "p": fdtrc(count, df, ratio)}
        columns |= {"ci_low": estimate - margin, "ci_high": estimate + margin}
        columns |= {"n": self._people, "evidence": _evidence(statistic, df, count)}
        return pd.DataFrame(columns)


def _f_per_wald(df: Floats | float, count: int) -> Floats | float:
    return df / (count * (df + count - 1))


def _evidence(statistic: Floats, df: Floats | float, count: int) -> Floats:
    """Put Wald's statistic on one scale for any df and number of columns: about 10 plus its z."""
    chi_squared = (df + count / 2 - 1) * np.log1p(statistic / (df + count - 1))
    cube_root = np.cbrt(chi_squared / count)  # about normal (Wilson and Hilferty 1931)
    return np.asarray(10 + (cube_root - 1 + 2 / (9 * count)) * np.sqrt(4.5 * count))
