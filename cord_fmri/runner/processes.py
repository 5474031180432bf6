"""Starting processes that never outlive their parent."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from cord_fmri.runner import events

# A fork inherits the loaded libraries, which take longer to import than a subject to analyse.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def become_worker(send: Callable[[events.Note], None] | None) -> None:
    events.send_to(send)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process handles Ctrl-C
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """An orphan would hold its subject's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
