"""Publishing the group's results and contrasts, and moving superseded ones to `group/outdated`.

Each folder there is laid out as an output folder, so its page's links work and Python opens it.
Call all of this under the group's lock.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.errors import InputError, listing
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import json_bytes, read_json, write_json
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.names import as_label, stem
from cord_fmri.results import records
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults, contrasts_in
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.page_files import page_listing
from cord_fmri.results.provenance import common_metadata
from cord_fmri.results.replacing import Listing, first_changed, make_way, move, replacing
from cord_fmri.results.schema import OUTDATED, OUTPUTS
from cord_fmri.results.snapshot import Snapshot
from cord_fmri.results.writing import Writer

# Results are moved into this folder, which is renamed once it has all that moving.json lists.
_UNDER_WAY = f"group/{OUTDATED}/moving"
_LONGEST_TERM = 60
# The entries of a record in which two models under one label may differ.
_MODEL = ("Contrast", "Change", "Where", "Family", "Reference", "ParticipantsFile")

_log = logging.getLogger(__name__)


def published_group(out_dir: Path, entities: dict[str, str]) -> GroupResults | None:
    """Open the published group results, current or not; None if their record is gone or damaged."""
    _finish_move(out_dir)  # a killed job may have left a move to group/outdated half done
    with suppress(InputError):
        return GroupResults._open(out_dir, records.group_record(out_dir, stem(entities)))
    return None


def is_whole(results: GroupResults | ContrastResults, key: str, outputs: str = "standard") -> bool:
    """Whether results have the request hash `key`, cover `outputs`, and have unchanged files."""
    record = results.record
    return (
        record.get("Request") == key
        and record["Outputs"] in ("all", outputs)
        and not first_changed(results.out_dir, record["Files"])
    )


def unpublished_group(out_dir: Path, entities: dict[str, str], files: Files) -> GroupResults:
    """Open results that are still in memory. Their record is the last of `files`."""
    record = records.record_among(files)
    return GroupResults(Snapshot(out_dir, record, files), entities, record)


def publish_group(group: GroupResults) -> None:
    """Write one analysis's group results over the earlier ones, unless already published."""
    out_dir, record, files = group.out_dir, group.record, group.snapshot.unpublished
    if not files:
        return
    earlier = published_group(out_dir, dict(group.entities))
    contrasts = contrasts_in(out_dir, group)
    superseded = [each for each in contrasts if each.record["Cohort"] != record["Cohort"]]
    is_same = earlier is not None and earlier.record["Cohort"] == record["Cohort"]
    with replacing(out_dir, files, _listing(earlier) if earlier and is_same else {}):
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
    if results:
        names = [name for each in results for name in _listing(each)]
        listed = dict.fromkeys([*page_listing(out_dir, "group"), *names])
        write_json(out_dir / f"{_UNDER_WAY}.json", listed)
        _finish_move(out_dir)


def _finish_move(out_dir: Path) -> None:
    folder, to_move = out_dir / _UNDER_WAY, out_dir / f"{_UNDER_WAY}.json"
    if to_move.exists():
        move(out_dir, records.own_files(read_json(to_move), "group"), folder)
        to_move.unlink()
    if folder.exists():
        numbers = [int(path.name[:4]) for path in folder.parent.glob("[0-9]" * 4 + "*")]
        folder.rename(folder.with_name(f"{max(numbers, default=0) + 1:04d}_{date.today()}"))


def _listing(results: GroupResults | ContrastResults) -> Listing:
    output = "group" if isinstance(results, GroupResults) else "tests"
    return records.listed_files(results.out_dir, results.path(output, ".json"))


def contrast_label(term: str, change: list[str]) -> str:
    """Name a contrast: diagnosis, diagnosisXage for an interaction, or diagnosisFrom1To2."""
    words = as_label(re.sub(r"I\((.*?)\*\*2\)", r"\1Squared", term).replace(":", "X")) or "term"
    sessions = "To".join(label.capitalize() for label in change)
    return words[:_LONGEST_TERM] + (f"From{sessions}" if change else "")


def is_published(group: GroupResults, label: str, key: str) -> bool:
    return any(each.label == label and is_whole(each, key) for each in group.contrasts)


def publish_contrast(
    group: GroupResults,
    label: str,
    tables: Mapping[str, pd.DataFrame],
    record: dict[str, Any],
    key: str,
) -> None:
    """Publish a contrast. An earlier, different model of that label gets `<label>Model<hash>`."""
    publish_group(group)
    writer = _writer(group, label)
    for output, table in tables.items():
        writer.table(output, table)
    about = {"Cohort": group.record["Cohort"], "Request": key, "Date": str(date.today())}
    files = writer.finished("tests", **record, **about)
    # Some file systems take Age and age for one name.
    names = {label.casefold(), f"{label}Model{_model_digest(record)}".casefold()}
    with replacing(group.out_dir, files, {}):
        for earlier in [each for each in group.contrasts if each.label.casefold() in names]:
            if _model_digest(earlier.record) == _model_digest(record) or not _is_movable(earlier):
                retire(group.out_dir, [earlier])
            else:
                _rename(earlier, f"{earlier.label}Model{_model_digest(earlier.record)}")


def retire_contrast(contrast: ContrastResults, reason: str) -> None:
    retire(contrast.out_dir, [contrast])
    _log.warning(
        f"{reason} So contrast-{contrast.label} is outdated, and was moved to group/{OUTDATED}. "
        f'Run the group level with --model "{contrast.model}" again.'
    )


def _writer(group: GroupResults, label: str) -> Writer:
    everything = group.record.get("Outputs") == "all"
    return Writer(group.entities, common_metadata(group.settings), everything).named(contrast=label)


def _is_movable(contrast: ContrastResults) -> bool:
    """Whether a contrast can be renamed: its files are present, unchanged and of format 3 on."""
    listed = _listing(contrast)
    here = all((contrast.out_dir / name).is_file() for name in listed)
    return here and not is_legacy(contrast.record) and not first_changed(contrast.out_dir, listed)


def _rename(contrast: ContrastResults, label: str) -> None:
    group, writer = contrast.group, _writer(contrast.group, label)
    for output in (name for name in OUTPUTS if contrast.has(name)):
        writer.file(output, contrast.path(output).read_bytes())
    record = {key: contrast.record[key] for key in contrast.record.keys() - {"Files", "Outputs"}}
    with replacing(group.out_dir, writer.finished("tests", **dict(sorted(record.items()))), {}):
        retire(group.out_dir, [each for each in group.contrasts if each.label == label])
    make_way(group.out_dir, dict(reversed(list(_listing(contrast).items()))), {})
    _log.warning(
        f'contrast-{contrast.label} now has the new model. The earlier one, "{contrast.model}", '
        f"is kept as contrast-{label}."
    )


def _model_digest(record: Mapping[str, Any]) -> str:
    entries = [sorted(record["Terms"]), *(record.get(name) for name in _MODEL)]
    return digest(json_bytes({"model": entries}))[:6]
