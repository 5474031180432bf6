"""A methods paragraph that says what was done to these data, and its references."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from cord_fmri.analysis.methods import CORD, METHODS, POOLED, STABLE, TEMPLATE
from cord_fmri.clustering.maps import ROUNDS
from cord_fmri.clustering.maps.measures import FAR_MM, WINDOW_SECONDS
from cord_fmri.clustering.maps.prior import WIDTH_MM
from cord_fmri.errors import counted
from cord_fmri.report.blocks import Folded, Prose, Section, Table
from cord_fmri.report.text.cleaning_text import cleaning_sentences
from cord_fmri.report.text.references import cited_in
from cord_fmri.report.text.words import BASELINES, baseline_kind, joined, networks_of, people, span
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

_CITED = {
    "ward": " (Ward, 1963)",
    "louvain": " (with the refinement of Traag et al., 2019)",  # only release 0.2 ran it
    "ledoit-wolf": " (Ledoit and Wolf, 2004)",
}
_MAP = (
    f"The template's labels, blurred by {WIDTH_MM:g} mm, were a prior. In each of {ROUNDS} rounds, "
    "every vertex was correlated with each network's mean signal, less what its surroundings share "
    "and the map leaves unexplained, and this was weighed against the prior by the scan's "
    "signal-to-noise ratio. Confidence was the chance of the same network, given that noise. Areas "
    f"were averaged over maps of {WINDOW_SECONDS} s windows, each without its global signal. "
    "Connectivity was measured outside each window, among the vertices whose own data chose their "
    "network."
)
_MAP_SCORES = (
    "The scores were the share of vertices that kept their network and, for the map and the fixed "
    "template alike, the retest's mean correlation within networks and the share of the variance "
    f"of its correlations between vertices over {FAR_MM} mm apart that the networks explained."
)
_RELIABILITY_CITED = {
    "identification_rate": "identification (Finn et al., 2015)",
    "discriminability": "discriminability (Bridgeford et al., 2021)",
    "edge_icc_mean": "each connection's ICC(2,1) (Shrout and Fleiss, 1979)",
}


def methods_section(
    record: dict[str, Any],
    scores: pd.DataFrame,
    subjects: Sequence[Results],
    reliability: pd.DataFrame | None = None,
) -> Section:
    """Write the Methods section of a subject's or the group's record, with `subjects`' details."""
    settings = record["Settings"]
    sessions = [session for results in subjects for session in results.sessions]
    # Sessions that were joined also come one by one, and their volumes must count once.
    start = 1 if len(settings["train_sessions"]) > 1 else 0
    scanned = [session for results in subjects for session in results.sessions[start:]]
    version = f"The data were analysed with cord_fmri {record['Software']['cord_fmri']}."
    cleaning = [version, *_absent(record, len(subjects)), *cleaning_sentences(settings, scanned)]
    scoring = list(_retests(set(scores["scope"].unique()), joined_sessions=bool(start)))
    if settings["atlas_kind"] == "map":
        fitting = [_MAP]
        scoring += [_MAP_SCORES] if scores["agreement"].notna().any() else []
    else:
        fitting = list(_networks(settings, sessions, set(scores["method"].unique())))
        scoring += [*_scores(scores), *_reliability(reliability)]
    paragraphs = [*cleaning, *_skipped(subjects)], [*_first_session(settings), *fitting], scoring
    text = "\n".join(map(" ".join, paragraphs))
    known = {
        name: str(value)
        for name, value in (settings | record["Software"]).items()
        if value not in (None, [])
    }
    table = Table({"Name": list(known), "Value": list(known.values())})
    prose = Prose(text, cited_in(text, settings["atlas"]))
    return Section("Methods", [prose, Folded("Settings and software", [table])])


def _absent(record: dict[str, Any], present: int) -> Iterator[str]:
    if present < (total := len(record.get("Subjects", ()))):
        yield (
            f"The counts of volumes and sessions below cover only {present:,} of "
            f"{counted(total, 'subject')}, since the others' files were not at hand."
        )


def _skipped(subjects: Sequence[Results]) -> Iterator[str]:
    skipped = [results.record["Skipped"] for results in subjects if results.record["Skipped"]]
    if len(subjects) == 1 and skipped:
        told = (f"{what} ({why.rstrip('.')})" for what, why in skipped[0].items())
        yield f"Skipped were {joined(told)}."
    elif skipped:
        yield f"In {people(len(skipped))}, a run or session was unusable, and was skipped."


def _first_session(settings: dict[str, Any]) -> Iterator[str]:
    if len(labels := settings["train_sessions"]) > 1:
        yield f"Sessions {joined(labels)} were joined, and count as the first."
    elif labels:
        yield f"Session {labels[0]} counts as the first."


