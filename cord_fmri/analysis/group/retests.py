"""What the cohort's retests show: methods against their rivals, and how individual networks are."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.contribution import Contribution
from cord_fmri.analysis.group.mean_scores import (
    SCORE_KINDS,
    comparable_with,
    method_means,
    scopes,
    subject_means,
)
from cord_fmri.analysis.group.reliability import mean_interval, own_and_strangers
from cord_fmri.analysis.methods import METHODS, TEMPLATE
from cord_fmri.clustering.agreement import is_trivial
from cord_fmri.clustering.arrays import Floats
from cord_fmri.results.writing import Writer

_COMPARISON = [
    *("scope", "measure", "method", "against", "n_subjects", "mean", "against_mean"),
    *("difference", "ci_low", "ci_high", "n_better"),
]


def comparisons(scores: pd.DataFrame) -> pd.DataFrame:
    """Each of our methods minus each of its rivals, paired by subject, with 95% intervals.

    Both mean numbers of networks are given, since a fixed atlas's may differ from the method's.
    """
    rows = []
    for scope in scopes(scores):
        by_subject = subject_means(scores, scope)
        means = method_means(by_subject)
        ours = [name for name in METHODS if name in set(means["method"])]
        wide = {
            column: by_subject.pivot(index="participant_id", columns="method", values=column)
            for column in ("n_clusters", *SCORE_KINDS)
        }
        for (measure, kind), method in product(SCORE_KINDS.items(), ours):
            for rival in comparable_with(means, method, measure):
                pairs, sizes = (
                    np.array([table[method], table[rival]], float)
                    for table in (wide[measure], wide["n_clusters"])
                )
                if (both := np.isfinite(pairs).all(axis=0)).any():
                    figures = *_paired(pairs[:, both], kind.better), *sizes[:, both].mean(axis=1)
                    rows.append((scope, measure, method, rival, *figures))
    return pd.DataFrame(rows, columns=[*_COMPARISON, "n_clusters", "against_n_clusters"])


def map_comparisons(scores: pd.DataFrame) -> pd.DataFrame:
    """Each person's map minus the fixed template. A person with several retests counts once."""
    rows = []
    for (scope, table), measure in product(scores.groupby("scope"), ("homogeneity", "explained")):
        pairs = table.groupby("participant_id")[[measure, f"{measure}_fixed"]].mean().dropna()
        if len(pairs):
            figures = _paired(pairs.to_numpy(float).T, 1)
            rows.append((scope, measure, TEMPLATE, f"fixed-{TEMPLATE}", *figures))
    return pd.DataFrame(rows, columns=_COMPARISON)


def add_individuality(
    writer: Writer, people: Sequence[Contribution], of_matrices: dict[str, float]
) -> None:
    """Add each person's ARI with their own retest and with others', and the table of reliability.

    All of `people` have one scope. `of_matrices` adds the raw matrices' figures to the latter.
    """
    by_person: list[tuple[Any, ...]] = []
    rows: list[tuple[Any, ...]] = []
    for method in METHODS:
        pairs = {
            person.participant_id: pair
            for person in people
            if (pair := person.retested(person.labels, method)) and not is_trivial(pair[0])
        }
        if len(pairs) > 1:
            own, others = own_and_strangers(*np.array(list(pairs.values())).swapaxes(0, 1))
            by_person += zip(pairs, [method] * len(pairs), own, others, strict=True)
            aris = {"same_person": own, "different_person": others, "gap": own - others}
            rows += [(f"ari_{name}", method, len(own), *mean_interval(aris[name])) for name in aris]
    rows += [
        (name, "raw", len(people), value, np.nan, np.nan) for name, value in of_matrices.items()
    ]
    if rows:
        columns = ["participant_id", "method", "same_person", "different_person"]
        writer.table("individuality", pd.DataFrame(by_person, columns=columns))
        columns = ["measure", "method", "n_subjects", "value", "ci_low", "ci_high"]
        writer.table(
            "reliability", pd.DataFrame(rows, columns=columns).assign(scope=people[0].scope)
        )


def _paired(pairs: Floats, better: int) -> tuple[float, ...]:
    """Compare two rows: the count, both means, the difference and its interval, the wins."""
    own, rival = pairs
    # Equal partitions score alike only to the tables' precision; that is a tie.
    gaps = np.where(np.isclose(own, rival, rtol=1e-7, atol=1e-9), 0, own - rival)
    return len(gaps), own.mean(), rival.mean(), *mean_interval(gaps), int(np.sum(better * gaps > 0))
