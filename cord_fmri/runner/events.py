"""The messages that worker processes send to the main process, which shows them.

Any layer reports through `logging`: a warning is always shown, and a record with a `step` moves
the progress bar.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

STEPS = ("extract", "clean", "cluster", "write", "report")
_LOGGER = logging.getLogger("cord_fmri")


@dataclass(frozen=True)
class Note:
    text: str
    step: str | None = None  # the step that was finished; None for a line that is always shown


@dataclass
class Outcome:
    subject: str
    results: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    location: Path | None = None
    left_out: str = ""  # why the selection leaves nothing of this subject


Listener = Callable[[str, Note | Outcome], None]


class _Relay(logging.Handler):
    def __init__(self, send: Callable[[Note], None]) -> None:
        super().__init__()
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        # Several processes share a pipe, where only short messages are written in one piece.
        self.send(Note(record.getMessage()[:900], getattr(record, "step", None)))


def send_to(send: Callable[[Note], None] | None) -> None:
    """Pass this process's notes on to `send`, or stop doing so."""
    _LOGGER.handlers = [_Relay(send)] if send else []
    _LOGGER.setLevel(logging.INFO if send else logging.NOTSET)


def destination() -> Callable[[Note], None] | None:
    return next((relay.send for relay in _LOGGER.handlers if isinstance(relay, _Relay)), None)
