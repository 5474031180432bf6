"""The participants' covariates: beside the cohort's network measures, and behind its contrasts."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.analysis.group.cohort_networks import ICC_COLUMNS
from cord_fmri.analysis.subject.network_files import MEASURES
from cord_fmri.files.json_files import json_bytes, read_json
from cord_fmri.files.stamps import digest
from cord_fmri.files.writing import table_bytes
from cord_fmri.inputs.participants import read_participants
from cord_fmri.results.contrast_publishing import withdraw_contrast
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import group_lock
from cord_fmri.results.ledger import Ledger
from cord_fmri.results.schema import TEXT_COLUMNS

_log = logging.getLogger(__name__)

_OWN = ("participant_id", "session", "method", "cluster", "cluster_name", *MEASURES, *ICC_COLUMNS)


@dataclass(frozen=True)
class Covariates:
    """The participants file's rows for a group; without a file, a table with no columns."""

    path: Path | None
    table: pd.DataFrame

    @classmethod
    def read(cls, path: Path | None, subjects: Sequence[str]) -> "Covariates":
        if path is None:
            return cls(None, pd.DataFrame(index=[f"sub-{subject}" for subject in subjects]))
        return cls(path, read_participants(path, subjects))

    def record(self, columns: Iterable[str]) -> dict[str, Any]:
        """What a contrast's record says of the columns that it used, to show if they change."""
        used = {name: digest(self.table[name].tolist()) for name in columns if name in self.table}
        return {"ParticipantsFile": self.path and self.path.name, "Covariates": used}


def apply_covariates(group: GroupResults, covariates: Covariates) -> None:
    """A step apart from the group level's work, so that a new covariate recomputes nobody."""
    with group_lock(group.out_dir):
        for contrast in group.contrasts:
            then = contrast.record
            now = covariates.record(contrast.record["Covariates"])
            same_file = then["ParticipantsFile"] == now["ParticipantsFile"]
            if same_file and then["Covariates"] != now["Covariates"]:
                withdraw_contrast(group, contrast.label)
                _log.warning(
                    f"{now['ParticipantsFile']} has changed since contrast-{contrast.label} was "
                    f'tested with --model "{contrast.model}", so those results were removed.'
                )
        if (networks := group.networks) is not None:
            _join(group, networks, covariates.table)


def _join(group: GroupResults, table: pd.DataFrame, covariates: pd.DataFrame) -> None:
    if covariates.empty and set(table.columns) <= set(_OWN):
        return
    covariates = covariates.rename(columns={name: f"{name}_covariate" for name in _OWN})
    joined = table[[name for name in _OWN if name in table]].join(covariates, on="participant_id")
    text = [name for name in covariates if not pd.api.types.is_numeric_dtype(covariates[name])]
    sidecar = group.path("networks", ".json")
    about = read_json(sidecar) | {
        "TextColumns": [name for name in text if name not in TEXT_COLUMNS]
    }
    ledger = Ledger(group.out_dir, "group")
    for path, content in (
        (sidecar, json_bytes(about)),
        (group.path("networks"), table_bytes(joined)),
    ):
        ledger.rewrite(path.relative_to(group.out_dir).as_posix(), content)
