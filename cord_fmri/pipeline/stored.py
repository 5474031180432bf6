"""Passing values between Pydra tasks."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from pydra.utils.hash import register_serializer

from cord_fmri.files.atomic import atomic_path

T = TypeVar("T")

in_memory = ContextVar("in_memory", default=False)  # whether `store` holds values without a file
_holding: list["Stored"] = []


@dataclass(frozen=True)
class Stored:
    """A reference to a value that one task made for another.

    Pydra gives DataFrames with different values the same hash, so tasks exchange these instead.
    A task's folder is named for the hash of its inputs, which makes the path stand for the value.
    The files are pickles: `submit` makes a new folder for them, and removes it.

    Attributes
    ----------
    path : pathlib.Path
        The file that holds the value. For a value that is kept in memory, only a unique name.
    """

    path: Path
    _held: list[object] = field(default_factory=list, repr=False, compare=False)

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
        (value,) = self._held or [pickle.loads(self.path.read_bytes())]
        assert isinstance(value, kind)
        return value


# Not a method: Pydra would then hash a task's function again in a worker, and find it changed.
@register_serializer(Stored)
def _hashed_by_path(reference: Stored, cache: object) -> Iterator[bytes]:
    yield bytes(reference.path)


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
    if in_memory.get():
        return held(value)
    path = (folder or Path.cwd()) / f"{name}.pickle"
    with atomic_path(path) as draft, draft.open("wb") as file:
        pickle.dump(value, file, protocol=5)
    return Stored(path)


def held(value: object) -> Stored:
    """Refer to the value itself, with no file or copy, until a `releasing` block ends."""
    _holding.append(reference := Stored(Path(uuid4().hex), [value]))
    return reference


@contextmanager
def releasing() -> Iterator[None]:
    """Free the held values after a block. Pydra's jobs form cycles, which would keep them."""
    try:
        yield
    finally:
        while _holding:
            _holding.pop()._held.clear()
