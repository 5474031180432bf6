"""Sentences on how a method fared against the baselines that are like it."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, rivals, unequal_counts
from cord_fmri.report.text.words import baseline_kind, joined, networks_of, phrase, unit_of

_FIXED = ("atlas", "fixed")


def against_baselines(
    scores: pd.DataFrame, method: str, comparisons: pd.DataFrame | None = None
) -> Iterator[str]:
    """`scores` has a row a method. Values are compared as they are printed.

    A group's `comparisons` tell which differences could be chance.
    """
    if verdict := _verdict(scores, method, "explained", comparisons):
        yield f"{terms.EXPLAINED} For the {networks_of(method)} it is {verdict}."
    if verdict := _verdict(scores, method, "error_ratio", comparisons):
        yield f"{terms.ERROR_RATIO} For {phrase(method)} it is {verdict}."


def _verdict(
    scores: pd.DataFrame, method: str, measure: str, comparisons: pd.DataFrame | None
) -> str:
    known = scores.set_index("method")[measure].dropna()
    values = {str(name): float(f"{value:z.2f}") for name, value in known.items()}
    if method not in values:
        return ""
    own, sign = values[method], SCORES[measure].better
    others = sorted(rivals(scores, method, measure), key=lambda name: -sign * values[name])
    unclear = set() if comparisons is None else _unclear(comparisons, method, measure)
    level = [name for name in others if values[name] == own or name in unclear]
    better = [name for name in others if name not in level and sign * values[name] > sign * own]
    beaten = [name for name in others if name not in level and name not in better]
    # Of those that it beats, the best are named, and always networks that are fixed for everybody.
    worse = [
        name
        for name in beaten
        if name == others[0] or (baseline_kind(name) in _FIXED and SCORES[measure].of_networks)
    ]
    # A subject's page is drawn without the baselines that the group level adds.
    every = "every single-subject baseline" if comparisons is None else "every baseline"
    names_all = better or level or len(worse) == len(others)
    lead = "better than" if names_all else f"better than {every}, even"
    tied = "level with" if comparisons is None else "not clearly different from"
    counts = unequal_counts(scores, method, measure)

    def score_of(name: str) -> str:
        count = f" with {counts[name]} {unit_of(name)}s" if name in counts else ""
        return f"{values[name]:.2f}{count}"

    parts = [
        f"{words} {joined(f'{phrase(name)} ({score_of(name)})' for name in names)}"
        for words, names in (("worse than", better), (tied, level), (lead, worse))
        if names
    ]
    return ", ".join([score_of(method), "; ".join(parts)]) if parts else score_of(method)


def _unclear(comparisons: pd.DataFrame, method: str, measure: str) -> set[str]:
    """The rivals whose interval does not exclude 0, or who have none."""
    rows = comparisons[(comparisons["method"] == method) & (comparisons["measure"] == measure)]
    return set(rows["against"][~((rows["ci_low"] > 0) | (rows["ci_high"] < 0))])
