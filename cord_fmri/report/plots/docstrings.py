"""The parameters that the plots share, described once."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

from matplotlib.axes import Axes

_Plot = TypeVar("_Plot", bound=Callable[..., object])
# By a parameter's name, to which a key may add the type of the plot's first parameter.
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


def with_shared_parts(plot: _Plot) -> _Plot:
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
    return plot
