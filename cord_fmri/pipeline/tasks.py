"""The participant level's steps as Pydra tasks. Each only loads, calls one function and stores."""

from pathlib import Path

from pydra.compose import python

from cord_fmri.analysis.subject import steps
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.analysis.subject.request import Request
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session, arrange


@python.define
def Extract(scan: Scan, atlas: AtlasFiles, cache: Path | None = None) -> Stored:
    """Read a scan's raw region series.

    Parameters
    ----------
    scan : Scan
        One of the `runs` that `find_analyses` gives.
    atlas : AtlasFiles
        The analysis's `atlas`.
    cache : pathlib.Path, optional
        A folder in which to keep the series of images for next time.

    Returns
    -------
    out : Stored
        What `Clean` takes as `raw`.
    """
    return store(steps.extract(scan, atlas, cache))


@python.define
def Clean(scan: Scan, raw: Stored, cleaning: Cleaning) -> Stored:
    """Censor, denoise and prewhiten a scan's series.

    Parameters
    ----------
    scan : Scan
        The scan, for its confounds and its repetition time.
    raw : Stored
        The output of `Extract`.
    cleaning : Cleaning
        The options.

    Returns
    -------
    out : Stored
        Holds a `Run`.
    """
    return store(steps.clean(scan, raw.load(RawSeries), cleaning))


@python.define(outputs=["sessions", "skipped"])
def Arrange(
    runs: list[Stored],
    cleaning: Cleaning,
    required: tuple[str, ...] = (),
    training: tuple[str, ...] = (),
) -> tuple[list[Stored], dict[str, str]]:
    """Join cleaned runs into sessions.

    Parameters
    ----------
    runs : list of Stored
        The outputs of `Clean`, in time order.
    cleaning : Cleaning
        The options that the runs were cleaned with.
    required : tuple of str, default ()
        Labels of sessions that may not be skipped.
    training : tuple of str, default ()
        Labels of sessions to join, as for `--train-sessions`.

    Returns
    -------
    sessions : list of Stored
        Each holds a `Session`: the whole ones, then the parts of a lone one.
    skipped : dict
        The runs and sessions that were left out, with the reason.
    """
    sessions, skipped = arrange([run.load(Run) for run in runs], cleaning, required, training)
    return [store(session, str(place)) for place, session in enumerate(sessions)], skipped


@python.define
def Fit(session: Stored, fitting: Fitting, atlas: AtlasFiles, threads: int = 1) -> Stored:
    """Fit every method to one session.

    Parameters
    ----------
    session : Stored
        One of the `sessions` of `Arrange`.
    fitting : Fitting
        The options.
    atlas : AtlasFiles
        The analysis's `atlas`.
    threads : int, default 1
        Threads for a fit to voxels. They never change the result.

    Returns
    -------
    out : Stored
        Holds `Observations`, whose `found` has each method's `Clustering`.
    """
    return store(steps.fit(session.load(Session), fitting, atlas, threads))


@python.define
def Write(
    request: Stored,
    sessions: list[Stored],
    fits: list[Stored],
    skipped: dict[str, str],
    staging: Path,
) -> Path:
    loaded = [session.load(Session) for session in sessions]
    observed = [fit.load(Observations) for fit in fits]
    steps.write(staging, request.load(Request), loaded, observed, skipped)
    return staging
