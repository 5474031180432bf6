"""Sentences on how a method fared against the baselines that are like it."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.report import terms
from cord_fmri.report.scores import SCORES, rivals, unequal_counts
from cord_fmri.report.words import baseline_kind, joined, networks_of, phrase, unit_of

_FIXED = ("atlas", "fixed")


def against_baselines(scores: pd.DataFrame, method: str) -> Iterator[str]:
    """`scores` has a row a method. Values are compared as they are printed."""
    if verdict := _verdict(scores, method, "explained"):
        yield f"{terms.EXPLAINED} For the {networks_of(method)} it is {verdict}."
    if verdict := _verdict(scores, method, "error_ratio"):
        yield f"{terms.ERROR_RATIO} For {phrase(method)} it is {verdict}."


def _verdict(scores: pd.DataFrame, method: str, measure: str) -> str:
    known = scores.set_index("method")[measure].dropna()
    values = {str(name): float(f"{value:z.2f}") for name, value in known.items()}
    if method not in values:
        return ""
    own, sign = values[method], SCORES[measure].better
    others = sorted(rivals(scores, method, measure), key=lambda name: -sign * values[name])
    better = [name for name in others if sign * values[name] > sign * own]
    level = [name for name in others if values[name] == own]
    # Of those that it beats, the best are named, and always networks that are fixed for everybody.
    worse = [
        name
        for name in others[len(better) + len(level) :]
        if name == others[0] or (baseline_kind(name) in _FIXED and SCORES[measure].of_networks)
    ]
    lead = (
        "better than"
        if better or level or len(worse) == len(others)
        else "better than every baseline, even"
    )
    counts = unequal_counts(scores, method, measure)

    def score_of(name: str) -> str:
        count = f" with {counts[name]} {unit_of(name)}s" if name in counts else ""
        return f"{values[name]:.2f}{count}"

    parts = [
        f"{words} {joined(f'{phrase(name)} ({score_of(name)})' for name in names)}"
        for words, names in (("worse than", better), ("level with", level), (lead, worse))
        if names
    ]
    return ", ".join([score_of(method), "; ".join(parts)]) if parts else score_of(method)
