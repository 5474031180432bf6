"""cord_cluster's fit of a table, and its scores against a retest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import CORD, METHODS
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cord import CordFit, fit_cord, fit_matrix
from cord_fmri.clustering.matrices.missing import spread_labels, spread_matrix
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.scoring.retest import block_estimate
from cord_fmri.clustering.validation import require_memory
from cord_fmri.errors import InputError
from cord_fmri.inputs.settings import ClusterOptions, Fitting
from cord_fmri.inputs.tables import MatchedTable, read_tables
from cord_fmri.signals.whitening import whiten

_NOTABLE_AUTOCORRELATION = 0.3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableClusters:
    """A table's clusters. The fits, matrix and scores are made only for -o or --retest."""

    table: MatchedTable
    labels: Integers  # -1 for a variable that was left out
    alpha: float | None
    n_samples: int | None = None  # None for a matrix
    n_effective: float | None = None
    fits: list[Clustering] = field(default_factory=list)  # of the table, then of any retest
    matrix: Floats | None = None  # the table's own, for the heat map
    scores: pd.DataFrame | None = None


def cluster_table(options: ClusterOptions, threads: int) -> TableClusters:
    tables = read_tables(options)
    if options.output or options.retest:
        matrices = 10 if options.retest else 5
        require_memory(8 * matrices * len(tables[0].names) ** 2, "-o or --retest")
    if options.input == "data":
        return _from_samples(tables, options, threads)
    return _from_matrices(tables, options)


def _from_samples(
    tables: list[MatchedTable], options: ClusterOptions, threads: int
) -> TableClusters:
    observed = [_observations(table, options, threads) for table in tables]
    first, data = tables[0], observed[0]
    sizes = len(data.whitened), data.n_effective
    if options.method == CORD and not (options.output or options.retest):
        # Labels alone need no matrix of all the variables, so far more variables fit in memory.
        with _blamed_on(first):
            lean = fit_cord(data.whitened, alpha=options.alpha, **data.arguments)
        return TableClusters(first, spread_labels(lean.labels, first.kept), lean.alpha, *sizes)
    fits = [_fit(*pair, options.method) for pair in zip(tables, observed, strict=True)]
    scores = _sample_scores(fits, observed, options) if options.retest else None
    matrix = data.matrix(METHODS[options.method].matrix) if options.output else None
    alpha = fits[0].details.get("Alpha")
    return TableClusters(first, fits[0].labels, alpha, *sizes, fits, matrix, scores)


def _from_matrices(tables: list[MatchedTable], options: ClusterOptions) -> TableClusters:
    found = [_fit_matrix(table, options) for table in tables]
    labels = [
        spread_labels(fit.labels, table.kept) for fit, table in zip(found, tables, strict=True)
    ]
    clusters = TableClusters(tables[0], labels[0], found[0].alpha)
    if not (options.output or options.retest):
        return clusters
    matrices = [spread_matrix(table.values, table.kept) for table in tables]
    fits = [
        # Distances estimate nothing, and are neither scored nor written.
        Clustering(
            own,
            R if options.input == "cord" else block_estimate(R, own),
            details={"Alpha": fit.alpha},
        )
        for own, R, fit in zip(labels, matrices, found, strict=True)
    ]
    scores = None
    if options.retest:
        baselines = Baselines(*matrices, seed=options.random_seed)
        scores = _score_table(options.method, fits, baselines)
    return replace(clusters, fits=fits, matrix=matrices[0], scores=scores)


def _observations(table: MatchedTable, options: ClusterOptions, threads: int) -> Observations:
    rows = table.complete
    samples = table.values if rows.all() else table.values[rows]
    fitting = Fitting(options.correlation, options.alpha, options.n_clusters, options.random_seed)
    if options.prewhiten:
        with _blamed_on(table):
            whitened = whiten(table.values)
        series = whitened.series[rows]
        return Observations(
            series, samples, table.kept, fitting, whitened.n_effective, threads=threads
        )
    if (lagged := _lag_one(samples)) > max(_NOTABLE_AUTOCORRELATION, 2 / len(samples) ** 0.5):
        message = "%s: successive rows correlate (%.2f); for time series add --prewhiten"
        _log.warning(message, table.path, lagged)
    return Observations(samples, None, table.kept, fitting, threads=threads)


def _lag_one(X: Floats) -> float:
    """The mean autocorrelation of the first columns, by signs so that no scale can overflow."""
    signs = X[:, :100] > np.median(X[:, :100], axis=0)
    centred = signs - signs.mean(axis=0)
    agreement = np.sum(centred[1:] * centred[:-1]) / max(np.sum(centred**2), 1)
    return float(np.sin(np.pi / 2 * agreement))


def _fit(table: MatchedTable, data: Observations, method: str) -> Clustering:
    with _blamed_on(table):
        fit = data.clustering(method)
        if fit is None:
            raise ValueError(f"--method {method.lower()} does not apply to it. Choose another.")
        return fit


def _fit_matrix(table: MatchedTable, options: ClusterOptions) -> CordFit:
    with _blamed_on(table):
        return fit_matrix(
            table.values,
            is_distance=options.input == "cord",
            alpha=options.alpha,
            n_clusters=options.n_clusters,
            n_effective=options.n_samples,
        )


@contextmanager
def _blamed_on(table: MatchedTable) -> Iterator[None]:
    """The library speaks of arrays; the user needs the file."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{table.path}: {error}") from error


def _sample_scores(
    fits: list[Clustering], observed: list[Observations], options: ClusterOptions
) -> pd.DataFrame:
    """Score the method and its baselines on the kind of matrix that the method estimates."""
    (data, later), kind = observed, METHODS[options.method].matrix
    pearson = later.matrix("denoised")
    baselines = Baselines(
        data.matrix(kind), later.matrix(kind), pearson2=pearson, seed=options.random_seed
    )
    return _score_table(options.method, fits, baselines)


def _score_table(method: str, fits: list[Clustering], baselines: Baselines) -> pd.DataFrame:
    fit, refit = fits
    own = baselines.scorer.score(fit.estimate, fit.labels, refit.labels)
    scores = {method: own} | baselines.partitions(own.n_clusters or 1) | baselines.estimates()
    table = pd.DataFrame([{"method": name} | asdict(score) for name, score in scores.items()])
    # Not `scores.score_table`, whose module loads the image readers.
    table = table.astype({"n_clusters": "Int64", "n_singletons": "Int64"})
    return table.rename(columns={"n_rois": "n_variables"})
