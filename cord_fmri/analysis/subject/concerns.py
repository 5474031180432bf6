"""The one rule for what deserves a look in a subject's data. It excludes nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject.verdict import has_networks, session_name

LEAST_MINUTES, LEAST_EFFECTIVE, LEAST_RETEST_R = 5, 100, 0.1
MOST_MOTION, MOST_CENSORED, MOST_UNUSABLE = 0.25, 0.2, 0.1


class Kind(Enum):
    """The kinds of concern, the gravest first. Each value completes "3 people have"."""

    UNMAPPED = "a scan that could not be mapped"
    NOISE = "a scan like pure noise"
    UNLIKE = "a scan unlike the template"
    PART = "part of a scan without networks"
    UNPREDICTED = "a retest unlike their first scan"
    SWAPPED = "a retest that seems swapped"
    LOW = "an unusually low score"
    SKIPPED = "a skipped run or session"
    ABSENT = "no files here"
    COVERAGE = f"over {MOST_UNUSABLE:.0%} of the atlas unusable"
    MOTION = f"over {MOST_MOTION} mm of motion a volume"
    CENSORED = f"over {MOST_CENSORED:.0%} of a scan left out"
    SHORT = f"a scan of under {LEAST_MINUTES} minutes"
    FEW = f"a scan worth under {LEAST_EFFECTIVE} independent volumes"

    @property
    def rank(self) -> int:
        return list(Kind).index(self)


@dataclass(frozen=True)
class Concern:
    kind: Kind
    text: str  # a sentence that names the session
    excess: float | None = None  # for a matter of degree: the figure over its limit, or the inverse

    @property
    def rank(self) -> tuple[int, float]:
        """A key that sorts the gravest first."""
        return self.kind.rank, -(self.excess or 0)

    def __str__(self) -> str:
        return self.text.replace("the ", "The ", 1) if self.text.startswith("the ") else self.text


def concerns_of(
    record: dict[str, Any], retest_r: Mapping[str, float] | None = None, n_regions: int = 0
) -> list[Concern]:
    """A subject's concerns, the gravest first. Regions add their `retest_r`, by the retest."""
    whole = [sample for sample in record["Samples"] if sample["Runs"]]
    found = [concern for sample in whole for concern in _of_networks(sample, record["Settings"])]
    if not found and (method := whole[0]["Recommended"]) and has_networks(whole[0], method):
        found += [
            Concern(Kind.PART, f"{session_name(part['Label'])} alone does not show these networks.")
            for part in record["Samples"]
            if not part["Runs"] and not has_networks(part, method)
        ]
    for sample in whole:
        found += _of_quality(sample["Label"], sample["Quality"], n_regions)
    found += [
        Concern(
            Kind.UNPREDICTED,
            f"{session_name(label)} barely resembles the earlier data (r = {value:z.2f}), as when "
            "a scan is noise or misregistered.",
        )
        for label, value in (retest_r or {}).items()
        if value < LEAST_RETEST_R
    ]
    found += [
        Concern(Kind.SKIPPED, f"{what} was skipped: {why.rstrip('.')}.")
        for what, why in record["Skipped"].items()
    ]
    return gravest_first(found)


def gravest_first(concerns: Iterable[Concern]) -> list[Concern]:
    return sorted(concerns, key=lambda concern: concern.rank)


def _of_quality(label: str, quality: Mapping[str, Any], n_regions: int) -> list[Concern]:
    """The limits that a session's quality figures pass. An unknown figure passes none."""
    minutes, effective = quality["minutes_kept"], quality.get("n_effective", LEAST_EFFECTIVE)
    motion = quality["mean_fd"] or 0
    dropped = sum(quality.get(f"dropped_{why}", 0) for why in ("motion", "outlier", "missing"))
    censored = dropped / (dropped + quality["volumes_kept"])
    lost = 1 - (quality["usable_rois"] / n_regions if n_regions else quality["mean_coverage"])
    checks = {
        Kind.COVERAGE: (lost / MOST_UNUSABLE, f"has {lost:.0%} of the atlas unusable"),
        Kind.MOTION: (motion / MOST_MOTION, f"has much head motion ({motion:.2f} mm a volume)"),
        Kind.CENSORED: (censored / MOST_CENSORED, f"has {censored:.0%} of its volumes left out"),
        Kind.SHORT: (LEAST_MINUTES / minutes, f"has only {minutes:.1f} minutes kept"),
        Kind.FEW: (
            LEAST_EFFECTIVE / effective,
            f"is worth only {effective:.0f} independent volumes, so its results are noisy",
        ),
    }
    return [
        Concern(kind, f"{label} {text}.", excess)
        for kind, (excess, text) in checks.items()
        if round(excess, 9) > 1
    ]


def _of_networks(sample: dict[str, Any], settings: dict[str, Any]) -> Iterator[Concern]:
    label, method = sample["Label"], sample["Recommended"]
    asked = settings.get("methods")
    sought = settings["template"] != "none" and (asked is None or TEMPLATE in asked)
    if problem := sample.get("Problem"):
        yield Concern(Kind.UNMAPPED, f"{label} has no map. {problem}")
    elif method and not has_networks(sample, method) and not settings["n_clusters"]:
        yield Concern(Kind.NOISE, f"{label} is like pure noise: it shows no separate networks.")
    elif sought and TEMPLATE not in sample["Methods"]:
        text = f"{label} is unlike the template, as when a scan is noise or misregistered."
        yield Concern(Kind.UNLIKE, text)
