"""Fitting and scoring voxels, for which no voxel-by-voxel matrix is ever kept."""

from dataclasses import replace

import numpy as np

from cord_fmri.analysis.methods import cord_details
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.clustering.agreement import retest_ari
from cord_fmri.clustering.blocks import streamed_block_means
from cord_fmri.clustering.cord import fit_cord
from cord_fmri.clustering.matrices.missing import spread_columns, spread_labels
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring.retest import Score, error_ratio
from cord_fmri.clustering.streamed_scores import squared_losses

# The cluster-by-cluster table holds the largest clusters, so that it never grows as voxels do.
MOST_TABULATED = 1000


def cluster_voxels(data: Observations) -> Clustering:
    """CORD's clusters. The estimate is between the clusters that `details["tabulated"]` lists."""
    fit = fit_cord(data.whitened, alpha=data.options.alpha, **data.arguments)
    tabulated = np.sort(np.argsort(-np.bincount(fit.labels), kind="stable")[:MOST_TABULATED])
    members = np.isin(fit.labels, tabulated)
    series, method = data.whitened[:, members], data.options.correlation
    means = streamed_block_means(series, fit.labels[members], method, data.threads)
    details = cord_details(fit) | {"tabulated": tabulated}
    return Clustering(spread_labels(fit.labels, data.usable), means, details=details)


def voxel_scores(first: Observations, retest: Observations) -> dict[str, Score]:
    usable, both = first.usable, first.usable & retest.usable
    labels = first.found["CORD"].labels
    later = spread_columns(retest.whitened[:, both[retest.usable]], both[usable])
    losses = squared_losses(first.whitened, labels[usable], later, first.options.correlation)
    scores = {}
    for name, squared in losses.items():
        ratio = error_ratio(squared, losses["raw"])
        scores[name] = Score(None, None, squared**0.5, ratio, np.nan, int(both.sum()))
    sizes = np.bincount(labels[usable])
    ari = retest_ari(labels, retest.found["CORD"].labels)
    counts = {"n_clusters": len(sizes), "n_singletons": int(np.sum(sizes == 1))}
    return scores | {"CORD": replace(scores["CORD"], ari=ari, **counts)}
