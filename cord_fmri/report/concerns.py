"""Rules of thumb for data that give noisy networks. They exclude nothing."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

RULES = (
    "at least 5 minutes kept, mean framewise displacement up to 0.25 mm, at most 20% of volumes "
    "censored, at most 10% of regions unusable, and at least 100 effective samples"
)


def concerns(quality: Mapping[Any, Any], regions: int | None = None) -> list[str]:
    """What falls short of `RULES`. An unknown figure raises no concern."""
    names = ("minutes_kept", "mean_fd", "volumes_kept", "dropped_motion", "usable_rois")
    minutes, motion, kept, moved, usable, effective = (
        float("nan") if pd.isna(quality[name]) else quality[name]
        for name in (*names, "n_effective")
    )
    censored, lost = moved / (moved + kept), 1 - usable / regions if regions else 0
    checks = {
        f"only {minutes:.1f} minutes kept": minutes < 5,
        f"mean displacement of {motion:.2f} mm": motion > 0.25,
        f"{censored:.0%} of volumes censored": censored > 0.2,
        f"{lost:.0%} of the atlas unusable": lost > 0.1,
        f"only {effective:.0f} effective samples": effective < 100,
    }
    return [text for text, failed in checks.items() if failed]
