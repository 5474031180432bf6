"""Scoring the first session's fits against each retest, beside baselines that are like them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import CORD, METHODS, TEMPLATE, MatrixKind
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.matrices.missing import spread_labels
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines, CurvePoint
from cord_fmri.clustering.scoring.retest import Score
from cord_fmri.errors import InputError
from cord_fmri.results.palette import atlas_networks
from cord_fmri.signals.quality import quality
from cord_fmri.signals.runs import MIN_ROIS
from cord_fmri.signals.sessions import Session, scope

TableRow = dict[str, Any]
RAW_ROWS = {"denoised": "pearson", "whitened": "raw"}  # the names of the matrices' own scores
_CURVE_COLUMNS = [*CurvePoint._fields, "threshold", "retest"]


def score_regions(
    sessions: Sequence[Session], observed: Sequence[Observations]
) -> dict[str, pd.DataFrame]:
    """Give the table of scores, and CORD's loss for each number of clusters if it has one."""
    clustered = next(session for session in sessions if session.scored)
    curves, labels = [], dict(zip(observed, (session.label for session in sessions), strict=True))

    def compare(data: Observations, later: Observations) -> list[TableRow]:
        baselines = _baselines(data, later)
        if CORD in data.found:
            curves.extend(_loss_curve(data, baselines["whitened"], labels[later]))
        return _region_rows(clustered.regions, data, later, baselines)

    tables = {"reproducibility": retest_table(sessions, observed, compare)}
    return tables | ({"loss": pd.DataFrame(curves, columns=_CURVE_COLUMNS)} if curves else {})


def retest_table(
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    compare: Callable[[Observations, Observations], list[TableRow]],
) -> pd.DataFrame:
    """Gather the rows that `compare` gives for the first session and each retest."""
    (first, data), *retests = [
        (session, data) for session, data in zip(sessions, observed, strict=True) if session.scored
    ]
    if not retests:
        rows = [unscored_row(name, fit.labels) for name, fit in data.found.items()]
        raw = Score(None, None, np.nan, np.nan, np.nan, int(data.usable.sum()))
        context = _context("none", first, None)
        return score_table([one | context for one in rows or [row("pearson", raw, "denoised")]])
    rows = []
    for retest, later in retests:
        if (shared := np.sum(data.usable & later.usable)) < MIN_ROIS:
            raise InputError(
                f"{first.label} and {retest.label} have only {shared} usable regions in common, "
                "so they cannot be compared. Check their masks and registration."
            )
        context = _context(scope(sessions), first, retest)
        rows += [one | context for one in compare(data, later)]
    return score_table(rows)


def method_rows(
    name: str, fit: Clustering, refit: Clustering | None, baselines: Baselines
) -> list[TableRow]:
    """A method's own row, then the usual clusterings of its matrix into as many clusters."""
    matrix = METHODS[name].matrix
    own = baselines.scorer.score(fit.estimate, fit.labels, refit.labels if refit else None)
    rivals = baselines.partitions(own.n_clusters or 1)
    # The baselines of CORD keep the plain names that format 1 gave them.
    ending = "" if name == CORD else f"-{name}"
    return [
        row(name, own, matrix),
        *(row(rival + ending, score, matrix, name) for rival, score in rivals.items()),
    ]


def row(method: str, score: Score, matrix: MatrixKind, baseline_of: str | None = None) -> TableRow:
    return {"method": method, **asdict(score), "matrix": matrix, "baseline_of": baseline_of}


def unscored_row(method: str, labels: Integers) -> TableRow:
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    score = Score(len(sizes), int(np.sum(sizes == 1)), np.nan, np.nan, np.nan, int(sizes.sum()))
    return row(method, score, METHODS[method].matrix)


def score_table(rows: list[TableRow]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    for column in ("n_clusters", "n_singletons"):  # `astype` would rebuild every column
        table[column] = table[column].astype("Int64")
    return table


def _baselines(data: Observations, later: Observations) -> dict[MatrixKind, Baselines]:
    """Baselines for each matrix that is estimated. All take `explained` on Pearson's."""
    seed, pearson = data.options.random_seed, later.matrix("denoised")
    kinds: list[MatrixKind] = ["denoised", *(METHODS[name].matrix for name in data.found)]
    return {
        kind: Baselines(
            data.matrix(kind),
            later.matrix(kind),
            pearson2=None if kind == "denoised" else pearson,
            seed=seed,
        )
        for kind in dict.fromkeys(kinds)
    }


def _region_rows(
    regions: pd.DataFrame,
    data: Observations,
    later: Observations,
    baselines: dict[MatrixKind, Baselines],
) -> list[TableRow]:
    rows, refits, denoised = [], later.found, baselines["denoised"]
    for name, fit in data.found.items():
        rows += method_rows(name, fit, refits.get(name), baselines[METHODS[name].matrix])
    rows.sort(key=lambda found: found["baseline_of"] is not None)
    template = data.template.template if data.template and TEMPLATE in data.found else None
    if template and template.matrix is not None:
        rows.append(row("fixed-template", denoised.atlas(template.labels), "denoised", TEMPLATE))
    if networks := atlas_networks(regions):
        rival_of = TEMPLATE if template and template.matrix is None else None
        rows.append(row("atlas", denoised.atlas(networks.labels), "denoised", rival_of))
    return rows + [
        row(RAW_ROWS[kind], of_kind.scorer.score(data.matrix(kind)), kind)
        for kind, of_kind in baselines.items()
    ]


def _loss_curve(data: Observations, baselines: Baselines, retest: str) -> list[tuple[Any, ...]]:
    """Rows of `_CURVE_COLUMNS`, by method and count. A `threshold` marks the rules' choices."""
    details = data.found[CORD].details
    path = details["path"]
    points: list[tuple[Any, ...]] = []
    for rule, alpha in (("theory", details["AlphaTheory"]), ("cv", details["AlphaCrossValidated"])):
        if alpha is not None:
            labels = spread_labels(path.labels[np.abs(path.alphas - alpha).argmin()], data.usable)
            score = baselines.scorer.score_blocks(labels)
            points.append((CORD, score.n_clusters, alpha, score.loss, score.error_ratio, rule))
    points += [(*point, None) for point in baselines.loss_against_k(path)]
    return [(*point, retest) for point in sorted(points, key=lambda point: point[:2])]


def _context(scope: str, first: Session, retest: Session | None) -> TableRow:
    figures = quality(first)
    again = quality(retest) if retest else dict.fromkeys(figures)
    context = {"scope": scope, "clustered": first.label, "retest": retest and retest.label}
    return context | figures | {f"retest_{name}": value for name, value in again.items()}
