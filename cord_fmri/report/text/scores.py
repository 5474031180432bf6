"""Reading tables of scores, so that only like is set beside like."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.comparable import SCORE_KINDS, comparable_with
from cord_fmri.analysis.group.mean_scores import comparable_means, single_subject_methods
from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import InputError, counted, suggestion
from cord_fmri.report.text import terms
from cord_fmri.report.text.words import in_order, networks_of
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str
    better: int  # 1 if higher is better, else -1
    of_networks: bool


SCORES = {
    "retest_r": Measure("Retest r", terms.RETEST_R, *SCORE_KINDS["retest_r"]),
    "explained": Measure("Explained", terms.EXPLAINED, *SCORE_KINDS["explained"]),
    "ari": Measure("ARI", terms.ARI, *SCORE_KINDS["ari"]),
    "error_ratio": Measure("Error ratio", terms.ERROR_RATIO, *SCORE_KINDS["error_ratio"]),
}


@dataclass(frozen=True)
class Matches:
    """For each network, its label in the retest, or -1, and their Dice coefficient, or NaN."""

    retest: SessionResults
    labels: Integers
    dice: Floats


def retest_matches(results: Results, session: SessionResults, method: str) -> Matches | None:
    """As they were written for the first retest. None unless `session` is the one scored."""
    if session is not results.clustered or (table := results.dice) is None:
        return None
    retest = results.retests[0]
    rows = table[(table["method"] == method) & (table["retest"] == retest.label)]
    if not rows["dice"].notna().any():
        return None
    rows = rows.set_index("cluster").reindex(np.arange(len(session.clusters(method))) + 1)
    found = (rows["dice"] > 0) & rows["retest_cluster"].notna()
    labels = rows["retest_cluster"].where(found, 0).to_numpy(np.int64) - 1
    return Matches(retest, labels, rows["dice"].where(found).to_numpy(float))


def averaged_over(by_subject: pd.DataFrame) -> str:
    """Whom `comparable_means` keeps: "8 of 12 subjects; 4 have no template networks"."""
    compared = comparable_means(by_subject)
    kept, total = compared["participant_id"].nunique(), by_subject["participant_id"].nunique()
    if not (lacking := total - kept):
        return counted(total, "subject")
    return (
        f"{kept:,} of {counted(total, 'subject')}; {lacking:,} {'has' if lacking == 1 else 'have'} "
        f"no {networks_of(single_subject_methods(compared)[0])}"
    )


def leading_score(scores: pd.DataFrame) -> str:
    """Voxels, and results of format 1, have no retest r."""
    return "retest_r" if scores["retest_r"].notna().any() else "ari"


def rivals(scores: pd.DataFrame, method: str, measure: str) -> list[str]:
    """The baselines that this score of the method can be compared with."""
    scored = set(scores["method"][scores[measure].notna()].unique())
    alike = comparable_with(scores, method, measure)
    return in_order(name for name in alike if name in scored and name not in METHODS)


def unequal_counts(means: pd.DataFrame, method: str, measure: str) -> dict[str, str]:
    """The number of networks of the method and of each rival that has another, if any does.

    `means` has a row a method. A fixed atlas, for one, keeps regions of no network as a group.
    """
    if not SCORES[measure].of_networks:
        return {}
    known = means.set_index("method")["n_clusters"].dropna()
    counts = {str(name): f"{round(count, 1):g}" for name, count in known.items()}
    others = [name for name in rivals(means, method, measure) if counts[name] != counts[method]]
    return {name: counts[name] for name in (method, *others)} if others else {}


def check_measure(measure: str) -> Measure:
    if measure not in SCORES:
        raise InputError(f"There is no measure {measure}. {suggestion(measure, SCORES)}")
    return SCORES[measure]
