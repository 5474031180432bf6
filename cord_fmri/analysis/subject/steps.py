"""The steps of one analysis of a subject. Each says when it is done, for the progress bar."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cord_fmri.analysis.subject.files import stage_analysis
from cord_fmri.analysis.subject.fitting import fit_session
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.analysis.subject.request import Request
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.raw_cache import raw_series
from cord_fmri.signals.runs import Run, clean_run
from cord_fmri.signals.sessions import Session, arrange

_log = logging.getLogger(__name__)


def in_turn(request: Request, cache: Path, staging: Path, threads: int) -> None:
    """Every step, one after the other."""
    settings, atlas = request.settings, request.analysis.atlas
    cleaning, fitting = settings.cleaning, settings.fitting
    runs = [clean(scan, extract(scan, atlas, cache), cleaning) for scan in request.analysis.runs]
    first = settings.selection.sessions[:1]
    sessions, skipped = arrange(runs, cleaning, first, fitting.train_sessions)
    observed = [fit(session, fitting, atlas, threads) for session in sessions]
    write(staging, request, sessions, observed, skipped)


def extract(scan: Scan, atlas: AtlasFiles, cache: Path | None) -> RawSeries:
    raw = raw_series(scan.source, atlas, cache)
    _log.info(f"has the series of {scan.source.data.path.name}", extra={"step": "extract"})
    return raw


def clean(scan: Scan, raw: RawSeries, cleaning: Cleaning) -> Run:
    run = clean_run(scan, raw, cleaning)
    _log.info(f"cleaned {run.path.name}", extra={"step": "clean"})
    return run


def fit(session: Session, fitting: Fitting, atlas: AtlasFiles, threads: int = 1) -> Observations:
    data = fit_session(session, fitting, atlas, threads)
    _log.info(f"clustered {session.label}", extra={"step": "cluster"})
    return data


def write(
    staging: Path,
    request: Request,
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    skipped: dict[str, str],
) -> None:
    stage_analysis(staging, request, sessions, observed, skipped)
    _log.info("scored, and wrote the tables", extra={"step": "write"})
