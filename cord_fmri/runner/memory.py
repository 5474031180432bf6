"""How much memory an analysis will need, judged from headers before anything is allocated."""

import math
from bisect import bisect_right

from cord_fmri.analysis.subject.request import Request
from cord_fmri.clustering.validation import MAX_STABLE_VARIABLES
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.cifti import open_series
from cord_fmri.inputs.images import grid_of, open_image
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan
from cord_fmri.runner.resources import LIBRARIES_MB
from cord_fmri.signals.extracted import series_shape
from cord_fmri.signals.regions import membership

# Copies alive at the peak: of the series, and of a volume of an image.
SERIES_COPIES, VOLUME_COPIES = 10, 4
# Matrices that one fit works with, and that each session's results hold until they are written.
WORKING_MATRICES, SESSION_MATRICES = 20, 14


def fitted_sessions(request: Request) -> int:
    """The sessions, with the parts of a lone one, or the one that training sessions make."""
    runs = request.analysis.runs
    if (count := len({run.entities.get("ses") for run in runs})) == 1:
        return 1 + max(len(runs), 2)
    return count + (len(request.settings.fitting.train_sessions) > 1)


def process_megabytes(request: Request, allowed: int, threads: int) -> int:
    """The peak of one process. An analysis that needs more than is allowed is refused."""
    analysis, options = request.analysis, request.settings.fitting
    lengths, widths, pieces = zip(*(_shape(run, analysis) for run in analysis.runs), strict=True)
    volumes = sum(lengths)
    count = max(widths)
    voxelwise = analysis.atlas.kind == "voxels"
    where = analysis.runs[0].source.data.path.parent
    sessions = fitted_sessions(request)
    is_refitted = sessions > len({run.entities.get("ses") for run in analysis.runs})
    rows = volumes * (2 if is_refitted else 1)

    def megabytes(count: int) -> int:
        fitting = 8 * (WORKING_MATRICES + SESSION_MATRICES * sessions) * count**2
        if voxelwise:
            from cord_fmri.clustering.cord import fit_memory  # late: it loads numba

            alpha = "cv" if options.alpha == "cv" and not options.n_clusters else "theory"
            fitting = fit_memory(volumes, count, options.correlation, alpha, threads)
        arrays = 8 * (SERIES_COPIES * rows * count + VOLUME_COPIES * max(pieces))
        return LIBRARIES_MB + int(fitting + arrays) // 2**20

    if count > MAX_STABLE_VARIABLES and not voxelwise:
        raise InputError(
            f"{where}: the atlas has {count:,} regions, past the limit of "
            f"{MAX_STABLE_VARIABLES:,}. Use fewer, or --voxelwise with a mask."
        )
    if megabytes(count) > allowed:
        unit = "voxels" if voxelwise else "regions"
        most = bisect_right(range(1, count), allowed, key=megabytes)
        remedy = f"; {most:,} {unit} would fit" if most else ""
        raise InputError(
            f"{where}: {count:,} {unit} by {volumes:,} volumes need about {megabytes(count):,} MB "
            f"of memory, and this job may use {allowed:,} MB{remedy}. Raise --mem-mb or the job's "
            f"memory, or use fewer {unit}."
        )
    return megabytes(count)


def _shape(run: Scan, analysis: Analysis) -> tuple[int, int, int]:
    """Volumes, regions, and the values in a piece of the image."""
    path = run.source.data.path
    if run.extracted:
        return *series_shape(path, analysis.atlas), 0
    atlas = load_atlas(analysis.atlas)
    if atlas.files.kind == "cifti":
        return open_series(path)[0].shape[4], len(atlas.rois), 2**20
    image = open_image(path)
    rois = (
        membership(atlas, grid_of(image, path))[0] if atlas.files.kind == "voxels" else atlas.rois
    )
    return math.prod(image.shape[3:]), len(rois), math.prod(image.shape[:3])
