"""The group level's results."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import stem
from cord_fmri.results.contrast import ContrastResults, all_contrasts
from cord_fmri.results.reading import ResultFiles, Snapshot, with_columns
from cord_fmri.results.records import named_as_records
from cord_fmri.results.schema import GROUP_RECORD, TEXT_COLUMNS
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import NEWER_SCORES, pick_session


@dataclass(frozen=True, eq=False, repr=False)
class GroupResults(ResultFiles):
    """The group level of one analysis, as `load_group_results` returns it.

    Whatever takes an argument is a method, and the rest are properties. A table that the cohort
    is too small for, or that needs retests that it lacks, is None.
    """

    record: dict[str, Any]

    def __repr__(self) -> str:
        used, left_out = counted(len(self.subjects), "subject"), len(self.left_out)
        return f"<GroupResults {self.name}: {used}, {left_out} left out>"

    @property
    def name(self) -> str:
        """The analysis, such as "task-rest_atlas-Power264"."""
        return stem(self.entities)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that shaped the subjects' results, by their command-line names."""
        return dict(self.record["Settings"])

    @property
    def subjects(self) -> list[str]:
        """The labels of the subjects in the group."""
        return list(self.record["Subjects"])

    @property
    def left_out(self) -> dict[str, str]:
        """Every other subject, with the reason."""
        return dict(self.record["LeftOut"])

    @cached_property
    def sessions(self) -> list[SessionResults]:
        """Each has the mean `correlation()`, and networks under the method "cohort"."""
        entries = self.record["Sessions"]
        return [
            SessionResults(self.snapshot, entry["Entities"], entry, self.settings)
            for entry in entries
        ]

    @property
    def scores(self) -> pd.DataFrame:
        """Every subject's scores, with `participant_id`."""
        return with_columns(self.table("scores"), NEWER_SCORES)

    @property
    def quality(self) -> pd.DataFrame | None:
        """The quality figures of each subject's every whole session, in order."""
        return self._optional("quality")

    @property
    def networks(self) -> pd.DataFrame | None:
        """Everybody's network measures, a row a session, method and network, with covariates."""
        return self._optional("networks")

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each of our methods minus each of its rivals, paired by subject."""
        return self.table("comparisons")

    @property
    def individuality(self) -> pd.DataFrame | None:
        """Each subject's ARI with their own retest and with other people's."""
        return self._optional("individuality")

    @property
    def identity(self) -> pd.DataFrame | None:
        """Whether each retest resembles its owner most, as one with a swapped label does not."""
        return self._optional("identity")

    @property
    def reliability(self) -> pd.DataFrame | None:
        """The reliability of each method's networks and of the matrices."""
        return self._optional("reliability")

    @property
    def template(self) -> Path | None:
        """The file to give to `--template`."""
        path = self.path("template")
        return path if path.exists() else None

    @property
    def contrasts(self) -> list[ContrastResults]:
        """Every contrast that has been tested on this group."""
        return all_contrasts(self)

    def contrast(self, name: str | None = None) -> ContrastResults:
        """Open the results of one ``--contrast``.

        Parameters
        ----------
        name : str, optional
            What follows "contrast-" in its files' names, or else the tested term. It may be left
            out if there is only one.

        Returns
        -------
        ContrastResults
            With the `tests` of the network measures, those of the `edges`, and the `design`.

        Examples
        --------
        >>> group.contrast("diagnosis").tests.columns[:4].tolist()
        ['method', 'measure', 'cluster_name', 'other_name']
        """
        if not (found := self.contrasts):
            raise InputError(f"{self.name} has no contrast. Run the group level with --contrast.")
        chosen = [results for results in found if results.label == name]
        chosen = chosen or [results for results in found if name in (None, results.term)]
        if len(chosen) != 1:
            raise InputError(f"Name one of: {listing(results.label for results in found)}.")
        return chosen[0]

    def session(self, label: str | int | None = None) -> SessionResults:
        """Pick the cohort's mean of one session.

        Parameters
        ----------
        label : str or int, optional
            With or without "ses-". By default the first.

        Returns
        -------
        SessionResults
            The mean matrices and the cohort's networks.

        Examples
        --------
        >>> group.session(2)
        <SessionResults group, ses-2: cohort>
        """
        return pick_session(self.sessions, label)

    def probability(self, method: str | None = None) -> pd.DataFrame | None:
        """Read each network's probability map.

        Parameters
        ----------
        method : {"template", "pooled"}, optional
            By default template networks, where the subjects have them.

        Returns
        -------
        pandas.DataFrame of shape (n_regions, n_networks), or None
            The share of people whose first session has the region in that network.

        Examples
        --------
        >>> group.probability().shape
        (12, 3)
        """
        return self._of_networks("probability", method)

    def variability(self, method: str | None = None) -> pd.DataFrame | None:
        """Read how much each region's network varies between people and within them.

        Parameters
        ----------
        method : {"template", "pooled"}, optional
            By default template networks, where the subjects have them.

        Returns
        -------
        pandas.DataFrame or None
            A row a region, with the chances that it differs `between` two people and `within`
            one, and their `difference`.

        Examples
        --------
        >>> group.variability().columns.tolist()
        ['index', 'name', 'between', 'within', 'difference']
        """
        return self._of_networks("variability", method)

    def _of_networks(self, output: str, method: str | None) -> pd.DataFrame | None:
        method = method or common_method(self)
        return self._optional(output, seg=method) if method else None

    def _text_columns(self) -> frozenset[str]:
        """The covariates are the user's, so their sidecar says which of them are text."""
        sidecar = self.path("networks", ".json")
        return TEXT_COLUMNS.union(
            read_json(sidecar).get("TextColumns", ()) if sidecar.exists() else ()
        )


def common_method(group: GroupResults) -> str | None:
    """The recommended one of those whose networks are a person's own, and alike in everybody."""
    # The record lists them by preference. That of format 1 does not list them.
    methods: list[str] = group.record.get("CommonMethods", [])
    return methods[0] if methods else None


def left_out_by_reason(left_out: Mapping[str, str]) -> dict[str, str]:
    """Each reason, with those whom it applies to, as in "sub-01, sub-07"."""
    names: dict[str, list[str]] = {}
    for subject, reason in left_out.items():
        names.setdefault(reason, []).append(f"sub-{subject}")
    return {reason: ", ".join(subjects) for reason, subjects in names.items()}


def all_group_results(out_dir: Path) -> list[GroupResults]:
    found = []
    for file in named_as_records(sorted((out_dir / "group").glob(f"*{GROUP_RECORD}"))):
        snapshot = Snapshot(out_dir)
        found.append(GroupResults(snapshot, file.entities, snapshot.record(file.path)))
    return found
