"""What each subject contributes to the group's tables."""

from dataclasses import dataclass, field
from typing import TypeVar

from cord_fmri.analysis.group.cohort import Member
from cord_fmri.analysis.subject.arrays import SessionArrays
from cord_fmri.analysis.subject.network_files import NetworkTables
from cord_fmri.clustering.arrays import Integers
from cord_fmri.results.pooled import PooledFit
from cord_fmri.results.subject import Results

T = TypeVar("T")


@dataclass
class Contribution:
    """Sessions, and the parts of a lone session, go by their labels."""

    subject: str
    scope: str
    visits: dict[str, str]  # of each whole session
    scored: list[str]  # what was clustered, then its retests
    motion: float | None  # the mean FD of what was clustered
    skipped: dict[str, str]  # runs and sessions, with the reason
    unscored: list[str]  # methods whose template the person's own scans helped to make
    pooled: dict[str, PooledFit] | None = None  # of the sessions that resemble the cohort
    # By method and session.
    labels: dict[tuple[str, str], Integers] = field(default_factory=dict)
    networks: dict[tuple[str, str], NetworkTables] = field(default_factory=dict)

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


def own_contribution(
    results: Results, member: Member, arrays: dict[str, SessionArrays]
) -> Contribution:
    """Gather what the participant level found. Voxelwise results have no `arrays`."""
    labels = [session.label for session in results.sessions]
    found = Contribution(
        member.subject,
        results.record["Scope"],
        dict(zip(labels, member.visits, strict=True)),
        [session.label for session in (results.clustered, *results.retests)],
        results.clustered.quality.get("mean_fd"),
        results.record["Skipped"],
        results.record.get("UnscoredMethods", []),
    )
    for label, own in arrays.items():
        if label in (found.first, *found.scored[:2]):
            found.labels |= {(method, label): own.labels(method) for method in own.session.methods}
        for method in own.session.methods:
            if tables := own.networks(method):
                found.networks[method, label] = tables
    return found
