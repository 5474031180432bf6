"""Pydra's decorators, made so that tasks are pickled by name.

Pydra saves a task twice each time it runs it. Its classes cannot be imported, so it would copy
each one whole, which takes longer than most of our steps.
"""

from collections.abc import Callable
from typing import Any

from pydra.compose import python, workflow

Definer = Callable[[Callable[..., Any]], Any]


def define_task(*outputs: str) -> Definer:
    return lambda function: _importable(python.define(function, outputs=list(outputs)), function)


def define_workflow(*outputs: str) -> Definer:
    return lambda function: _importable(workflow.define(function, outputs=list(outputs)), function)


def _importable(task: Any, function: Callable[..., Any]) -> Any:
    task.definition = function
    for member, name in ((task, ""), (task.Outputs, ".Outputs"), (function, ".definition")):
        member.__module__, member.__qualname__ = function.__module__, function.__name__ + name
    return task