def _networks(
    settings: dict[str, Any], sessions: Sequence[SessionResults], methods: Collection[str]
) -> Iterator[str]:
    whose = [networks_of(name) for name in (CORD, STABLE) if name in methods]
    if whose and settings["correlation"] == "kendall":
        yield (
            f"For {joined(whose)}, correlations were estimated from Kendall's tau-b as sin(πτ/2) "
            "(Liu et al., 2012); all others were Pearson's."
        )
    else:
        yield "Correlations were Pearson's."
    if CORD in methods:
        yield _cord(settings)
    if STABLE in methods:
        yield _stable(settings, sessions)
    of_cohort = TEMPLATE in methods and settings["template"] != "atlas"
    if TEMPLATE in methods:
        start = "a cohort's template" if of_cohort else "the atlas's own networks"
        yield (
            f"Template networks started from {start}. Each region went to the network whose "
            "members correlate most like it with all regions, in the Pearson matrix of the "
            "denoised series, with a penalty for departing from the template."
        )
    if STABLE in methods or TEMPLATE in methods:
        further = ", and for template networks then towards the cohort's mean" if of_cohort else ""
        yield (
            "The estimate of that matrix was shrunk towards its mean and its block structure, by "
            f"the weights that best predicted each half of the data from the other{further}. A "
            "region's confidence came from a logistic model of how clearly it belonged, fitted to "
            "public retest cohorts."
        )
    if POOLED in methods:
        yield (
            "For pooled networks, each session was fitted to a template of the other subjects' "
            "first sessions, and its estimate was shrunk towards their mean matrix."
        )


def _cord(settings: dict[str, Any]) -> str:
    alpha = settings["alpha"]
    if count := settings["n_clusters"]:
        threshold = f"the threshold that came nearest to giving {counted(count, 'cluster')}"
    elif alpha == "cv":
        threshold = (
            "a threshold cross-validated on contiguous stretches of the same data (by cord_fmri's "
            "rule, which accepts some held-out loss to avoid singletons)"
        )
    elif alpha == "theory":
        threshold = "the threshold 2√(log p / n) for p variables and n effective samples"
    else:
        threshold = f"a threshold of {alpha:g}"
    return (
        "Each session was clustered on its own with CORD (Bunea et al., 2020), by the algorithm of "
        f"the paper's first version (Bunea et al., 2015), at {threshold}."
    )


def _stable(settings: dict[str, Any], sessions: Sequence[SessionResults]) -> str:
    text = (
        "Stable networks were found with cord_fmri's StableCORD, as hard blocks (Ward's tree, "
        "refined by the likelihood of a block model) or soft ones (clusters of regions with like "
        "neighbours), the soft only if they clearly better predicted each half of the data"
    )
    counts = [scan.record["Clusters"][STABLE] for scan in sessions if "Clusters" in scan.record]
    how_many = "estimated from the data" + (f" ({span(counts)})" if counts else "")
    if asked := settings["n_clusters"]:
        how_many = f"set to {asked}"
    return f"{text}. Their number was {how_many}."


def _retests(scopes: set[str], joined_sessions: bool) -> Iterator[str]:
    if scopes <= {"none"}:
        cause = "No session was left as a retest" if joined_sessions else "There was no retest"
        yield f"{cause}, so reproducibility was not scored."
    if "between-session" in scopes:
        yield (
            "The first session's results were scored on each later one, which played no part in "
            "fitting them."
        )
    if "within-session" in scopes:
        yield (
            "Where there was one session, its runs, or the halves of its only run, were analysed "
            "apart, and the first was scored on the others."
        )


def _scores(scores: pd.DataFrame) -> Iterator[str]:
    measures = {
        "retest_r": "the correlation, over connections, of the estimated matrix with the retest's",
        "explained": "the share of the variance of the retest's connections that their block means "
        "explained, under the first scan's networks",
        "ari": "the adjusted Rand index of the two scans' networks (Hubert and Arabie, 1985)",
        "error_ratio": "the estimate's squared error relative to that of the first scan's matrix",
    }
    if used := [text for name, text in measures.items() if scores[name].notna().any()]:
        yield f"The scores were: {'; '.join(used)}."
    kinds = {baseline_kind(name) for name in scores["method"].unique() if name not in METHODS}
    named = [text + _CITED.get(kind, "") for kind, (_, text) in BASELINES.items() if kind in kinds]
    if named:
        yield f"The baselines were {joined(named)}."


def _reliability(table: pd.DataFrame | None) -> Iterator[str]:
    if table is None:
        return
    known = (
        table.dropna(subset="value").drop_duplicates("measure").set_index("measure")["n_subjects"]
    )
    yield "Methods were compared in pairs within subjects, with uncorrected 95% t intervals."
    if used := [text for name, text in _RELIABILITY_CITED.items() if name in known]:
        count = counted(int(known.max()), "subject")
        yield f"In {count} with a retest, the matrices' reliability was measured by {joined(used)}."
