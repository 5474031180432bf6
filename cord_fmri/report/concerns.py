"""The one rule for what deserves a look in a subject's data. It excludes nothing."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cord_fmri.analysis.methods import METHODS
from cord_fmri.report.text.words import session_name
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

LEAST_MINUTES, LEAST_EFFECTIVE, LEAST_RETEST_R = 5, 100, 0.1
MOST_MOTION, MOST_CENSORED, MOST_UNUSABLE = 0.25, 0.2, 0.1
_NOISE, _UNLIKE = "a scan like pure noise", "a scan unlike the template"
_UNPREDICTED = "a retest that is barely predicted"
GRAVE = frozenset({_NOISE, _UNLIKE, _UNPREDICTED})  # these put the scan itself in doubt
SESSION_RULES = (
    f"A session raises a concern with under {LEAST_MINUTES} minutes kept, under {LEAST_EFFECTIVE} "
    f"effective samples, a mean FD over {MOST_MOTION} mm, over {MOST_CENSORED:.0%} of its volumes "
    f"censored or blank, or over {MOST_UNUSABLE:.0%} of the atlas unusable. So do a skipped run or "
    "session, a scan that has no networks or is unlike the template, and a retest r under "
    f"{LEAST_RETEST_R}. These are rules of thumb, and exclude nothing."
)


@dataclass(frozen=True)
class Concern:
    kind: str  # completes "3 subjects have"
    text: str  # a sentence that names the session


def concerns_of(results: Results, retest_r: dict[str, float], n_regions: int) -> list[Concern]:
    """Of every whole session. `retest_r` has the recommended method's, by the retest's label."""
    found = []
    for session in results.sessions:
        failed = _of_networks(session) | _of_quality(session.quality, n_regions)
        found += [Concern(kind, f"{session.label} {text}.") for kind, text in failed.items()]
    found += [
        Concern(
            _UNPREDICTED,
            f"{session_name(label)} is barely predicted (retest r {value:z.2f}), as when a scan "
            "is noise or misregistered.",
        )
        for label, value in retest_r.items()
        if value < LEAST_RETEST_R
    ]
    skipped = results.record["Skipped"].items()
    return found + [
        Concern("a skipped run or session", f"{what} was skipped: {why.rstrip('.')}.")
        for what, why in skipped
    ]


def motion_is_known(results: Results) -> bool:
    return not any(pd.isna(session.quality["mean_fd"]) for session in results.sessions)


def _of_networks(session: SessionResults) -> dict[str, str]:
    found, settings = {}, session.settings
    # Format 1 recorded no counts.
    count = session.record.get("Clusters", {}).get(session.recommended)
    if count in (1, session.quality["usable_rois"]) and not settings["n_clusters"]:
        found[_NOISE] = "is like pure noise: it shows no separate networks"
    from_template = any(
        METHODS[name].common for name in session.record["Methods"] if name in METHODS
    )
    if not found and settings["template"] != "none" and not from_template:
        found[_UNLIKE] = "is unlike the template"
    return found


def _of_quality(quality: dict[str, Any], n_regions: int) -> dict[str, str]:
    """An unknown figure raises no concern."""
    minutes, effective = quality["minutes_kept"], quality["n_effective"]
    motion, blank = quality["mean_fd"] or 0, quality.get("dropped_missing", 0)
    dropped = quality["dropped_motion"] + quality.get("dropped_outlier", 0) + blank
    censored = dropped / (dropped + quality["volumes_kept"])
    lost = 1 - quality["usable_rois"] / n_regions
    checks = {
        f"under {LEAST_MINUTES} minutes": (
            minutes < LEAST_MINUTES,
            f"only {minutes:.1f} minutes kept",
        ),
        "much motion": (motion > MOST_MOTION, f"much motion ({motion:.2f} mm a volume)"),
        "much censoring": (
            censored > MOST_CENSORED,
            f"{censored:.0%} of its volumes censored" + (" or blank" if blank else ""),
        ),
        "poor coverage": (lost > MOST_UNUSABLE, f"{lost:.0%} of the atlas unusable"),
        "few effective samples": (
            effective < LEAST_EFFECTIVE,
            f"only {effective:.0f} effective samples (independent volumes' worth)",
        ),
    }
    return {kind: f"has {text}" for kind, (failed, text) in checks.items() if failed}
