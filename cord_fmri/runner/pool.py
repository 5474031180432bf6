"""Further processes for one subject's or the group's work."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from cord_fmri.runner import events
from cord_fmri.runner.processes import CONTEXT, become_worker


class Pool(ProcessPoolExecutor):
    """Keeps its tasks' exceptions, which Pydra hands on only as the text of a traceback."""

    def __init__(self, size: int) -> None:
        super().__init__(size, CONTEXT, become_worker, (events.destination(),))
        self.futures: list[Future[Any]] = []

    def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
        self.futures.append(super().submit(*arguments, **keywords))
        return self.futures[-1]

    def first_error(self) -> BaseException | None:
        ended = (future for future in self.futures if future.done() and not future.cancelled())
        return next(filter(None, (future.exception() for future in ended)), None)


def run_meanwhile(
    tasks: Iterable[Callable[[], None]], processes: int, meanwhile: Callable[[], None]
) -> None:
    """Do `tasks` in other processes, and `meanwhile` in this one."""
    with Pool(processes) as pool:
        for task in tasks:
            pool.submit(task)
        meanwhile()
    if error := pool.first_error():
        raise error
