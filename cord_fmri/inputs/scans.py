"""A run: the files that belong to it, and what its sidecars state."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json
from cord_fmri.files.stamps import Stamp, stamp
from cord_fmri.inputs import names
from cord_fmri.inputs.names import VOLUME_EXTENSIONS, BidsFile, Entities, acquisition, without
from cord_fmri.inputs.settings import LONGEST_TR, SHORTEST_TR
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
        return not names.is_image(self.data.path)


def source_of(path: Path, mask: Stamp | None) -> Source:
    data = stamp(path)
    return Source(data, mask, stamp(names.right_hemisphere(path)) if names.is_gifti(path) else None)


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
    """Give the entities of a scan's outputs, with labels that the BIDS validator accepts.

    Outputs have a desc of their own, so the input's moves to rec, which keeps the results of two
    cleanings apart.
    """
    entities = without(file.entities, *names.ATLAS_KEYS, "cohort", "hemi", "stat", "desc")
    entities["atlas"] = atlas
    if "space" in entities:
        entities["space"] = space_of(file.entities)
    if file.desc not in ("", names.PREPROCESSED):
        entities["rec"] = f"{entities['rec']}+{file.desc}" if "rec" in entities else file.desc
    return {key: text if text.isalnum() else names.as_label(text) for key, text in entities.items()}


def bids_scan(
    file: BidsFile, neighbours: Sequence[BidsFile], root: Path, atlas: str, tr: float | None
) -> Scan:
    """Gather what a pipeline wrote beside an image or a table of series."""
    entities, metadata = output_entities(file, atlas), bids_metadata(file, neighbours, root)
    seconds, acquired = repetition_time(metadata, file.path, tr), acquisition(file.entities)
    paths = {}
    for other in neighbours:
        tail = f"{other.desc}_{other.suffix}{other.extension}"
        paths[tail, frozenset(without(other.entities, "desc").items())] = other.path

    def beside(*tails: str, shared: Entities = acquired) -> Stamp | None:
        """Find a file by its desc, suffix and extension. Echoes may share one, but runs never."""
        for tail in tails:
            for wanted in (shared, without(shared, "echo"), without(shared, "echo", "part")):
                if path := paths.get((tail, frozenset(wanted.items()))):
                    return stamp(path)
        return None

    masks = ("brain_mask.nii", "brain_mask.nii.gz") if file.extension in VOLUME_EXTENSIONS else ()
    source = source_of(file.path, beside(*masks, shared=without(file.entities, "desc")))
    if not source.extracted:
        # Older versions of fMRIPrep write regressors.
        table = beside("confounds_timeseries.tsv", "confounds_regressors.tsv")
        if table or not names.sounds_cleaned(file.desc):
            sidecar = beside("confounds_timeseries.json", "confounds_regressors.json")
            return Scan(entities, source, seconds, table, sidecar)

    def stated(name: str) -> float | None:
        value = metadata.get(name)
        return value if isinstance(value, int | float) and 0 <= value < 1e9 else None

    regressors = metadata.get("confoundregressors")
    return Scan(
        entities,
        source,
        seconds,
        confounds=beside("_motion.tsv", "filtered_motion.tsv"),
        cleaned=True,
        design=beside("preproc_design.tsv", "_design.tsv"),
        outliers=beside("_outliers.tsv"),
        stated_regressors=len(regressors) if isinstance(regressors, list) else 0,
        stated_mean_fd=stated("meanframewisedisplacement"),
        stated_dummy=int(stated("numberofvolumesdiscardedbynonsteadystatesdetector") or 0),
        stated_scrubbed=int(stated("numberofvolumesdiscardedbymotionscrubbing") or 0),
    )


def read_sidecar(path: Path) -> dict[str, Any]:
    """Read a sidecar's metadata, with names in lower case."""
    return {name.lower(): value for name, value in read_json(path).items()}


def bids_metadata(file: BidsFile, neighbours: Sequence[BidsFile], root: Path) -> dict[str, Any]:
    """Read a file's sidecars, and those of its scan's other images until one states the timing.

    fMRIPrep up to 20.1 states none for a dtseries or for ICA-AROMA's image, and XCP-D may state it
    for the denoised image alone.
    """
    metadata = _inherited(file, root)
    for other in neighbours:
        is_needed = other.suffix == "bold" and _timing(metadata) is None
        if is_needed and acquisition(other.entities) == acquisition(file.entities):
            metadata = _inherited(other, root) | metadata
    return metadata


def repetition_time(metadata: Mapping[str, Any], path: Path, default: float | None) -> float:
    """Give the TR in seconds. `default` is --tr, which never overrules a sidecar."""
    if (stated := _timing(metadata)) is None:
        if default:
            return default
        raise InputError(
            f"No sidecar gives the repetition time of {path}, and image headers are too often "
            'wrong to use. Give it in seconds: as "RepetitionTime" in its JSON sidecar, in a scan '
            "list's column tr or with --tr."
        )
    try:
        seconds = float(str(stated)) if "repetitiontime" in metadata else 1 / float(str(stated))
    except (ValueError, ArithmeticError):
        seconds = math.nan
    if not SHORTEST_TR <= seconds <= LONGEST_TR:
        raise InputError(
            f"The sidecar of {path} gives {stated!r:.40} for its timing. Set RepetitionTime to "
            f"a number of seconds from {SHORTEST_TR} to {LONGEST_TR:.0f}, such as 2.0."
        )
    return seconds


def _timing(metadata: Mapping[str, Any]) -> object:
    stated = metadata.get("repetitiontime", metadata.get("samplingfrequency"))
    return None if stated == "TR" else stated


def _inherited(file: BidsFile, root: Path) -> dict[str, Any]:
    """Merge a file's sidecars. Nearer and more specific ones win."""
    metadata: dict[str, Any] = {}
    for level in reversed(file.path.relative_to(root).parents):
        sidecars = names.files_like(root / level, "*.json")
        for sidecar in sorted(sidecars, key=lambda found: len(found.entities)):
            if sidecar.suffix == file.suffix and sidecar.entities.items() <= file.entities.items():
                metadata |= read_sidecar(sidecar.path)
    return metadata
