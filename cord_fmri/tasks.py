"""The command's steps as Pydra tasks, to build workflows of your own from.

Tasks exchange `Stored` references, and each has one output, `out`, unless it says otherwise.
`workflows/custom_pipeline.py` is an example.
"""

import os
from dataclasses import asdict, replace
from pathlib import Path

from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.cli.keywords import read_keywords
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.dataset import choose_subjects, locate
from cord_fmri.inputs.plan import Analysis, make_plan
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.pipeline.participant import Participant
from cord_fmri.pipeline.stored import Stored, store
from cord_fmri.pipeline.submit import submit
from cord_fmri.pipeline.tasks import Arrange, Clean, Denoise, Extract, Fit, Prewhiten, Score
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session

__all__ = [
    "Analysis",
    "Arrange",
    "AtlasFiles",
    "Clean",
    "Cleaning",
    "Denoise",
    "Extract",
    "Fit",
    "Fitting",
    "Observations",
    "Participant",
    "Prewhiten",
    "Run",
    "Scan",
    "Score",
    "Session",
    "Stored",
    "find_analyses",
    "store",
    "submit",
]


def find_analyses(
    bids_dir: str | os.PathLike[str],
    subject: str,
    atlas: str | None = None,
    *,
    map: str | None = None,
    cleaning: Cleaning | None = None,
    fitting: Fitting | None = None,
) -> list[Analysis]:
    """Find a subject's scans, as the command does.

    Parameters
    ----------
    bids_dir : path
        A folder of derivatives, or a scan list.
    subject : str
        The subject's label.
    atlas, map : str, optional
        As for `--atlas` and `--map`.
    cleaning : Cleaning, optional
        The cleaning options for `Participant`. By default the command's.
    fitting : Fitting, optional
        Its clustering options.

    Returns
    -------
    list of Analysis
        One for each task and kind, with its `name`, its `atlas`, and its scans in order as `runs`.

    Examples
    --------
    >>> [len(analysis.runs) for analysis in find_analyses(bids_dir, "01")]
    [2]
    """
    folder = Path(bids_dir).expanduser().resolve()
    root = locate(folder)
    (label,) = choose_subjects(root, [subject.removeprefix("sub-")])
    chosen = {
        name: value
        for options in (cleaning or Cleaning(), fitting or Fitting())
        for name, value in asdict(options).items()
        if value != getattr(type(options), name)
    }
    settings = read_keywords({}, atlas=atlas, map=map, **chosen)
    settings = replace(settings, bids_dir=folder, out_dir=Path())
    plan = make_plan(settings, root, label)
    if plan.refused:
        raise InputError(" ".join(plan.refused.values()))
    return plan.analyses
