"""How the scores grow with the minutes of data, which tells a lab how long to scan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.analysis.subject.fitting import observe
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.clustering.scoring.retest import RetestScorer
from cord_fmri.inputs.names import stem
from cord_fmri.signals.runs import MIN_ROIS
from cord_fmri.signals.sessions import Session

FEWEST_RUNS = 3
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # of the data before the last retest
FEWEST_EFFECTIVE = 10


def duration_table(
    sessions: Sequence[Session], observed: Sequence[Observations]
) -> pd.DataFrame | None:
    """Fit the recommended method to more and more of the data, and score it on the last retest."""
    wholes = [session for session in sessions if session.part is None]
    runs = {stem(run.scan.entities): run for session in wholes for run in session.runs}
    retest, later = sessions[-1], observed[-1]
    held_out = {stem(run.scan.entities) for run in retest.runs}
    training = Session("training", {}, [run for name, run in runs.items() if name not in held_out])
    if len(runs) < FEWEST_RUNS or not (retest.scored and training.runs):
        return None
    if not later.found or np.sum(training.usable & retest.usable) < MIN_ROIS:
        return None
    method, rows = by_preference(list(later.found))[0], []
    # Kendall's correlation of many runs would take longer than all the rest of the analysis.
    whole = observe(training, replace(later.options, correlation="pearson"), later.template)
    for share in SHARES:
        if (data := _beginning(whole, share)) is None:
            continue
        kind = METHODS[method].matrix
        scorer = RetestScorer(data.matrix(kind), later.matrix(kind), later.matrix("denoised"))
        scores = {"pearson": scorer.score(data.matrix("denoised"))}
        data.clustering(method)
        if fit := data.found.get(method):
            scores[method] = scorer.score(fit.estimate, fit.labels, later.found[method].labels)
        for name, score in scores.items():
            figures = score.n_clusters, score.retest_r, score.ari, score.explained
            rows.append((name, share * training.minutes, retest.label, *figures))
    columns = ["method", "minutes", "retest", "n_clusters", "retest_r", "ari", "explained"]
    table = pd.DataFrame(rows, columns=columns).astype({"n_clusters": "Int64"})
    return table.sort_values("method", kind="stable") if rows else None


def _beginning(data: Observations, share: float) -> Observations | None:
    assert data.denoised is not None and data.n_effective and data.n_effective_denoised
    rows = slice(round(share * len(data.whitened)))
    series = data.whitened[rows], data.denoised[rows]
    if share * data.n_effective < FEWEST_EFFECTIVE:
        return None
    if not all(np.ptp(values, axis=0).all() for values in series):
        return None
    sizes = share * data.n_effective, share * data.n_effective_denoised
    n_runs = max(1, round(share * data.n_runs))
    return Observations(
        *series, data.usable, data.options, *sizes, data.template, n_runs, needs_confidence=False
    )
