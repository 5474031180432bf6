"""Putting the group's results in place, and moving what they supersede to `group/outdated`.

Each folder there is laid out as an output folder, so its page's links work and Python opens it.
Call all of this under the group's lock.
"""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from cord_fmri.errors import InputError, listing
from cord_fmri.files.atomic import Files
from cord_fmri.files.stamps import checksum
from cord_fmri.inputs.names import stem
from cord_fmri.results import legacy, records
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults, contrasts_in
from cord_fmri.results.page_files import read_page
from cord_fmri.results.reading import Snapshot
from cord_fmri.results.replacing import Listing, first_changed, move, replacing
from cord_fmri.results.schema import OUTDATED

_UNDER_WAY = "moving"  # the name of a folder in group/outdated until all its files are there

_log = logging.getLogger(__name__)


def published_group(out_dir: Path, entities: dict[str, str]) -> GroupResults | None:
    """The results that are in place, current or not. None if their record is gone or damaged."""
    with suppress(InputError):
        record = records.read_record(records.group_record(out_dir, stem(entities)))
        return GroupResults(Snapshot.of(out_dir, record), entities, record)
    return None


def is_whole(results: GroupResults | ContrastResults, key: str, outputs: str = "standard") -> bool:
    """Whether `key` made these results, and their files are as they were written."""
    record = results.record
    return (
        record.get("Request") == key
        and record["Outputs"] in ("all", outputs)
        and not first_changed(results.out_dir, record["Files"])
    )


def unpublished_group(out_dir: Path, entities: dict[str, str], files: Files) -> GroupResults:
    """Open results that are still in memory. Their record is the last of `files`."""
    record = json.loads(files[next(reversed(files))])
    return GroupResults(Snapshot(out_dir, record["Files"], unpublished=files), entities, record)


def publish_group(group: GroupResults) -> None:
    """Replace one analysis's results, unless these are in place already."""
    out_dir, record, files = group.out_dir, group.record, group.snapshot.unpublished
    if not files:
        retire(out_dir, [])  # which finishes a move that was interrupted
        return
    earlier, contrasts = (
        published_group(out_dir, dict(group.entities)),
        contrasts_in(out_dir, group),
    )
    superseded = [each for each in contrasts if each.record["Cohort"] != record["Cohort"]]
    is_same = earlier is not None and earlier.record["Cohort"] == record["Cohort"]
    with replacing(out_dir, files, listed_files(earlier) if earlier and is_same else {}):
        retire(out_dir, [*superseded, *([earlier] if earlier and not is_same else [])])
    files.clear()
    if superseded:
        _log.warning(
            "The group has other subjects or results than before, so its earlier tests were moved "
            f"to group/{OUTDATED}: {listing(each.label for each in superseded)}. To bring them up "
            "to date, run the group level with their --model again."
        )


def retire(out_dir: Path, results: Sequence[GroupResults | ContrastResults]) -> None:
    """Move results, and the page that shows them, to a new folder in `group/outdated`."""
    folder = out_dir / "group" / OUTDATED
    if results:
        names = [name for each in results for name in listed_files(each)]
        move(out_dir, [*read_page(out_dir, "group")[1], *names], folder / _UNDER_WAY)
    if (folder / _UNDER_WAY).exists():  # or a killed job began it
        numbers = [name[:4] for name in os.listdir(folder) if name[:4].isdecimal()]  # noqa: PTH208
        number = max(map(int, numbers), default=0) + 1
        (folder / _UNDER_WAY).rename(folder / f"{number:04d}_{date.today()}")


def listed_files(results: GroupResults | ContrastResults) -> Listing:
    """A result's files, with its record last."""
    is_group = isinstance(results, GroupResults)
    path = results.path("group" if is_group else "tests", ".json")
    record = f"group/{path.name}"
    if legacy.is_legacy(results.record):
        own = dict(results.entities)
        label = own.pop("contrast", None)
        names = legacy.group_files(results.out_dir, stem(own), label)
        return dict.fromkeys(sorted(names, key=lambda name: name == record))
    return records.own_files(results.record["Files"], "group") | {record: checksum(path)}
