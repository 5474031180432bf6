"""Every kind of file that we write. Names, sidecars, `.bidsignore` and the readers follow this."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from cord_fmri.inputs.names import Entities, func_folder, stem, without

FORMAT_VERSION = 3
# Values of the `seg` entity that the format itself gives a meaning.
ATLAS, COHORT, CORD, POOLED, STABLE = "atlas", "cohort", "CORD", "pooled", "stable"
# The `stat` entity of the whitened series' matrix, by the value of --correlation.
STATISTICS = {"kendall": "kendall", "pearson": "pearsoncorrelation"}
# In any table these columns hold text, even where it looks like a number. All others hold numbers.
TEXT_COLUMNS = frozenset(
    {"Node", "name", "cluster_name", "other_name", "network", "color", "status", "threshold"}
    | {"participant_id", "session", "retest", "clustered", "scope", "closest", "measure"}
    | {"method", "against", "matrix", "baseline_of", "node_a", "node_b"}
    | {"level", "reference", "group", "variable", "category"}
)


@dataclass(frozen=True)
class Output:
    """A kind of file.

    A matrix has its row names in a first column, and a series has none. An array is never a file
    of its own, but lies in an `arrays.npz`.
    """

    suffix: str
    description: str
    layout: Literal["table", "matrix", "series", "file", "array"] = "table"
    entities: Entities = field(default_factory=dict)
    extension: str = ".tsv"

    def name(self, entities: Entities, extension: str | None = None) -> str:
        """The file's path from the output folder."""
        named = {**self.entities, **entities}
        if "desc" in entities and "desc" in self.entities:
            named["desc"] += self.entities["desc"].capitalize()
        if self.suffix in ("dseg", "probseg"):
            # BIDS would put res and den between seg and dseg; the image's header has them anyway.
            named = without(named, "res", "den")
        return f"{_path_stem(*named.items())}_{self.suffix}{extension or self.extension}"


@lru_cache(maxsize=256)
def _path_stem(*entities: tuple[str, str]) -> str:
    return f"{func_folder(dict(entities)).as_posix()}/{stem(dict(entities))}"


