"""The whole analysis of one person, from arrays."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cord_fmri.analysis.subject.files import stage_analysis
from cord_fmri.analysis.subject.fitting import fit_session
from cord_fmri.analysis.subject.request import Request
from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.stamps import Stamp
from cord_fmri.inputs.atlas_files import AtlasFiles, absolute_atlas, resolve_atlas
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.scans import Scan, Source
from cord_fmri.inputs.settings import (
    CORRELATIONS,
    STRATEGIES,
    WHITENING_MODES,
    Cleaning,
    Fitting,
    Regions,
    Settings,
    from_options,
)
from cord_fmri.inputs.sidecars import LONGEST_TR, SHORTEST_TR
from cord_fmri.results.ledger import subject_ledger
from cord_fmri.results.reading import Snapshot
from cord_fmri.results.records import subject_records
from cord_fmri.results.subject import Results, open_results
from cord_fmri.signals.extracted import series_from_array
from cord_fmri.signals.quality import DENOISING_OPTIONS
from cord_fmri.signals.runs import clean_run
from cord_fmri.signals.sessions import arrange

_SUBJECT = "01"
_CHOICES = {"denoise": STRATEGIES, "prewhiten": WHITENING_MODES, "correlation": CORRELATIONS}
_NUMBERS: dict[str, type] = {
    **dict.fromkeys(("high_pass", "low_pass", "fd_thresh", "min_coverage", "min_time"), float),
    **dict.fromkeys(("dummy_scans", "n_clusters", "random_seed"), int),
}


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
        names, places and networks. Without it there are no brain pictures, and template networks
        only with `template`.
    atlas_table : path, optional
        A label image's table, if it does not lie beside the image.
    confounds : list, optional
        Laid out as `sessions`, a DataFrame with fMRIPrep's column names for each run. The series
        are then denoised. By default they are taken as already denoised.
    **options
        The command's cleaning and clustering options, spelled with underscores: `denoise`,
        `high_pass`, `low_pass`, `fd_thresh`, `dummy_scans`, `min_time`, `prewhiten`,
        `correlation`, `alpha`, `n_clusters`, `template`, `train_sessions` and `random_seed`.
        `confound_columns` is the command's `--confounds`. Sessions are labelled "1", "2", ...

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
    if not isinstance(tr, int | float | np.number) or not SHORTEST_TR <= tr <= LONGEST_TR:
        raise InputError(f"Give tr in seconds, from {SHORTEST_TR} to {LONGEST_TR:.0f}, not {tr!r}.")
    settings, files = _settings(options), _atlas(atlas, atlas_table)
    series = _by_run(sessions, "sessions")
    tables = _by_run(confounds, "confounds") if confounds is not None else {}
    if tables and list(tables) != list(series):
        raise InputError("Give `confounds` one table for each run, laid out as `sessions` is.")
    _check_confounds(tables, settings.cleaning)
    with threadpool_limits(1):  # as in the command, so that sums round alike
        runs = []
        for (session, run), values in series.items():
            name = f"sessions[{session}]" + ("" if run is None else f"[{run}]")
            entities = {
                "sub": _SUBJECT,
                "ses": str(session + 1),
                "task": "rest",
                "atlas": files.name,
            }
            if run is not None:
                entities["run"] = str(run + 1)
            scan = Scan(entities, Source(Stamp(Path(name), 0, 0, 0)), float(tr), cleaned=not tables)
            raw = series_from_array(values, files, name)
            runs.append(clean_run(scan, raw, settings.cleaning, tables.get((session, run))))
        arranged, skipped = arrange(runs, settings.cleaning, (), settings.fitting.train_sessions)
        observed = [fit_session(session, settings.fitting, files) for session in arranged]
        name, scans = f"task-rest_atlas-{files.name}", tuple(run.scan for run in runs)
        analysis = Analysis(_SUBJECT, name, Path("sessions"), files, scans, "the order given")
        out_dir = Path(tempfile.mkdtemp(prefix="cord_fmri-"))
        snapshot = Snapshot(out_dir)
        weakref.finalize(snapshot, _remove, out_dir, os.getpid())
        stage_analysis(
            out_dir / "staging", Request(analysis, settings), arranged, observed, skipped
        )
    subject_ledger(out_dir, _SUBJECT).publish(name, out_dir / "staging")
    record = subject_records(out_dir, _SUBJECT)[name]
    return open_results(snapshot, name, record, with_group=False)


def _check_confounds(tables: dict[tuple[int, int | None], Any], cleaning: Cleaning) -> None:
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


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked worker that is ending
        shutil.rmtree(folder, ignore_errors=True)


def _by_run(sessions: Any, name: str) -> dict[tuple[int, int | None], Any]:
    """Each array by its session's place and, where that has a list of runs, its own."""
    if not isinstance(sessions, Iterable) or isinstance(sessions, str | Mapping):
        raise InputError(f"Give `{name}` as a list, in time order, not {type(sessions).__name__}.")
    if getattr(sessions, "ndim", None) == 2:
        sessions = [sessions]
    found: dict[tuple[int, int | None], Any] = {}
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


def _atlas(
    atlas: str | os.PathLike[str] | None, table: str | os.PathLike[str] | None
) -> AtlasFiles:
    if atlas is None:
        if table:
            raise InputError("atlas_table describes a label image. Give that image as atlas.")
        return AtlasFiles("regions", "names")
    wanted = absolute_atlas(os.fspath(atlas))
    return resolve_atlas(Regions(wanted, Path(table).absolute() if table else None))


def _check_number(name: str, value: Any) -> None:
    whole = _NUMBERS[name] is int
    if not (isinstance(value, int if whole else int | float) and value >= 0):
        raise InputError(
            f"{name} must be 0 or more, as a {'whole ' if whole else ''}number, not {value!r}."
        )


def _settings(options: dict[str, Any]) -> Settings:
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }
    if "confound_columns" in given:
        given["confounds"] = given.pop("confound_columns")
    known = [field.name for kind in (Cleaning, Fitting) for field in fields(kind)]
    for name, value in given.items():
        if name not in known:
            raise InputError(f"analyse has no option {name!r}. {suggestion(name, known)}")
        choices = _CHOICES.get(name, [value])
        if value not in choices:
            raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")
        if name in _NUMBERS and not (name == "dummy_scans" and value == "auto"):
            _check_number(name, value)
    for name in given.keys() & {"confounds", "train_sessions"}:
        given[name] = tuple(map(str, np.atleast_1d(given[name])))
    if "template" in given:
        given["template"] = os.fspath(given["template"])
    cleaning, fitting = from_options(Cleaning, given), from_options(Fitting, given)
    return Settings(Path(), Path(), cleaning=cleaning, fitting=fitting)
