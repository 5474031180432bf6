"""Naming a contrast's files, and putting them beside those of the other contrasts."""

import logging
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from cord_fmri.files.json_files import json_bytes
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.names import as_label
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import is_whole, listed_files, publish_group, retire
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.provenance import common_metadata
from cord_fmri.results.replacing import first_changed, remove, replacing
from cord_fmri.results.schema import OUTDATED, OUTPUTS
from cord_fmri.results.writing import Writer

_log = logging.getLogger(__name__)

_LONGEST_TERM = 60
# The entries of a record in which two models under one label may differ.
_MODEL = ("Contrast", "Change", "Where", "Family", "Reference", "ParticipantsFile")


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
    """Put a contrast in place. Another model with its label is kept as `<label>Model<hash>`."""
    publish_group(group)
    writer = _writer(group, label)
    for output, table in tables.items():
        writer.table(output, table)
    about = {"Cohort": group.record["Cohort"], "Request": key, "Date": str(date.today())}
    files = writer.finished("tests", **record, **about)
    # Some file systems take Age and age for one name.
    names = {label.casefold(), f"{label}Model{_model_digest(record)}".casefold()}
    with replacing(group.out_dir, files, {}, "contrast"):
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
    return Writer(
        {**group.entities, "contrast": label}, common_metadata(group.settings), everything
    )


def _is_movable(contrast: ContrastResults) -> bool:
    """Whether its files are all here as they were written, so that they can be copied."""
    listed = listed_files(contrast)
    here = all((contrast.out_dir / name).is_file() for name in listed)
    return here and not is_legacy(contrast.record) and not first_changed(contrast.out_dir, listed)


def _rename(contrast: ContrastResults, label: str) -> None:
    group, writer = contrast.group, _writer(contrast.group, label)
    for output in (name for name in OUTPUTS if contrast.has(name)):
        writer.file(output, contrast.path(output).read_bytes())
    record = {key: contrast.record[key] for key in contrast.record.keys() - {"Files", "Outputs"}}
    with replacing(group.out_dir, writer.finished("tests", **dict(sorted(record.items()))), {}):
        retire(group.out_dir, [each for each in group.contrasts if each.label == label])
    remove(group.out_dir, dict(reversed(list(listed_files(contrast).items()))))
    _log.warning(
        f'contrast-{contrast.label} now has the new model. The earlier one, "{contrast.model}", '
        f"is kept as contrast-{label}."
    )


def _model_digest(record: Mapping[str, Any]) -> str:
    entries = [sorted(record["Terms"]), *(record.get(name) for name in _MODEL)]
    return digest(json_bytes({"model": entries}))[:6]
