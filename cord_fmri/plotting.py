"""The figures of the reports, one at a time.

Each `plot_*` takes loaded results, draws on `ax` or on a new figure, and returns the axes.
"""

import inspect
import re
from collections.abc import Callable

from matplotlib.axes import Axes

from cord_fmri.report.plots.brains import (
    plot_map,
    plot_map_confidence,
    plot_map_contrast,
    plot_map_network,
    plot_map_variability,
    plot_network_panels,
    plot_networks,
    plot_slices,
    plot_surface,
    view_networks,
)
from cord_fmri.report.plots.cohort import plot_gallery, plot_probability, plot_variability
from cord_fmri.report.plots.effects import (
    plot_balance,
    plot_edges,
    plot_effect_matrix,
    plot_effects,
    plot_values,
)
from cord_fmri.report.plots.matrices import plot_matrix, plot_overlap
from cord_fmri.report.plots.scores import (
    plot_cohort_scores,
    plot_comparisons,
    plot_individuality,
    plot_quality,
    plot_scores,
)
from cord_fmri.report.plots.subject import (
    plot_autocorrelation,
    plot_carpet,
    plot_confidence,
    plot_coverage,
    plot_crossvalidation,
    plot_duration,
    plot_loss,
    plot_sizes,
)

__all__ = [
    "plot_autocorrelation",
    "plot_balance",
    "plot_carpet",
    "plot_cohort_scores",
    "plot_comparisons",
    "plot_confidence",
    "plot_coverage",
    "plot_crossvalidation",
    "plot_duration",
    "plot_edges",
    "plot_effect_matrix",
    "plot_effects",
    "plot_gallery",
    "plot_individuality",
    "plot_loss",
    "plot_map",
    "plot_map_confidence",
    "plot_map_contrast",
    "plot_map_network",
    "plot_map_variability",
    "plot_matrix",
    "plot_network_panels",
    "plot_networks",
    "plot_overlap",
    "plot_probability",
    "plot_quality",
    "plot_scores",
    "plot_sizes",
    "plot_slices",
    "plot_surface",
    "plot_values",
    "plot_variability",
    "view_networks",
]

# The parameters that plots share, by name. A key may add the type of the plot's first parameter.
_SHARED = {
    "results": "Results or GroupResults\n    A subject's results, or the group's.",
    "results Results": "Results\n    From `load_results` or `analyse`.",
    "group": "GroupResults\n    From `load_group_results`.",
    "contrast": "ContrastResults\n    From `GroupResults.contrast`.",
    "method": "str, optional\n    One of the session's `methods`; by default the recommended one.",
    "method GroupResults": "str, optional\n    A method; by default the recommended one.",
    "method ContrastResults": '{"atlas", "cohort", "template"}, optional\n'
    "    Whose networks; by default the person's own, where they were tested.",
    "session": 'str or int, optional\n    Such as "2" or "first half"; by default the first.',
    "measure": '{"error_ratio", "retest_r", "explained", "ari"}, default "error_ratio"\n'
    "    The score. The first two are of a method's estimate, and the others of its networks.",
    "scope": '{"between-session", "within-session"}, optional\n'
    "    Which kind of retest; by default the first kind, if any subject has it.",
    "level": "str, optional\n    For a factor, one of `contrast.levels`; by default the first.",
    "legend": "bool, default True\n    Name the largest networks below the brains.",
    "ax": "matplotlib.axes.Axes, optional\n    Where to draw; by default a new figure.",
}
_PARAMETERS = re.compile(r"Parameters\n-+\n(.*?)\n\n", re.DOTALL)
_RETURNS = "Returns\n-------\nmatplotlib.axes.Axes\n    The axes drawn on.\n\n"


def _complete_docstring(plot: Callable[..., object]) -> None:
    """Add to a docstring the parameters that it does not describe, and the axes returned."""
    text, signature = inspect.cleandoc(plot.__doc__ or ""), inspect.signature(plot)
    section = _PARAMETERS.search(text)
    own = dict(re.findall(r"^(\w+) : (.*(?:\n .*)*)", section[1] if section else "", re.MULTILINE))
    source = getattr(next(iter(signature.parameters.values())).annotation, "__name__", "")
    entries = "\n".join(
        f"{name} : {own.get(name) or _SHARED.get(f'{name} {source}') or _SHARED[name]}"
        for name in signature.parameters
    )
    returns = _RETURNS if signature.return_annotation is Axes else ""
    summary, rest = re.split(r"(?=Returns\n-|Examples\n-)", _PARAMETERS.sub("", text), maxsplit=1)
    plot.__doc__ = f"{summary}Parameters\n----------\n{entries}\n\n{returns}{rest}\n"


for _name in __all__ if __doc__ else ():  # python -OO keeps no docstrings
    _complete_docstring(globals()[_name])
