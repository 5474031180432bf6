"""Region means of a run, read a volume at a time so that the run is never in memory."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Floats, ratio
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas import Atlas, load_atlas, on_mesh
from cord_fmri.inputs.atlas_files import WHAT_SUITS, resolve_atlas
from cord_fmri.inputs.cifti import Grayordinates, locate_grayordinates
from cord_fmri.inputs.geometry import resampled
from cord_fmri.inputs.images import Grid, read_volume
from cord_fmri.inputs.settings import Regions
from cord_fmri.inputs.streams import Stream, open_stream
from cord_fmri.signals.regions import Membership, from_places, membership

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RawSeries:
    rois: pd.DataFrame
    values: Floats  # volumes x regions; NaN for a region with no usable voxel
    coverage: Floats  # the share of each region that is in view, in the mask and has signal
    members: Membership | None
    remarks: tuple[str, ...] = ()  # notes for the user on what was inferred from the data


def extract_timeseries(
    bold: Any,
    atlas: str | os.PathLike[str] = "Power264",
    mask: Any = None,
    *,
    radius: float | None = None,
) -> pd.DataFrame:
    """Average a run's voxels within each region of an atlas, without any cleaning.

    Parameters
    ----------
    bold : path or nibabel image
        A 4D NIfTI image, or the path of a ``.dtseries.nii`` file or of a GIFTI pair's left
        file. NIfTI and CIFTI files are read in pieces, so they need not fit in memory.
    atlas : str or path, default "Power264"
        "Power264", "Seitzman300", "Dosenbach160" or one of "Schaefer100x7" to "Schaefer400x17";
        or the path of a table of coordinates, a label image, a ``.dlabel.nii`` file or a left
        ``.label.gii`` file. It must be in the space of `bold`, on any grid.
    mask : path or nibabel image, optional
        Only a NIfTI image's voxels in this 3D mask are averaged. By default all are.
    radius : float, optional
        The radius of every sphere, in mm. By default it is the table's ``radius`` column, or
        else 5.

    Returns
    -------
    pandas.DataFrame of shape (n_volumes, n_regions)
        The means under the regions' names; NaN for a region with no usable voxel.
        ``attrs["coverage"]`` gives each name the share of its region that is in view, in the
        mask, never NaN and not zero throughout.

    Raises
    ------
    InputError
        If a file is damaged or of the wrong kind.

    Examples
    --------
    >>> import nibabel, numpy
    >>> from cord_fmri import extract_timeseries
    >>> affine = nibabel.affines.from_matvec(4 * numpy.eye(3), [-80, -112, -64])
    >>> bold = nibabel.Nifti1Image(numpy.ones((41, 48, 38, 10)), affine)
    >>> series = extract_timeseries(bold, "Power264")
    >>> series.shape
    (10, 264)
    >>> series.attrs["coverage"]["ROI001"]
    1.0
    """
    if not isinstance(atlas, str | os.PathLike):
        raise InputError(f"Give the atlas as a name or a path, not {type(atlas).__name__}.")
    if radius is not None and not radius > 0:
        raise InputError(f"The radius must be above 0 mm, not {radius}.")
    loaded = load_atlas(resolve_atlas(Regions(os.fspath(atlas), radius=radius)))
    run = open_stream(_as_source(bold))
    if radius and loaded.files.kind != "spheres":
        _log.warning(f"`radius` has no effect, since atlas {atlas} is not made of spheres.")
    if mask is not None and not isinstance(run.grid, Grid):
        _log.warning(f"`mask` has no effect, since {run.name} is not a NIfTI image.")
    raw = region_means(run, loaded, _as_source(mask))
    frame = pd.DataFrame(raw.values, columns=raw.rois["name"].tolist())
    frame.attrs["coverage"] = dict(zip(frame.columns, raw.coverage.tolist(), strict=True))
    return frame


def region_means(run: Stream, atlas: Atlas, mask: Any = None) -> RawSeries:
    if not atlas.files.suits(surface=not isinstance(run.grid, Grid)):
        raise InputError(f"{run.name} does not suit atlas {atlas.files.name}. {WHAT_SUITS}")
    if not isinstance(run.grid, Grid):
        return _surface_means(run, run.grid, on_mesh(atlas, run.grid, run.name))
    rois, members = membership(atlas, run.grid)
    if mask is not None:
        members = members.only(in_mask(mask, run.grid)[members.voxels])
    means, members, silent = _stream_means(run.pieces, run.scale, members, run.volumes)
    return RawSeries(rois, means, _coverage(members.only(~silent)), members)


def in_mask(mask: Any, grid: Grid) -> Flags:
    """Tell for each voxel of a stored volume whether a mask, on any grid, holds it."""
    values, mask_grid = read_volume(mask)
    return resampled((np.abs(values) > 0).view(np.uint8), mask_grid, grid).ravel(order="F") > 0


def _stream_means(
    volumes: Callable[[], Iterator[NDArray[Any]]],
    scale: Callable[[NDArray[Any]], NDArray[Any]],
    members: Membership,
    count: int,
) -> tuple[Floats, Membership, Flags]:
    """Compute the means, the voxels they are of, and which of those are zero throughout.

    A voxel that is ever NaN is left out of all volumes, since a mean that lost it for one volume
    would jump. That takes a second pass only if the first volume does not show them all.
    """
    means = np.full((count, len(members.sizes)), np.nan)
    broken = np.zeros(len(members.voxels), dtype=bool)
    silent = None
    for time, volume in enumerate(volumes()):
        if silent is None:
            first = scale(volume.take(members.voxels))
            if not has_signal(first).any():
                continue
            members = members.only(np.isfinite(first))
            silent = np.flatnonzero(first[np.isfinite(first)] == 0)
            broken = broken[: len(members.voxels)]
            filled, starts, sizes = np.unique(
                members.regions, return_index=True, return_counts=True
            )
        values = volume.take(members.voxels)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.add.reduceat(values, starts, dtype=float)
        if np.isfinite(sums).all():
            means[time, filled] = scale(sums / sizes)
            silent = silent[scale(values[silent]) == 0]
        elif has_signal(values).any():  # a blank volume stays a gap
            broken |= ~np.isfinite(values)
    if broken.any():
        return _stream_means(volumes, scale, members.only(~broken), count)
    flags = np.full(len(members.voxels), silent is None)
    if silent is not None:
        flags[silent] = True
    return means, members, flags


def has_signal(values: NDArray[Any]) -> Flags:
    return np.asarray(np.isfinite(values) & (values != 0))


def _surface_means(
    run: Stream, models: Grayordinates, atlas: Atlas, gaps: Flags | None = None
) -> RawSeries:
    """Average a surface run's vertices by region, reading a block of vertices at a time.

    Blank volumes, the `gaps`, show only at the end. If they hold NaN, they take a second pass.
    """
    from scipy.sparse import csr_array

    assert atlas.places is not None
    count, (width,) = run.volumes, models.shape
    found = locate_grayordinates(atlas.grid, models, run.name)
    members = from_places(models, atlas.places, found, len(atlas.rois))
    region_of = np.full(width, -1)
    region_of[members.voxels] = members.regions
    sums = np.zeros((len(atlas.rois), count))
    finite, signal = np.zeros((2, width), dtype=bool)
    filled = np.zeros(count, dtype=bool)
    span = slice(0)
    for block in map(run.scale, run.pieces()):
        span = slice(span.stop, span.stop + len(block))
        if gaps is not None:
            block = np.where(gaps, 0, block)
        if not filled.all():
            filled |= has_signal(block[region_of[span] >= 0]).any(axis=0)
        finite[span], signal[span] = np.isfinite(block).all(axis=1), block.any(axis=1)
        rows = np.flatnonzero(finite[span] & (region_of[span] >= 0))
        entries = (np.ones(len(rows)), (region_of[span][rows], rows))
        sums += csr_array(entries, (len(sums), len(block))) @ block.astype(float)
    if gaps is None and not (filled.all() or finite.all()):
        return _surface_means(run, models, atlas, ~filled)
    members = members.only(finite[members.voxels])
    means = np.where(filled[:, None], ratio(sums.T, members.counts()), np.nan)
    return RawSeries(atlas.rois, means, _coverage(members.only(signal[members.voxels])), members)


def _coverage(members: Membership) -> Floats:
    return members.counts() / np.maximum(members.sizes, 1)


def _as_source(source: Any) -> Any:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if source is not None and not hasattr(source, "dataobj"):
        raise InputError(f"Give a path or a nibabel image, not {type(source).__name__}.")
    return source
