"""How much memory an analysis will need, judged from headers before anything is allocated."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from cord_fmri.clustering.cord import fit_memory
from cord_fmri.clustering.validation import MAX_STABLE_VARIABLES
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.images import grid_of, open_image
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.streams import stream_shape
from cord_fmri.signals.extracted import series_shape
from cord_fmri.signals.regions import membership

# Copies alive at the peak: of the series, and of a volume of an image.
SERIES_COPIES, VOLUME_COPIES = 10, 4
# Matrices that one fit works with, and that each session's results hold until they are written.
WORKING_MATRICES, SESSION_MATRICES = 20, 14


class Size(NamedTuple):
    volumes: int
    width: int  # regions, voxels or vertices
    piece: int  # values of an image that are read at a time


def joined(runs: Iterable[Size]) -> Size:
    volumes, widths, pieces = zip(*runs, strict=True)
    return Size(sum(volumes), max(widths), max(pieces))


def fitted_sessions(analysis: Analysis) -> int:
    """Count the sessions, with the parts of a lone one, or the one that training sessions make."""
    if (count := _count_sessions(analysis)) == 1:
        return 1 + max(len(analysis.runs), 2)
    return count + (len(analysis.settings.fitting.train_sessions) > 1)


def regions_size(analysis: Analysis) -> Size:
    size = joined(_run_size(run, analysis) for run in analysis.runs)
    if size.width > MAX_STABLE_VARIABLES:
        raise InputError(
            f"{analysis.runs[0].source.data.path.parent}: the atlas has {size.width:,} regions, "
            f"past the limit of {MAX_STABLE_VARIABLES:,}. Use fewer, or --voxelwise with a mask."
        )
    return size


def regions_bytes(analysis: Analysis, size: Size, threads: int) -> int:
    matrices = WORKING_MATRICES + SESSION_MATRICES * fitted_sessions(analysis)
    return _series_bytes(analysis, size) + 8 * matrices * size.width**2


def voxels_size(analysis: Analysis) -> Size:
    atlas, sizes = load_atlas(analysis.atlas), []
    for run in analysis.runs:
        image = open_image(path := run.source.data.path)
        voxels = membership(atlas, grid_of(image, path))[0]
        sizes.append(Size(math.prod(image.shape[3:]), len(voxels), math.prod(image.shape[:3])))
    return joined(sizes)


def voxels_bytes(analysis: Analysis, size: Size, threads: int) -> int:
    options = analysis.settings.fitting
    alpha = "cv" if options.alpha == "cv" and not options.n_clusters else "theory"
    fitting = fit_memory(size.volumes, size.width, options.correlation, alpha, threads)
    return _series_bytes(analysis, size) + int(fitting)


def _count_sessions(analysis: Analysis) -> int:
    return len({run.entities.get("ses") for run in analysis.runs})


def _series_bytes(analysis: Analysis, size: Size) -> int:
    is_refitted = fitted_sessions(analysis) > _count_sessions(analysis)
    rows = size.volumes * (2 if is_refitted else 1)
    return 8 * (SERIES_COPIES * rows * size.width + VOLUME_COPIES * size.piece)


def _run_size(run: Scan, analysis: Analysis) -> Size:
    path = run.source.data.path
    if run.extracted:
        return Size(*series_shape(path, analysis.atlas), 0)
    volumes, piece = stream_shape(path)
    return Size(volumes, len(load_atlas(analysis.atlas).rois), piece)
