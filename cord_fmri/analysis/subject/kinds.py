"""The kinds of analysis. Each gives a function for every node of the participant workflow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.analysis.subject import maps, memory, voxelwise
from cord_fmri.analysis.subject.files import analysis_files
from cord_fmri.analysis.subject.fitting import fit_session
from cord_fmri.analysis.subject.map_files import map_files
from cord_fmri.analysis.subject.scores import score_regions
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.signals.dense import Reading, denoise_dense
from cord_fmri.signals.raw_cache import raw_series
from cord_fmri.signals.runs import denoise_run, prewhiten_run
from cord_fmri.signals.sessions import arrange

Tables = dict[str, pd.DataFrame]
Skipped = dict[str, str]  # runs and sessions, with the reason


@dataclass(frozen=True)
class Kind:
    """The steps of an analysis. What passes between them is the kind's own affair."""

    unit: str  # what is labelled, in the plural
    extract: Callable[[Scan, AtlasFiles, Path | None], Any]  # gives the raw series
    denoise: Callable[[Scan, Any, Cleaning, pd.DataFrame | None], Any]  # gives a run
    prewhiten: Callable[[Any, Cleaning], Any]
    # Takes the runs, the labels of the required and the training sessions, and whether to split a
    # lone session.
    arrange: Callable[..., tuple[list[Any], Skipped]]
    fit: Callable[[Any, Fitting, AtlasFiles, int], Any]  # one session, with so many threads
    score: Callable[[list[Any], list[Any]], Tables]  # the sessions and their fits
    # Gives the content of each file, by its path from the output folder.
    files: Callable[[Analysis, list[Any], list[Any], Tables, Skipped], dict[str, bytes]]
    size: Callable[[Analysis], memory.Size]  # from headers alone
    peak_bytes: Callable[[Analysis, memory.Size, int], int]  # with so many threads
    most_at_once: int = 1000  # runs or sessions that are worked on side by side


REGIONS = Kind(
    "regions",
    lambda scan, atlas, cache: raw_series(scan.source, atlas, cache),
    denoise_run,
    prewhiten_run,
    arrange,
    fit_session,
    score_regions,
    analysis_files,
    memory.regions_size,
    memory.regions_bytes,
)
VOXELS = replace(
    REGIONS,
    unit="voxels",
    fit=voxelwise.fit_voxels,
    score=voxelwise.score_voxels,
    size=memory.voxels_size,
    peak_bytes=memory.voxels_bytes,
)
MAPS = Kind(
    "vertices",
    lambda scan, template, cache: Reading(scan.source, template, cache),
    denoise_dense,
    prewhiten_run,  # of the patches alone, for the effective sample size
    maps.arrange_maps,
    lambda session, *_: maps.fit_session_map(session),
    maps.score_maps,
    map_files,
    maps.map_size,
    maps.map_bytes,
    most_at_once=2,  # or memory would grow with the CPUs, by a whole run each
)
_BY_ATLAS = {"voxels": VOXELS, "map": MAPS}


def kind_of(atlas: AtlasFiles | None) -> Kind:
    return _BY_ATLAS.get(atlas.kind, REGIONS) if atlas else REGIONS
