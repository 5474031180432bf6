"""The reliability of the cohort's denoised matrices, with everybody's edges kept on disk."""

import os
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.contribution import Contribution
from cord_fmri.analysis.group.reliability import column_correlation, intraclass_correlation
from cord_fmri.clustering.arrays import Flags, Floats, Integers, Singles, ratio
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.results.writing import Writer

# The most entries held of the table of scans x edges, and of that of scans x scans.
EDGES_AT_ONCE, PAIRS_AT_ONCE = 4_000_000, 4_000_000
_IN_CACHE = 100_000  # entries of a piece whose sums are worked out in the processor's cache


def add_edge_reliability(
    writer: Writer, study: Study, people: Sequence[Contribution], regions: pd.DataFrame
) -> dict[str, float]:
    """Compare the scans of `people`, who all have a retest. Returns figures for the cohort."""
    count, members = len(people), {member.subject: member for member in study.members}
    # Everybody's first session, then everybody's first retest, then any later ones.
    scans = sorted(
        (place, owner) for owner, own in enumerate(people) for place in range(len(own.scored))
    )
    rows, owners = {scan: row for row, scan in enumerate(scans)}, np.array(scans)[:, 1]
    centres = regions[["x", "y", "z"]].to_numpy(float)
    distances = np.sqrt(sum(edges((axis[:, None] - axis) ** 2) for axis in centres.T))
    n_edges, means = len(distances), np.zeros((len(scans), 1), np.float32)
    study.work_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=study.work_dir) as file:
        for owner, person in enumerate(people):
            results = study.results(members[person.subject])
            for place, session in enumerate((results.clustered, *results.retests)):
                values, row = edges(session.pearson()).astype(np.float32), rows[place, owner]
                means[row] = np.nanmean(values)
                os.pwrite(file.fileno(), values.tobytes(), 4 * n_edges * row)
        table = file.fileno(), len(scans), n_edges
        motion = np.array([person.motion for person in people], float)
        icc, qcfc, needed = np.hstack([_by_edge(chunk, motion) for chunk in _chunks(*table)])
        step, blocks = max(1, PAIRS_AT_ONCE // (2 * count)), []
        for start in range(0, len(scans), step):
            some = slice(start, min(start + step, len(scans)))
            similar = similarity((chunk - means for chunk in _chunks(*table)), some, 2 * count)
            blocks.append(_matches(similar, start, owners[some]))
    matches = pd.concat(blocks, ignore_index=True)
    writer.table("identity", _identity(matches, people, scans))
    for output, by_edge in (("icc", icc), ("qcfc", qcfc)):
        if np.isfinite(by_edge).any():
            # Not from_edges, which clips: among few people an ICC can fall below -1.
            matrix, upper = np.full((len(regions),) * 2, np.nan), np.triu_indices(len(regions), 1)
            matrix[upper] = matrix.T[upper] = by_edge
            writer.matrix(output, matrix, regions["name"].tolist())
    paired = matches[: 2 * count]
    tested = pd.DataFrame({"r": qcfc, "needed": needed, "mm": distances}).dropna(subset="r")
    ranks = tested[["r", "mm"]].dropna().rank().to_numpy(float)
    return {
        "identification_rate": paired["identified"].mean(),
        "discriminability": paired["nearer"].sum() / (paired["strangers"].sum() or np.nan),
        "edge_icc_mean": pd.Series(icc).dropna().mean(),
        "edge_icc_median": pd.Series(icc).dropna().median(),
        "qcfc_median_absolute": tested["r"].abs().median(),
        "qcfc_share_significant": (tested["r"].abs() > tested["needed"]).mean(),
        "qcfc_distance_dependence": column_correlation(ranks[:, :1], ranks[:, 1])[0][0],
    }


def similarity(chunks: Iterable[Singles], rows: slice, n_others: int) -> Floats:
    """Pearson's r of some rows with the first `n_others`, over the columns that both have.

    The table comes in chunks of columns, which are overwritten. Its rows should be about centred.
    """
    shape = rows.stop - rows.start, n_others
    products, count, sums, squares, other_sums, other_squares = np.zeros((6, *shape), np.float32)
    for chunk in chunks:
        absent = np.isnan(chunk)
        chunk[absent] = 0
        some, others = chunk[rows], chunk[:n_others]
        products += some @ others.T
        count += _shared_sums((~absent[rows]).astype(np.float32), absent[:n_others])
        sums += _shared_sums(some, absent[:n_others])
        squares += _shared_sums(some**2, absent[:n_others])
        other_sums += _shared_sums(others, absent[rows]).T
        other_squares += _shared_sums(others**2, absent[rows]).T
    spread = (count * squares - sums**2) * (count * other_squares - other_sums**2)
    return ratio(count * products - sums * other_sums, np.sqrt(np.abs(spread)))


def _shared_sums(values: Singles, absent: Flags) -> Singles:
    """Sum each row of `values` over the columns that each row of `absent` has."""
    totals, gappy = values.sum(axis=1, keepdims=True), absent.any(axis=0) & values.any(axis=0)
    lacked = values[:, gappy] @ absent[:, gappy].astype(np.float32).T if gappy.any() else 0
    return np.asarray(totals - lacked)


def _chunks(file: int, n_scans: int, n_edges: int) -> Iterator[Singles]:
    """Read a file of scans x edges, some edges at a time."""
    step = max(1, EDGES_AT_ONCE // n_scans)
    for start in range(0, n_edges, step):
        size = 4 * min(step, n_edges - start)
        rows = (os.pread(file, size, 4 * (scan * n_edges + start)) for scan in range(n_scans))
        yield np.frombuffer(b"".join(rows), np.float32).reshape(n_scans, -1)


def _by_edge(chunk: Singles, motion: Floats) -> Floats:
    """Three rows: the ICC, the correlation with motion, and the one that would be significant."""
    found = []
    for piece in np.array_split(chunk[: 2 * len(motion)], 1 + chunk.size // _IN_CACHE, axis=1):
        first, retest = np.split(piece.astype(float), 2)
        found.append([intraclass_correlation(first, retest), *column_correlation(first, motion)])
    return np.hstack(found)


def _matches(similar: Floats, start: int, owners: Integers) -> pd.DataFrame:
    """Tell whether each scan from `start` on is nearest its own person's other scan.

    Scans are numbered as the columns are: first sessions, then their first retests; later retests
    follow. A first session is matched among the first retests, and a retest among the first
    sessions (Finn et al. 2015). For discriminability (Bridgeford et al. 2021) `strangers` counts
    the scans of others in either, and `nearer` those less similar than the person's own.
    """
    rows, people = np.arange(len(owners)), similar.shape[1] // 2
    sought = (start + rows < people).astype(int)
    others = similar.reshape(len(rows), 2, people)
    own = others[rows, sought, owners]
    others[rows, :, owners] = np.nan
    rivals = np.nan_to_num(others[rows, sought], nan=-1)
    rivals[rows, owners] = -np.inf
    closest, margin = rivals.argmax(axis=1), own[:, None, None] - others
    columns = {
        "own_r": own,
        "closest": closest,
        "closest_r": others[rows, sought, closest],
        "identified": own > rivals[rows, closest],
        "nearer": np.sum(margin > 0, axis=(1, 2)) + np.sum(margin == 0, axis=(1, 2)) / 2,
        "strangers": np.isfinite(margin).sum(axis=(1, 2)),
    }
    return pd.DataFrame(columns)


def _identity(
    matches: pd.DataFrame, people: Sequence[Contribution], scans: list[tuple[int, int]]
) -> pd.DataFrame:
    """The table of whom each retest resembles most."""
    names = [person.participant_id for person in people]
    columns = {
        "participant_id": [names[owner] for _, owner in scans],
        "retest": [people[owner].scored[place] for place, owner in scans],
        "own_r": matches["own_r"],
        "closest": [names[other] for other in matches["closest"]],
        "closest_r": matches["closest_r"],
        "flagged": (matches["closest_r"] > matches["own_r"]).astype(int),
    }
    by_person = sorted(range(len(people), len(scans)), key=lambda row: scans[row][1])
    table = pd.DataFrame(columns).iloc[by_person]
    # Short scans are often mistaken for someone else's by chance, but seldom both ways.
    pairs = table[["participant_id", "closest", "flagged"]].to_numpy()
    mistaken = {(own, other) for own, other, flagged in pairs if flagged}
    mutual = [int(flagged and (other, own) in mistaken) for own, other, flagged in pairs]
    return table.assign(mutual=mutual)
