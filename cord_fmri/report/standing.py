"""Where each subject stands in the cohort, for the group's page and for the subject's own."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import recommended_rows, without_trivial_ari
from cord_fmri.clustering.arrays import MAD_TO_SD
from cord_fmri.report.concerns import Concern
from cord_fmri.report.text.scores import SCORES, leading_score
from cord_fmri.report.text.words import session_name
from cord_fmri.results.group import GroupResults

# Iglewicz and Hoaglin's rule: 3.5 robust standard deviations from the median.
OUTLIER_SDS = 3.5
FEWEST_FOR_OUTLIERS = 5
LEAST_GAP = 0.05  # or the slightest difference would stand out in a uniform cohort
COHORT_RULES = (
    f"In a cohort, so do a score more than {OUTLIER_SDS} robust standard deviations, and "
    f"{LEAST_GAP}, below the median of {FEWEST_FOR_OUTLIERS} or more subjects, and retests that "
    "seem swapped."
)


@dataclass
class Standing:
    """A subject's scores by their recommended method, among subjects of the same scope."""

    row: dict[Any, Any]  # against the retest that scored worst
    retest_r: dict[str, float]  # by the retest's label
    rank: int = 0  # from the best; 0 without a score
    among: int = 0
    median: float = np.nan
    concerns: list[Concern] = field(default_factory=list)  # those that only a cohort shows
    remarks: list[str] = field(default_factory=list)


def standings(group: GroupResults, scores: pd.DataFrame) -> dict[str, Standing]:
    """By the subject's label."""
    score = leading_score(scores)
    table = without_trivial_ari(recommended_rows(scores))
    table = table[["participant_id", "method", "scope", "retest", "n_clusters", *SCORES]]
    retest_r: dict[str, dict[str, float]] = defaultdict(dict)
    for name, retest, value in table[["participant_id", "retest", "retest_r"]].to_numpy():
        retest_r[name][retest] = value
    worst = table.sort_values(score, kind="stable").drop_duplicates("participant_id")
    found = {
        row["participant_id"]: Standing(row, retest_r[row["participant_id"]])
        for row in worst.to_dict("records")
    }
    for _, alike in worst.dropna(subset=score).groupby("scope"):
        _rank([found[name] for name in alike["participant_id"]], alike[score], SCORES[score].title)
    if (identity := group.identity) is not None:
        for row in identity[identity["flagged"] == 1].to_dict("records"):
            _note_mistaken(found[row["participant_id"]], row)
    return {name.removeprefix("sub-"): standing for name, standing in found.items()}


def _rank(subjects: list[Standing], values: "pd.Series[float]", title: str) -> None:
    median, ranks = values.median(), values.rank(method="min", ascending=False)
    limit = max(OUTLIER_SDS * MAD_TO_SD * (values - median).abs().median(), LEAST_GAP)
    for standing, value, rank in zip(subjects, values, ranks, strict=True):
        standing.rank, standing.among, standing.median = int(rank), len(values), median
        if len(values) >= FEWEST_FOR_OUTLIERS and median - value > limit:
            retest = session_name(standing.row["retest"])
            text = f"{title} against {retest} is far below the others'."
            standing.concerns.append(Concern("an unusually low score", text))


def _note_mistaken(standing: Standing, row: dict[Any, Any]) -> None:
    text = f"{session_name(row['retest'])} is more like {row['closest']} than like its owner"
    if row["mutual"]:
        text += ", and the other way round, as swapped labels would make it."
        standing.concerns.append(Concern("a retest that seems swapped", text))
    else:
        standing.remarks.append(f"{text}, which in short scans is often chance.")
