"""Reading and cleaning the series of every vertex, for maps.

Volumes are censored, and the regression is set up, on the means of patches of cortex, by the code
that cleans regions. That regression is then applied to each vertex.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Flags, Integers, Singles, ratio
from cord_fmri.clustering.maps.series import condense, volumes_a_row
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas import completed
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.geometry import Geometry
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.scans import Scan, Source
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.inputs.streams import Stream, open_stream
from cord_fmri.inputs.templates import Template, load_template
from cord_fmri.signals.extraction import RawSeries, has_signal, in_mask
from cord_fmri.signals.raw_cache import raw_series
from cord_fmri.signals.regression import Regression
from cord_fmri.signals.runs import Run, denoise_run

PATCH_MM = 24  # cubes of this side cut the cortex into about as many patches as an atlas has
_FEWEST_SECONDS = 20  # about ten rows, once fast volumes are averaged
_VERTICES_AT_ONCE = 256  # so that a block stays in the processor's cache
_VOLUMES_AT_ONCE = 16  # a line of that cache; storing them singly takes as long as inflating them


@dataclass(frozen=True)
class Reading:
    """A run to be read. Denoising reads it, so that only one at a time is in memory."""

    source: Source
    template: AtlasFiles
    cache: Path | None


@dataclass(frozen=True)
class DenseSeries:
    template: Template
    values: Singles  # vertices x volumes; 0 for a vertex with no signal
    patches: RawSeries  # NaN in blank volumes


@dataclass
class Vertices:
    """A run's cleaned series, as the maps take them."""

    series: Singles  # rows x vertices
    seconds: float  # that the rows span


@dataclass(frozen=True, kw_only=True)
class DenseRun(Run):
    """A run whose regions are patches, with its vertices unless it is skipped."""

    reading: Reading
    template: Template
    vertices: Vertices | None

    def halves(self, cleaning: Cleaning) -> list[Run]:
        dense, halves = read_dense(self.reading), super().halves(cleaning)
        stored = np.split(_stored_volumes(dense, self), [len(halves[0].kept)])
        return [
            _with_vertices(*both, self.reading, dense) for both in zip(halves, stored, strict=True)
        ]


def denoise_dense(
    scan: Scan, reading: Reading, cleaning: Cleaning, confounds: pd.DataFrame | None = None
) -> DenseRun:
    read_dense.cache_clear()
    dense = read_dense(reading)
    run = denoise_run(scan, dense.patches, cleaning, confounds)
    return _with_vertices(run, _stored_volumes(dense, run), reading, dense)


@lru_cache(maxsize=1)  # a lone run is needed again, for its halves
def read_dense(reading: Reading) -> DenseSeries:
    source = reading.source
    run = open_stream(source.data.path)
    template = load_template(reading.template, run.grid, source.data.path)
    places = np.where(template.inside, template.geometry.places, -1)
    if source.mask and isinstance(run.grid, Grid):
        places[~in_mask(source.mask.path, run.grid)[places]] = -1
    values = np.zeros((len(places), run.volumes), np.float32)
    copying = _copying(run, places, values)
    if reading.template.beside and reading.cache:
        passes = iter([copying])  # a second pass, which NaN may need, copies nothing
        shared = replace(run, pieces=lambda: next(passes, None) or run.pieces())
        try:
            raw_series(source, reading.template.beside, reading.cache, shared)
        except InputError:  # the image's fault is met again here, and the atlas's in its analysis
            copying = _copying(run, places, values)
    for _ in copying:
        pass
    return DenseSeries(template, values, _patches(values, template.geometry))


def _copying(run: Stream, places: Integers, values: Singles) -> Iterator[NDArray[Any]]:
    """Pass on each piece of a run, after copying its part of the cortex into `values`."""
    vertices = np.flatnonzero(places >= 0)
    vertices = vertices[np.argsort(places[vertices])]
    wanted, start, batch = places[vertices], 0, []
    for volume, piece in enumerate(run.pieces()):
        if isinstance(run.grid, Grid):
            batch.append(run.scale(piece.take(wanted)))
            if len(batch) == _VOLUMES_AT_ONCE or volume + 1 == run.volumes:
                values[vertices, start : volume + 1] = np.array(batch, np.float32).T
                start, batch = volume + 1, []
        else:
            found = slice(*np.searchsorted(wanted, [start, start + len(piece)]))
            values[vertices[found]] = run.scale(piece[wanted[found] - start])
            start += len(piece)
        yield piece


def _patches(values: Singles, geometry: Geometry) -> RawSeries:
    """Average the patches. Blank volumes, and vertices that are NaN in others, become 0."""
    from scipy.sparse import csr_array

    filled = np.zeros(values.shape[1], dtype=bool)
    for block in _blocks(len(values)):
        if not filled.all():
            filled |= has_signal(values[block]).any(axis=0)
    values[:, ~filled] = 0
    low, high = values.min(axis=1), values.max(axis=1)
    usable: Flags = np.isfinite(low) & np.isfinite(high) & (low < high)
    values[~usable] = 0
    cubes = np.floor(geometry.points / PATCH_MM) @ [1, 2**10, 2**20]
    names, patch = np.unique(cubes, return_inverse=True)
    members = csr_array((usable.astype(np.float32), (patch, np.arange(len(patch)))))
    counts = np.bincount(patch, usable)
    means = np.where(filled[:, None], ratio((members @ values).T, counts), np.nan)
    table = completed(pd.DataFrame({"index": range(1, len(names) + 1), "name": None}))
    return RawSeries(table, means, (counts > 0).astype(float), None)


def _stored_volumes(dense: DenseSeries, run: Run) -> Integers:
    """Find each of the run's volumes in its image, from which XCP-D removes the censored."""
    stored = np.full(len(run.kept), -1)
    in_run, in_image = (np.isfinite(raw.values).any(axis=1) for raw in (run.raw, dense.patches))
    stored[in_run] = np.flatnonzero(in_image)
    return stored


def _with_vertices(run: Run, stored: Integers, reading: Reading, dense: DenseSeries) -> DenseRun:
    vertices = None
    if not run.skipped and run.seconds < _FEWEST_SECONDS:
        run = replace(run, skipped=f"only {run.seconds:.0f} s of it are left")
    if run.removed is not None and not run.skipped:
        vertices = _cleaned(dense.values, stored[run.kept], run.removed, run.scan.repetition_time)
    fields = {name: getattr(run, name) for name in Run.__dataclass_fields__}
    return DenseRun(**fields, reading=reading, template=dense.template, vertices=vertices)


def _cleaned(values: Singles, kept: Integers, removed: Regression, tr: float) -> Vertices:
    bases: Any = (None if basis is None else basis.astype("f4") for basis in vars(removed).values())
    single: Any = Regression(*bases)
    step = volumes_a_row(tr)
    series = np.empty((len(kept) // step, len(values)), np.float32)
    for block in _blocks(len(values)):
        volumes = np.ascontiguousarray(values[block].T)[kept]
        # Without its baseline, a series keeps its digits in single precision, and a constant is 0.
        volumes -= volumes[0].copy()
        series[:, block] = condense(single.residuals(volumes), tr)[0]
    return Vertices(series, step * tr * len(series))


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _VERTICES_AT_ONCE) for start in range(0, count, _VERTICES_AT_ONCE))
