"""The group level's results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.matrices.edges import edges, fisher_z
from cord_fmri.errors import InputError, counted, listing
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import find_label, stem, without
from cord_fmri.results import records
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group_maps import GroupMaps
from cord_fmri.results.legacy import NEWER_SCORES, is_legacy
from cord_fmri.results.packing import edges_of
from cord_fmri.results.pooled import Pooling
from cord_fmri.results.reading import ResultFiles, with_columns
from cord_fmri.results.schema import CONTRAST_RECORD, GROUP_RECORD, OUTDATED, TEXT_COLUMNS
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results, open_results, pick_session


@dataclass(frozen=True, eq=False, repr=False)
class GroupResults(ResultFiles):
    """The group level of one analysis, as `load_group_results` returns it.

    Whatever takes an argument is a method, and the rest are properties. A table that the cohort
    is too small for, or that needs retests that it lacks, is None.
    """

    def __repr__(self) -> str:
        used, left_out = counted(len(self.subjects), "subject"), len(self.left_out)
        return f"<GroupResults {self.name}: {used}, {left_out} left out>"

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
        return [SessionResults(self.snapshot, entry["Entities"], entry) for entry in entries]

    @property
    def scores(self) -> pd.DataFrame:
        """Every subject's scores, with `participant_id`."""
        scores = self.table("scores")
        return scores if "Maps" in self.record else with_columns(scores, NEWER_SCORES)

    @cached_property
    def maps(self) -> GroupMaps | None:
        """The `probability` and `variability` at each vertex, if anybody has a `--map`."""
        entry = self.record.get("Maps")
        return GroupMaps(self.snapshot, entry["Entities"], entry) if entry else None

    @property
    def quality(self) -> pd.DataFrame | None:
        """The quality figures of each subject's every whole session, in order."""
        return self._optional("quality")

    @property
    def networks(self) -> pd.DataFrame | None:
        """Everybody's network measures, a row a session, method and network."""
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
        return self.path("template") if self.has("template") else None

    @property
    def contrasts(self) -> list[ContrastResults]:
        """Every contrast that has been tested on this group."""
        found = contrasts_in(self.out_dir, self)
        return [each for each in found if each.record["Cohort"] == self.record["Cohort"]]

    def contrast(self, name: str | None = None, outdated: bool = False) -> ContrastResults:
        """Open the results of one ``--contrast``.

        Parameters
        ----------
        name : str, optional
            What follows "contrast-" in its files' names, or else the tested term. It may be left
            out if there is only one.
        outdated : bool, default False
            If there is no such current contrast, give the latest one in `group/outdated`.

        Returns
        -------
        ContrastResults
            With the `tests` of the network measures, those of the `edges`, and the `design`.

        Examples
        --------
        >>> group.contrast("diagnosis").tests.columns[:4].tolist()
        ['method', 'measure', 'cluster_name', 'other_name']
        """
        chosen = _named(self.contrasts, name)
        if not chosen:
            earlier = (_named(found, name) for found in self._outdated_contrasts())
            if (chosen := next(filter(None, earlier), [])) and not outdated:
                raise InputError(
                    f"contrast-{chosen[0].label} is outdated: its subjects, their results or their "
                    "covariates have changed since. Run the group level with its --model again, or "
                    f"pass outdated=True to read it from {chosen[0].out_dir}."
                )
        if not (chosen or self.contrasts):
            raise InputError(f"{self.name} has no contrast. Run the group level with --contrast.")
        if len(chosen) != 1:
            labels = (results.label for results in chosen or self.contrasts)
            raise InputError(f"Name one of: {listing(labels)}.")
        return chosen[0]

    def members(self, subjects: Sequence[str] | None = None) -> Iterator[Results]:
        """Open the subjects' own results, one at a time.

        Parameters
        ----------
        subjects : list of str, optional
            Their labels; by default everybody's.

        Yields
        ------
        Results
            Of each subject whose files are at hand, and are those that the group was made of.

        Examples
        --------
        >>> next(group.members()).subject
        '01'
        """
        pooling = Pooling(self.out_dir, self.name)
        for subject in self.subjects if subjects is None else map(self._label, subjects):
            if path := records.member_record(self.out_dir, self.name, self.record, subject):
                results = open_results(self.out_dir, path, pooling)
                if records.is_member(subject, results.record, self.record):
                    yield results

    def _label(self, subject: str) -> str:
        if label := find_label(str(subject).removeprefix("sub-"), self.subjects):
            return label
        raise InputError(f"This group has no subject {subject}. It has {listing(self.subjects)}.")

    def edges(self) -> pd.DataFrame:
        """Read everybody's denoised correlations, as Fisher's z.

        Returns
        -------
        pandas.DataFrame of shape (n_scans, n_edges)
            A row for each whole session, by `participant_id` and `session` as in `quality`; a
            column for each edge, by `node_a` and `node_b`. NaN where a region is missing.

        Examples
        --------
        >>> group.edges().shape
        (24, 66)
        """
        names = self.session().regions["name"].to_numpy()
        first, second = np.triu_indices(len(names), 1)
        if (quality := self.quality) is None:
            raise InputError(f"{self.name} is of format 1. Run the group level again.")
        rows = pd.MultiIndex.from_frame(quality[["participant_id", "session"]])
        values = np.empty((len(rows), len(first)), np.float32)
        sessions = (session for results in self.members() for session in results.sessions)
        count = 0
        for count, session in enumerate(sessions, 1):
            packed = session._packed("correlation")
            r = edges(session.pearson()) if packed is None else edges_of(packed).astype(float)
            values[count - 1] = fisher_z(r)
        if count != len(rows):
            raise InputError(
                f"Some subjects' results in {self.out_dir} are not at hand, or have changed since "
                "the group level ran. Run it again."
            )
        columns = pd.MultiIndex.from_arrays(
            [names[first], names[second]], names=["node_a", "node_b"]
        )
        return pd.DataFrame(values, rows, columns, copy=False)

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
        if self.maps:
            return self.maps.probability if output == "probability" else self.maps.variability
        method = method or common_method(self)
        return self._optional(output, seg=method) if method else None

    def _outdated_contrasts(self) -> Iterator[list[ContrastResults]]:
        """The contrasts in each folder of `group/outdated`, the latest first."""
        for folder in sorted((self.out_dir / "group" / OUTDATED).glob("*/"), reverse=True):
            own = [group for group in all_group_results(folder) if group.name == self.name]
            yield contrasts_in(folder, own[0] if own else self)

    def _text_columns(self) -> frozenset[str]:
        """Format 2 has covariates beside the measures, and notes which of them are text."""
        if not (is_legacy(self.record) and self.has("networks", ".json")):
            return TEXT_COLUMNS
        return TEXT_COLUMNS.union(read_json(self.path("networks", ".json")).get("TextColumns", ()))


