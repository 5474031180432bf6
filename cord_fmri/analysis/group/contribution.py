"""What each subject contributes to the group's tables, apart from their pooled networks."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from cord_fmri.analysis.group.cohort import Member
from cord_fmri.analysis.group.sums import CohortSums
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.analysis.subject.observations import halves
from cord_fmri.analysis.subject.scores import TableRow
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.missing import usable
from cord_fmri.results.pooled import PooledFit
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

MEASURES = ["size", "within", "between", "segregation"]
T = TypeVar("T")


class Measured(NamedTuple):
    """One session's measures of networks that are the same in everybody."""

    names: list[str]
    values: Floats  # a row a network: its measures, then its connectivity with each network


@dataclass
class Contribution:
    """One subject's part. Sessions, and the parts of a lone session, go by their labels."""

    subject: str
    scope: str
    visits: dict[str, str]  # of each whole session
    scored: list[str]  # what was clustered, then its retests
    motion: float | None  # the mean FD of what was clustered
    skipped: dict[str, str]  # runs and sessions, with the reason
    unscored: list[str]  # methods whose template the person's own scans helped to make
    scores: list[TableRow]
    pooled: dict[str, PooledFit] | None = None  # of the sessions that resemble the cohort
    # By method and session.
    labels: dict[tuple[str, str], Integers] = field(default_factory=dict)
    networks: dict[tuple[str, str], Measured] = field(default_factory=dict)

    @classmethod
    def of(cls, results: Results, member: Member) -> "Contribution":
        return cls(
            member.subject,
            results.record["Scope"],
            dict(zip((session.label for session in results.sessions), member.visits, strict=True)),
            [session.label for session in (results.clustered, *results.retests)],
            results.clustered.quality.get("mean_fd"),
            results.record["Skipped"],
            results.record.get("UnscoredMethods", []),
            results._score_rows,
        )

    @property
    def participant_id(self) -> str:
        return f"sub-{self.subject}"

    @property
    def first(self) -> str:
        return next(iter(self.visits))

    def retested(self, found: dict[tuple[str, str], T], method: str) -> tuple[T, T] | None:
        """What `labels` or `networks` has of the clustered session and its first retest."""
        pair = [found[method, label] for label in self.scored[:2] if (method, label) in found]
        return (pair[0], pair[1]) if len(pair) == 2 and method not in self.unscored else None


def add_own_networks(person: Contribution, session: SessionResults, sums: CohortSums) -> None:
    """Add a session's labels, and measures that mean the same whichever regions it lacks."""
    label, coverage = session.label, sums.coverage
    if label in person.visits and sums.fixed.names:
        labels, pearson = coverage.shared(sums.fixed.labels), coverage.filled(session.pearson())
        measures = measured(sums.fixed.names, labels, [(labels, pearson)])
        person.networks[sums.fixed_method, label] = measures[0]
    for method in session.methods:
        if label in (person.first, *person.scored[:2]):
            person.labels[method, label] = session.labels(method)
        if session.has("networks", seg=method):
            person.networks[method, label] = _own_measures(session, method, sums)


def measured(
    names: list[str], labels: Integers, splits: list[tuple[Integers, Floats]]
) -> tuple[Measured, dict[str, Floats]]:
    """Measure networks on (labels, matrix) pairs. Also returns all of `network_measures`."""
    found = vars(network_measures(splits, len(names)))
    columns = found | {"size": np.bincount(labels[labels >= 0], minlength=len(names))}
    values = np.column_stack([columns[name] for name in (*MEASURES, "matrix")])
    return Measured(names, values), found


def half_matrices(session: SessionResults) -> Floats:
    """The Pearson matrices of a whole session's two halves."""
    kept = usable(session.pearson())
    return halves(session.timeseries().to_numpy()[:, kept], kept)


def _own_measures(session: SessionResults, method: str, sums: CohortSums) -> Measured:
    """Read the subject's measures, or take them again if the cohort's scans differ in regions."""
    rows, coverage = session._rows("networks", seg=method), sums.coverage
    names = [row["cluster_name"] for row in rows]
    has_gaps = np.any((coverage.lacking > 0) & (coverage.lacking < 1))
    if not (has_gaps and session.has("half_labels", seg=method)):
        measures = [[row[name] for name in MEASURES] for row in rows]
        return Measured(names, np.hstack([measures, session.array("network_matrix", seg=method)]))
    gaps = ~usable(session.pearson())
    by_half = session.array("half_labels", seg=method).astype(np.int64)
    splits = [
        (coverage.placed(labels, gaps), coverage.filled(other_half))
        for labels, other_half in zip(by_half, half_matrices(session)[::-1], strict=True)
    ]
    return measured(names, coverage.placed(session.labels(method), gaps), splits)[0]
