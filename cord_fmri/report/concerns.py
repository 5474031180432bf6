"""Rules of thumb for data that give noisy networks. They exclude nothing."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

RULES = (
    "at least 5 minutes kept, mean framewise displacement up to 0.25 mm, at most 20% of volumes "
    "censored, at most 10% of regions unusable, and at least 100 effective samples"
)


def concerns(quality: Mapping[Any, Any], regions: int) -> dict[str, str]:
    """What falls short of `RULES`, by its kind. An unknown figure raises no concern."""
    names = ("minutes_kept", "mean_fd", "volumes_kept", "dropped_motion", "usable_rois")
    minutes, motion, kept, moved, usable, effective = (
        float("nan") if pd.isna(quality[name]) else quality[name]
        for name in (*names, "n_effective")
    )
    censored, lost = moved / (moved + kept), 1 - usable / regions
    checks = {
        "under 5 minutes": (minutes < 5, f"only {minutes:.1f} minutes kept"),
        "much motion": (motion > 0.25, f"a mean displacement of {motion:.2f} mm"),
        "much censoring": (censored > 0.2, f"{censored:.0%} of its volumes censored"),
        "poor coverage": (lost > 0.1, f"{lost:.0%} of the atlas unusable"),
        "few effective samples": (effective < 100, f"only {effective:.0f} effective samples"),
    }
    return {kind: text for kind, (failed, text) in checks.items() if failed}
