"""Who stands out in a cohort. What many of its people share is a fact about the study."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import leading_score, own_scores
from cord_fmri.analysis.subject.concerns import Concern, Kind, concerns_of, gravest_first
from cord_fmri.analysis.subject.verdict import session_name
from cord_fmri.clustering.arrays import MAD_TO_SD, Floats
from cord_fmri.results.group import GroupResults
from cord_fmri.results.subject import Results

# Iglewicz and Hoaglin's rule: 3.5 robust standard deviations from the median.
OUTLIER_SDS = 3.5
FEWEST_FOR_OUTLIERS = 5
# Without these least gaps, the slightest difference would stand out in a uniform cohort.
LEAST_SCORE_GAP, LEAST_EXCESS_RATIO = 0.05, 1.5
COMMON_SHARE, FEWEST_IN_COMMON = 1 / 3, 3


@dataclass(frozen=True)
class Standing:
    flags: dict[str, list[Concern]]  # by participant_id, those with the gravest concern first
    common: dict[Kind, int]  # how many people have each concern that is told once

    @property
    def counts(self) -> Counter[Kind]:
        """How many people each kind of concern singles out, the gravest kind first."""
        kinds = [kind for own in self.flags.values() for kind in {flag.kind for flag in own}]
        return Counter(sorted(kinds, key=lambda kind: kind.rank))


def group_standing(group: GroupResults, at_hand: Sequence[Results]) -> Standing:
    """Find everybody's concerns: those of their own records, and those that only a cohort shows."""
    rows = own_scores(group.scores)
    retest_r: dict[str, dict[str, float]] = defaultdict(dict)
    columns = rows.reindex(columns=["participant_id", "retest", "retest_r"])  # maps lack the last
    for name, retest, value in columns.to_numpy():
        retest_r[name][retest] = value
    absent = Concern(Kind.ABSENT, "Its own files are not in this folder, so it was not checked.")
    concerns = {f"sub-{label}": [absent] for label in group.subjects}
    has_regions = at_hand and "usable_rois" in at_hand[0].first.quality
    n_regions = len(at_hand[0].first.regions) if has_regions else 0
    for results in at_hand:
        name = f"sub-{results.subject}"
        concerns[name] = concerns_of(results.record, retest_r[name], n_regions)
    # A low score adds nothing where its cause is told.
    for name, concern in (*_swapped_retests(group.identity), *_low_scores(rows)):
        if concern.kind is Kind.SWAPPED or _gravity(concerns[name])[0] > Kind.LOW.rank:
            concerns[name] = gravest_first([*concerns[name], concern])
    return cohort_standing(concerns)


def cohort_standing(concerns: Mapping[str, Sequence[Concern]]) -> Standing:
    """Part everybody's concerns into those of the study and those that single a person out.

    A matter of degree that a third of the people share flags only those who are far beyond them.
    """
    worst: dict[Kind, dict[str, float]] = {}
    for name, own in concerns.items():
        for concern in own:
            if concern.excess is not None:
                people = worst.setdefault(concern.kind, {})
                people[name] = max(concern.excess, people.get(name, 0))
    least = max(COMMON_SHARE * len(concerns), min(FEWEST_IN_COMMON, max(len(concerns), 2)))
    common = {kind: len(worst[kind]) for kind in Kind if len(worst.get(kind, ())) >= least}
    limits = {}
    for kind in common:
        logs = np.log(list(worst[kind].values()))
        limits[kind] = np.exp(np.median(logs) + _outlying(logs, np.log(LEAST_EXCESS_RATIO)))
    flags = {
        name: gravest_first(
            concern for concern in own if (concern.excess or 1) > limits.get(concern.kind, 0)
        )
        for name, own in concerns.items()
    }
    order = sorted(flags, key=lambda name: _gravity(flags[name]))
    return Standing({name: flags[name] for name in order}, common)


def _gravity(concerns: Sequence[Concern]) -> tuple[int, float]:
    return concerns[0].rank if concerns else (len(Kind), 0)


def _low_scores(rows: pd.DataFrame) -> Iterator[tuple[str, Concern]]:
    """The people whose worst retest scores far below the others' of its scope."""
    score = leading_score(rows)
    worst = rows.sort_values(score, kind="stable").drop_duplicates("participant_id")
    for _, alike in worst.dropna(subset=score).groupby("scope"):
        values = alike[score].to_numpy(float)
        if len(values) >= FEWEST_FOR_OUTLIERS:
            low = alike[values < np.median(values) - _outlying(values, LEAST_SCORE_GAP)]
            for name, retest in zip(low["participant_id"], low["retest"], strict=True):
                text = f"{session_name(retest)} is predicted far worse than others' retests are."
                yield name, Concern(Kind.LOW, text)


def _swapped_retests(identity: pd.DataFrame | None) -> Iterator[tuple[str, Concern]]:
    """Retests that resemble each other's owners. A slight or one-sided likeness is chance."""
    if identity is None:
        return
    clear = identity["closest_r"] - identity["own_r"] >= LEAST_SCORE_GAP
    for row in identity[(identity["mutual"] == 1) & clear].to_dict("records"):
        text = (
            f"{session_name(row['retest'])} is more like {row['closest']} than like its owner, "
            "and the other way round: their labels may be swapped."
        )
        yield row["participant_id"], Concern(Kind.SWAPPED, text)


def _outlying(values: Floats, least: float) -> float:
    """The distance from the median past which a value stands out."""
    deviation = np.median(np.abs(values - np.median(values)))
    return max(float(OUTLIER_SDS * MAD_TO_SD * deviation), least)
