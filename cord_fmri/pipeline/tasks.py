"""The participant level's steps as Pydra tasks. Each loads, calls one function and stores."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydra.compose import python

from cord_fmri.analysis.subject.kinds import REGIONS, kind_of
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.results.publishing import publish

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class GivenScan(Scan):
    """A run that `analyse` was given, which has no files."""

    raw: Stored
    table: Stored | None  # of its confounds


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
        The absolute path of a folder in which to keep the series of images for next time.

    Returns
    -------
    out : Stored
        The `raw` of `Denoise` or `Clean`.
    """
    if isinstance(scan, GivenScan):
        return scan.raw
    raw = kind_of(atlas).extract(scan, atlas, cache)
    _log.info(f"has the series of {scan.source.data.path.name}", extra={"step": "extract"})
    return store(raw)


@python.define
def Denoise(scan: Scan, raw: Stored, cleaning: Cleaning, atlas: AtlasFiles | None = None) -> Stored:
    """Censor a scan's series, and regress out its confounds.

    Parameters
    ----------
    scan : Scan
        The scan, for its confounds and its repetition time.
    raw : Stored
        The output of `Extract`.
    cleaning : Cleaning
        The options.
    atlas : AtlasFiles, optional
        The analysis's `atlas`, which only a map needs.

    Returns
    -------
    out : Stored
        Holds a `Run`, for `Prewhiten`.
    """
    table = scan.table.load(pd.DataFrame) if isinstance(scan, GivenScan) and scan.table else None
    return store(kind_of(atlas).denoise(scan, raw.load(object), cleaning, table))


@python.define
def Prewhiten(run: Stored, cleaning: Cleaning, atlas: AtlasFiles | None = None) -> Stored:
    """Remove the autocorrelation of a denoised run.

    Parameters
    ----------
    run : Stored
        The output of `Denoise`.
    cleaning : Cleaning
        The options.
    atlas : AtlasFiles, optional
        The analysis's `atlas`, which only a map needs.

    Returns
    -------
    out : Stored
        Holds a `Run`, with both its denoised and its whitened series.
    """
    whitened = kind_of(atlas).prewhiten(run.load(object), cleaning)
    _log.info("cleaned a run", extra={"step": "clean"})
    return store(whitened)


@python.define
def Clean(scan: Scan, raw: Stored, cleaning: Cleaning) -> Stored:
    """Do `Denoise` and `Prewhiten` as one task, for regions or voxels.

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
    return store(
        REGIONS.prewhiten(REGIONS.denoise(scan, raw.load(object), cleaning, None), cleaning)
    )


@python.define(outputs=["sessions", "skipped"])
def Arrange(
    runs: list[Stored],
    cleaning: Cleaning,
    required: tuple[str, ...] = (),
    training: tuple[str, ...] = (),
    parts: bool = True,
    atlas: AtlasFiles | None = None,
) -> tuple[list[Stored], dict[str, str]]:
    """Join cleaned runs into sessions.

    Parameters
    ----------
    runs : list of Stored
        The outputs of `Prewhiten` or `Clean`, in time order.
    cleaning : Cleaning
        The options that the runs were cleaned with.
    required : tuple of str, default ()
        Labels of sessions that may not be skipped.
    training : tuple of str, default ()
        Labels of sessions to join, as for `--train-sessions`.
    parts : bool, default True
        Whether to add a lone session's runs or halves, by which it is scored.
    atlas : AtlasFiles, optional
        The analysis's `atlas`, which only a map needs.

    Returns
    -------
    sessions : list of Stored
        Each holds a `Session`: the whole ones, then the parts of a lone one.
    skipped : dict
        The runs and sessions that were left out, with the reason.
    """
    sessions, skipped = kind_of(atlas).arrange(_loaded(runs), cleaning, required, training, parts)
    return [store(session, str(place)) for place, session in enumerate(sessions)], skipped


@python.define
def Fit(session: Stored, fitting: Fitting, atlas: AtlasFiles, threads: int = 1) -> Stored:
    """Fit the chosen methods to one session.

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
    loaded: Any = session.load(object)
    fit = kind_of(atlas).fit(loaded, fitting, atlas, threads)
    _log.info(f"clustered {loaded.label}", extra={"step": "cluster"})
    return store(fit)


@python.define
def Score(sessions: list[Stored], fits: list[Stored], atlas: AtlasFiles) -> Stored:
    """Score the first session's fits, and their baselines, against each retest.

    Parameters
    ----------
    sessions : list of Stored
        The `sessions` of `Arrange`.
    fits : list of Stored
        The output of `Fit` for each of them.
    atlas : AtlasFiles
        The analysis's `atlas`.

    Returns
    -------
    out : Stored
        Holds a dict of DataFrames, in which "reproducibility" has a row a method and retest.
    """
    return store(kind_of(atlas).score(_loaded(sessions), _loaded(fits)))


@python.define
def Write(
    analysis: Analysis,
    sessions: list[Stored],
    fits: list[Stored],
    scores: Stored,
    skipped: dict[str, str],
    out_dir: Path | None,
) -> Stored:
    """Make the files of an analysis, and publish them if there is an `out_dir`."""
    make = kind_of(analysis.atlas).files
    files = make(analysis, _loaded(sessions), _loaded(fits), scores.load(dict), skipped)
    if out_dir:
        publish(out_dir, files)
    _log.info("scored, and wrote the tables", extra={"step": "write"})
    return store(files)


def _loaded(references: list[Stored]) -> list[object]:
    return [reference.load(object) for reference in references]
