"""Which session, method and matrix a figure shows."""

from typing import NamedTuple

import numpy as np

from cord_fmri.analysis.methods import METHODS
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.results.group import GroupResults
from cord_fmri.results.palette import ALONE, NamedLabels, atlas_networks
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

AnyResults = Results | GroupResults


def having(results: AnyResults, method: str) -> list[SessionResults]:
    """The sessions, and parts of one, in which a method found networks."""
    sessions = results.samples if isinstance(results, Results) else results.sessions
    return [session for session in sessions if method in session.methods]


def pick(
    results: AnyResults, method: str | None, session: str | int | None
) -> tuple[SessionResults, str]:
    """Choose a session and a method: by default the first, and its recommended one."""
    refuse_map(results)
    chosen = results.session(session)
    if method is None:
        return chosen, chosen.recommended
    # A method that the session lacks is refused, with the reason, as soon as it is read.
    return chosen, find_label(method, chosen.methods) or method


def pick_retest(results: Results, session: str | int | None) -> SessionResults:
    refuse_map(results)
    if not results.retests:
        raise InputError(f"sub-{results.subject} has no retest, so nothing was scored.")
    chosen = results.retests[0] if session is None else results.session(session)
    if chosen not in results.retests:
        labels = [retest.label for retest in results.retests]
        raise InputError(f"{chosen.label} is not a retest. {suggestion('', labels)}")
    return chosen


class Matches(NamedTuple):
    """Each network's label in the retest, or -1, and their Dice coefficient, or NaN."""

    retest: SessionResults
    labels: Integers
    dice: Floats


def retest_matches(results: Results, session: SessionResults, method: str) -> Matches | None:
    """Read the matches in the first retest; None unless `session` is the one that was scored."""
    if session is not results.clustered or (table := results.dice) is None:
        return None
    retest = results.retests[0]
    rows = (table["method"].to_numpy() == method) & (table["retest"].to_numpy() == retest.label)
    own, later, dice = (
        table[name].to_numpy(float)[rows] for name in ("cluster", "retest_cluster", "dice")
    )
    if np.isnan(dice).all():
        return None
    count, found = len(session.named_labels(method).names), (dice > 0) & (later > 0)
    matches = Matches(retest, np.full(count, -1), np.full(count, np.nan))
    places = own[found].astype(int) - 1
    matches.labels[places], matches.dice[places] = later[found] - 1, dice[found]
    return matches


def is_voxelwise(results: AnyResults) -> bool:
    return bool(results.settings["atlas_kind"] == "voxels")


def is_map(results: AnyResults) -> bool:
    return bool(results.settings["atlas_kind"] == "map")


def has_series(results: AnyResults | SessionResults) -> bool:
    return results.settings["atlas_kind"] not in ("voxels", "map")


def refuse_map(results: AnyResults) -> None:
    if is_map(results):
        raise InputError(f"{results.name} is a map, and this plot is of regions. See plot_map.")


def unit(results: AnyResults) -> str:
    return "voxel" if is_voxelwise(results) else "region"


def measured_matrix(session: SessionResults, method: str) -> Floats:
    """Read the measured matrix, whitened or not, that a method estimates. Format 1: whitened."""
    whitened = method in METHODS and METHODS[method].matrix == "whitened"
    if whitened or not session.has("correlation"):
        return session.correlation(whitened=True).to_numpy(float)
    return session.pearson()


def ordering(session: SessionResults, method: str) -> NamedLabels:
    """The networks that order a matrix: the method's, else the atlas's, else a single group."""
    if method:
        return session.named_labels(method)
    regions = session.regions
    return atlas_networks(regions) or NamedLabels(np.zeros(len(regions), np.int64), [""], [ALONE])
