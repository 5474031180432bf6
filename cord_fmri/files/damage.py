"""Refusing a file that a library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import require_content


@contextmanager
def explained(path: Path, fault: str, remedy: str = "Copy or make it again") -> Iterator[None]:
    """Require a file, and say that it has this `fault` if reading it fails."""
    require_content(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries' parsers raise many kinds on a damaged file
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"{path} is {fault} ({cause}). {remedy}.") from None
