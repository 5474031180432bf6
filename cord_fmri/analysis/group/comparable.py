"""Which rows of a table of scores may be set beside each other, and which way is better."""

from typing import NamedTuple

import pandas as pd


class ScoreKind(NamedTuple):
    better: int  # 1 if higher is better, else -1
    of_networks: bool  # and so compared at one number of them; else of an estimate of a matrix


SCORE_KINDS = {
    "error_ratio": ScoreKind(-1, False),
    "retest_r": ScoreKind(1, False),
    "ari": ScoreKind(1, True),
    "explained": ScoreKind(1, True),
}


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
