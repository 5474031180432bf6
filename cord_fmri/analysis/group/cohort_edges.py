"""The reliability of the cohort's denoised matrices, with the edges kept on disk."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.analysis.group import reliability
from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.cohort_member import Contribution
from cord_fmri.analysis.subject.arrays import SessionArrays
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges

# The most entries held of the table of scans x edges, and of that of scans x scans.
EDGES_AT_ONCE, PAIRS_AT_ONCE = 4_000_000, 4_000_000
_IN_CACHE = 50_000  # entries of a piece whose sums are worked out in the processor's cache


@dataclass(frozen=True)
class EdgeStatistics:
    icc: Floats
    qcfc: Floats
    measures: dict[str, float]
    identity: pd.DataFrame


class _EdgeFile:
    """The table of scans x edges, written a scan at a time and read some edges at a time."""

    def __init__(self, file: IO[bytes], n_scans: int, n_edges: int) -> None:
        self.file, self.means = file, np.zeros((n_scans, 1), np.float32)
        step = max(1, EDGES_AT_ONCE // n_scans)
        self.spans = [slice(start, min(start + step, n_edges)) for start in range(0, n_edges, step)]

    def write(self, scan: int, values: NDArray[np.float32]) -> None:
        self.means[scan] = np.nanmean(values)
        for span in self.spans:
            start = span.start * len(self.means) + scan * len(values[span])
            os.pwrite(self.file.fileno(), values[span].tobytes(), 4 * start)

    def chunks(self) -> Iterator[NDArray[np.float32]]:
        self.file.seek(0)
        for span in self.spans:
            values = np.fromfile(self.file, np.float32, len(self.means) * (span.stop - span.start))
            yield values.reshape(len(self.means), -1)


def edge_statistics(
    study: Study, people: Sequence[Contribution], centres: Floats
) -> EdgeStatistics:
    """Compare the scans of `people`, who all have a retest. The ICC is with the first retest."""
    # Everybody's first session, then everybody's first retest, then any later ones.
    scans = sorted(
        (place, owner) for owner, own in enumerate(people) for place in range(len(own.scored))
    )
    distances = np.sqrt(sum(edges((axis[:, None] - axis) ** 2) for axis in centres.T))
    study.work_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=study.work_dir) as file:
        table = _EdgeFile(file, len(scans), len(distances))
        _fill(table, study, people, scans)
        icc, qcfc, needed = _by_edge(table, np.array([own.motion for own in people], float))
        matches = _by_scan(table, np.array([owner for _, owner in scans]), len(people))
    paired, known = matches[: 2 * len(people)], pd.Series(icc).dropna()
    measures = {
        "identification_rate": paired["identified"].mean(),
        "discriminability": paired["nearer"].sum() / (paired["strangers"].sum() or np.nan),
        "edge_icc_mean": known.mean(),
        "edge_icc_median": known.median(),
        **_motion_measures(qcfc, needed, distances),
    }
    return EdgeStatistics(icc, qcfc, measures, _identity(matches, people, scans))


def _fill(
    table: _EdgeFile, study: Study, people: Sequence[Contribution], scans: list[tuple[int, int]]
) -> None:
    members = {member.subject: member for member in study.members}
    rows = {scan: row for row, scan in enumerate(scans)}
    for owner, person in enumerate(people):
        results = study.results(members[person.subject])
        for place, session in enumerate((results.clustered, *results.retests)):
            table.write(rows[place, owner], SessionArrays(session).edges)


def _by_edge(table: _EdgeFile, motion: Floats) -> Floats:
    """Three rows: the ICC, the correlation with motion, and the one that would be significant."""
    count, found = len(motion), []
    step = max(64, _IN_CACHE // count)
    for chunk in table.chunks():
        for start in range(0, chunk.shape[1], step):
            values = chunk[: 2 * count, start : start + step].astype(float)
            first, retest = values[:count], values[count:]
            icc = reliability.intraclass_correlation(first, retest)
            found.append([icc, *reliability.column_correlation(first, motion)])
    return np.hstack(found)


def _by_scan(table: _EdgeFile, owners: Integers, n_people: int) -> pd.DataFrame:
    """How each scan compares with the first sessions and first retests."""
    step, found = max(1, PAIRS_AT_ONCE // (2 * n_people)), []
    for start in range(0, len(owners), step):
        rows = slice(start, min(start + step, len(owners)))
        centred = (np.subtract(chunk, table.means, out=chunk) for chunk in table.chunks())
        similar = reliability.similarity(centred, rows, 2 * n_people)
        found.append(pd.DataFrame(reliability.scan_matches(similar, start, owners[rows])))
    return pd.concat(found, ignore_index=True)


def _motion_measures(qcfc: Floats, needed: Floats, distances: Floats) -> dict[str, float]:
    tested = pd.DataFrame({"r": qcfc, "needed": needed, "mm": distances}).dropna(subset="r")
    ranks = tested[["r", "mm"]].dropna().rank().to_numpy(float)
    return {
        "qcfc_median_absolute": tested["r"].abs().median(),
        "qcfc_share_significant": (tested["r"].abs() > tested["needed"]).mean(),
        "qcfc_distance_dependence": reliability.column_correlation(ranks[:, :1], ranks[:, 1])[0][0],
    }


def _identity(
    matches: pd.DataFrame, people: Sequence[Contribution], scans: list[tuple[int, int]]
) -> pd.DataFrame:
    """The table of whom each retest resembles most."""
    names = [person.participant_id for person in people]
    table = pd.DataFrame(
        {
            "participant_id": [names[owner] for _, owner in scans],
            "retest": [people[owner].scored[place] for place, owner in scans],
            "own_r": matches["own_r"],
            "closest": [names[other] for other in matches["closest"]],
            "closest_r": matches["closest_r"],
            "flagged": (matches["closest_r"] > matches["own_r"]).astype(int),
        }
    )
    by_person = sorted(range(len(people), len(scans)), key=lambda row: scans[row][1])
    table = table.iloc[by_person]
    # Short scans are often mistaken for someone else's by chance, but seldom both ways.
    pairs = list(zip(table["participant_id"], table["closest"], table["flagged"], strict=True))
    mistaken = {(own, other) for own, other, flagged in pairs if flagged}
    mutual = [int(flagged and (other, own) in mistaken) for own, other, flagged in pairs]
    return table.assign(mutual=mutual)
