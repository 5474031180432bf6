"""One subject's results, for reports, the group level and notebooks."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.atomic import Files
from cord_fmri.inputs.names import find_label
from cord_fmri.results.legacy import NEWER_SCORES, is_legacy
from cord_fmri.results.maps import MapSessionResults
from cord_fmri.results.pooled import Pooling
from cord_fmri.results.reading import ResultFiles, with_columns
from cord_fmri.results.records import entities_of, subject_records
from cord_fmri.results.session import SessionResults
from cord_fmri.results.snapshot import TemporaryFiles


@dataclass(frozen=True, eq=False, repr=False)
class Results(ResultFiles):
    """One analysis of one subject, as `load_results` and `analyse` return it.

    Whatever takes an argument is a method, and the rest are properties.
    """

    pooling: Pooling | None = None  # None leaves out what the group level adds

    def __repr__(self) -> str:
        sessions = listing(session.label for session in self.sessions)
        methods = ", ".join(self.first.methods)
        return f"<Results sub-{self.subject} {self.name}: {sessions}; {methods}>"

    @property
    def subject(self) -> str:
        """The subject's label, without "sub-"."""
        return self.entities["sub"]

    @cached_property
    def samples(self) -> list[SessionResults]:
        """The fitted samples: the sessions, then the runs or halves of a subject's only session."""
        kind = MapSessionResults if self._is_map else SessionResults
        found: list[SessionResults] = []
        for entry in self.record["Samples"]:
            first = found[0] if found else None
            whole = None if entry["Runs"] else first
            found.append(kind(self.snapshot, entry["Entities"], entry, self.pooling, first, whole))
        return found

    @property
    def sessions(self) -> list[SessionResults]:
        """The whole sessions, in order. Any that were clustered together come first, as one."""
        return [session for session in self.samples if session.whole is None]

    @property
    def first(self) -> SessionResults:
        """The whole first session: the person's networks."""
        return self.samples[0]

    @property
    def clustered(self) -> SessionResults:
        """The sample that is scored: `first`, or the first run or half of an only session."""
        return next(session for session in self.samples if session.record["Scored"])

    @property
    def retests(self) -> list[SessionResults]:
        """The samples that `clustered` is scored against: later sessions, or later runs or half."""
        return [session for session in self.samples if session.record["Scored"]][1:]

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each method or baseline and each retest, with the quality figures.

        A map has a row for each retest, with its scores beside the fixed template's.
        """
        if self._is_map:
            return self.table("reproducibility")
        return with_columns(self._with_pooled("reproducibility"), NEWER_SCORES)

    @property
    def loss(self) -> pd.DataFrame | None:
        """Retest loss against the number of clusters; None without a retest."""
        return self._optional("loss")

    @property
    def dice(self) -> pd.DataFrame | None:
        """Each cluster's match in each retest, and their Dice coefficient; None without one."""
        return self._with_pooled("dice") if self.has("dice") else None

    @property
    def agreement(self) -> pd.DataFrame | None:
        """Dice between each region's cluster and its retest cluster; None without a retest."""
        return self._with_pooled("agreement") if self.has("agreement") else None

    @property
    def duration(self) -> pd.DataFrame | None:
        """Scores against the minutes of data; None with fewer than three runs."""
        return self._optional("duration")

    def session(self, label: str | int | None = None) -> SessionResults:
        """Pick a session by its label.

        Parameters
        ----------
        label : str or int, optional
            With or without "ses-", or that of a part, such as "first half". By default the first.

        Returns
        -------
        SessionResults
            That session's matrices and networks.

        Examples
        --------
        >>> results.session(2)
        <SessionResults sub-01, ses-2: CORD, stable, template, pooled>
        """
        return pick_session(self.samples, label)

    @property
    def _is_map(self) -> bool:
        return bool(self.record["Settings"].get("atlas_kind") == "map")

    @property
    def _score_rows(self) -> list[dict[str, Any]]:
        """The rows of `scores` without the group level's, which is quicker than a DataFrame."""
        rows = self._rows("reproducibility")
        if not is_legacy(self.record):
            return rows
        own = [row for row in rows if row["method"] in self.record["ScoredMethods"]]
        return [
            row | {key: row.get(key, value) for key, value in NEWER_SCORES.items()} for row in own
        ]

    def _with_pooled(self, output: str) -> pd.DataFrame:
        """The table's own rows, then the group level's. Formats 1 and 2 have both in the file."""
        table, group = self.table(output), self.first._group
        if group and is_legacy(group.record):
            return table
        if is_legacy(self.record):
            table = table[table["method"].isin(self.record["ScoredMethods"])].reset_index(drop=True)
        added = group.rows(output, self) if group else []
        return pd.concat([table, *added], ignore_index=True) if added else table


