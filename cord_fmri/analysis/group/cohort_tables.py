"""The cohort's tables of scores: methods against their rivals, and how individual networks are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group import reliability
from cord_fmri.analysis.group.cohort_member import Contribution
from cord_fmri.analysis.group.comparable import SCORE_KINDS, comparable_with
from cord_fmri.analysis.group.mean_scores import method_means, scopes, subject_means
from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.agreement import is_trivial
from cord_fmri.clustering.arrays import Floats

_COMPARISON_COLUMNS = [
    *("scope", "measure", "method", "against", "n_subjects", "mean", "against_mean"),
    *("difference", "ci_low", "ci_high", "n_better", "n_clusters", "against_n_clusters"),
]


def comparisons(scores: pd.DataFrame) -> pd.DataFrame:
    """Each of our methods minus each of its rivals, paired by subject, with 95% intervals.

    Both mean numbers of networks are given, since a fixed atlas's may differ from the method's.
    """
    rows = []
    for scope in scopes(scores):
        by_subject = subject_means(scores, scope)
        methods = method_means(by_subject)
        ours = [name for name in METHODS if name in set(methods["method"])]
        counts = _by_method(by_subject, "n_clusters")
        for measure, kind in SCORE_KINDS.items():
            values = _by_method(by_subject, measure)
            for method, rival in _rivals(methods, ours, measure):
                pairs = np.column_stack([values[method], values[rival]])
                both = ~np.isnan(pairs).any(axis=1)
                if len(pairs := pairs[both]):
                    # Equal partitions score alike only to the tables' precision; that is a tie.
                    tied = np.isclose(pairs[:, 0], pairs[:, 1], rtol=1e-7, atol=1e-9)
                    gaps = np.where(tied, 0, pairs[:, 0] - pairs[:, 1])
                    figures = *pairs.mean(axis=0), *reliability.mean_interval(gaps)
                    wins = int(np.sum(kind.better * gaps > 0))
                    sizes = counts[method][both].mean(), counts[rival][both].mean()
                    rows.append((scope, measure, method, rival, len(pairs), *figures, wins, *sizes))
    return pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)


def individuality(contributions: Sequence[Contribution]) -> pd.DataFrame:
    """Each subject's ARI with their own retest and with other people's, for each method."""
    rows: list[tuple[Any, ...]] = []
    for method in METHODS:
        pairs = {
            person.participant_id: pair
            for person in contributions
            if (pair := person.retested(person.labels, method)) and not is_trivial(pair[0])
        }
        if len(pairs) > 1:
            own, others = reliability.own_and_strangers(
                *np.array(list(pairs.values())).swapaxes(0, 1)
            )
            rows += [(name, method, *aris) for name, *aris in zip(pairs, own, others, strict=True)]
    return pd.DataFrame(
        rows, columns=["participant_id", "method", "same_person", "different_person"]
    )


def reliability_table(
    by_person: pd.DataFrame, measures: dict[str, float], people: int, scope: str
) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for method, table in by_person.groupby("method", sort=False):
        same, different = table[["same_person", "different_person"]].to_numpy(float).T
        named = {"ari_same_person": same, "ari_different_person": different}
        for measure, values in (named | {"ari_gap": same - different}).items():
            rows.append((measure, method, len(table), *reliability.mean_interval(values)))
    rows += [(name, "raw", people, value, np.nan, np.nan) for name, value in measures.items()]
    columns = ["measure", "method", "n_subjects", "value", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=columns).assign(scope=scope)


def _by_method(by_subject: pd.DataFrame, column: str) -> dict[str, Floats]:
    """Each method's values, with the subjects in one order, and NaN for those who lack it."""
    wide = by_subject.pivot(index="participant_id", columns="method", values=column)
    return dict(zip(wide.columns, wide.to_numpy(float).T, strict=True))


def _rivals(scores: pd.DataFrame, methods: list[str], measure: str) -> list[tuple[str, str]]:
    return [(name, rival) for name in methods for rival in comparable_with(scores, name, measure)]
