"""cord_cluster's fit and scores, and what it prints."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.observations import Observations
from cord_fmri.cli.cluster_files import check_folder, write_outputs
from cord_fmri.cli.cluster_options import ClusterOptions
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cord import CordFit, fit_cord, fit_matrix
from cord_fmri.clustering.missing import spread_columns, spread_labels, spread_matrix
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.retest import Score, block_estimate
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.validation import require_memory
from cord_fmri.errors import InputError, counted
from cord_fmri.inputs.settings import Fitting
from cord_fmri.runner.resources import allowed_cpus
from cord_fmri.signals.whitening import whiten
from cord_fmri.tabular.samples import MatchedTable, read_matrices, read_samples

_NOTABLE_AUTOCORRELATION = 0.3

_log = logging.getLogger(__name__)


def run(options: ClusterOptions) -> str:
    """Do the job, and return the text to print."""
    if options.output:
        check_folder(options.output, options.paths)
    return _from_samples(options) if options.input == "data" else _from_matrices(options)


def _from_samples(options: ClusterOptions) -> str:
    tables = read_samples(
        options.paths,
        header=options.header,
        transpose=options.transpose,
        keep=options.keep,
        ignore=options.ignore,
        drop_incomplete_rows=options.drop_incomplete_rows,
        in_time=options.prewhiten,
    )
    _require_room(tables[0], options)
    observed = [_observations(table, options) for table in tables]
    first, data = tables[0], observed[0]
    size = f", {len(data.whitened)} samples"
    if data.n_effective:
        size += f" ({data.n_effective:.0f} effective)"
    if options.method == "CORD" and not (options.output or options.retest):
        # Labels alone need no matrix of all the variables, so far more variables fit in memory.
        with _blamed_on(first):
            lean = fit_cord(data.whitened, alpha=options.alpha, **data.arguments)
        return _summary(first, spread_labels(lean.labels, first.kept), lean.alpha, size, options)
    fits = [_fit(*pair, options.method) for pair in zip(tables, observed, strict=True)]
    scores = _sample_scores(fits, observed, options) if options.retest else None
    if options.output:
        shown = data.matrix(METHODS[options.method].matrix)
        write_outputs(options.output, first.names, fits, shown, scores, options)
    return _summary(first, fits[0].labels, fits[0].details.get("Alpha"), size, options, scores)


def _from_matrices(options: ClusterOptions) -> str:
    tables = read_matrices(options.paths, options.header)
    _require_room(tables[0], options)
    found = [_fit_matrix(table, options) for table in tables]
    labels = [
        spread_labels(fit.labels, table.kept) for fit, table in zip(found, tables, strict=True)
    ]
    scores = None
    if options.output or options.retest:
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
        if options.retest:
            baselines = Baselines(*matrices, seed=options.random_seed)
            scores = _score_table(options.method, fits, baselines, baselines.estimates())
        if options.output:
            write_outputs(options.output, tables[0].names, fits, matrices[0], scores, options)
    return _summary(tables[0], labels[0], found[0].alpha, "", options, scores)


def _require_room(table: MatchedTable, options: ClusterOptions) -> None:
    if options.output or options.retest:
        matrices = 10 if options.retest else 5
        require_memory(8 * matrices * len(table.names) ** 2, "-o or --retest")


def _observations(table: MatchedTable, options: ClusterOptions) -> Observations:
    rows, threads = table.complete, options.nprocs or allowed_cpus()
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
    samples, correlation = data.whitened, options.correlation
    if kind == "denoised" and data.denoised is not None:
        samples, correlation = data.denoised, "pearson"
    estimates = baselines.estimates(spread_columns(samples, data.usable), correlation)
    return _score_table(options.method, fits, baselines, estimates)


def _score_table(
    method: str, fits: list[Clustering], baselines: Baselines, estimates: dict[str, Score]
) -> pd.DataFrame:
    fit, refit = fits
    own = baselines.scorer.score(fit.estimate, fit.labels, refit.labels)
    scores = {method: own} | baselines.partitions(own.n_clusters or 1) | estimates
    table = pd.DataFrame([{"method": name} | asdict(score) for name, score in scores.items()])
    table = table.astype({"n_clusters": "Int64", "n_singletons": "Int64"})
    return table.rename(columns={"n_rois": "n_variables"})


def _summary(
    table: MatchedTable,
    labels: Integers,
    alpha: float | None,
    size: str,
    options: ClusterOptions,
    scores: pd.DataFrame | None = None,
) -> str:
    members: list[list[str]] = [[] for _ in range(labels.max() + 1)]
    for name, label in zip(table.names, labels, strict=True):
        if label >= 0:
            members[label].append(name if name.isprintable() and "," not in name else repr(name))
    rule = "" if alpha is None else f" at alpha = {alpha:.4g}"
    if options.n_clusters and options.n_clusters != len(members):
        rule += f", the nearest to {options.n_clusters} that the method gives"
    elif rule and not options.n_clusters and isinstance(options.alpha, str):
        rule += f" ({options.alpha})"
    lines = [f"{table.kept.sum()} variables{size}: {counted(len(members), 'cluster')}{rule}"]
    lines += [f"Cluster {number}: {', '.join(names)}" for number, names in enumerate(members, 1)]
    if scores is not None:
        lines += ["", "Retest (an error_ratio under 1 beats the raw matrix):"]
        cells = scores.astype(object).where(scores.notna(), "n/a")
        lines.append(cells.to_string(index=False, float_format="{:.3f}".format))
    return "\n".join(lines)
