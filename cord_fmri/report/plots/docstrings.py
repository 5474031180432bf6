"""The parts that the plots' docstrings share."""

import inspect
from collections.abc import Callable
from typing import TypeVar

_Plot = TypeVar("_Plot", bound=Callable[..., object])
_PARTS = {
    "results": "results : Results\n    From `load_results` or `analyse`.",
    "group": "group : GroupResults\n    From `load_group_results`.",
    "any_results": "results : Results or GroupResults\n"
    "    From `load_results`, `analyse` or `load_group_results`.",
    "method": "method : str, optional\n"
    "    One of the session's `methods`; by default its `recommended` one.",
    "common_method": 'method : {"template", "pooled"}, optional\n'
    "    By default template networks, where the subjects have them.",
    "compared": "method : str, optional\n"
    "    The method whose baselines are shown; by default the recommended one.",
    "session": "session : str or int, optional\n"
    '    A label such as "2" or "first half"; by default the first session.',
    "measure": 'measure : {"error_ratio", "retest_r", "explained", "ari"}, default "error_ratio"\n'
    "    The score. The first two are of a method's estimate, and the others of its networks.",
    "scope": 'scope : {"between-session", "within-session"}, optional\n'
    "    Which kind of retest; by default the first kind, if any subject has it.",
    "ax": "ax : matplotlib.axes.Axes, optional\n    Where to draw; by default a new figure.",
    "returns_axes": "Returns\n-------\nmatplotlib.axes.Axes\n    The axes drawn on.",
}


def with_shared_parts(plot: _Plot) -> _Plot:
    """Fill in each `{name}` that stands alone on a line of the docstring."""
    lines = inspect.cleandoc(plot.__doc__ or "").splitlines()
    filled = [_PARTS[line[1:-1]] if line.startswith("{") else line for line in lines]
    plot.__doc__ = "\n".join([*filled, ""])
    return plot
