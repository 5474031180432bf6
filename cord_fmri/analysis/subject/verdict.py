"""Whether a subject's networks came back, judged from the record and the scores alone."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cord_fmri.analysis.methods import CORD, METHODS, STABLE, TEMPLATE

# The adjusted Rand index that a person's networks typically reach with a stranger's, in public
# cohorts of 6 to 30 minutes a session. benchmarks/strangers.py measures it.
STRANGERS = {TEMPLATE: (0.45, 0.7), STABLE: (0.2, 0.45), CORD: (0.1, 0.4)}
NOT_SOUGHT = "Connections were measured, and no networks were looked for."
_UNCHECKED = "{} could not be checked, since no data were left for a retest."
_UNSCORED = "{} cannot be scored, since this person's scans helped to make the template."


@dataclass(frozen=True)
class Verdict:
    headline: str  # a sentence without figures, so that subjects can be counted by it
    agreements: dict[str, float] = field(default_factory=dict)  # by the retest's label
    strangers: tuple[float, float] | None = None


def judge(record: dict[str, Any], scores: Iterable[Mapping[Any, Any]]) -> Verdict:
    """Judge the recommended networks by the retest that agrees with them least."""
    first, scored = record["Samples"][0], _scored(record)
    if record["Settings"]["atlas_kind"] == "map":
        return _judge_map(record, [row for row in scores if _is_known(row["agreement"])])
    if record["Settings"].get("methods") == []:
        return Verdict(NOT_SOUGHT)
    if not has_networks(first, method := first["Recommended"]):
        return Verdict(f"No separate networks were found in {session_name(first['Label'])}.")
    subject = f"The {METHODS[method].unit}s"
    if len(scored) < 2:
        return Verdict(_UNCHECKED.format(subject))
    agreements = {
        row["retest"]: float(row["ari"])
        for row in scores
        if row["method"] == method and _is_known(row["ari"])
    }
    if lacking := [sample for sample in scored if not has_networks(sample, method)]:
        return Verdict(
            f"{subject} did not show in {session_name(lacking[0]['Label'])}.", agreements
        )
    if not agreements:
        own_template = method in record.get("UnscoredMethods", ())
        return Verdict((_UNSCORED if own_template else "{} could not be compared.").format(subject))
    worst = min(agreements, key=agreements.__getitem__)
    where = _where(record, agreements)
    if record["Settings"]["atlas_kind"] == "voxels":
        headline = f"{subject} were compared {where}, but smoothness alone makes voxels agree."
        return Verdict(headline, agreements)
    if method not in STRANGERS:
        return Verdict(f"{subject} were compared {where}.", agreements)
    low, high = strangers = STRANGERS[method]
    least = round(agreements[worst], 2)  # as it is printed
    if least < low:
        headline = f"{subject} came back poorly in {session_name(worst)}."
    elif least <= high:
        headline = f"{subject} came back {where}, but a stranger's might match as well."
    else:
        headline = f"{subject} came back {where}, better than strangers' typically match."
    return Verdict(headline, agreements, strangers)


def _judge_map(record: dict[str, Any], rows: list[Mapping[Any, Any]]) -> Verdict:
    """Even smooth noise keeps its map, so a map is judged by its fit beside the template's."""
    first, scored = record["Samples"][0], _scored(record)
    if first["Problem"]:
        return Verdict(f"No map was made of {first['Label']}.")
    if len(scored) < 2:
        return Verdict(_UNCHECKED.format("The map"))
    if lacking := [sample["Label"] for sample in scored if sample["Problem"]]:
        return Verdict(f"The map could not be checked: {session_name(lacking[0])} has none.")
    if not rows:
        return Verdict(_UNSCORED.format("The map"))
    agreements = {row["retest"]: float(row["agreement"]) for row in rows}
    for row in rows:
        where = session_name(row["retest"])
        if any(float(row[s]) <= float(row[f"{s}_fixed"]) for s in ("homogeneity", "explained")):
            return Verdict(f"The map fits {where} no better than the fixed template.", agreements)
    where = _where(record, agreements)
    headline = f"The map came back {where}, and fits better than the fixed template."
    return Verdict(headline, agreements)


def _scored(record: dict[str, Any]) -> list[dict[str, Any]]:
    return [sample for sample in record["Samples"] if sample["Scored"]]


def _where(record: dict[str, Any], agreements: Mapping[str, float]) -> str:
    if record["Scope"] == "within-session":
        return "within the session"
    return "in every retest" if len(agreements) > 1 else f"in {next(iter(agreements))}"


def _is_known(cell: Any) -> bool:
    return cell is not None and not math.isnan(float(cell))


def has_networks(sample: dict[str, Any], method: str) -> bool:
    """Whether the method grouped a sample's regions neither all together nor all apart."""
    count = sample.get("Clusters", {}).get(method, 0)  # maps and format 1 record no counts
    return method in sample["Methods"] and count not in (1, sample["Quality"].get("usable_rois"))


def session_name(label: str) -> str:
    """A session's or a part's label, as it stands within a sentence."""
    return f"the {label}" if label.endswith(" half") else label
