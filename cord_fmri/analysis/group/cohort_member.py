"""What each subject contributes to the group's tables."""

from dataclasses import dataclass, field
from typing import TypeVar

from cord_fmri.analysis.group.cohort import Member
from cord_fmri.analysis.subject.arrays import SessionArrays
from cord_fmri.analysis.subject.network_files import NetworkTables
from cord_fmri.analysis.subject.scores import TableRow
from cord_fmri.clustering.arrays import Integers
from cord_fmri.files.cells import read_columns
from cord_fmri.results.schema import TEXT_COLUMNS
from cord_fmri.results.subject import NEWER_SCORES, Results

T = TypeVar("T")


@dataclass
class Contribution:
    """Sessions, and the parts of a lone session, go by their labels."""

    subject: str
    scope: str
    quality: list[TableRow]  # of each whole session
    visits: dict[str, str]  # of each whole session
    scored: list[str]  # what was clustered, then its retests
    motion: float | None  # the mean FD of what was clustered
    skipped: dict[str, str]  # runs and sessions, with the reason
    unlike_cohort: list[str] = field(default_factory=list)  # sessions without pooled networks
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
        return (pair[0], pair[1]) if len(pair) == 2 else None


def own_contribution(
    results: Results, member: Member, arrays: dict[str, SessionArrays]
) -> Contribution:
    """From the participant level's results. Voxelwise ones have no `arrays`."""
    visits = {
        session.label: visit for session, visit in zip(results.sessions, member.visits, strict=True)
    }
    found = Contribution(
        member.subject,
        results.record["Scope"],
        [
            {"session": visits[session.label] or None, **session.quality}
            for session in results.sessions
        ],
        visits,
        [session.label for session in (results.clustered, *results.retests)],
        results.clustered.quality.get("mean_fd"),
        results.record["Skipped"],
    )
    for label, own in arrays.items():
        if label in (found.first, *found.scored[:2]):
            found.labels |= {(method, label): own.labels(method) for method in own.session.methods}
        for method in ("atlas", *own.session.methods):
            if tables := own.networks(method):
                found.networks[method, label] = tables
    return found


def own_scores(results: Results) -> list[TableRow]:
    """The rows of `results.scores`, without the cost of a DataFrame for each subject."""
    columns = {
        name: cells if name in TEXT_COLUMNS else [float(cell or "nan") for cell in cells]
        for name, cells in read_columns(results.path("reproducibility")).items()
    }
    lacking = {name: value for name, value in NEWER_SCORES.items() if name not in columns}
    rows = zip(*columns.values(), strict=True)
    scores = [dict(zip(columns, cells, strict=True)) | lacking for cells in rows]
    return [row for row in scores if row["method"] in results.record["ScoredMethods"]]
