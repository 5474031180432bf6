"""The participant workflow: one analysis of one subject, from its scans to its files."""

from pathlib import Path

from pydra.compose import workflow

from cord_fmri.errors import InputError
from cord_fmri.inputs.plan import Analysis
from cord_fmri.pipeline.stored import Stored
from cord_fmri.pipeline.tasks import Arrange, Denoise, Extract, Fit, Prewhiten, Score, Write


@workflow.define(outputs=["sessions", "fits", "scores", "files"])
def Participant(
    analysis: Analysis, out_dir: Path | None = None, cache: Path | None = None, threads: int = 1
) -> tuple[list[Stored], list[Stored], Stored, Stored]:
    """Analyse one subject's task: the workflow that the command and `analyse` run.

    Parameters
    ----------
    analysis : Analysis
        One of those that `find_analyses` gives, with its scans, atlas and options.
    out_dir : pathlib.Path, optional
        The absolute path of an output folder, for `load_results`. By default nothing is written.
    cache : pathlib.Path, optional
        The absolute path of a folder in which to keep the series of images for next time.
    threads : int, default 1
        Threads for each fit to voxels. They never change the result.

    Returns
    -------
    sessions, fits : list of Stored
        The outputs of `Arrange` and `Fit`, for further nodes of your own.
    scores : Stored
        The output of `Score`.
    files : Stored
        Holds a dict of each file's bytes, by its path from `out_dir`.

    Examples
    --------
    >>> from cord_fmri import tasks
    >>> (analysis,) = tasks.find_analyses(bids_dir, "01")
    >>> _ = tasks.submit(tasks.Participant(analysis=analysis, out_dir=tmp_path))
    >>> (tmp_path / "sub-01").is_dir()
    True
    """
    for path in (out_dir, cache):
        if path and not path.is_absolute():
            raise InputError(f"Make {path} absolute: Pydra runs tasks in a temporary folder.")
    add, scans, atlas = workflow.add, list(analysis.runs), analysis.atlas
    cleaning, fitting = analysis.settings.cleaning, analysis.settings.fitting

    raw = add(Extract(atlas=atlas, cache=cache).split(scan=scans).combine("scan")).out
    denoise = Denoise(cleaning=cleaning, atlas=atlas).split(("scan", "raw"), scan=scans, raw=raw)
    denoised = add(denoise.combine(["scan", "raw"])).out
    runs = add(Prewhiten(cleaning=cleaning, atlas=atlas).split(run=denoised).combine("run")).out
    arranged = add(
        Arrange(
            runs=runs,
            cleaning=cleaning,
            required=analysis.settings.selection.sessions[:1],
            training=fitting.train_sessions,
            parts=fitting.methods != (),
            atlas=atlas,
        )
    )
    sessions = arranged.sessions
    fit = Fit(fitting=fitting, atlas=atlas, threads=threads)
    fits = add(fit.split(session=sessions).combine("session")).out
    scores = add(Score(sessions=sessions, fits=fits, atlas=atlas)).out
    files = add(
        Write(
            analysis=analysis,
            sessions=sessions,
            fits=fits,
            scores=scores,
            skipped=arranged.skipped,
            out_dir=out_dir,
        )
    ).out
    return sessions, fits, scores, files
