"""How much memory an analysis will need, judged from headers before anything is allocated."""

import math

from cord_fmri.bids.plan import Analysis
from cord_fmri.bids.runs import Run
from cord_fmri.errors import InputError
from cord_fmri.signals.atlas import load_atlas
from cord_fmri.signals.images import open_image
from cord_fmri.tables.text import require_content

LIBRARIES_MB = 350
# Copies alive at the peak: of the series while they are pooled, of the matrix while it is fitted.
SERIES_COPIES, MATRIX_COPIES, VOLUME_COPIES = 12, 40, 4


def process_megabytes(analysis: Analysis, allowed: int) -> int:
    """The peak of one process. An analysis that needs more than is allowed is refused."""
    shapes = [_shape(run, analysis) for run in analysis.runs]
    volumes, regions = sum(shape[0] for shape in shapes), max(shape[1] for shape in shapes)
    values = SERIES_COPIES * volumes * regions + MATRIX_COPIES * regions**2
    values += VOLUME_COPIES * max(shape[2] for shape in shapes)
    needed = LIBRARIES_MB + math.ceil(8 * values / 2**20)
    if needed > allowed:
        raise InputError(
            f"{analysis.runs[0].source.data.path.parent}: {regions:,} regions by {volumes:,} "
            f"volumes need about {needed:,} MB of memory, and this job may use {allowed:,} MB. "
            "Raise --mem-mb or the job's allowance, or use fewer regions or runs."
        )
    return needed


def _shape(run: Run, analysis: Analysis) -> tuple[int, int, int]:
    """Volumes, regions, and the values in a piece of the image."""
    path = run.source.data.path
    if run.extracted:
        require_content(path)
        with path.open("rb") as file:
            head = file.read(2**21)
        lines = head.splitlines() or [b""]
        row = max(lines[:10], key=len)
        columns = (
            1 + max(row.count(mark) for mark in b"\t,") if b";" not in row else row.count(b";") + 1
        )
        return len(lines) * run.source.data.size // max(len(head), 1), columns, 0
    shape, regions = open_image(path).shape, len(load_atlas(analysis.atlas).rois)
    if analysis.atlas.kind == "cifti":
        return shape[0], regions, 2**20
    return math.prod(shape[3:]), regions, math.prod(shape[:3])
