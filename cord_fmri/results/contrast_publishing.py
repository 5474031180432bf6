"""Naming a contrast's files, and putting them beside those of the other contrasts."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cord_fmri.files.stamps import digest
from cord_fmri.inputs.names import as_label
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import group_lock
from cord_fmri.results.ledger import Ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.results.provenance import common_metadata
from cord_fmri.results.writing import Writer

_log = logging.getLogger(__name__)

_LONGEST_TERM = 60


def contrast_label(term: str, change: list[str]) -> str:
    """Such as diagnosis, diagnosisXage for an interaction, or diagnosisFrom1To2 for a change."""
    words = as_label(re.sub(r"I\((.*?)\*\*2\)", r"\1Squared", term).replace(":", "X")) or "term"
    sessions = "To".join(label.capitalize() for label in change)
    return words[:_LONGEST_TERM] + (f"From{sessions}" if change else "")


def is_published(group: GroupResults, label: str, key: str) -> bool:
    return Ledger(group.out_dir, "group").is_current(_part(group, label), key)


def publish_contrast(
    group: GroupResults,
    label: str,
    tables: Mapping[str, pd.DataFrame],
    record: dict[str, Any],
    key: str,
) -> None:
    """An earlier model with that label is kept as `<label>Model<digest>`."""
    with group_lock(group.out_dir) as staging:
        ledger = Ledger(group.out_dir, "group")
        metadata = common_metadata(group.settings) | record | {"Cohort": group.record["Cohort"]}
        present = {contrast.label: contrast for contrast in group.contrasts}
        ledger.withdraw(PAGE)
        # Some file systems take Age and age for one name.
        for earlier in (present[name] for name in present if name.casefold() == label.casefold()):
            if (model := _model_digest(earlier.record)) != _model_digest(record):
                kept = f"{earlier.label}Model{model}"
                writer = Writer(staging, {**group.entities, "contrast": kept}, earlier.record)
                for output in tables:
                    for ending in (".tsv", ".json"):
                        path = earlier.path(output, ending)
                        if path.exists():
                            writer.file(output, path.read_bytes(), ending)
                ledger.publish(_part(group, kept), staging)
                _log.warning(
                    f'contrast-{label} now has the new model. The earlier one, "{earlier.model}", '
                    f"is kept as contrast-{kept}."
                )
            ledger.withdraw(_part(group, earlier.label))
        writer = Writer(staging, {**group.entities, "contrast": label}, metadata)
        for output, table in tables.items():
            writer.table(output, table)
        ledger.publish(_part(group, label), staging, key)
        ledger.withdraw(_part(group, f"{label}Model{_model_digest(record)}"))
        group.snapshot.check()


def withdraw_contrast(group: GroupResults, label: str) -> None:
    """Under the group's lock. The page goes too, since it shows the contrast."""
    Ledger(group.out_dir, "group").withdraw(PAGE, _part(group, label))


def _part(group: GroupResults, label: str) -> str:
    return f"{group.name}/contrast-{label}"


def _model_digest(record: Mapping[str, Any]) -> str:
    terms = sorted(record["Terms"])
    return digest(record["Contrast"], terms, record["Change"], record["ParticipantsFile"])[:6]
