"""The table of methods. An entry here is fitted, scored, written, read back and drawn.

Libraries are imported inside the fits, so that `--help` can list the methods at once.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from cord_fmri.errors import InputError, suggestion
from cord_fmri.results import schema

if TYPE_CHECKING:
    from cord_fmri.analysis.subject.observations import Observations
    from cord_fmri.clustering.cord import CordFit
    from cord_fmri.clustering.result import Clustering

MatrixKind = Literal["whitened", "denoised"]
CORD, STABLE, POOLED, TEMPLATE = schema.CORD, schema.STABLE, schema.POOLED, "template"


@dataclass(frozen=True)
class Method:
    """A way to find networks."""

    title: str
    use: str  # completes "Use it for"
    # Fits one session, and returns None if inapplicable. None for a method of the group level.
    fit: "Callable[[Observations], Clustering | None] | None"
    matrix: MatrixKind = "denoised"  # what it estimates, and so is scored against
    preference: int = 0  # of the methods that a session has, the highest is recommended
    common: bool = False  # a network has one number and name in everybody
    unit: str = "network"
    colour: str = "#6b6b6b"
    marker: str = "o"


def _cord(data: "Observations") -> "Clustering":
    from cord_fmri.clustering.cord import fit_cord
    from cord_fmri.clustering.matrices.missing import spread_labels, submatrix
    from cord_fmri.clustering.result import Clustering
    from cord_fmri.clustering.scoring.retest import block_estimate

    R = data.matrix("whitened")
    known = submatrix(R, data.usable)
    fit = fit_cord(data.whitened, R=known, alpha=data.options.alpha, path=True, **data.arguments)
    labels = spread_labels(fit.labels, data.usable)
    return Clustering(labels, block_estimate(R, labels), R, details=cord_details(fit))


def cord_details(fit: "CordFit") -> dict[str, Any]:
    import pandas as pd

    details: dict[str, Any] = {
        "Alpha": fit.alpha,
        "AlphaTheory": fit.theory_alpha,
        "AlphaCrossValidated": fit.cv_alpha,
        "path": fit.path,
    }
    if curve := fit.curve:
        columns = {"alpha": curve.alphas, "loss": curve.loss, "error": curve.error}
        details["crossvalidation"] = pd.DataFrame(columns)
    return details


def _stable(data: "Observations") -> "Clustering":
    from cord_fmri.clustering.matrices.missing import spread_clustering, submatrix
    from cord_fmri.clustering.stable import fit_stable

    R = submatrix(data.matrix("whitened"), data.usable)
    fit = fit_stable(
        data.whitened, R=R, unwhitened=data.denoised, n_runs=data.n_runs, **data.arguments
    )
    fit = spread_clustering(fit, data.usable)
    return replace(fit, details=fit.details | {"Shrinkage": fit.weight, "unshrunk": fit.matrix})


def _template(data: "Observations") -> "Clustering | None":
    from cord_fmri.clustering.template import fit_template

    if data.template is None or (stable := data.clustering(STABLE)) is None:
        return None
    size = data.n_effective_denoised or len(data.whitened)
    fit = fit_template(
        data.matrix("denoised"),
        data.template.template,
        size,
        stable.estimate,
        profiles=data.profiles,
        half_profiles=data.half_profiles if data.needs_confidence else None,
    )
    return replace(fit, details=fit.details | {"Shrinkage": fit.weight})


METHODS = {
    CORD: Method(
        "CORD",
        "the published algorithm, or data with sharp blocks",
        _cord,
        "whitened",
        preference=1,
        unit="cluster",
        colour="#d55e00",
        marker="s",
    ),
    STABLE: Method(
        "Stable",
        "a person's networks, found with no template",
        _stable,
        preference=2,
        colour="#0072b2",
    ),
    TEMPLATE: Method(
        "Template",
        "a person's own version of networks that can be compared between people",
        _template,
        preference=3,
        common=True,
        colour="#882255",
        marker="D",
    ),
    POOLED: Method(
        "Pooled",
        "the best guess at a person's next scan",
        None,
        common=True,
        colour="#009e73",
        marker="^",
    ),
}


def subject_methods() -> list[str]:
    """The methods that `--methods` chooses among, the recommended one first."""
    return by_preference(chosen_methods(None))


def chosen_methods(asked: Collection[str] | None) -> list[str]:
    """The methods to fit to a session, in the table's order. None asks for all."""
    fitted = [name for name, method in METHODS.items() if method.fit]
    for name in set(asked or ()) - {*fitted, "none"}:
        raise InputError(f"There is no method {name!r}. {suggestion(name, fitted)}")
    return [name for name in fitted if asked is None or name in asked]


def by_preference(names: list[str]) -> list[str]:
    """The methods among `names`, the recommended one first."""
    known = [name for name in METHODS if name in names]
    return sorted(known, key=lambda name: -METHODS[name].preference)
