"""Whether a subject's networks came back, judged from the record and the scores alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cord_fmri.analysis.methods import CORD, METHODS, STABLE, TEMPLATE

# The adjusted Rand index that a person's networks typically reach with a stranger's, in public
# cohorts of 6 to 30 minutes a session. benchmarks/strangers.py measures it.
STRANGERS = {TEMPLATE: (0.45, 0.7), STABLE: (0.2, 0.45), CORD: (0.1, 0.4)}


@dataclass(frozen=True)
class Verdict:
    headline: str  # a sentence without figures, so that subjects can be counted by it
    came_back: bool = False
    agreements: dict[str, float] = field(default_factory=dict)  # the ARI with each retest
    strangers: tuple[float, float] | None = None


def judge(record: dict[str, Any], scores: Iterable[Mapping[Any, Any]]) -> Verdict:
    """Judge the recommended networks by the retest that agrees with them least."""
    first = record["Samples"][0]
    if not (method := first["Recommended"]):
        return Verdict("Connections were measured, and no networks were looked for.")
    if not has_networks(first, method):
        return Verdict(f"No separate networks were found in {session_name(first['Label'])}.")
    subject = f"The {METHODS[method].unit}s"
    scored = [sample for sample in record["Samples"] if sample["Scored"]]
    if len(scored) < 2:
        return Verdict(f"{subject} could not be checked, since no data were left for a retest.")
    agreements = {
        row["retest"]: float(row["ari"])
        for row in scores
        if row["method"] == method and row["ari"] is not None and float(row["ari"]) >= -1
    }
    if lacking := [sample for sample in scored if not has_networks(sample, method)]:
        where = session_name(lacking[0]["Label"])
        return Verdict(f"{subject} were not found again in {where}.", False, agreements)
    worst = min(agreements, key=agreements.__getitem__)
    where = "every retest" if len(agreements) > 1 else session_name(worst)
    if record["Settings"]["atlas_kind"] == "voxels":
        headline = f"{subject} were compared with {where}, but smoothness alone makes voxels agree."
        return Verdict(headline, False, agreements)
    low, high = strangers = STRANGERS.get(method, STRANGERS[STABLE])
    least = round(agreements[worst], 2)  # as it is printed
    if least < low:
        headline = f"{subject} came back poorly in {session_name(worst)}."
    elif least <= high:
        headline = f"{subject} came back in {where}, but a stranger's might match as well."
    else:
        headline = f"{subject} came back in {where}, better than a stranger's would match."
    return Verdict(headline, least >= low, agreements, strangers)


def has_networks(sample: dict[str, Any], method: str) -> bool:
    """Whether the method grouped a sample's regions neither all together nor all apart."""
    count = sample.get("Clusters", {}).get(method)  # format 1 recorded no counts
    return method in sample["Methods"] and count not in (1, sample["Quality"]["usable_rois"])


def session_name(label: str) -> str:
    """A session's or a part's label, as it stands within a sentence."""
    return f"the {label}" if label.endswith(" half") else label
