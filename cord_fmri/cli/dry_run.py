"""`--dry-run`: showing which files would be used and what checks find, without writing anything."""

import os
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.inputs.filters import NoMatchError
from cord_fmri.inputs.names import find_label, session_title
from cord_fmri.inputs.plan import Analysis, make_plan
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Settings
from cord_fmri.signals.copies import without_copies
from cord_fmri.signals.extracted import read_series
from cord_fmri.signals.nuisance import read_confounds
from cord_fmri.signals.runs import Run, aligned, checked_run


def show_plans(settings: Settings, root: Path, subjects: list[str]) -> int:
    failed, usable = False, False
    for subject in subjects:
        print(f"sub-{subject}")
        try:
            plan = make_plan(settings, root, subject)
        except InputError as error:
            is_left_out = isinstance(error, NoMatchError) and not settings.subjects
            print(f"  {'left out' if is_left_out else 'error'}: {error}")
            failed |= not is_left_out
            continue
        for analysis in plan.analyses:
            try:
                _show_analysis(analysis, settings)
            except InputError as error:
                plan.refused[analysis.name] = str(error)
        for name, refusal in plan.refused.items():
            print(f"  {name}: error: {refusal}")
        for path, reason in sorted(plan.unused.items()):
            print(f"  not used: {_shown(path, root)}: {reason}")
        failed, usable = failed or bool(plan.refused), usable or bool(plan.analyses)
    return 1 if failed or not usable else 0


def _show_analysis(analysis: Analysis, settings: Settings) -> None:
    by_session = groupby(analysis.runs, key=lambda scan: scan.entities.get("ses", ""))
    sessions = {label: list(scans) for label, scans in by_session}
    labels, training = list(sessions), settings.fitting.train_sessions
    clustered = {find_label(label, labels) for label in training} or {labels[0]}
    order = f", sessions ordered by {analysis.ordered_by}" if len(labels) > 1 else ""
    print(f"  {analysis.name}{order}")
    runs = []
    for label, scans in sessions.items():
        role = "clustered" if label in clustered else "retest"
        scoring = "; scored within-session" if len(labels) == 1 else ""
        print(f"    {session_title(label)} ({role}{scoring})")
        runs += [run for scan in scans if (run := _show_scan(scan, analysis, settings))]
    for name in analysis.lost:
        print(f"    skipped {name}: it has no usable scan")
    for run in without_copies(aligned(runs)) if runs else ():
        if run.skipped:
            print(f"    skipped {_shown(run.path, analysis.root)}: {run.skipped}")


def _show_scan(scan: Scan, analysis: Analysis, settings: Settings) -> Run | None:
    """Print a scan's files and remarks. Only series give a `Run`, as images are slow to read."""
    data, *others = (_shown(path, analysis.root) for path in scan.files)
    print(f"      {data}, TR {scan.repetition_time:g} s")
    lines, run = [f"with {name}" for name in others], None
    if scan.cleaned:
        lines.append("taken as already cleaned")
    elif not scan.confounds:
        lines.append("with no confounds table, so only --denoise none will work")
    # Empty files stand in for the data in a listing of a dataset.
    if all(path.stat().st_size for path in scan.files):
        if scan.extracted:
            raw = read_series(scan.source.data.path, analysis.atlas)
            cleaning = replace(settings.cleaning, denoise="none", confounds=())
            run = checked_run(scan, raw, cleaning)
            lines += [f"has {len(raw.values)} volumes of {len(raw.rois)} regions", *run.remarks]
        elif not scan.cleaned and (confounds := read_confounds(scan)):
            lines.append(confounds.remark)
    print("".join(f"        {line}\n" for line in lines if line), end="")
    return run


def _shown(path: Path, root: Path) -> str:
    """The name of a BIDS file, which says where it lies, or a listed file's path from the list."""
    return os.path.relpath(path, root.parent) if root.is_file() else path.name
