"""Passing values between Pydra tasks."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from cord_fmri.files.atomic import atomic_path

T = TypeVar("T")

# Pydra changes the process's working directory, so a process runs one workflow at a time.
one_workflow = threading.RLock()
_held: dict[Path, object] | None = None


@dataclass(frozen=True)
class Stored:
    """A reference to a value that one task made for another.

    Pydra gives DataFrames with different values the same hash, so tasks exchange these instead.
    A task's folder is named for the hash of its inputs, which makes the path stand for the value.
    The files are pickles: `submit` makes a new folder for them, and removes it.

    Attributes
    ----------
    path : pathlib.Path
        The file that holds the value.
    """

    path: Path

    def load(self, kind: type[T]) -> T:
        """Read the value, inside a task.

        Parameters
        ----------
        kind : type
            The type that it must have, such as `Run`.

        Returns
        -------
        object
            The value.

        Examples
        --------
        >>> store([1, 2], folder=tmp_path).load(list)
        [1, 2]
        """
        if _held is not None:
            value = _held[self.path]
        else:
            with self.path.open("rb") as file:
                value = pickle.load(file)
        assert isinstance(value, kind)
        return value


def store(value: object, name: str = "value", folder: Path | None = None) -> Stored:
    """Keep a value for a later task.

    Parameters
    ----------
    value : object
        Anything that can be pickled.
    name : str, default "value"
        Tells apart several values of one task.
    folder : pathlib.Path, optional
        By default that of the running task.

    Returns
    -------
    Stored
        The reference, for the task to return.

    Examples
    --------
    >>> store("text", folder=tmp_path).load(str)
    'text'
    """
    if _held is not None:
        _held[path := Path(uuid4().hex)] = value
        return Stored(path)
    path = (folder or Path.cwd()) / f"{name}.pickle"
    with atomic_path(path) as draft, draft.open("wb") as file:
        pickle.dump(value, file, protocol=5)
    return Stored(path)


@contextmanager
def held_in_memory() -> Iterator[None]:
    """Hand over the values themselves, with no file or copy, to tasks that run in this process."""
    global _held
    with one_workflow:
        _held = {}
        try:
            yield
        finally:
            _held = None
