"""Reading tables of scores, so that only like is set beside like."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import (
    SCORE_KINDS,
    comparable_means,
    fixed_rival,
    single_subject_methods,
)
from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import counted
from cord_fmri.report.text.words import NOT_KNOWN, networks_of
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results


@dataclass(frozen=True)
class Measure:
    title: str
    better: int  # 1 if higher is better, else -1
    of_networks: bool
    form: str = "z.2f"

    def written(self, value: float) -> str:
        return NOT_KNOWN if pd.isna(value) else format(value, self.form)


SCORES = {
    "ari": Measure("Agreement", *SCORE_KINDS["ari"]),
    "explained": Measure("Explained", *SCORE_KINDS["explained"], ".0%"),
    "retest_r": Measure("Retest r", *SCORE_KINDS["retest_r"]),
    "error_ratio": Measure("Error ratio", *SCORE_KINDS["error_ratio"]),
}


@dataclass(frozen=True)
class Matches:
    """Each network's label in the retest, or -1, and their Dice coefficient, or NaN."""

    retest: SessionResults
    labels: Integers
    dice: Floats


def retest_matches(results: Results, session: SessionResults, method: str) -> Matches | None:
    """Read the matches in the first retest; None unless `session` is the one that was scored."""
    if session is not results.clustered or (table := results.dice) is None:
        return None
    retest = results.retests[0]
    rows = (table["method"].to_numpy() == method) & (table["retest"].to_numpy() == retest.label)
    own, later, dice = (
        table[name].to_numpy(float)[rows] for name in ("cluster", "retest_cluster", "dice")
    )
    if np.isnan(dice).all():
        return None
    count, found = len(session.named_labels(method).names), (dice > 0) & (later > 0)
    matches = Matches(retest, np.full(count, -1), np.full(count, np.nan))
    places = own[found].astype(int) - 1
    matches.labels[places], matches.dice[places] = later[found] - 1, dice[found]
    return matches


def averaged_over(by_subject: pd.DataFrame) -> str:
    """Say whom `comparable_means` keeps: "8 of 12 subjects; 4 have no template networks"."""
    compared = comparable_means(by_subject)
    kept, total = compared["participant_id"].nunique(), by_subject["participant_id"].nunique()
    if not (lacking := total - kept):
        return counted(total, "subject")
    return (
        f"{kept:,} of {counted(total, 'subject')}; {lacking:,} {'has' if lacking == 1 else 'have'} "
        f"no {networks_of(single_subject_methods(compared)[0])}"
    )


def against_fixed(scores: pd.DataFrame, method: str, target: str) -> str:
    """Say how much of `target` the networks and the fixed ones explain. A row is a method."""
    rows, rival = scores.set_index("method"), fixed_rival(scores, method)
    if pd.isna(share := rows["explained"][method]):
        return ""
    text = f"They account for {share:.0%} of the variation in {target}"
    if rival is None or pd.isna(fixed := rows["explained"][rival]):
        return f"{text}."
    count = rows["n_clusters"][rival]
    if METHODS[method].common:
        which = " (the atlas)" if rival == "atlas" else ""
        return f"{text}; the fixed template{which} accounts for {fixed:.0%}."
    return f"{text}; the atlas's {count:.0f} fixed networks account for {fixed:.0%}."


def map_against_fixed(scores: pd.DataFrame, subject: str) -> str:
    """Say how much of the retest these maps and the fixed template explain, on average."""
    own, fixed = scores[["explained", "explained_fixed"]].mean()
    return (
        f"{subject} for {own:.0%} of the variation in the retest's connections; the fixed template "
        f"accounts for {fixed:.0%}."
    )