def common_method(group: GroupResults) -> str | None:
    """The best method whose networks are a person's own, and numbered alike in everybody."""
    # The record lists them by preference. Format 1 lists none.
    methods: list[str] = group.record.get("CommonMethods", [])
    return methods[0] if methods else None


def left_out_by_reason(left_out: Mapping[str, str]) -> dict[str, str]:
    """Each reason, with those whom it applies to, as in "sub-01, sub-07"."""
    names: dict[str, list[str]] = {}
    for subject, reason in left_out.items():
        names.setdefault(reason, []).append(f"sub-{subject}")
    return {reason: ", ".join(subjects) for reason, subjects in names.items()}


def all_group_results(out_dir: Path) -> list[GroupResults]:
    """The group's analyses, whether current or not."""
    files = records.named_as_records(sorted((out_dir / "group").glob(f"*{GROUP_RECORD}")))
    return [GroupResults._open(out_dir, file.path) for file in files]


def current_group_results(out_dir: Path) -> list[GroupResults]:
    found = all_group_results(out_dir)
    return [group for group in found if not records.why_outdated(out_dir, group.name, group.record)]


def contrasts_in(out_dir: Path, group: GroupResults) -> list[ContrastResults]:
    """A folder's contrasts of the group's analysis, whichever cohort they were tested in."""
    paths = sorted((out_dir / "group").glob(f"*contrast-*{CONTRAST_RECORD}"))
    return [
        ContrastResults._open(out_dir, file.path, group)
        for file in records.named_as_records(paths)
        if stem(without(file.entities, "contrast")) == group.name
    ]


def _named(contrasts: list[ContrastResults], name: str | None) -> list[ContrastResults]:
    chosen = [results for results in contrasts if results.label == name]
    return chosen or [results for results in contrasts if name in (None, results.term)]