_MEAN = {"stat": "mean"}
OUTPUTS = {
    # For each run.
    "timeseries": Output(
        "timeseries", "Denoised region means; n/a in dropped volumes.", "series", _MEAN
    ),
    "whitened": Output(
        "timeseries",
        "The denoised series, prewhitened and standardised.",
        "series",
        _MEAN | {"desc": "whitened"},
    ),
    "volumes": Output("volumes", "Each volume: kept, or why it was dropped."),
    # For each session.
    "correlation": Output(
        "relmat",
        "Pearson's correlations of the denoised series, neither whitened nor shrunk. "
        "Use this matrix for statistics.",
        "matrix",
        {"stat": "pearsoncorrelation", "desc": "denoised"},
    ),
    "whitened_correlation": Output(
        "relmat",
        "Correlations of the whitened series; Kendall's tau-b is given as sin(pi tau / 2).",
        "matrix",
    ),
    "regions": Output("dseg", "The voxels of each region.", entities={"desc": "regions"}),
    "places": Output("places", "Each region's name, place, coverage and network."),
    "arrays": Output(
        "arrays",
        "Matrices and tables that have no file of their own. Read them with cord_fmri.",
        "file",
        extension=".npz",
    ),
    # For each session and method.
    "nodes": Output("nodes", "Each region's cluster; n/a for an unusable region."),
    "labels": Output("labels", "Each region's cluster from 0; -1 if it is unusable.", "array"),
    "half_labels": Output("halflabels", "The labels in each half of the series.", "array"),
    "estimate": Output("relmat", "This method's estimate of the correlation matrix.", "matrix"),
    "clusters": Output("dseg", "Each cluster's name, colour, size and network."),
    "fsleyes_colours": Output("dseg", "A look-up table for FSLeyes.", "file", extension=".lut"),
    "workbench_colours": Output("dseg", "A label list for Workbench.", "file", extension=".txt"),
    "unshrunk": Output("unshrunk", "The matrix that this estimate was shrunk from.", "matrix"),
    "crossvalidation": Output(
        "crossvalidation",
        "Held-out loss within this session, and its standard error, against the threshold.",
    ),
    "networks": Output(
        "networks",
        "Each network's size in regions, its mean Fisher z within itself and with the other "
        "networks, and its segregation.",
    ),
    "network_matrix": Output("netmat", "Mean Fisher z within and between networks.", "matrix"),
    "participation": Output("participation", "Each region's participation coefficient."),
    "confidence": Output(
        "probseg",
        "The chance that a vertex has the same network in another such scan.",
        "file",
        {"desc": "confidence"},
    ),
    "map": Output("map", "A map's values at each vertex, told apart by `stat`.", "array"),
    # For each subject.
    "reproducibility": Output("reproducibility", "How well each method predicts each retest."),
    "loss": Output("loss", "Retest loss against the number of clusters."),
    "dice": Output(
        "dice", "Each cluster's one-to-one match in the retest, and Dice's coefficient of the two."
    ),
    "agreement": Output(
        "agreement", "For each region, Dice's coefficient of its cluster and its retest cluster."
    ),
    "duration": Output("duration", "Scores on the last retest against the minutes of data fitted."),
    # For the cohort.
    "group": Output("group", "Who is in the group, who is not, and why.", "file", {}, ".json"),
    "template": Output(
        "template", "The cohort's networks and mean matrix, for --template.", "file", {}, ".npz"
    ),
    "scores": Output("scores", "Every subject's scores and quality figures."),
    "quality": Output("quality", "The quality figures of every subject's every session."),
    "network_icc": Output(
        "netmat", "ICC(2,1) of the mean Fisher z of each two networks.", "matrix", {"stat": "icc"}
    ),
    "comparisons": Output(
        "comparisons", "Each method minus its rivals, paired by subject, with 95% t intervals."
    ),
    "individuality": Output("individuality", "ARI with one's own retest and with other people's."),
    "identity": Output(
        "identity",
        "The correlation of each retest's matrix with its owner's first session, and with the "
        "other person's that it resembles most.",
    ),
    "reliability": Output("reliability", "Reliability of the networks and of the matrices."),
    "icc": Output(
        "relmat",
        "ICC(2,1) of each denoised correlation, between the first session and its retest.",
        "matrix",
        {"stat": "icc"},
    ),
    "qcfc": Output(
        "relmat",
        "Pearson's r of each denoised correlation with mean FD, over the subjects with a retest. "
        "It is taken in the session, or the part of a lone session, that was clustered.",
        "matrix",
        {"stat": "qcfc"},
    ),
    "probability": Output(
        "probseg", "For each region, the share of people who have it in each network.", "matrix"
    ),
    "variability": Output(
        "variability",
        "For each region, the chance that its network differs between two people, and between "
        "two scans of one person.",
    ),
    # For each contrast.
    "tests": Output("tests", "The contrast's effect on each network measure."),
    "design": Output("design", "The contrast's design matrix, a row a scan."),
    "balance": Output("balance", "Each tested scan's group, head motion and amount of data."),
    "means": Output(
        "means", "Each level's adjusted mean of each network measure, with its 95% interval."
    ),
    "sample": Output(
        "sample", "The tested people: their number, covariates, motion and minutes, by level."
    ),
    "edges": Output("edges", "The contrast's effect on each edge."),
    "vertices": Output("vertices", "The contrast's effect on vertices' membership of networks."),
}
# A subject's outputs that are always in `arrays.npz`, and are also files with --outputs all.
PACKED = frozenset(
    {"whitened", "whitened_correlation", "regions", "estimate", "unshrunk", "crossvalidation"}
    | {"network_matrix", "participation", "loss", "dice", "agreement", "duration"}
)
# The records, each of which lists the files of one result with their checksums.
RECORD, GROUP_RECORD, CONTRAST_RECORD = "_reproducibility.json", "_group.json", "_tests.json"
OUTDATED = "outdated"  # the folder for superseded results and pages
# What BIDS asks of a dseg's sidecar. Its space is seldom one of the standard templates.
DSEG_SIDECAR = {
    "SpatialReference": "orig",
    "size": {"Description": "Regions in the cluster."},
    "network": {"Description": "The atlas network that holds most of the cluster."},
    "network_dice": {"Description": "Dice's coefficient of the cluster and that network."},
}


def inherited_sidecars() -> dict[str, dict[str, object]]:
    """The sidecars at the top of the folder, which describe every subject's standard tables."""
    sidecars: dict[str, dict[str, object]] = {}
    for name in ("volumes", "correlation", "nodes", "networks", "clusters"):
        output = OUTPUTS[name]
        file = f"{stem(output.entities)}_{output.suffix}.json".lstrip("_")
        sidecars[file] = {"Description": output.description}
    sidecars["dseg.json"] |= DSEG_SIDECAR
    return sidecars


def not_yet_bids() -> list[str]:
    """The patterns of `.bidsignore`."""
    patterns = ["*.html", "figures", "logs", "group", OUTDATED, f"*_{OUTDATED}.json"]
    patterns += ["*_dseg.dlabel.*", "*_dseg.label.gii", "*_hash-*", "*dseg.lut", "*dseg.txt"]
    suffixes = [output.suffix for output in OUTPUTS.values() if output.layout != "array"]
    return patterns + [f"*{suffix}.*" for suffix in dict.fromkeys(suffixes) if suffix != "dseg"]
