"""Joining cleaned runs into sessions, and deciding what is scored against what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats, standardise
from cord_fmri.errors import InputError
from cord_fmri.inputs.names import RUN_KEYS, find_label, session_title, stem, without
from cord_fmri.inputs.sessions import training_labels
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.copies import without_copies
from cord_fmri.signals.runs import MIN_ROIS, Run, aligned
from cord_fmri.signals.sample_size import pooled_size


@dataclass(frozen=True)
class Session:
    """Runs that are clustered together: a session, several training sessions, or part of one.

    The first that is `scored` is scored against the later ones. A lone session is scored by its
    parts: its runs, or the halves of its only run.

    Attributes
    ----------
    label : str
        Such as "ses-1" or "first half".
    runs : list of Run
        In order. `series()` gives their kept volumes, end to end.
    usable : ndarray of bool, of shape (n_regions,)
        The regions that every run has.
    n_effective : float
        The effective sample size of the whitened series.
    """

    label: str
    entities: dict[str, str]
    runs: list[Run]
    scored: bool = True
    part: int | None = None  # from 1

    @cached_property
    def usable(self) -> Flags:
        """The regions that every run has."""
        return np.asarray(np.all([run.usable for run in self.runs], axis=0))

    @cached_property
    def regions(self) -> pd.DataFrame:
        """The atlas's table, with each region's coverage in the run that covers it least."""
        coverage = np.min([run.raw.coverage for run in self.runs], axis=0)
        return self.runs[0].raw.rois.assign(coverage=coverage)

    @property
    def minutes(self) -> float:
        return sum(run.seconds for run in self.runs) / 60

    @property
    def n_effective(self) -> float:
        """The effective sample size of the whitened series."""
        return self._pooled([run.whitening.n_effective for run in self.runs])

    @property
    def n_effective_denoised(self) -> float:
        """The effective sample size of the series before whitening."""
        return self._pooled([run.whitening.n_effective_before for run in self.runs])

    def _pooled(self, sizes: list[float]) -> float:
        return max(pooled_size([int(run.kept.sum()) for run in self.runs], sizes), 2.0)

    def series(self, whitened: bool = True) -> Floats:
        """Kept volumes x usable regions, with the runs standardised and put end to end."""
        if (count := self.usable.sum()) < MIN_ROIS:
            raise InputError(
                f"The runs of {self.label} have only {count} usable regions in common. "
                "Leave out the badly covered run with --bids-filter-file."
            )
        kept = [run.series(whitened)[np.ix_(run.kept, self.usable)] for run in self.runs]
        return np.vstack([standardise(values) for values in kept])


def arrange(
    runs: Sequence[Run],
    cleaning: Cleaning,
    required: Sequence[str],
    training: Sequence[str] = (),
    parts: bool = True,
) -> tuple[list[Session], dict[str, str]]:
    """List the sessions in order, then any parts; and what is skipped, with the reason.

    A session in `required` or `training` that proves unusable is an error, not skipped.
    Without `parts`, a lone session is not divided for a score.
    """
    runs = without_copies(aligned(runs))
    skipped = {_file_name(run, runs): run.skipped for run in runs if run.skipped}
    by_label: dict[str, list[Run]] = {}
    for run in runs:
        usable = by_label.setdefault(run.scan.entities.get("ses", ""), [])
        if not run.skipped:
            usable.append(run)
    sessions = {}
    for label, usable in by_label.items():
        name = session_title(label)
        seconds = sum(run.seconds for run in usable)
        if not usable:
            skipped[name] = "it has no usable run"
        elif seconds < cleaning.min_time:
            skipped[name] = f"{seconds:.0f} s are left, under --min-time {cleaning.min_time:g}"
        else:
            sessions[label] = Session(name, without(usable[0].scan.entities, *RUN_KEYS), usable)
    needed = {find_label(label, list(by_label)) for label in (*required, *training)} - {None}
    if not sessions or not needed <= sessions.keys():
        remedy = "Try a higher --fd-thresh, a lighter --denoise or a lower --min-time."
        if any(run.lacks_regions for run in runs):
            remedy = (
                f"CORD needs {MIN_ROIS} regions. Check that each run, its mask and the atlas are "
                "in the same space, or lower --min-coverage."
            )
        causes = "".join(f"{what}: {why}. " for what, why in skipped.items())
        raise InputError(f"Too little data is left in {runs[0].place}. {causes}{remedy}")
    if training:
        return _with_training(sessions, training), skipped
    first, *later = sessions.values()
    if later or not parts:
        return [first, *later], skipped
    pieces = _parts(first, cleaning)
    if reasons := [run.skipped for part in pieces for run in part.runs if run.skipped]:
        skipped["the score"] = f"each half of the only run is cleaned apart, and {reasons[0]}"
        return [first], skipped
    return [replace(first, scored=False), *pieces], skipped


def scope(sessions: Sequence[Session]) -> str:
    """Say what the score compares: between-session, within-session or none."""
    scored = [session for session in sessions if session.scored]
    if len(scored) < 2:
        return "none"
    return "within-session" if scored[0].part else "between-session"


def _file_name(run: Run, runs: Sequence[Run]) -> str:
    """The file's name, with the run's entities if files in different folders share it."""
    is_shared = sum(other.path.name == run.path.name for other in runs) > 1
    return f"{run.path.name} ({run.name})" if is_shared else run.path.name


def _with_training(sessions: dict[str, Session], training: Sequence[str]) -> list[Session]:
    """The training sessions as one, labelled as `ses-1+2`; then every session by itself."""
    found = training_labels(training, list(sessions), next(iter(sessions.values())).entities["sub"])
    labels = [label for label in sessions if label in found]
    retests = [session for label, session in sessions.items() if label not in labels]
    if len(labels) == 1:
        return [sessions[labels[0]], *retests]
    joined = "+".join(labels)
    runs = [run for label in labels for run in sessions[label].runs]
    together = Session(f"ses-{joined}", sessions[labels[0]].entities | {"ses": joined}, runs)
    return [together, *(replace(sessions[label], scored=False) for label in labels), *retests]


def _parts(session: Session, cleaning: Cleaning) -> list[Session]:
    runs = session.runs
    labels = [_run_label(run) for run in runs]
    if len(runs) == 1:
        runs, labels = runs[0].halves(cleaning), ["first half", "second half"]
    return [
        Session(label or "the unnumbered run", session.entities, [run], part=part)
        for part, (label, run) in enumerate(zip(labels, runs, strict=True), 1)
    ]


def _run_label(run: Run) -> str:
    return stem({key: label for key, label in run.scan.entities.items() if key in RUN_KEYS})
