"""The figures that say how far a session's score can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import counted, listing
from cord_fmri.inputs.names import is_surface
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.nuisance import BLANK, DUMMY, KEPT, MANY_REGIONS, MOVED, OUTLIER, blank
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session

# The options that are ignored for series that another pipeline has cleaned.
DENOISING_OPTIONS = ("denoise", "high_pass", "fd_thresh", "confounds")


def quality(session: Session) -> dict[str, Any]:
    runs = session.runs
    # What another pipeline stated of a run cannot be shared out between its halves.
    stated = [run.scan for run in runs if not run.is_half]
    regressors = (run.nuisance.prior_regressors + len(run.regressors) for run in runs)
    before, after = mean_autocorrelation(session)
    return {
        "minutes_kept": session.minutes,
        "volumes_kept": _count(runs, KEPT),
        "dropped_dummy": _count(runs, DUMMY) + sum(scan.stated_dummy for scan in stated),
        "dropped_motion": _count(runs, MOVED) + sum(scan.stated_scrubbed for scan in stated),
        "dropped_missing": _count(runs, BLANK),
        "dropped_outlier": _count(runs, OUTLIER),
        "mean_fd": _mean(np.concatenate([_displacement(run) for run in runs])),
        "n_regressors": sum(regressors) or None,
        "usable_rois": int(session.usable.sum()),
        "mean_coverage": _mean(session.regions["coverage"].to_numpy(float)),
        "ar_order": max(run.whitening.order for run in runs),
        "lag1_before": before[0],
        "lag1_after": after[0],
        "n_effective": session.n_effective,
        "n_effective_denoised": session.n_effective_denoised,
    }


def cleaning_notes(sessions: Sequence[Session], cleaning: Cleaning) -> list[str]:
    """Write what the user should know about how these sessions were cleaned."""
    runs = [run for session in sessions if session.part is None for run in session.runs]
    notes = []
    ignored = (*DENOISING_OPTIONS, "min_coverage") if runs[0].scan.extracted else DENOISING_OPTIONS
    changed = [name for name in ignored if getattr(cleaning, name) != getattr(Cleaning, name)]
    if any(run.nuisance.high_pass for run in runs):
        changed = [name for name in changed if name != "high_pass"]
    if changed and runs[0].scan.cleaned:
        options = ", ".join(f"--{name.replace('_', '-')}" for name in changed)
        notes.append(f"These series were already cleaned, so {options} had no effect.")
    for run in runs:
        scan, name = run.scan, run.name
        in_volume = not (scan.extracted or is_surface(run.path))
        if in_volume and not scan.source.mask:
            notes.append(f"{name} has no brain mask, so all its voxels count as brain.")
        if not scan.cleaned and cleaning.fd_thresh and np.isnan(run.nuisance.displacement).all():
            notes.append(f"{name} has no motion estimates, so nothing was censored for motion.")
        if scan.stated_scrubbed and not scan.outliers:
            notes.append(
                f"{name} had {scan.stated_scrubbed} volumes removed at times that were not "
                "recorded, so prewhitening treats its rows as consecutive."
            )
        notes += [f"{name} {remark}." for remark in run.remarks]
        notes += _lost_to_missing_values(run)
    for session in sessions:
        notes += _costly_runs(session)
    return list(dict.fromkeys(notes))


def _lost_to_missing_values(run: Run) -> list[str]:
    """A note of the volumes, and one of the regions, that were dropped for being partly n/a."""
    notes, values = [], run.raw.values
    if volumes := int(np.sum(~blank(values)[run.nuisance.status == BLANK])):
        notes.append(
            f"{run.name} lost {counted(volumes, 'volume')} in which many regions are n/a, so that "
            "those regions could be kept."
        )
    absent = np.isnan(values)[run.kept]
    partly = np.flatnonzero(absent.any(axis=0) & ~absent.all(axis=0))
    if names := run.raw.rois["name"].iloc[partly].tolist():
        notes.append(
            f"{run.name} lost {counted(len(names), 'region')} with n/a in some volumes: "
            f"{listing(names, 5)}. To drop a volume instead, make its whole row n/a."
        )
    return notes


def _costly_runs(session: Session) -> list[str]:
    """A note for each run that lacks many of the regions which most of the other runs have."""
    notes, runs = [], session.runs
    if len(runs) < 2:
        return []
    for run in runs:
        in_others = np.mean([other.usable for other in runs if other is not run], axis=0) >= 0.5
        lost = np.sum(in_others & ~run.usable)
        if lost > MANY_REGIONS * in_others.sum():
            notes.append(
                f"{run.name} lacks {counted(int(lost), 'region')} that other runs of "
                f"{session.label} have, so only {session.usable.sum()} of {len(run.usable)} are "
                "analysed. To keep them, leave that run out with --bids-filter-file."
            )
    return notes


def mean_autocorrelation(session: Session) -> Floats:
    """Average the runs' autocorrelation from lag 1, before and after whitening, by their length."""
    curves = [
        (run.whitening.autocorrelation_before, run.whitening.autocorrelation_after)
        for run in session.runs
    ]
    return np.asarray(np.average(curves, axis=0, weights=[run.kept.sum() for run in session.runs]))


def _count(runs: list[Run], status: str) -> int:
    return sum(int(np.sum(run.nuisance.status == status)) for run in runs)


def _displacement(run: Run) -> Floats:
    """The displacement before censoring, without dummy volumes and the first, which has none."""
    values = run.nuisance.displacement[1:][run.nuisance.status[1:] != DUMMY]
    if np.isnan(values).all() and run.scan.stated_mean_fd is not None:
        return np.full(len(values), run.scan.stated_mean_fd)
    return np.asarray(values)


def _mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
