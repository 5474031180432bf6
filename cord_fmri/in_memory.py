"""The whole analysis of one person, from arrays."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cord_fmri.cli.keywords import read_keywords
from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import Stamp
from cord_fmri.inputs.atlas_files import AtlasFiles, resolve_atlas
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Source
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.pipeline.participant import Participant
from cord_fmri.pipeline.stored import held, releasing
from cord_fmri.pipeline.submit import one_workflow, run_in_memory
from cord_fmri.pipeline.tasks import GivenScan
from cord_fmri.results.subject import Results, temporary_results
from cord_fmri.signals.extracted import series_from_array
from cord_fmri.signals.quality import DENOISING_OPTIONS

_SUBJECT = "01"
_Place = tuple[int, int | None]  # of a session and, where that has a list of runs, of the run


def analyse(
    sessions: Sequence[Any],
    tr: float,
    atlas: str | os.PathLike[str] | None = None,
    *,
    atlas_table: str | os.PathLike[str] | None = None,
    confounds: Sequence[Any] | None = None,
    **options: Any,
) -> Results:
    """Analyse one person's region series, exactly as the command does.

    Parameters
    ----------
    sessions : list
        In time order, an array or DataFrame of shape (n_volumes, n_regions) for each session, or
        a list of them for a session of several runs. A row of NaN is a censored volume, and a
        constant or NaN column an unusable region. A lone array is one session.
    tr : float
        The repetition time, in seconds.
    atlas : str or path, optional
        The atlas that the series were extracted with, as for `--atlas`. It gives the regions'
        names, places and networks. Without it there are no brain pictures, and a `template` needs
        columns that bear its regions' names, of which a mere number such as ROI001 is none.
    atlas_table : path, optional
        A label image's table, if it does not lie beside the image.
    confounds : list, optional
        Laid out as `sessions`, a DataFrame with fMRIPrep's column names for each run. The series
        are then denoised. By default they are taken as already denoised.
    **options
        The command's cleaning and clustering options, spelled with underscores: `denoise`,
        `high_pass`, `low_pass`, `fd_thresh`, `dummy_scans`, `min_time`, `prewhiten`,
        `methods`, `correlation`, `alpha`, `n_clusters`, `template`, `train_sessions` and
        `random_seed`. `confound_columns` is the command's `--confounds`. Sessions are labelled
        "1", "2", ...

    Returns
    -------
    Results
        As from `load_results`, ready for `cord_fmri.plotting`. Its files are in a temporary
        folder, which is removed when the results are no longer used.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> scans = np.repeat(rng.normal(size=(2, 200, 3)), 5, axis=2) + rng.normal(size=(2, 200, 15))
    >>> results = analyse(list(scans), tr=2.0)
    >>> results.first.clusters()["size"].tolist()
    [5, 5, 5]
    """
    series = _by_run(sessions, "sessions")
    tables = _by_run(confounds, "confounds") if confounds is not None else {}
    if tables and list(tables) != list(series):
        raise InputError("Give `confounds` one table for each run, laid out as `sessions` is.")
    if atlas_table and atlas is None:
        raise InputError("atlas_table describes a label image. Give that image as atlas.")
    with one_workflow, releasing(), threadpool_limits(1):  # so that sums round as the command's
        settings = read_keywords(options, tr=str(tr), atlas=atlas, atlas_table=atlas_table)
        _check_confounds(tables, settings.cleaning)
        files = AtlasFiles("regions", "names") if atlas is None else resolve_atlas(settings.regions)
        scans = tuple(
            _scan(place, given, float(tr), files, tables) for place, given in series.items()
        )
        name = f"task-rest_atlas-{files.name}"
        analysis = Analysis(
            _SUBJECT, name, Path("sessions"), files, scans, "the order given", settings=settings
        )
        return temporary_results(run_in_memory(Participant(analysis=analysis)))


def _check_confounds(tables: dict[_Place, Any], cleaning: Cleaning) -> None:
    if not all(table is None or isinstance(table, pd.DataFrame) for table in tables.values()):
        raise InputError(
            "Give each run's `confounds` as a DataFrame with named columns, such as "
            'pandas.read_csv(path, sep="\\t") makes of fMRIPrep\'s table.'
        )
    asked = [
        "confound_columns" if name == "confounds" else name
        for name in DENOISING_OPTIONS
        if getattr(cleaning, name) not in (getattr(Cleaning, name), "none", 0)
    ]
    if asked and not tables:
        raise InputError(
            f"Without `confounds` the series are taken as already denoised, and {listing(asked)} "
            "would have no effect. Give `confounds`; for a high-pass filter alone, a None for "
            'each run, with denoise="none".'
        )


def _by_run(sessions: Any, name: str) -> dict[_Place, Any]:
    if not isinstance(sessions, Iterable) or isinstance(sessions, str | Mapping):
        raise InputError(f"Give `{name}` as a list, in time order, not {type(sessions).__name__}.")
    if getattr(sessions, "ndim", None) == 2:
        sessions = [sessions]
    found: dict[_Place, Any] = {}
    for place, session in enumerate(sessions):
        if _is_list_of_runs(session):
            found |= {(place, run): values for run, values in enumerate(session)}
        else:
            found[place, None] = session
    if not found:
        raise InputError(f"`{name}` is empty. Give a list with an array for each session.")
    return found


def _is_list_of_runs(session: Any) -> bool:
    if isinstance(session, pd.DataFrame) or not hasattr(session, "__len__"):
        return False
    return len(session) > 0 and np.ndim(session[0]) == 2


def _scan(
    place: _Place, series: Any, tr: float, atlas: AtlasFiles, tables: dict[_Place, Any]
) -> GivenScan:
    session, run = place
    name = f"sessions[{session}]" + ("" if run is None else f"[{run}]")
    entities = {"sub": _SUBJECT, "ses": str(session + 1), "task": "rest", "atlas": atlas.name}
    if run is not None:
        entities["run"] = str(run + 1)
    return GivenScan(
        entities,
        Source(Stamp(Path(name), 0, 0, 0)),
        tr,
        cleaned=not tables,
        raw=held(series_from_array(series, atlas, name)),
        table=None if tables.get(place) is None else held(tables[place]),
    )
