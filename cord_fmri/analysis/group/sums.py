"""Sums over the subjects: of their first sessions for the template, and of each visit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.naming.names import named_for_anatomy
from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.measures import Coverage
from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.clustering.pooling import Cohort
from cord_fmri.errors import InputError
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.pooled import effective_size
from cord_fmri.results.schema import ATLAS, COHORT, STATISTICS
from cord_fmri.results.session import SessionResults


class SessionSums:
    """One session of each of some subjects. The means are of all; `cohort` leaves out noise."""

    def __init__(self, example: SessionResults) -> None:
        size = len(example.regions)
        self.example = example  # the session with the most usable regions, whose image is shown
        self.cohort = Cohort(size, example.settings["n_clusters"])
        self.noise: list[str] = []  # the subjects that `cohort` left out
        self.sums = np.zeros((3, size, size))  # Pearson's matrices, the whitened, their count

    @property
    def n_subjects(self) -> int:
        return int(self.cohort.n_subjects + self.cohort.n_left_out)

    @property
    def regions(self) -> pd.DataFrame:
        return self.example.regions.assign(coverage=np.nan)

    def add(self, session: SessionResults) -> None:
        self.example = max(self.example, session, key=lambda each: each.quality["usable_rois"])
        pearson = whitened = session.pearson()
        self.cohort.add(pearson, None, effective_size(session))
        if self.cohort.n_left_out > len(self.noise):
            self.noise.append(session.entities["sub"])
        if session.record["Methods"]:
            statistic = STATISTICS[session.settings["correlation"]]
            whitened = session.array("whitened_correlation", stat=statistic)
        known = np.isfinite(pearson)
        for total, term in zip(self.sums, (pearson, whitened, known), strict=True):
            np.add(total, term, out=total, where=known)

    def means(self) -> tuple[Floats, Floats]:
        """The mean Pearson and whitened matrices, each entry over those who have it."""
        pearson, whitened, count = self.sums
        return ratio(pearson, count), ratio(whitened, count)


@dataclass(frozen=True)
class CohortSums:
    first: SessionSums  # everybody's first session, whichever visit it is
    networks: NamedLabels  # found in those; without names if all are noise
    visits: dict[str, SessionSums]  # the one that most subjects have first comes first
    fixed: NamedLabels  # the networks that everybody is measured on: the atlas's, or `networks`
    fixed_method: str
    coverage: Coverage


def cohort_sums(study: Study) -> CohortSums:
    first = SessionSums(study.results(study.members[0]).first)
    names = first.example.regions["name"].tolist()
    firsts = Counter(member.visits[0] for member in study.members)
    visits = dict.fromkeys(firsts, first) if len(firsts) == 1 else {}
    for member in study.members:
        for visit, session in zip(member.visits, study.results(member).sessions, strict=True):
            if session.regions["name"].tolist() != names:
                raise InputError(
                    f"sub-{member.subject} has other regions, or another order, than "
                    f"sub-{study.members[0].subject}. Run them all with one --atlas, or leave one "
                    "out with --participant-label."
                )
            if visit not in visits:
                visits[visit] = SessionSums(session)
            visits[visit].add(session)
            if visit == member.visits[0] and visits[visit] is not first:
                first.add(session)
    networks = named_for_anatomy(first.cohort.networks(), first.regions, first.example.entities)
    atlas = fixed_networks(first.regions)
    having = np.sum([visit.sums[2].diagonal() for visit in visits.values()], axis=0)
    lacking = 1 - having / sum(visit.n_subjects for visit in visits.values())
    return CohortSums(
        first,
        networks,
        dict(sorted(visits.items(), key=lambda visit: -firsts[visit[0]])),
        atlas or networks,
        ATLAS if atlas else COHORT,
        Coverage(lacking, first.means()[0]),
    )
