"""Each scan's covariates, from the participants file and the subjects' sessions.tsv."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.analysis.model.nuisance import is_motion
from cord_fmri.analysis.model.sample import family_columns
from cord_fmri.analysis.model.variables import SITE_WORDS, level_key, names_one_of
from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.dataset import participants_table, with_raw_dataset
from cord_fmri.inputs.names import column_name, session_key
from cord_fmri.inputs.participants import ID, read_participants, read_sessions
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import retire_contrast

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Covariates:
    path: Path | None
    columns: dict[str, pd.Series]  # the known cells, by person and session; "" is any session

    @classmethod
    def read(
        cls, path: Path | None, subjects: Sequence[str], datasets: Sequence[Path] = ()
    ) -> "Covariates":
        """A column of the `datasets`' sessions.tsv replaces its namesake for those who have it."""
        tables = [read_participants(path, subjects)] if path else []
        for root in reversed(datasets):
            files = {label: root / f"sub-{label}/sub-{label}_sessions.tsv" for label in subjects}
            if own := [
                read_sessions(file, label) for label, file in files.items() if file.exists()
            ]:
                tables.append(pd.concat(own))
        columns: dict[str, pd.Series] = {}
        spellings: dict[str, str] = {}
        for heading, cells in (column for table in tables for column in table.items()):
            name = spellings.setdefault(column_name(str(heading)), str(heading))
            cells = cells.dropna()
            if name in columns:
                replaced = columns[name].index.isin(cells.index.unique(ID), ID)
                cells = pd.concat([columns[name][~replaced], cells])
            columns[name] = cells
        return cls(path, columns)

    def of(self, people: Sequence[str], sessions: Sequence[str]) -> pd.DataFrame:
        """A row of text for each scan. What never varies within anybody holds at all visits."""
        keys = [session_key(label.partition("+")[0]) for label in sessions]
        table, scans, scanned = {}, list(zip(people, keys, strict=True)), set(keys)
        for name, cells in self.columns.items():
            known: dict[Any, str] = cells.to_dict()
            fixed = {person: cell for (person, _), cell in known.items()}
            if len({(person, level_key(cell)) for (person, _), cell in known.items()}) > len(fixed):
                fixed = {person: cell for (person, session), cell in known.items() if not session}
                listed = {session for _, session in known} - {""}
                # Such as 0 and 1 for the scans 1 and 2.
                shifted = "".join(listed).isdigit() and not (listed <= scanned or scanned <= listed)
                if shifted or not listed & scanned:
                    _log.warning(
                        f"{name} is given for the sessions {listing(sorted(listed))}, but the "
                        f"scans are of {listing(sorted(scanned))}. Label them alike to use it."
                    )
                    known = {}
            table[name] = [known.get(scan) or fixed.get(scan[0]) for scan in scans]
        return pd.DataFrame(table, pd.Index(people, name=ID), dtype=object)

    @property
    def unasked(self) -> list[str]:
        """The columns that a model may use without naming them."""
        others = (
            name for name in self.columns if is_motion(name) or names_one_of(name, SITE_WORDS)
        )
        return [*family_columns(self.columns), *others]

    def digests(self, names: Iterable[str]) -> dict[str, str]:
        """What a contrast records of those of these columns that are here, to show any change."""
        return {
            name: digest(sorted(self.columns[name].map(level_key).items()))
            for name in names
            if name in self.columns
        }


def read_covariates(settings: Settings, subjects: list[str]) -> Covariates:
    """An unreadable participants file is an error only with --model or --participants-file."""
    root, given = settings.bids_dir, settings.hypothesis.participants_file
    datasets = [] if given else [root.parent] if root.is_file() else with_raw_dataset(root)
    try:
        return Covariates.read(given or participants_table(root), subjects, datasets)
    except InputError as error:
        if settings.hypothesis.model or given:
            raise
        _log.warning(f"Nothing shows whether earlier contrasts' covariates have changed. {error}")
        return Covariates(None, {})


def apply_covariates(group: GroupResults, covariates: Covariates) -> None:
    """Set aside as outdated each contrast that was tested with other values of these columns."""
    for contrast in group.contrasts:
        then = contrast.record["Covariates"]
        changed = [name for name, now in covariates.digests(then).items() if now != then[name]]
        if covariates.path and covariates.path.name == contrast.record["ParticipantsFile"]:
            changed += sorted({*covariates.unasked} - {*contrast.record.get("Unasked", ())})
        if changed:
            retire_contrast(contrast, f"The values of {listing(changed)} have changed.")
