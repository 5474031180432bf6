"""Sums over the subjects: of their first sessions for the template, and of each visit."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.subject.network_files import named_for_anatomy
from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.clustering.pooling import Cohort
from cord_fmri.errors import InputError
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.pooled import effective_size
from cord_fmri.results.schema import STATISTICS
from cord_fmri.results.session import SessionResults

# By the visit's label, and by whether these are their subjects' first sessions.
BatchSums = dict[tuple[str, bool], "SessionSums"]


class ExampleSession(NamedTuple):
    """The session with the most usable regions. Its table and image stand for the cohort's."""

    usable: int
    member: Member
    place: int
    region_names: list[str]

    def session(self, study: Study) -> SessionResults:
        return study.results(self.member).sessions[self.place]

    def better(self, other: "ExampleSession") -> "ExampleSession":
        if other.region_names != self.region_names:
            raise InputError(
                f"sub-{other.member.subject} has other regions, or another order, than "
                f"sub-{self.member.subject}. Run them all with one --atlas, or leave one out "
                "with --participant-label."
            )
        return other if other.usable > self.usable else self


class SessionSums:
    """One session of each of some subjects. The means are of all; `cohort` leaves out noise."""

    def __init__(self, example: ExampleSession, n_clusters: int | None) -> None:
        size = len(example.region_names)
        self.example, self.cohort = example, Cohort(size, n_clusters)
        self.noise: list[str] = []  # the subjects that `cohort` left out
        self._sums = np.zeros((3, size, size))  # Pearson's matrices, the whitened, their count

    @property
    def n_subjects(self) -> int:
        return int(self.cohort.n_subjects + self.cohort.n_left_out)

    @property
    def having(self) -> Floats:
        """For each region, the number of scans that have it."""
        return np.diagonal(self._sums[2])

    def add(self, session: SessionResults, example: ExampleSession) -> None:
        self.example = self.example.better(example)
        pearson = whitened = session.pearson()
        self.cohort.add(pearson, None, effective_size(session))
        if self.cohort.n_left_out > len(self.noise):
            self.noise.append(example.member.subject)
        if session.record["Methods"]:
            statistic = STATISTICS[session.settings["correlation"]]
            whitened = session.array("whitened_correlation", stat=statistic)
        known = np.isfinite(pearson)
        for total, term in zip(self._sums, (pearson, whitened, known), strict=True):
            np.add(total, term, out=total, where=known)

    def merge(self, other: "SessionSums") -> None:
        self.example = self.example.better(other.example)
        self.cohort.merge(other.cohort)
        self.noise += other.noise
        self._sums += other._sums

    def means(self) -> tuple[Floats, Floats]:
        """The mean Pearson and whitened matrices, each entry over those who have it."""
        pearson, whitened, count = self._sums
        return ratio(pearson, count), ratio(whitened, count)


@dataclass(frozen=True)
class CohortSums:
    first: SessionSums  # everybody's first session, whichever visit they are
    networks: NamedLabels  # found in those; without names if all are noise
    visits: dict[str, SessionSums]  # the one that most subjects have first comes first


def sum_subjects(study: Study, members: Sequence[Member]) -> BatchSums:
    sums: BatchSums = {}
    for member in members:
        for place, session in enumerate(study.results(member).sessions):
            key, usable = (member.visits[place], place == 0), session.quality["usable_rois"]
            example = ExampleSession(usable, member, place, session.regions["name"].tolist())
            if key not in sums:
                sums[key] = SessionSums(example, study.settings["n_clusters"])
            sums[key].add(session, example)
    return sums


def total(study: Study, batches: Iterable[BatchSums]) -> CohortSums:
    first: SessionSums | None = None
    visits: dict[str, SessionSums] = {}
    for (visit, is_first), sums in (entry for batch in batches for entry in batch.items()):
        if is_first:
            first = _merged(first, sums)
        visits[visit] = _merged(visits.get(visit), sums)
    assert first is not None
    for sums in visits.values():
        first.example.better(sums.example)  # refuses other regions
    example = first.example.session(study)
    networks = named_for_anatomy(first.cohort.networks(), example.regions, example.entities)
    clustered = Counter(member.visits[0] for member in study.members)
    in_order = sorted(visits, key=lambda visit: -clustered[visit])
    return CohortSums(first, networks, {visit: visits[visit] for visit in in_order})


def _merged(earlier: SessionSums | None, more: SessionSums) -> SessionSums:
    if earlier is None:
        return deepcopy(more)
    earlier.merge(more)
    return earlier
