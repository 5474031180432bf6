"""Fitting and scoring voxels, for which no voxel-by-voxel matrix is ever kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import CORD, cord_details
from cord_fmri.analysis.subject.fitting import observe, refusals_placed
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.analysis.subject.scores import TableRow, retest_table, row
from cord_fmri.clustering.agreement import retest_ari
from cord_fmri.clustering.blocks import streamed_block_means
from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.matrices.missing import spread_columns, spread_labels
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring.retest import Score, error_ratio
from cord_fmri.clustering.streamed_scores import squared_losses
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.settings import Fitting
from cord_fmri.signals.sessions import Session

# The cluster-by-cluster table holds the largest clusters, so that it never grows as voxels do.
MOST_TABULATED = 1000


def fit_voxels(session: Session, options: Fitting, atlas: AtlasFiles, threads: int) -> Observations:
    data = observe(session, options, None)
    data.threads = threads
    with refusals_placed(session):
        data.fits[CORD] = _clusters(data)
    return data


def score_voxels(
    sessions: Sequence[Session], observed: Sequence[Observations]
) -> dict[str, pd.DataFrame]:
    return {"reproducibility": retest_table(sessions, observed, _compare)}


def _clusters(data: Observations) -> Clustering:
    """CORD's clusters. The estimate is between the clusters that `details["tabulated"]` lists."""
    fit = fit_cord(data.whitened, alpha=data.options.alpha, **data.arguments)
    tabulated = np.sort(np.argsort(-np.bincount(fit.labels), kind="stable")[:MOST_TABULATED])
    members = np.isin(fit.labels, tabulated)
    series, method = data.whitened[:, members], data.options.correlation
    means = streamed_block_means(series, fit.labels[members], method, data.threads)
    details = cord_details(fit) | {"tabulated": tabulated}
    return Clustering(spread_labels(fit.labels, data.usable), means, details=details)


def _compare(first: Observations, retest: Observations) -> list[TableRow]:
    usable, both = first.usable, first.usable & retest.usable
    labels = first.found[CORD].labels
    later = spread_columns(retest.whitened[:, both[retest.usable]], both[usable])
    losses = squared_losses(first.whitened, labels[usable], later, first.options.correlation)
    scores = {}
    for name, squared in losses.items():
        ratio = error_ratio(squared, losses["raw"])
        scores[name] = Score(None, None, squared**0.5, ratio, np.nan, int(both.sum()))
    sizes = np.bincount(labels[usable])
    ari = retest_ari(labels, retest.found[CORD].labels)
    counts = {"n_clusters": len(sizes), "n_singletons": int(np.sum(sizes == 1))}
    scores[CORD] = replace(scores[CORD], ari=ari, **counts)
    return [row(name, score, "whitened") for name, score in scores.items()]
