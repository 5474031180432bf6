"""Everything a user can choose. Each step is given only its own part, so the cache of one step
outlives a change to another's options."""

from dataclasses import dataclass
from pathlib import Path

from cord_fmri.inputs.names import same_label

STRATEGIES = ("simple", "simple+gsr", "36P", "acompcor", "motion", "none")
WHITENING_MODES = ("shared", "per-roi", "none")
CORRELATIONS = ("kendall", "pearson")
OUTPUTS = ("standard", "all")
MAP_TEMPLATES = ("Yeo17", "Yeo7")
SHORTEST_TR, LONGEST_TR = 0.01, 60.0  # outside these, a repetition time is not in seconds


@dataclass(frozen=True)
class Selection:
    sessions: tuple[str, ...] = ()  # the first is clustered; the others are its retests
    tasks: tuple[str, ...] = ()
    space: str | None = None
    # Entities and the labels allowed for each: "" allows its absence and "*" any label.
    filters: tuple[tuple[str, tuple[str, ...]], ...] = ()
    bold_desc: str = "preproc"
    tr: float | None = None  # in seconds, for scans whose own is not stated

    def has_task(self, task: str) -> bool:
        return not self.tasks or any(same_label(wanted, task) for wanted in self.tasks)


@dataclass(frozen=True)
class Regions:
    atlas: str | None = None  # a name or an absolute path; None takes what suits the input
    table: Path | None = None
    radius: float | None = None  # in mm; None takes the atlas's own, or else 5
    voxelwise: bool = False
    map: str | None = None  # one of MAP_TEMPLATES or an absolute path


@dataclass(frozen=True)
class Cleaning:
    """How a run is cleaned. Each is the command's option of that name.

    Parameters
    ----------
    denoise : {"simple", "simple+gsr", "36P", "acompcor", "motion", "none"}, default "simple"
        The confounds to remove.
    high_pass : float, default 1/128
        Slower drifts are removed, in Hz.
    fd_thresh : float, default 0.5
        Volumes that moved more are censored, in mm; 0 censors none.
    dummy_scans : int or "auto", default "auto"
        Volumes to drop from the start, or those that fMRIPrep flagged.
    min_coverage : float, default 0.5
        A region with a smaller share of usable voxels is left out.
    min_time : float, default 120
        A session with fewer seconds left is skipped.
    prewhiten : {"shared", "per-roi", "none"}, default "shared"
        One whitening filter for the run, one for each region, or none.
    low_pass : float, optional
        Faster signal is removed, in Hz.
    confounds : tuple of str, default ()
        Further columns to remove, by name or pattern.

    Examples
    --------
    >>> Cleaning(denoise="36P").fd_thresh
    0.5
    """

    denoise: str = "simple"
    high_pass: float = 1 / 128
    fd_thresh: float = 0.5
    dummy_scans: int | str = "auto"
    min_coverage: float = 0.5
    min_time: float = 120.0
    prewhiten: str = "shared"
    low_pass: float | None = None
    confounds: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fitting:
    """How networks are found. Each is the command's option of that name.

    Parameters
    ----------
    correlation : {"kendall", "pearson"}, default "kendall"
        The measure of the whitened series' correlation.
    alpha : "cv", "theory" or float, default "cv"
        CORD's threshold.
    n_clusters : int, optional
        By default it is chosen from the data.
    random_seed : int, default 0
        Seeds every random choice.
    template : "atlas", "none" or str, optional
        Or the path of a template's file. By default the atlas's networks, if it has any.
    train_sessions : tuple of str, default ()
        Labels of sessions to cluster together.
    methods : tuple of str, optional
        Among "template", "stable" and "CORD". By default all; an empty tuple fits none.

    Examples
    --------
    >>> Fitting(n_clusters=7).correlation
    'kendall'
    """

    correlation: str = "kendall"
    alpha: float | str = "cv"
    n_clusters: int | None = None
    random_seed: int = 0
    template: str | None = None
    train_sessions: tuple[str, ...] = ()
    methods: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Hypothesis:
    """What the group level tests."""

    model: str | None = None
    contrast: tuple[str, ...] = ()
    participants_file: Path | None = None
    n_permutations: int = 5000
    change: tuple[str, ...] = ()  # two sessions; the later minus the earlier is tested
    random_seed: int | None = None  # None takes that of the participant level
    family: str | None = None  # a column that relatives share, or "none"; None looks for one
    reference: tuple[tuple[str, str], ...] = ()  # pairs of a factor and its reference level
    where: str | None = None  # a condition on the covariates, which picks the sample
    contrast_name: str | None = None
    nbs_p: float = 0.001  # an edge with a smaller p may join a component


@dataclass(frozen=True)
class Running:
    """Options that change no table."""

    nprocs: int | None = None
    mem_mb: int | None = None
    work_dir: Path | None = None
    reports: bool = True
    verbose: bool = False


@dataclass(frozen=True)
class Settings:
    bids_dir: Path
    out_dir: Path
    subjects: tuple[str, ...] = ()
    selection: Selection = Selection()
    regions: Regions = Regions()
    cleaning: Cleaning = Cleaning()
    fitting: Fitting = Fitting()
    running: Running = Running()
    hypothesis: Hypothesis = Hypothesis()
    outputs: str = "standard"  # one of OUTPUTS


@dataclass(frozen=True)
class ClusterOptions:
    """The options of `cord_cluster`."""

    table: Path
    retest: Path | None
    output: Path | None
    input: str
    header: bool | None
    transpose: bool | None
    keep: list[str]
    ignore: list[str]
    drop_incomplete_rows: bool
    prewhiten: bool
    method: str  # a key of METHODS
    correlation: str
    alpha: float | str
    n_clusters: int | None
    n_samples: int | None
    random_seed: int
    nprocs: int | None

    @property
    def paths(self) -> list[Path]:
        return [self.table, self.retest] if self.retest else [self.table]
