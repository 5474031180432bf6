"""A methods paragraph and its references, from the settings that a result records."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cord_fmri.report.references import atlas_work, cited_in
from cord_fmri.report.summary import AT_CORDS_COUNT
from cord_fmri.report.words import counted, joined, phrase

_FRISTON = "24 motion terms (Friston et al., 1996)"
_CONFOUNDS = {
    "simple": [_FRISTON, "the mean signals of white matter and of cerebrospinal fluid"],
    "simple+gsr": [_FRISTON, "the mean white matter, cerebrospinal fluid and global signals"],
    "36P": [
        "36 parameters (six of motion and the white matter, cerebrospinal fluid and global "
        "signals, with their derivatives and the squares of both; Satterthwaite et al., 2013)"
    ],
    "acompcor": [
        "six motion parameters with their derivatives",
        "anatomical CompCor components (five each of white matter and cerebrospinal fluid, or "
        "else six of their joint mask; Behzadi et al., 2007)",
    ],
    "motion": ["six motion parameters"],
    "none": [],
}
_CITED = {"ward": " (Ward, 1963)", "ledoit-wolf": " (Ledoit and Wolf, 2004)"}
_STABLE = (
    "Stable networks were found with cord_fmri's StableCORD. Prediction between the two halves of "
    "the data decided between hard blocks (Ward's tree of correlation profiles, refined by the "
    "likelihood of the block model) and soft ones (clusters of regions with like neighbours), and "
    "how far to shrink the matrix toward that structure. Where the blocks were soft, the sample "
    "matrix was first averaged with the Pearson matrix of the series before any prewhitening. The "
    "number of networks was {}."
)
_POOLED = (
    "Pooled estimates and networks were drawn toward the mean matrix of the other subjects' same "
    "session, by weights estimated across the cohort (compare Mejia et al., 2015)."
)
_RELIABILITY = (
    "The cohort's networks were those of each session's mean matrix. "
    "Methods were compared in pairs within subjects, with 95% t intervals that are not corrected "
    "for multiple comparisons. The sample matrices' reliability was measured by identification "
    "(Finn et al., 2015), discriminability (Bridgeford et al., 2021) and ICC(2,1) (Shrout and "
    "Fleiss, 1979)."
)


@dataclass(frozen=True)
class Methods:
    text: str
    references: list[str]


def describe(record: dict[str, Any], scores: pd.DataFrame, reliability: bool = False) -> Methods:
    settings, methods = record["Settings"], scores["method"].unique().tolist()
    count = f"set to {asked}" if (asked := settings["n_clusters"]) else "estimated from the data"
    sentences = [
        f"The data were analysed with cord_fmri {record['Software']['cord_fmri']}.",
        _regions(settings),
        *(_cleaning(settings, scores) if settings["input"] == "images" else ()),
        *_correlation(settings),
        _cord(settings),
        *([_STABLE.format(count)] if "stable" in methods else []),
        *([_POOLED] if "pooled" in methods else []),
        *_scoring(set(scores["scope"]), methods),
        *([_RELIABILITY] if reliability else []),
    ]
    text = " ".join(sentences)
    return Methods(text, cited_in(text, settings["atlas"]))


def _regions(settings: dict[str, Any]) -> str:
    name = settings["atlas"]
    atlas = f"the {name} atlas" + "".join(f" ({words})" for words in atlas_work(name))
    if settings["input"] != "images":
        return (
            f"The series of the regions of {atlas} had been extracted by another pipeline, and "
            "were not denoised further."
        )
    if settings["atlas_kind"] == "voxels":
        return f"Each voxel of the {name} mask that had signal was a variable of its own."
    where = "each region"
    if settings["atlas_kind"] == "spheres":
        where = f"a sphere of radius {settings['radius']:g} mm about each centre"
    text = f"The preprocessed BOLD signal was averaged in {where} of {atlas}"
    if least := settings["min_coverage"]:
        text += f"; regions less than {100 * least:g}% covered were left out"
    return f"{text}."


def _cleaning(settings: dict[str, Any], scores: pd.DataFrame) -> Iterator[str]:
    dummy, limit, cutoff = (settings[name] for name in ("dummy_scans", "fd_thresh", "high_pass"))
    if dummy == "auto":
        yield "Any volumes that preprocessing had marked as not steady were dropped."
    elif dummy:
        yield f"Each run lost its first {counted(dummy, 'volume')}."
    if limit and scores["mean_fd"].notna().any():
        yield (
            f"Volumes with a framewise displacement (Power et al., 2012) over {limit:g} mm were "
            "censored."
        )
    else:
        yield "No volume was censored for motion."
    drifts = [f"cosine drifts below {cutoff:.3g} Hz"] if cutoff else []
    removed = joined(["the mean", *_CONFOUNDS[settings["denoise"]], *drifts])
    yield f"One regression on each run's kept volumes removed {removed}."


def _correlation(settings: dict[str, Any]) -> Iterator[str]:
    which = {"shared": "one filter for all the series of a run", "per-roi": "a filter a series"}
    if mode := which.get(settings["prewhiten"]):
        yield f"The series were prewhitened by Burg's autoregressive method, with {mode}."
    else:
        yield "The series were not prewhitened."
    yield (
        "Each session's runs were standardised and joined, and a session needed "
        f"{settings['min_time']:g} s of kept data."
    )
    if settings["correlation"] == "kendall":
        yield "Correlations were estimated from Kendall's tau-b as sin(πτ/2) (Liu et al., 2012)."
    else:
        yield "Correlations were Pearson's."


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
        f"Each session was clustered on its own with CORD (Bunea et al., 2015), at {threshold}, "
        "and the correlations were averaged within the resulting blocks."
    )


def _scoring(scopes: Collection[str], methods: Collection[str]) -> Iterator[str]:
    if "between-session" in scopes:
        yield "Estimates from the first session were scored against each later session, the retest."
    if "within-session" in scopes:
        yield (
            "With only one session, its runs, or the halves of its only run, were analysed apart; "
            "the first was scored against the others, which gives a within-session score."
        )
    if set(scopes) == {"none"}:
        yield "There was too little data to score reproducibility."
        return
    yield (
        "The error ratio is the squared Frobenius distance from an estimate to the retest's "
        "matrix, over that from the sample matrix. Partitions were compared by the adjusted Rand "
        "index (Hubert and Arabie, 1985). The retest played no part in the estimates."
    )
    named = {one: phrase(one) + _CITED.get(one, "") for one in methods}
    others = [named[one] for one in ("atlas", "ledoit-wolf", "identity") if one in named]
    if rivals := [named[one] for one in AT_CORDS_COUNT if one in named]:
        yield f"Block averages from {joined(rivals)}, at CORD's number of clusters, were baselines."
    if others:
        yield f"Scores were also computed for {joined(others)}."
