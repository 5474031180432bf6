"""Loading libraries and kernels ahead: once for all subjects, or while a lone one waits."""

from functools import cache

from cord_fmri.analysis.subject.request import Request
from cord_fmri.runner.startup import loading_libraries


def preload(request: Request) -> None:
    _load_kernels()
    from cord_fmri.signals.regions import own_membership

    atlas = request.analysis.atlas
    if request.analysis.runs[0].extracted and atlas.kind != "names":
        own_membership(atlas)


@loading_libraries()
def load_report() -> None:
    import cord_fmri.report.pages.subject  # noqa: F401


@cache
@loading_libraries()
def _load_kernels() -> None:
    import numpy as np

    import cord_fmri.pipeline.participant
    import cord_fmri.runner.workflows  # noqa: F401
    from cord_fmri.clustering.cord import fit_cord
    from cord_fmri.clustering.scoring import baseline_scores
    from cord_fmri.clustering.stable import fit_stable

    X = np.random.default_rng(0).standard_normal((40, 6))
    fit_cord(X, path=True)
    R = fit_stable(X).estimate
    baseline_scores(R, R, 2, X)
