"""A cohort's mean scores, and which of them may be set beside each other."""

from typing import NamedTuple

import pandas as pd

from cord_fmri.analysis.methods import METHODS, by_preference


class ScoreKind(NamedTuple):
    better: int  # 1 if higher is better, else -1
    of_networks: bool  # and so compared at one number of them; else of an estimate of a matrix


SCORE_KINDS = {
    "error_ratio": ScoreKind(-1, False),
    "retest_r": ScoreKind(1, False),
    "ari": ScoreKind(1, True),
    "explained": ScoreKind(1, True),
}
_SUMMARY = dict.fromkeys(["n_clusters", *SCORE_KINDS], "mean")
_SUMMARY |= {"matrix": "first", "baseline_of": "first"}


def comparable_with(scores: pd.DataFrame, method: str, measure: str) -> list[str]:
    """List the method's own baselines and, for a score of an estimate, all others of its matrix."""
    # The atlas is a baseline only in those who have template networks; `first` skips the others.
    kinds = scores.groupby("method", sort=False)[["matrix", "baseline_of"]].first()
    alike = kinds["baseline_of"] == method
    if not SCORE_KINDS[measure].of_networks:
        alike |= kinds["baseline_of"].isna() & (kinds["matrix"] == kinds["matrix"][method])
    return [name for name in kinds.index[alike] if name != method]


def fixed_rival(scores: pd.DataFrame, method: str) -> str | None:
    """Name the scored networks that are the same for everybody: the method's template or atlas."""
    scored = set(scores["method"])
    return next((name for name in (f"fixed-{method}", "atlas") if name in scored), None)


def scopes(scores: pd.DataFrame) -> list[str]:
    return sorted(set(scores["scope"].unique()) - {"none"})


def single_subject_methods(scores: pd.DataFrame) -> list[str]:
    """The methods that need no cohort, the recommended one first."""
    return [name for name in by_preference(scores["method"].unique().tolist()) if METHODS[name].fit]


def leading_score(scores: pd.DataFrame) -> str:
    """Name the score that ranks people. Maps, voxels and results of format 1 have no retest r."""
    if "agreement" in scores:
        return "agreement"
    return "retest_r" if scores["retest_r"].notna().any() else "ari"


def recommended_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Each subject's rows of their most recommended method, or else of the matrix as measured."""
    order = {name: place for place, name in enumerate([*single_subject_methods(scores), "pearson"])}
    places = scores["method"].map(order)
    return scores[places == places.groupby(scores["participant_id"]).transform("min")]


def scored_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows without a score, as of a template that the subject's own scans helped make."""
    known = scores.filter([*SCORE_KINDS]).notna().any(axis=1)
    return scores[known | (scores["scope"] == "none")]


def own_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of each subject's own result. All the rows of a map are."""
    return (
        scores
        if "agreement" in scores
        else recommended_rows(without_trivial_ari(scored_rows(scores)))
    )


def without_trivial_ari(scores: pd.DataFrame) -> pd.DataFrame:
    """Blank the ARIs that are 1 by construction, which format 1 wrote."""
    count = scores["n_clusters"]
    bound = (count == 1) | (count == scores["n_singletons"]) | (scores["method"] == "atlas")
    return scores.assign(ari=scores["ari"].mask(bound))


def subject_means(scores: pd.DataFrame, scope: str) -> pd.DataFrame:
    """A row a subject and method; a subject with several retests counts once."""
    table = without_trivial_ari(scored_rows(scores[scores["scope"] == scope]))
    columns = _SUMMARY | {"mean_fd": "mean", "n_effective": "mean"}
    return table.groupby(["participant_id", "method"], sort=False).agg(columns).reset_index()


def comparable_means(by_subject: pd.DataFrame) -> pd.DataFrame:
    """Keep the subjects who have the most recommended method that at least half have.

    Subjects who lack it, as a scan of noise does, would lower only the other methods' means. Rarer
    methods are left out, with the baselines that were scored for them alone.
    """
    if not single_subject_methods(by_subject):
        return by_subject
    counts = by_subject["method"].value_counts()
    rare = [name for name in single_subject_methods(by_subject) if counts[name] < counts.max() / 2]
    # The atlas is a baseline of the template networks, but is scored in everybody.
    owners = by_subject["baseline_of"]
    owners = owners.mask(owners.isin(rare) & (by_subject["method"] == "atlas"))
    means = by_subject.assign(baseline_of=owners)
    means = means[~(means["method"].isin(rare) | owners.isin(rare))]
    having = means["participant_id"][means["method"] == single_subject_methods(means)[0]]
    return means[means["participant_id"].isin(having)]


def method_means(by_subject: pd.DataFrame) -> pd.DataFrame:
    """A row a method, with the number of `subjects` that its means are over."""
    means = by_subject.groupby("method", sort=False).agg(_SUMMARY | {"participant_id": "count"})
    return means.rename(columns={"participant_id": "subjects"}).reset_index()


def every_method_means(by_subject: pd.DataFrame) -> pd.DataFrame:
    """The means over the comparable subjects, and then each rarer method's over its own."""
    compared = comparable_means(by_subject)
    rare = by_subject[~by_subject["method"].isin(compared["method"])]
    return method_means(pd.concat([compared, rare]))
