"""The participant workflow: one analysis of one subject, from its scans to its staged files.

Pydra takes longer to start a task than most steps take to run. So the steps are tasks of their own
only where there are processes to run them side by side.
"""

from pathlib import Path

from pydra.compose import python, workflow

from cord_fmri.analysis.subject import steps
from cord_fmri.analysis.subject.request import Request
from cord_fmri.pipeline import tasks
from cord_fmri.pipeline.stored import Stored


@python.define
def InTurn(request: Stored, cache: Path, staging: Path, threads: int) -> Path:
    steps.in_turn(request.load(Request), cache, staging, threads)
    return staging


@workflow.define
def SideBySide(request: Stored, cache: Path, staging: Path, threads: int) -> Path:
    asked = request.load(Request)
    scans, atlas = list(asked.analysis.runs), asked.analysis.atlas
    cleaning, fitting = asked.settings.cleaning, asked.settings.fitting
    raw = workflow.add(
        tasks.Extract(atlas=atlas, cache=cache).split(scan=scans).combine("scan")
    ).out
    clean = tasks.Clean(cleaning=cleaning).split(("scan", "raw"), scan=scans, raw=raw)
    runs = workflow.add(clean.combine(["scan", "raw"])).out
    first = asked.settings.selection.sessions[:1]
    arranged = workflow.add(
        tasks.Arrange(runs=runs, cleaning=cleaning, required=first, training=fitting.train_sessions)
    )
    fit = tasks.Fit(fitting=fitting, atlas=atlas, threads=threads).split(session=arranged.sessions)
    fits = workflow.add(fit.combine("session")).out
    write = tasks.Write(
        request=request,
        sessions=arranged.sessions,
        fits=fits,
        skipped=arranged.skipped,
        staging=staging,
    )
    staged: Path = workflow.add(write).out
    return staged
