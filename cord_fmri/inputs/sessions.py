"""Putting sessions in order. The first is the one that is clustered, so no order is guessed."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.names import natural_order
from cord_fmri.inputs.session_dates import (
    AcqTime,
    could_be_placeholder,
    recorded_times,
    session_starts,
    unclear_times,
)
from cord_fmri.inputs.session_names import by_name


def in_time_order(labels: Sequence[str], folders: Sequence[Path]) -> tuple[list[str], str]:
    """The labels in order, and what decided it. `folders` may hold the subject's scan times."""
    tables = (times for folder in folders for times in recorded_times(folder, labels))
    return by_date_or_name(labels, tables, str(folders[0]))


def by_date_or_name(
    labels: Sequence[str], tables: Iterable[list[AcqTime]], subject: str
) -> tuple[list[str], str]:
    """The labels in order, by the first table whose dates settle it, or else by their names."""
    if len(labels) < 2:
        return list(labels), "their names"
    named, partial = by_name(labels), []
    for times in filter(None, tables):
        readings = session_starts(times)
        orders = [_by_start(starts, subject) for starts in readings]
        if orders[0] != orders[-1]:
            raise unclear_times(times, "could be day-first or month-first")
        if orders[0] and len(orders[0]) == len(labels):
            return orders[0], "acq_time"
        partial.append(readings[0])
    if named is None:
        raise _ask(subject, labels, "neither their names nor dates in acq_time give their order")
    for starts in partial:
        days = [starts[label].date() for label in named if label in starts]
        if days != sorted(days):
            raise _ask(subject, labels, "only some have a date, and those contradict the names")
    return named, "their names"


def _by_start(starts: dict[str, datetime], subject: str) -> list[str] | None:
    """Order sessions by date, or by name on a placeholder date. None if the dates say nothing."""
    order: list[str] = []
    by_time = sorted(starts, key=starts.__getitem__)
    days = [list(day) for _, day in groupby(by_time, key=lambda label: starts[label].date())]
    for labels in days:
        named = by_name(labels)
        timed = len({starts[label] for label in labels}) == len(labels)
        if timed and not could_be_placeholder(starts[labels[0]]):
            if named not in (None, labels):
                cause = "share a date, which may be a placeholder, and their times contradict"
                raise _ask(subject, labels, f"they {cause} their names")
            order += labels
        elif named and len(days) > 1:
            order += named
        else:
            return None
    return order


def _ask(subject: str, labels: Sequence[str], cause: str) -> InputError:
    shown = [label or "(none)" for label in sorted(labels, key=natural_order)]
    return InputError(
        f"{subject} has the sessions {listing(shown)}, but {cause}. List the study's sessions "
        "with --session-label, the one to cluster first; a subject may lack any of the later ones."
    )
