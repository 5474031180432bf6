"""Scoring the first session's fits against each retest, beside baselines that are like them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import METHODS, MatrixKind
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.analysis.subject.voxelwise import voxel_scores
from cord_fmri.clustering.arrays import Integers
from cord_fmri.clustering.matrices.missing import spread_columns, spread_labels
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.scoring.retest import Score
from cord_fmri.errors import InputError
from cord_fmri.results.palette import atlas_networks
from cord_fmri.signals.quality import quality
from cord_fmri.signals.runs import MIN_ROIS
from cord_fmri.signals.sessions import Session, scope

TableRow = dict[str, Any]


def score_sessions(
    sessions: Sequence[Session], observed: Sequence[Observations], voxels: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A row a method and retest; and the loss for each number of clusters, if there is one."""
    (first, data), *retests = [
        (session, data) for session, data in zip(sessions, observed, strict=True) if session.scored
    ]
    rows, curves = [], []
    for retest, later in retests:
        shared = np.sum(data.usable & later.usable)
        if shared < MIN_ROIS:
            raise InputError(
                f"{first.label} and {retest.label} have only {shared} usable regions in common, "
                "so they cannot be compared. Check their masks and registration."
            )
        if voxels:
            found = [
                row(name, score, "whitened") for name, score in voxel_scores(data, later).items()
            ]
        else:
            baselines = _baselines(data, later)
            found = _region_rows(first, data, later, baselines)
            curves.append(_loss_curve(data, baselines["whitened"]).assign(retest=retest.label))
        context = _context(scope(sessions), first, retest)
        rows += [scores | context for scores in found]
    if not retests:
        context = _context("none", first, None)
        rows = [unscored_row(name, fit.labels) | context for name, fit in data.found.items()]
    return score_table(rows), pd.concat(curves, ignore_index=True) if curves else None


def method_rows(
    name: str, fit: Clustering, refit: Clustering | None, baselines: Baselines
) -> list[TableRow]:
    """A method's own row, then the usual clusterings of its matrix into as many clusters."""
    matrix = METHODS[name].matrix
    own = baselines.scorer.score(fit.estimate, fit.labels, refit.labels if refit else None)
    rivals = baselines.partitions(own.n_clusters or 1)
    # The baselines of CORD keep the plain names that format 1 gave them.
    ending = "" if name == "CORD" else f"-{name}"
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
    return pd.DataFrame(rows).astype({"n_clusters": "Int64", "n_singletons": "Int64"})


def _baselines(data: Observations, later: Observations) -> dict[MatrixKind, Baselines]:
    """`explained` is of Pearson's matrix for all, since labels estimate no matrix of their own."""
    seed, pearson = data.options.random_seed, later.matrix("denoised")
    whitened = data.matrix("whitened"), later.matrix("whitened")
    return {
        "whitened": Baselines(*whitened, pearson2=pearson, seed=seed),
        "denoised": Baselines(data.matrix("denoised"), pearson, seed=seed),
    }


def _region_rows(
    first: Session, data: Observations, later: Observations, baselines: dict[MatrixKind, Baselines]
) -> list[TableRow]:
    rows, refits, denoised = [], later.found, baselines["denoised"]
    for name, fit in data.found.items():
        rows += method_rows(name, fit, refits.get(name), baselines[METHODS[name].matrix])
    rows.sort(key=lambda found: found["baseline_of"] is not None)
    template = data.template.template if data.template and "template" in data.found else None
    if template and template.matrix is not None:
        rows.append(row("fixed-template", denoised.atlas(template.labels), "denoised", "template"))
    if networks := atlas_networks(first.regions):
        rival_of = "template" if template and template.matrix is None else None
        rows.append(row("atlas", denoised.atlas(networks.labels), "denoised", rival_of))
    assert data.denoised is not None
    estimates = denoised.estimates(spread_columns(data.denoised, data.usable), "pearson")
    rows.append(row("pearson", estimates["raw"], "denoised"))
    rows += [row(name, estimates[name], "denoised") for name in ("scaled", "ledoit-wolf")]
    of_whitened = baselines["whitened"].estimates()
    return rows + [row(name, score, "whitened") for name, score in of_whitened.items()]


def _loss_curve(data: Observations, baselines: Baselines) -> pd.DataFrame:
    details = data.found["CORD"].details
    path = details["path"]
    curve = pd.DataFrame(baselines.loss_against_k(path)).assign(threshold=None)
    marks = []
    for rule, alpha in (("theory", details["AlphaTheory"]), ("cv", details["AlphaCrossValidated"])):
        if alpha is not None:
            labels = spread_labels(path.labels[np.abs(path.alphas - alpha).argmin()], data.usable)
            score = baselines.scorer.score_blocks(labels)
            marks.append(("CORD", score.n_clusters, alpha, score.loss, score.error_ratio, rule))
    curve = pd.DataFrame([*marks, *curve.itertuples(index=False)], columns=curve.columns)
    return curve.sort_values(["method", "n_clusters"], kind="stable")


def _context(scope: str, first: Session, retest: Session | None) -> TableRow:
    figures = quality(first)
    again = quality(retest) if retest else dict.fromkeys(figures)
    context = {"scope": scope, "clustered": first.label, "retest": retest and retest.label}
    return context | figures | {f"retest_{name}": value for name, value in again.items()}
