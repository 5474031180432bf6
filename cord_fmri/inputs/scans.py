"""A run and the files that belong to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cord_fmri.files.stamps import Stamp, stamp
from cord_fmri.inputs.kinds import (
    PREPROCESSED,
    VOLUME_EXTENSIONS,
    is_gifti,
    is_image,
    right_hemisphere,
    sounds_cleaned,
)
from cord_fmri.inputs.names import ATLAS_KEYS, BidsFile, Entities, acquisition, as_label, without
from cord_fmri.inputs.sidecars import repetition_time, with_timing
from cord_fmri.inputs.spaces import space_of

JOINS_RUNS = "it joins runs that are used one by one"


@dataclass(frozen=True)
class Source:
    """The files that extraction reads: an image and its brain mask, or a table of series."""

    data: Stamp
    mask: Stamp | None = None
    right: Stamp | None = None  # the other hemisphere, if `data` is the left of a GIFTI pair

    @property
    def extracted(self) -> bool:
        return not is_image(self.data.path)


def source_of(path: Path, mask: Stamp | None) -> Source:
    return Source(stamp(path), mask, stamp(right_hemisphere(path)) if is_gifti(path) else None)


@dataclass(frozen=True)
class Scan:
    """The files of one run, and what is stated about it.

    Attributes
    ----------
    entities : dict
        The entities that name its outputs, such as "sub", "ses" and "task".
    repetition_time : float
        In seconds.
    cleaned : bool
        Whether another pipeline has denoised it, so that `--denoise` does not apply.
    files : list of pathlib.Path
        The image or the series, then its mask and its tables.
    """

    entities: Entities
    source: Source
    repetition_time: float
    confounds: Stamp | None = None  # if `cleaned`, XCP-D's motion table
    confounds_sidecar: Stamp | None = None
    cleaned: bool = False
    # What the pipeline that cleaned it recorded:
    outliers: Stamp | None = None
    design: Stamp | None = None  # XCP-D's table of the regressors that it removed
    stated_regressors: int = 0
    stated_mean_fd: float | None = None
    stated_dummy: int = 0
    stated_scrubbed: int = 0

    @property
    def extracted(self) -> bool:
        return self.source.extracted

    @property
    def files(self) -> list[Path]:
        stamps = (self.source.data, self.source.right, self.source.mask)
        tables = (self.confounds, self.outliers, self.design)
        return [file.path for file in (*stamps, *tables) if file]


def output_entities(file: BidsFile, atlas: str) -> dict[str, str]:
    """The entities of a scan's outputs, with labels that the BIDS validator accepts.

    Outputs have a desc of their own, so the input's moves to rec, which keeps the results of two
    cleanings apart.
    """
    entities = without(file.entities, *ATLAS_KEYS, "cohort", "hemi", "stat", "desc")
    entities["atlas"] = atlas
    if "space" in entities:
        entities["space"] = space_of(file.entities)
    if (desc := file.entities.get("desc", PREPROCESSED)) != PREPROCESSED:
        entities["rec"] = f"{entities['rec']}+{desc}" if "rec" in entities else desc
    return {key: label if label.isalnum() else as_label(label) for key, label in entities.items()}


def bids_scan(
    file: BidsFile, neighbours: Sequence[BidsFile], root: Path, atlas: str, tr: float | None
) -> Scan:
    """An image or a table of series, with what its pipeline wrote beside it."""
    entities, acquired = output_entities(file, atlas), acquisition(file.entities)
    metadata = with_timing(file, neighbours, root)
    seconds = repetition_time(metadata, file.path, tr)

    def beside(suffix: str, desc: str | None = None, ending: str = ".tsv") -> Stamp | None:
        wanted = acquired | ({"desc": desc} if desc else {})
        return _companion(neighbours, wanted, suffix, (ending,))

    def confounds(ending: str) -> Stamp | None:
        current = beside("timeseries", "confounds", ending)
        return current or beside("regressors", "confounds", ending)  # as older fMRIPrep names it

    mask = None
    if file.extension in VOLUME_EXTENSIONS:
        wanted = {**file.entities, "desc": "brain"}
        mask = _companion(neighbours, wanted, "mask", VOLUME_EXTENSIONS)
    source = source_of(file.path, mask)
    if not source.extracted:
        table = confounds(".tsv")
        if table or not sounds_cleaned(file.entities.get("desc", "")):
            return Scan(entities, source, seconds, table, confounds(".json"))

    def stated(name: str) -> float | None:
        value = metadata.get(name)
        return value if isinstance(value, int | float) and 0 <= value < 1e9 else None

    regressors = metadata.get("confoundregressors")
    return Scan(
        entities,
        source,
        seconds,
        confounds=beside("motion") or beside("motion", "filtered"),
        cleaned=True,
        design=beside("design", "preproc") or beside("design"),
        outliers=beside("outliers"),
        stated_regressors=len(regressors) if isinstance(regressors, list) else 0,
        stated_mean_fd=stated("meanframewisedisplacement"),
        stated_dummy=int(stated("numberofvolumesdiscardedbynonsteadystatesdetector") or 0),
        stated_scrubbed=int(stated("numberofvolumesdiscardedbymotionscrubbing") or 0),
    )


def _companion(
    files: Sequence[BidsFile], entities: Entities, suffix: str, endings: tuple[str, ...]
) -> Stamp | None:
    """A file of this very acquisition. Its echoes may share one, but runs never do."""
    for wanted in (entities, without(entities, "echo"), without(entities, "echo", "part")):
        for file in files:
            if file.suffix == suffix and file.extension in endings and file.entities == wanted:
                return stamp(file.path)
    return None
