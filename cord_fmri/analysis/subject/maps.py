"""The steps of a map's analysis that follow cleaning: sessions, fits and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject.memory import Size, joined
from cord_fmri.clustering.arrays import Singles
from cord_fmri.clustering.maps import NetworkMap, fit_map
from cord_fmri.clustering.maps.measures import SCORES, MapMeasures, measure_map, score_map
from cord_fmri.clustering.maps.prior import MapPrior, map_prior
from cord_fmri.clustering.maps.series import volumes_a_row
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import signature
from cord_fmri.inputs.geometry import same_geometry
from cord_fmri.inputs.gifti import pair_shape
from cord_fmri.inputs.names import is_gifti
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.inputs.streams import open_stream, stream_shape
from cord_fmri.inputs.templates import Template, load_template
from cord_fmri.signals.dense import DenseRun, read_dense
from cord_fmri.signals.sessions import Session, arrange, scope

# A fit's working arrays, in rows of vertices: enough for the peaks in bench_map_command.py.
WORKING_ROWS = 700


@dataclass(frozen=True)
class MapSession:
    session: Session
    template: Template
    prior: MapPrior
    series: Singles  # rows x vertices
    interval: float  # seconds between rows

    @property
    def label(self) -> str:
        return self.session.label


@dataclass(frozen=True)
class MapFit:
    found: NetworkMap
    measures: MapMeasures | None  # None for part of a session, or a scan with a problem


def map_size(analysis: Analysis) -> Size:
    """Count the volumes and the vertices, from headers alone."""
    paths = [run.source.data.path for run in analysis.runs]
    if is_gifti(paths[0]):
        width = pair_shape(paths[0])[1]
    else:
        width = load_template(analysis.atlas, open_stream(paths[0]).grid, paths[0]).geometry.size
    return joined(Size(volumes, width, piece) for volumes, piece in map(stream_shape, paths))


def map_bytes(analysis: Analysis, size: Size, threads: int) -> int:
    """Add up one run as it is read, all the cleaned rows, and a fit's work."""
    lengths = [stream_shape(run.source.data.path)[0] for run in analysis.runs]
    steps = [volumes_a_row(run.repetition_time) for run in analysis.runs]
    rows = sum(length // step for length, step in zip(lengths, steps, strict=True))
    reading = max(lengths) * size.width + 4 * size.piece
    cleaned = rows * (2 if len(lengths) == 1 else 1) + WORKING_ROWS
    return 4 * (reading + cleaned * size.width)


def arrange_maps(
    runs: Sequence[DenseRun],
    cleaning: Cleaning,
    required: Sequence[str],
    training: Sequence[str],
    parts: bool = True,
) -> tuple[list[MapSession], dict[str, str]]:
    """Make the sessions. A lone one is split whatever `parts` says, which is for --methods."""
    template = runs[0].template
    for run in runs:
        if not same_geometry(run.template.geometry, template.geometry):
            raise InputError(
                f"{runs[0].path} and {run.path} are not on one mesh or voxel grid, which --map "
                "needs. Resample them alike, or choose one space with --space."
            )
    try:
        sessions, skipped = arrange(runs, cleaning, required, training)
    finally:
        read_dense.cache_clear()
    prior = map_prior(template.values, template.geometry.neighbours)
    return [
        MapSession(session, template, prior, *_joined(session)) for session in sessions
    ], skipped


def _joined(session: Session) -> tuple[Singles, float]:
    """Put a session's runs end to end. Each then keeps a view, so that no row is held twice."""
    runs = [run.vertices for run in session.runs if isinstance(run, DenseRun) and run.vertices]
    rows = [len(run.series) for run in runs]
    interval = sum(run.seconds for run in runs) / sum(rows)
    if len(runs) == 1:
        return runs[0].series, interval
    series = np.empty((sum(rows), runs[0].series.shape[1]), np.float32)
    covered = np.all([run.series.any(axis=0) for run in runs], axis=0)
    for run, place in zip(runs, np.split(series, np.cumsum(rows)[:-1]), strict=True):
        run.series = np.multiply(run.series, covered, out=place)
    return series, interval


def fit_session_map(data: MapSession) -> MapFit:
    geometry = data.template.geometry
    found = fit_map(data.series, data.prior, geometry.swapped, geometry.points)
    if found.problem or data.session.part:
        return MapFit(found, None)
    return MapFit(found, measure_map(data.series, data.prior, geometry.areas, data.interval))


def score_maps(sessions: Sequence[MapSession], fits: Sequence[MapFit]) -> dict[str, pd.DataFrame]:
    """Score the first map on each retest. A pair that cannot be scored has NaN."""
    pairs = [(data, fit.found) for data, fit in zip(sessions, fits, strict=True)]
    (first, own), *retests = [pair for pair in pairs if pair[0].session.scored]
    kind, rows = scope([data.session for data in sessions]), []
    for retest, later in retests:
        row = {"scope": kind, "clustered": first.session.label, "retest": retest.session.label}
        scores = {}
        if not (own.problem or later.problem or made_the_template(sessions)):
            points = first.template.geometry.points
            scores = score_map(own.labels, later.labels, retest.series, first.prior, points)
        rows.append({**row, **scores})
    table = pd.DataFrame(rows, columns=["scope", "clustered", "retest", *SCORES])
    table.insert(0, "method", TEMPLATE)
    return {"reproducibility": table}


def made_the_template(sessions: Sequence[MapSession]) -> bool:
    """Tell whether the subject's own map is in the template, which would flatter its scores."""
    known = sessions[0].template.scans
    paths = (run.path for data in sessions for run in data.session.runs)
    return bool(known) and any(signature(path) in known for path in paths)