def pick_session(sessions: list[SessionResults], label: str | int | None) -> SessionResults:
    if not sessions:
        raise InputError("Voxelwise results are not pooled, so the cohort has no networks.")
    if label is None:
        return sessions[0]
    by_label = {session.label.removeprefix("ses-"): session for session in sessions}
    wanted = str(label).removeprefix("ses-")
    if (found := find_label(wanted, list(by_label))) is None:
        raise InputError(f"There is no session {label}. {suggestion(wanted, by_label)}")
    return by_label[found]


def all_results(out_dir: Path, subject: str, with_group: bool = True) -> list[Results]:
    """The subject's current analyses; without `with_group`, as if no group level had run."""
    return [
        open_results(out_dir, path, Pooling(out_dir, name) if with_group else None)
        for name, path in subject_records(out_dir, subject).items()
    ]


def open_results(out_dir: Path, path: Path, pooling: Pooling | None = None) -> Results:
    return Results._open(out_dir, path, pooling)


def temporary_results(files: Files) -> Results:
    """Open one analysis's files, of which the record is last, without an output folder."""
    snapshot = TemporaryFiles(files)
    return Results(snapshot, entities_of(Path(next(reversed(files)))), snapshot.record)


def check_same_settings(results: list[Results]) -> None:
    """Refuse one analysis's results if its subjects differ in version or options."""
    made = f"The results for {results[0].name} in {results[0].out_dir} were made with different"
    versions = [subject.record["Software"]["cord_fmri"] for subject in results]
    if difference := _difference(results, versions):
        raise InputError(
            f"{made} versions of cord_fmri: {difference}. Run the participant level again for "
            "everybody, with one version."
        )
    options = [_options(subject) for subject in results]
    # These two options count as differing only if they selected different sessions or spaces.
    chosen: dict[str, list[Any]] = {
        "session_label": [
            [session.entities.get("ses") for session in subject.sessions] for subject in results
        ],
        "space": [subject.entities.get("space") for subject in results],
    }
    differences = [
        f"{option.replace('_', '-')} is {difference}"
        for option in options[0]
        if (difference := _difference(results, [own.get(option) for own in options]))
        and (option not in chosen or _difference(results, chosen[option]))
    ]
    if differences:
        raise InputError(
            f"{made} settings: {'; '.join(differences)}. Run the participant level again with one "
            "set, or give the group level subjects that agree with --participant-label."
        )


def _difference(results: list[Results], values: list[Any]) -> str:
    """Say which subjects have which value; empty if all have the same."""
    users = defaultdict(list)
    for subject, value in zip(results, values, strict=True):
        users[str(value)].append(f"sub-{subject.subject}")
    if len(users) == 1:
        return ""
    return ", but ".join(f"{value:.60} for {listing(who, 4)}" for value, who in users.items())


def _options(results: Results) -> dict[str, Any]:
    selection = results.record["Selection"]
    return results.settings | {
        "output_format": results.record["FormatVersion"],
        "session_label": " ".join(selection["sessions"]) or None,
        "space": selection["space"],
        "bids_filter_file": sorted((key, sorted(labels)) for key, labels in selection["filters"])
        or None,
    }
